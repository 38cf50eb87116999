"""Any game as a `dm_env.Environment`."""

from typing import Any

import jax
import numpy as np

from jaxenv.adapters.extras import needs_extra
from jaxenv.adapters.rows import HostBatch, Rows
from jaxenv.core.environment import Environment
from jaxenv.core.registry import as_environment
from jaxenv.core.samplers import Sampler
from jaxenv.core.specs import Box, Categorical, Discrete, PyTree, Spec, mask_spec_of

with needs_extra("dm-env"):
    import dm_env
    from dm_env import specs

__all__ = ["Env"]


class Env(dm_env.Environment):
    """One game. With several learners, every array has a first axis for them, the reward and discount too.

    With an `opponent` there is one learner, in `seat`. `with_mask` makes the observation a dict of
    "observation" and "action_mask". `info` holds the latest step's figures.
    """

    def __init__(
        self,
        env: Environment | str,
        opponent: Any = None,
        *,
        seat: int = 0,
        seed: int | None = None,
        sampler: Sampler | None = None,
        with_mask: bool = False,
        **options: Any,
    ) -> None:
        self.games = HostBatch.of(as_environment(env, options), 1, "never", opponent, seat, sampler)
        self.games.copies_keep_seed = seed is not None
        if with_mask and not all(
            isinstance(spec, Categorical) for spec in jax.tree.leaves(self.games.env.action_spec)
        ):
            raise ValueError("with_mask needs an action that is all discrete")
        self.info: dict[str, Any] = {}
        self._seed, self._with_mask, self._is_running = seed, with_mask, False
        self._axes = (len(self.games.learners),) * (len(self.games.learners) > 1)

    def reset(self) -> dm_env.TimeStep:
        rows = self.games.reset_with_seeds([self._seed])
        self._seed = None  # later episodes continue the stream
        return dm_env.restart(self._shown(rows))

    def step(self, action: Any) -> dm_env.TimeStep:
        """A learner's discount is 0 from its termination on, and 1 on a truncation."""
        if not self._is_running:
            return self.reset()
        rows = self.games.step(action, batched=bool(self._axes))[0]
        discount = (rows.info["active"] | rows.truncated).astype(np.float32)
        observation = self._shown(rows)
        kind = dm_env.StepType.MID if self._is_running else dm_env.StepType.LAST
        return dm_env.TimeStep(kind, *self._of_learners((rows.reward, discount)), observation)

    def observation_spec(self) -> PyTree:
        own, mask = self.games.env.observation_spec, mask_spec_of(self.games.env.action_spec)
        return self._specs({"observation": own, "action_mask": mask} if self._with_mask else own)

    def action_spec(self) -> PyTree:
        return self._specs(self.games.env.action_spec)

    def reward_spec(self) -> specs.Array:
        return specs.Array(self._axes, np.float32, "reward")

    def discount_spec(self) -> specs.BoundedArray:
        return self._specs(Box(0, 1))

    def render(self) -> np.ndarray:
        return self.games.render(0)

    def _shown(self, rows: Rows) -> PyTree:
        self._is_running = bool(rows.info["active"].any())
        obs, self.info = self._of_learners((rows.obs, rows.info))
        if not self._with_mask:
            return obs
        return {"observation": obs, "action_mask": jax.tree.map(np.bool_, self.info["action_mask"])}

    def _of_learners(self, rows: PyTree) -> PyTree:
        return rows if self._axes else jax.tree.map(lambda leaf: leaf[0, ...], rows)

    def _specs(self, tree: PyTree) -> PyTree:
        def converted(spec: Spec) -> Any:
            if isinstance(spec, Discrete) and not (self._axes or spec.shape):
                return specs.DiscreteArray(spec.n, spec.dtype)
            return specs.BoundedArray((*self._axes, *spec.shape), spec.dtype, spec.low, spec.high)

        return jax.tree.map(converted, tree)
