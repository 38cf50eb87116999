"""Any game as a `dm_env.Environment`."""

from typing import Any

import jax
import numpy as np

from jaxenv.adapters.extras import needs_extra
from jaxenv.adapters.host_batch import HostBatch
from jaxenv.adapters.rows import Info, Rows
from jaxenv.adapters.seats import Opponent
from jaxenv.core.environment import Environment
from jaxenv.core.registry import as_environment
from jaxenv.core.samplers import Sampler
from jaxenv.core.specs import Box, Categorical, Discrete, PyTree, Spec, mask_spec_of

with needs_extra("dm-env"):
    import dm_env
    from dm_env import specs

__all__ = ["Env"]


class Env(dm_env.Environment):
    """One episode at a time. With several learners, every array has a first axis for them, the reward too.

    Args:
        env: An Environment, or a game's name.
        opponent: What plays every other seat: a Policy, a bot's name, or a list to draw from. With None,
            every player learns.
        seat: The learner's seat, if there is an opponent.
        seed: It decides all the episodes, those of copies too.
        sampler: What chooses each episode's level. By default all are equally likely.
        with_mask: Whether the observation is a dict of "observation" and "action_mask".
        options: The options of a game that is given by name.
    """

    info: Info
    """The `info` of the latest step or reset."""

    def __init__(
        self,
        env: Environment | str,
        opponent: Opponent = None,
        *,
        seat: int = 0,
        seed: int | None = None,
        sampler: Sampler | None = None,
        with_mask: bool = False,
        **options: Any,
    ) -> None:
        self.games = HostBatch.of(as_environment(env, options), 1, "never", opponent, seat, sampler)
        self.games.copies_keep_seed = seed is not None
        action_parts = jax.tree.leaves(self.games.env.action_spec)
        is_all_discrete = all(isinstance(spec, Categorical) for spec in action_parts)
        if with_mask and not is_all_discrete:
            raise ValueError("with_mask needs an action that is all discrete")
        self.info = {}
        self._seed = seed
        self._with_mask = with_mask
        self._is_running = False
        num_learners = len(self.games.learners)
        self._axes = (num_learners,) if num_learners > 1 else ()  # those in front of every array

    def reset(self) -> dm_env.TimeStep:
        """Start an episode, and give its first time step."""
        rows = self.games.reset_with_seeds([self._seed])
        self._seed = None  # later episodes continue the stream
        return dm_env.restart(self._observe(rows))

    def step(self, action: PyTree) -> dm_env.TimeStep:
        """Play `action`, which follows `action_spec`. If no episode is running, start one instead.

        A learner's discount is 0 from its termination on, and 1 on a truncation.
        """
        if not self._is_running:
            return self.reset()
        rows = self.games.step(action, batched=bool(self._axes)).rows
        discount = (rows.info["active"] | rows.truncated).astype(np.float32)
        observation = self._observe(rows)
        return dm_env.TimeStep(
            step_type=dm_env.StepType.MID if self._is_running else dm_env.StepType.LAST,
            reward=self._of_learners(rows.reward),
            discount=self._of_learners(discount),
            observation=observation,
        )

    def observation_spec(self) -> PyTree:
        """The observation, in dm_env's specs."""
        spec = self.games.env.observation_spec
        if self._with_mask:
            spec = {"observation": spec, "action_mask": mask_spec_of(self.games.env.action_spec)}
        return self._specs(spec)

    def action_spec(self) -> PyTree:
        """The action, in dm_env's specs."""
        return self._specs(self.games.env.action_spec)

    def reward_spec(self) -> specs.Array:
        """A float32 for each learner."""
        return specs.Array(self._axes, np.float32, "reward")

    def discount_spec(self) -> specs.BoundedArray:
        """A float32 from 0 to 1 for each learner."""
        return self._specs(Box(0, 1))

    def render(self) -> np.ndarray:
        """A picture as `uint8[height, width, 3]`."""
        return self.games.render(0)

    def _observe(self, rows: Rows) -> PyTree:
        """The observation in `rows`. It also notes their `info`, and whether the episode goes on."""
        self._is_running = bool(rows.info["active"].any())
        self.info = self._of_learners(rows.info)
        obs = self._of_learners(rows.obs)
        if not self._with_mask:
            return obs
        return {"observation": obs, "action_mask": jax.tree.map(np.bool_, self.info["action_mask"])}

    def _of_learners(self, rows: PyTree) -> PyTree:
        return rows if self._axes else jax.tree.map(lambda leaf: leaf[0, ...], rows)

    def _specs(self, tree: PyTree) -> PyTree:
        def converted(spec: Spec) -> specs.BoundedArray:
            shape = (*self._axes, *spec.shape)
            if isinstance(spec, Discrete) and not shape:
                return specs.DiscreteArray(spec.n, spec.dtype)
            return specs.BoundedArray(shape, spec.dtype, spec.low, spec.high)

        return jax.tree.map(converted, tree)
