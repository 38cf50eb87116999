"""Any game as a Stable-Baselines3 `VecEnv`."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxenv.adapters.extras import needs_extra
from jaxenv.adapters.host_batch import HostBatch
from jaxenv.adapters.rows import Info
from jaxenv.adapters.seats import Opponent
from jaxenv.core.environment import Environment
from jaxenv.core.registry import as_environment
from jaxenv.core.samplers import Sampler
from jaxenv.core.specs import Box, Categorical, PyTree, Spec
from jaxenv.kit import require_choice, trees

with needs_extra("sb3"):
    from gymnasium import spaces
    from stable_baselines3.common import vec_env
    from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from jaxenv.adapters.spaces import in_space_dtypes, to_space

__all__ = ["VecEnv"]


class VecEnv(vec_env.VecEnv):
    """Many episodes, in the rows of the Gymnasium `VectorEnv`. It also serves `MaskablePPO`.

    An action with several axes or parts is flat here, as it must be, and a scalar in a dict observation has
    one axis. `seed(s)` gives slot `i` the seed `s + i`.

    Args:
        env: An Environment, or a game's name.
        num_envs: The number of slots. The attribute of that name counts rows.
        opponent: What plays every other seat: a Policy, a bot's name, or a list to draw from. With None,
            every player is a row.
        seat: The learner's seat, if there is an opponent.
        sampler: What chooses each episode's level. By default all are equally likely.
        render_mode: "rgb_array", or None for no pictures.
        options: The options of a game that is given by name.
    """

    def __init__(
        self,
        env: Environment | str,
        num_envs: int = 1,
        opponent: Opponent = None,
        *,
        seat: int = 0,
        sampler: Sampler | None = None,
        render_mode: str | None = "rgb_array",
        **options: Any,
    ) -> None:
        require_choice("render_mode", render_mode, [None, "rgb_array"])
        env = as_environment(env, options)
        self.games = HostBatch.of(env, num_envs, "same_step", opponent, seat, sampler)
        self.num_games = self.games.batch.num_envs
        self.render_mode = render_mode
        self._actions: PyTree = None
        self._mask: PyTree = None
        observation_spec = self.games.env.observation_spec
        parts = observation_spec.values() if isinstance(observation_spec, dict) else [observation_spec]
        if not all(isinstance(part, Spec) for part in parts):
            raise ValueError("Stable-Baselines3 takes no nested observation; use jaxenv.wrappers.Flatten")
        super().__init__(
            num_envs=self.num_games * len(self.games.learners),
            observation_space=to_space(_without_scalars(observation_spec)),
            action_space=_flat_space(self.games.env.action_spec),
        )
        self.metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 30}

    def reset(self) -> PyTree:
        """Start an episode in every slot, and give the observations, `[row, ...]`."""
        if any(self._options):
            raise ValueError("This VecEnv takes no reset options; choose levels with its sampler")
        rows = self.games.reset_with_seeds(self._seeds[: self.num_games])
        self._reset_seeds()
        self.reset_infos = _row_infos(rows.info)
        self._mask = rows.info.get("action_mask")
        return self._in_space(rows.obs)

    def step_async(self, actions: np.ndarray) -> None:
        """Keep `actions`, which are `[row, ...]`, for `step_wait`."""
        self._actions = actions

    def step_wait(self) -> tuple[PyTree, np.ndarray, np.ndarray, list[Info]]:
        """Play the step, and give `(obs, rewards, dones, infos)`, each with an entry for every row.

        The info of a row that ends has "terminal_observation", "TimeLimit.truncated" and "episode".
        """
        self.games.require_reset()
        rows, before_restart, _ = self.games.step(self._unflattened(self._actions))
        played = rows if before_restart is None else before_restart
        dones = rows.terminated | rows.truncated
        # `info` describes the step that was played, but `active` is for the next action.
        infos = _row_infos({**played.info, "active": rows.info["active"]})
        for row in np.flatnonzero(dones):
            final_row = self._in_space(trees.index(played.obs, slice(row, row + 1)))
            info = infos[row]
            info["terminal_observation"] = jax.tree.map(np.copy, trees.index(final_row, 0))
            info["TimeLimit.truncated"] = bool(rows.truncated[row])
            info["episode"] = {"r": float(info["episode_return"]), "l": int(info["episode_length"])}
        self._mask = rows.info.get("action_mask")
        return self._in_space(rows.obs), rows.reward, dones, infos

    def action_masks(self) -> np.ndarray:
        """`bool[row, column]`, for the observations just returned."""
        self.games.require_reset()
        if self._mask is None:
            raise ValueError("A continuous action has no mask")
        parts = [part.reshape(self.num_envs, -1) for part in jax.tree.leaves(self._mask)]
        return np.hstack(parts).astype(bool)

    def get_images(self) -> Sequence[np.ndarray | None]:
        """A picture `uint8[height, width, 3]` for each slot, or Nones without a `render_mode`."""
        frames = self.games.frames(self.render_mode)
        return [None] * self.num_games if frames is None else frames

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """This object's own attribute `attr_name`, once for each row in `indices`."""
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Raise, because rows have no attributes of their own."""
        raise AttributeError(f"Cannot set {attr_name}: a game is frozen, and its rows are not objects")

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """The result of "action_masks" or "render" for each row in `indices`. Rows have no other method."""
        if method_name not in ("action_masks", "render"):
            raise AttributeError(f"A row has the methods action_masks and render, and no {method_name}")
        rows = list(self._get_indices(indices))
        if method_name == "action_masks":
            return list(self.action_masks()[rows])
        frames = self.get_images()
        return [frames[row // len(self.games.learners)] for row in rows]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """False for each row in `indices`, because no row has a Gymnasium wrapper."""
        return [False for _ in self._get_indices(indices)]

    def close(self) -> None:
        """There is nothing to release."""

    def _in_space(self, obs: PyTree) -> PyTree:
        """Observations `[row, ...]`, in the shapes and dtypes of `observation_space`."""
        specs = _without_scalars(self.games.env.observation_spec)
        reshaped = jax.tree.map(lambda spec, leaf: leaf.reshape(-1, *spec.shape), specs, obs)
        return in_space_dtypes(specs, reshaped)

    def _unflattened(self, actions: np.ndarray) -> PyTree:
        """Actions of `action_space`, in the form of the game's spec."""
        action_spec = self.games.env.action_spec
        is_flat_already = isinstance(action_spec, Spec) and action_spec.shape == self.action_space.shape
        if is_flat_already:
            return actions
        specs, structure = jax.tree.flatten(action_spec)
        sizes = [math.prod(spec.shape) for spec in specs]
        if np.shape(actions) != (self.num_envs, sum(sizes)):
            raise ValueError(f"action must have shape {self.num_envs, sum(sizes)}, not {np.shape(actions)}")
        flat_parts = np.split(np.asarray(actions), np.cumsum(sizes)[:-1], axis=1)
        parts = [part.reshape(-1, *spec.shape) for spec, part in zip(specs, flat_parts, strict=True)]
        return jax.tree.unflatten(structure, parts)


