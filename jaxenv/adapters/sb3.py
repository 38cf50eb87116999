"""Any game as a Stable-Baselines3 `VecEnv`."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxenv.adapters.extras import needs_extra
from jaxenv.adapters.flat_actions import flat_spec, unflattened
from jaxenv.adapters.reset_options import LEVEL_OPTIONS, chosen_levels
from jaxenv.adapters.rows import Info
from jaxenv.adapters.seats import Opponent
from jaxenv.adapters.vector import vector_rows
from jaxenv.core.environment import Environment
from jaxenv.core.levels import checked_ids, count_levels
from jaxenv.core.registry import as_environment
from jaxenv.core.samplers import Sampler
from jaxenv.core.specs import Box, PyTree, Spec
from jaxenv.kit import require_choice, trees

with needs_extra("sb3"):
    from gymnasium import spaces
    from gymnasium.envs.registration import EnvSpec
    from stable_baselines3.common import vec_env
    from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from jaxenv.adapters.spaces import in_space_dtypes, to_space

__all__ = ["VecEnv"]

_MASKED_SPACES = spaces.Discrete, spaces.MultiDiscrete


class VecEnv(vec_env.VecEnv):
    """Many episodes, in the rows of the Gymnasium `VectorEnv`. It also serves `MaskablePPO`.

    An action with several axes or parts is flat here, as it must be, and a scalar in a dict observation has
    one axis. `seed(s)` gives game `i` the seed `s + i`.

    Args:
        env: An Environment, or a game's name.
        num_envs: The number of games, as in `VectorEnv`. The attribute of that name counts rows.
        opponent: What plays every other seat: a Policy, a bot's name, or a list to draw from. With None,
            every player is a row.
        seat: The learner's seat, if there is an opponent.
        sampler: What chooses each episode's level. By default all are equally likely.
        render_mode: "rgb_array", or None for no pictures.
        packed: Whether every row is a live agent. Otherwise a row keeps its seat, even an empty one.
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
        packed: bool = True,
        **options: Any,
    ) -> None:
        require_choice("render_mode", render_mode, [None, "rgb_array"])
        env = as_environment(env, options)
        self.games = vector_rows(env, num_envs, "same_step", opponent, seat, sampler, packed)
        self.num_games = self.games.num_games
        self.spec = EnvSpec(f"jaxenv/{type(env.unwrapped).__name__}-v0", max_episode_steps=env.max_steps)
        self.render_mode = render_mode
        self._actions: PyTree = None
        self._mask: PyTree = None
        observation_spec = self.games.observation_spec
        parts = observation_spec.values() if isinstance(observation_spec, dict) else [observation_spec]
        if not all(isinstance(part, Spec) for part in parts):
            raise ValueError("Stable-Baselines3 takes no nested observation; use jaxenv.wrappers.Flatten")
        super().__init__(
            num_envs=self.games.num_rows,
            observation_space=to_space(_without_scalars(observation_spec)),
            action_space=to_space(flat_spec(self.games.action_spec, "Stable-Baselines3")),
        )
        self.metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": self.games.render_fps}

    def reset(self) -> PyTree:
        """Start new episodes, and give the observations, `[row, ...]`."""
        level_ids = self._level_of_each_game(self._options)
        self._reset_options()
        rows = self.games.reset_with_seeds(self._seeds[: self.num_games], level_ids=level_ids)
        self._reset_seeds()
        self.reset_infos = _row_infos(rows.info)
        self._mask = rows.info.get("action_mask")
        return self._in_space(rows.obs)

    def set_options(self, options: list[dict[str, Any]] | dict[str, Any] | None = None) -> None:
        """Choose the levels of the next `reset`, by `{"level": id}` or by a list of one for each row."""
        if options:
            self._level_of_each_game([options] * self.num_envs if isinstance(options, dict) else options)
        super().set_options(options)

    def step_async(self, actions: np.ndarray) -> None:
        """Keep `actions`, which are `[row, ...]`, for `step_wait`."""
        self._actions = actions

    def step_wait(self) -> tuple[PyTree, np.ndarray, np.ndarray, list[Info]]:
        """Play the step, and give `(obs, rewards, dones, infos)`, each with an entry for every row.

        The info of a row that ends has "terminal_observation", "TimeLimit.truncated" and "episode".
        """
        self.games.require_reset()
        rows, before_restart, restarted = self.games.step(self._unflattened(self._actions))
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
        if restarted.any():
            first_infos = _row_infos(trees.index(rows.info, restarted))
            for row, info in zip(np.flatnonzero(restarted), first_infos, strict=True):
                self.reset_infos[row] = info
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
        """A picture `uint8[height, width, 3]` for each game in play, or Nones without a `render_mode`."""
        frames = self.games.frames(self.render_mode)
        return [None] * self.num_games if frames is None else list(frames.values())

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """This object's own attribute `attr_name`, once for each row in `indices`."""
        if attr_name == "action_masks" and not isinstance(self.action_space, _MASKED_SPACES):
            raise AttributeError("A continuous action has no action_masks")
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
        frames = self.games.frames(self.render_mode)
        return [frames and frames[slot] for slot in self.games.slots[rows].tolist()]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """False for each row in `indices`, because no row has a Gymnasium wrapper."""
        return [False for _ in self._get_indices(indices)]

    def close(self) -> None:
        """There is nothing to release."""

    def _level_of_each_game(self, options: list[dict[str, Any]]) -> list[Any] | None:
        """From each row's options. It raises unless they choose all levels or none."""
        for name in {name for of_row in options for name in of_row}:
            require_choice("reset option", name, LEVEL_OPTIONS)
        levels = [chosen_levels(of_row) for of_row in options]
        if all(level is None for level in levels):
            return None
        of_games = levels[:: len(self.games.learners)]
        if None in levels or levels != [level for level in of_games for _ in self.games.learners]:
            raise ValueError("Give every row a level, and the same one to all rows of a game")
        if len(levels) != self.num_envs:
            raise ValueError(f"Expected options for each of {self.num_envs} rows, not {len(levels)}")
        checked_ids(of_games, count_levels(self.games.batch.params.levels))
        return of_games

    def _in_space(self, obs: PyTree) -> PyTree:
        """Observations `[row, ...]`, in the shapes and dtypes of `observation_space`."""
        specs = _without_scalars(self.games.observation_spec)
        reshaped = jax.tree.map(lambda spec, leaf: leaf.reshape(-1, *spec.shape), specs, obs)
        return in_space_dtypes(specs, reshaped)

    def _unflattened(self, actions: np.ndarray) -> PyTree:
        """Actions of `action_space`, in the form of the game's spec."""
        action_spec = self.games.action_spec
        is_flat_already = isinstance(action_spec, Spec) and action_spec.shape == self.action_space.shape
        if is_flat_already:
            return actions
        expected = self.num_envs, *(self.action_space.shape or ())
        if np.shape(actions) != expected:
            raise ValueError(f"action must have shape {expected}, not {np.shape(actions)}")
        return unflattened(action_spec, np.asarray(actions))


def _without_scalars(specs: PyTree) -> PyTree:
    """Stable-Baselines3's feature extractor for dicts cannot flatten a Box of no axes, so it gets one."""

    def with_an_axis(spec: Spec) -> Spec:
        if isinstance(spec, Box) and not spec.shape:
            return Box(spec.low, spec.high, (1,), spec.dtype)
        return spec

    return jax.tree.map(with_an_axis, specs) if isinstance(specs, dict) else specs


def _row_infos(info: Info) -> list[Info]:
    """An `info` with leaves `[row, ...]` as one for each row, without the mask."""
    without_mask = {name: value for name, value in info.items() if name != "action_mask"}
    columns, structure = jax.tree.flatten(without_mask)
    return [jax.tree.unflatten(structure, values) for values in zip(*columns, strict=True)]
