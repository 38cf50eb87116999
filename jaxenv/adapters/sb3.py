"""Any game as a Stable-Baselines3 `VecEnv`."""

import math
from typing import Any

import jax
import numpy as np

from jaxenv.adapters.extras import needs_extra
from jaxenv.adapters.rows import HostBatch, Rows
from jaxenv.core.environment import Environment
from jaxenv.core.registry import as_environment
from jaxenv.core.samplers import Sampler
from jaxenv.core.specs import Box, Categorical, Spec
from jaxenv.kit import require_choice, trees

with needs_extra("sb3"):
    from gymnasium import spaces
    from stable_baselines3.common import vec_env

from jaxenv.adapters.spaces import in_space_dtypes, to_space

__all__ = ["VecEnv"]


class VecEnv(vec_env.VecEnv):
    """`num_envs` games, in the rows of the Gymnasium `VectorEnv`. It also serves `MaskablePPO`.

    An action with several axes or parts is flat here, as it must be, and a scalar in a dict observation has
    one axis. `seed(s)` gives game `i` the seed `s + i`.
    """

    def __init__(
        self,
        env: Environment | str,
        num_envs: int = 1,
        opponent: Any = None,
        *,
        seat: int = 0,
        sampler: Sampler | None = None,
        render_mode: str | None = "rgb_array",
        **options: Any,
    ) -> None:
        require_choice("render_mode", render_mode, [None, "rgb_array"])
        self.games = HostBatch.of(
            as_environment(env, options), num_envs, "same_step", opponent, seat, sampler
        )
        self.num_games, self.render_mode = self.games.batch.num_envs, render_mode
        self._actions: Any = None
        self._mask: Any = None
        observation = self.games.env.observation_spec
        parts = observation.values() if isinstance(observation, dict) else [observation]
        if not all(isinstance(part, Spec) for part in parts):
            raise ValueError("Stable-Baselines3 takes no nested observation; use jaxenv.wrappers.Flatten")
        rows = self.num_games * len(self.games.learners)
        super().__init__(
            rows, to_space(_without_scalars(observation)), _flat_space(self.games.env.action_spec)
        )
        self.metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 30}

    def reset(self) -> Any:
        if any(self._options):
            raise ValueError("This VecEnv takes no reset options; choose levels with its sampler")
        rows = self.games.reset_with_seeds(self._seeds[: self.num_games])
        self._reset_seeds()
        self.reset_infos = _row_infos(rows)
        return self._shown(rows)

    def step_async(self, actions: Any) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        self.games.require_reset()
        rows, before_restart, _ = self.games.step(self._unflattened(self._actions))
        played, dones = before_restart or rows, rows.terminated | rows.truncated
        # The figures are those of the step that was played, and `active` is for the next action.
        infos = _row_infos(played._replace(info={**played.info, "active": rows.info["active"]}))
        for row in np.flatnonzero(dones):
            final = trees.index(self._observations(trees.index(played.obs, slice(row, row + 1))), 0)
            infos[row] |= {
                "terminal_observation": jax.tree.map(np.copy, final),
                "TimeLimit.truncated": bool(rows.truncated[row]),
                "episode": {"r": float(infos[row]["episode_return"]), "l": int(infos[row]["episode_length"])},
            }
        return self._shown(rows), rows.reward, dones, infos

    def action_masks(self) -> np.ndarray:
        """`bool[row, column]`, for the observations just returned."""
        self.games.require_reset()
        if self._mask is None:
            raise ValueError("A continuous action has no mask")
        return np.hstack([part.reshape(self.num_envs, -1) for part in jax.tree.leaves(self._mask)]).astype(
            bool
        )

    def get_images(self) -> list[Any]:
        """One frame for each game."""
        frames: list[Any] | None = self.games.frames(self.render_mode)
        return frames or [None] * self.num_games

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise AttributeError(f"Cannot set {attr_name}: a game is frozen, and its rows are not objects")

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list[Any]:
        if method_name not in ("action_masks", "render"):
            raise AttributeError(f"A row has the methods action_masks and render, and no {method_name}")
        rows = list(self._get_indices(indices))
        if method_name == "action_masks":
            return list(self.action_masks()[rows])
        frames = self.get_images()
        return [frames[row // len(self.games.learners)] for row in rows]

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def close(self) -> None:
        """There is nothing to release."""

    def _shown(self, rows: Rows) -> Any:
        self._mask = rows.info.get("action_mask")
        return self._observations(rows.obs)

    def _observations(self, rows: Any) -> Any:
        specs = _without_scalars(self.games.env.observation_spec)
        return in_space_dtypes(
            specs, jax.tree.map(lambda spec, leaf: leaf.reshape(-1, *spec.shape), specs, rows)
        )

    def _unflattened(self, actions: Any) -> Any:
        specs, structure = jax.tree.flatten(self.games.env.action_spec)
        if isinstance(self.games.env.action_spec, Spec) and specs[0].shape == self.action_space.shape:
            return actions
        sizes = [math.prod(spec.shape) for spec in specs]
        if np.shape(actions) != (self.num_envs, sum(sizes)):
            raise ValueError(f"action must have shape {self.num_envs, sum(sizes)}, not {np.shape(actions)}")
        parts = zip(specs, np.split(np.asarray(actions), np.cumsum(sizes)[:-1], axis=1), strict=True)
        return jax.tree.unflatten(structure, [part.reshape(-1, *spec.shape) for spec, part in parts])


def _without_scalars(specs: Any) -> Any:
    """Its feature extractor cannot flatten a Box of no axes."""

    def with_an_axis(spec: Spec) -> Spec:
        return (
            Box(spec.low, spec.high, (1,), spec.dtype) if isinstance(spec, Box) and not spec.shape else spec
        )

    return jax.tree.map(with_an_axis, specs) if isinstance(specs, dict) else specs


def _flat_space(action_spec: Any) -> Any:
    """The parts of a dict are side by side, in the order of their sorted keys."""
    specs = jax.tree.leaves(action_spec)
    low, high = (
        np.concatenate([np.broadcast_to(getattr(spec, bound), spec.shape).ravel() for spec in specs])
        for bound in ("low", "high")
    )
    if all(isinstance(spec, Categorical) for spec in specs):
        return (
            to_space(action_spec)
            if getattr(action_spec, "shape", None) == ()
            else spaces.MultiDiscrete(high + 1)
        )
    if len(specs) > 1:
        raise ValueError("Stable-Baselines3 takes an action of several parts only if they are all discrete")
    return to_space(Box(low, high, low.shape, specs[0].dtype))


def _row_infos(rows: Rows) -> list[dict[str, Any]]:
    columns, structure = jax.tree.flatten({name: v for name, v in rows.info.items() if name != "action_mask"})
    return [jax.tree.unflatten(structure, values) for values in zip(*columns, strict=True)]