def _without_scalars(specs: PyTree) -> PyTree:
    """Stable-Baselines3's feature extractor for dicts cannot flatten a Box of no axes, so it gets one."""

    def with_an_axis(spec: Spec) -> Spec:
        if isinstance(spec, Box) and not spec.shape:
            return Box(spec.low, spec.high, (1,), spec.dtype)
        return spec

    return jax.tree.map(with_an_axis, specs) if isinstance(specs, dict) else specs


def _flat_space(action_spec: PyTree) -> spaces.Space[Any]:
    """A space of at most one axis. A dict's parts lie side by side, in the order of their sorted keys."""
    if isinstance(action_spec, Categorical) and not action_spec.shape:
        return to_space(action_spec)
    specs = jax.tree.leaves(action_spec)
    low = np.concatenate([np.broadcast_to(spec.low, spec.shape).ravel() for spec in specs])
    high = np.concatenate([np.broadcast_to(spec.high, spec.shape).ravel() for spec in specs])
    if all(isinstance(spec, Categorical) for spec in specs):
        return spaces.MultiDiscrete(high + 1)
    if len(specs) > 1:
        raise ValueError("Stable-Baselines3 takes an action of several parts only if they are all discrete")
    return to_space(Box(low, high, low.shape, specs[0].dtype))


def _row_infos(info: Info) -> list[Info]:
    """An `info` with leaves `[row, ...]` as one for each row, without the mask."""
    without_mask = {name: value for name, value in info.items() if name != "action_mask"}
    columns, structure = jax.tree.flatten(without_mask)
    return [jax.tree.unflatten(structure, values) for values in zip(*columns, strict=True)]
