"""Any game as a Stable-Baselines3 `VecEnv`."""

import math
from typing import Any

import jax
import numpy as np

from jaxenv.adapters.extras import needs_extra
from jaxenv.adapters.rows import HostBatch, Rows
from jaxenv.core import trees
from jaxenv.core.environment import Environment
from jaxenv.core.errors import require_choice
from jaxenv.core.registry import as_environment
from jaxenv.core.samplers import Sampler
from jaxenv.core.specs import Box, Categorical, Spec

with needs_extra("sb3"):
    from gymnasium import spaces
    from stable_baselines3.common import vec_env

from jaxenv.adapters.spaces import in_space_dtypes, to_space


class VecEnv(vec_env.VecEnv):
    """`num_envs` games, in the rows of the Gymnasium `VectorEnv`. It also serves `MaskablePPO`.

    An action with several axes is flat here, as it must be. `seed(s)` gives game `i` the seed `s + i`.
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
        self._mask: np.ndarray | None = None
        observation = self.games.env.observation_spec
        parts = observation.values() if isinstance(observation, dict) else [observation]
        if not all(isinstance(part, Spec) for part in parts):
            raise ValueError("Stable-Baselines3 takes no nested observation; use jaxenv.wrappers.Flatten")
        rows = self.num_games * len(self.games.learners)
        super().__init__(rows, to_space(observation), _flat_space(self.games.env.action_spec))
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
            final = in_space_dtypes(self.games.env.observation_spec, trees.index(played.obs, row))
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
        return self._mask.reshape(self.num_envs, -1).astype(bool)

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
        return in_space_dtypes(self.games.env.observation_spec, rows.obs)

    def _unflattened(self, actions: Any) -> Any:
        shape = self.games.env.action_spec.shape
        if shape == self.action_space.shape:
            return actions
        if np.shape(actions) != (self.num_envs, math.prod(shape)):
            raise ValueError(
                f"action must have shape {self.num_envs, math.prod(shape)}, not {np.shape(actions)}"
            )
        return np.reshape(actions, (self.num_envs, *shape))


def _flat_space(spec: Any) -> Any:
    if not isinstance(spec, Spec):
        raise ValueError("Stable-Baselines3 takes one array as an action, and this game's has several parts")
    low, high = (np.broadcast_to(bound, spec.shape).ravel() for bound in (spec.low, spec.high))
    if isinstance(spec, Categorical):
        return spaces.MultiDiscrete(high + 1) if spec.shape else to_space(spec)
    return to_space(Box(low, high, low.shape, spec.dtype))


def _row_infos(rows: Rows) -> list[dict[str, Any]]:
    columns, structure = jax.tree.flatten({name: v for name, v in rows.info.items() if name != "action_mask"})
    return [jax.tree.unflatten(structure, values) for values in zip(*columns, strict=True)]
