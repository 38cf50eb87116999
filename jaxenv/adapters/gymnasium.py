"""Any game as a Gymnasium `Env` or `VectorEnv`."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from jaxenv.adapters.host_batch import HostBatch, draw_key
from jaxenv.adapters.rows import Info, Restart, Rows
from jaxenv.adapters.seats import Opponent
from jaxenv.adapters.spaces import element_of_space, in_space_dtypes, to_space
from jaxenv.core.environment import Environment
from jaxenv.core.registry import as_environment
from jaxenv.core.samplers import Sampler
from jaxenv.core.specs import PyTree
from jaxenv.kit import require_bool, require_choice, trees

__all__ = ["Env", "VectorEnv"]

_METADATA = {"render_modes": ["rgb_array"], "render_fps": 30}
_ASSIGNED_GENERATOR = -1  # Gymnasium's `np_random_seed`, once the user has assigned to `np_random`
_RESTART: dict[AutoresetMode, Restart] = {
    AutoresetMode.NEXT_STEP: "next_step",
    AutoresetMode.SAME_STEP: "same_step",
    AutoresetMode.DISABLED: "never",
}


class Env(gymnasium.Env[Any, Any]):
    """One learner against opponents, one episode at a time.

    Args:
        env: An Environment, or a game's name.
        opponent: What plays every other seat: a Policy, a bot's name, or a list to draw from.
        seat: The learner's seat.
        sampler: What chooses each episode's level. By default all are equally likely.
        render_mode: "rgb_array", or None for no pictures.
        options: The options of a game that is given by name.
    """

    metadata = _METADATA

    def __init__(
        self,
        env: Environment | str,
        *,
        opponent: Opponent = "random",
        seat: int = 0,
        sampler: Sampler | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.games = HostBatch.of(as_environment(env, options), 1, "never", opponent, seat, sampler)
        if len(self.games.learners) > 1:
            raise ValueError("An Env has one learner, so it needs an opponent. For self-play use VectorEnv.")
        require_choice("render_mode", render_mode, [None, "rgb_array"])
        self.metadata = {**_METADATA}
        self.render_mode = render_mode
        self.observation_space = to_space(self.games.env.observation_spec)
        self.action_space = to_space(self.games.env.action_spec)
        self._keyed_from: np.random.Generator | None = None  # the generator that gave the slot its key

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        """Merely reading `np_random` makes a generator, from which copies must not all draw their games."""
        vars(self).update(attributes)
        if self._keyed_from is None and self._np_random_seed != _ASSIGNED_GENERATOR:
            self._np_random = None
            self._np_random_seed = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[PyTree, Info]:
        """Start an episode, and give its first observation and `info`.

        Args:
            seed: It decides this episode and all that follow.
            options: `{"level": id}` chooses the level.
        """
        level = _checked_options(options, "level").get("level")
        super().reset(seed=seed)
        has_new_generator = self.np_random is not self._keyed_from
        key = draw_key(self.np_random) if has_new_generator else np.zeros(2, np.uint32)
        rows = self.games.reset(key[None], np.array([has_new_generator]), np.ones(1, bool), level)
        self._keyed_from = self.np_random
        row = self._only_row(rows)
        return row.obs, row.info

    def step(self, action: PyTree) -> tuple[PyTree, float, bool, bool, Info]:
        """Play `action`, an element of `action_space`, and give `(obs, reward, terminated, truncated, info)`.

        `info["action_mask"]` says what the next action may be.
        """
        if self.games.state is None or self.games.over[0]:
            raise ResetNeeded("Call reset before the first step, and after an episode ends")
        row = self._only_row(self.games.step(action, batched=False).rows)
        return row.obs, float(row.reward), bool(row.terminated), bool(row.truncated), row.info

    def render(self) -> Any:
        """A picture as `uint8[height, width, 3]`, or None without a `render_mode`."""
        frames = _frames(self.games, self.render_mode)
        return None if frames is None else frames[0]

    def _only_row(self, rows: Rows) -> Rows:
        obs = element_of_space(self.games.env.observation_spec, rows.obs, 0)
        return trees.index(rows, 0)._replace(obs=obs)


class VectorEnv(gymnasium.vector.VectorEnv[Any, Any, Any]):
    """Many episodes, stepped together in compiled code.

    With an `opponent`, each slot is one row: the learner in `seat`. With none, every player is a row, and
    each slot's rows lie side by side. The attribute `num_envs` counts rows, and `num_games` counts slots.

    Args:
        env: An Environment, or a game's name.
        num_envs: The number of slots, each of which plays one episode after another.
        autoreset_mode: When a slot restarts once its learners are done, as Gymnasium's mode or its value.
        opponent: What plays every other seat: a Policy, a bot's name, or a list to draw from.
        seat: The learner's seat, if there is an opponent.
        sampler: What chooses each episode's level. By default all are equally likely.
        render_mode: "rgb_array", or None for no pictures.
        max_episode_steps: An upper limit on the game's `max_steps`, in ticks.
        device_arrays: Whether results are JAX arrays that stay on the device, in the game's own dtypes.
        options: The options of a game that is given by name.
    """

    metadata = _METADATA

    def __init__(
        self,
        env: Environment | str,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        opponent: Opponent = None,
        *,
        seat: int = 0,
        sampler: Sampler | None = None,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        device_arrays: bool = False,
        **options: Any,
    ) -> None:
        if not isinstance(autoreset_mode, AutoresetMode):
            require_choice("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        if max_episode_steps is not None:  # Gymnasium's name, which `make_vec` passes on
            options["max_steps"] = min(max_episode_steps, options.get("max_steps", max_episode_steps))
        restart = _RESTART[self.autoreset_mode]
        self.games = HostBatch.of(as_environment(env, options), num_envs, restart, opponent, seat, sampler)
        self.games.device_arrays = require_bool("device_arrays", device_arrays)
        require_choice("render_mode", render_mode, [None, "rgb_array"])
        self.metadata = {**_METADATA, "autoreset_mode": self.autoreset_mode}
        self.render_mode = render_mode
        self.num_games = self.games.batch.num_envs
        self.num_envs = self.num_games * len(self.games.learners)
        self.single_observation_space = to_space(self.games.env.observation_spec)
        self.single_action_space = to_space(self.games.env.action_spec)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[PyTree, Info]:
        """Start episodes, and give every row's observation and `info`, with leaves `[row, ...]`.

        Args:
            seed: One for each slot, or a single number, to which each slot adds its index.
            options: "reset_mask", a `bool[row]`, restarts only those rows' slots. "level_ids" is one level
                id, or one for each slot.
        """
        options = _checked_options(options, "reset_mask", "level_ids")
        row_mask = options.get("reset_mask")
        mask = None if row_mask is None else self._slots_in(np.asarray(row_mask))
        seeds = self._seed_of_each_slot(seed)
        rows = self.games.reset_with_seeds(seeds, mask, options.get("level_ids"))
        super().reset(seed=seeds[0])
        return self._obs(rows), self._with_masks(rows.info)

    def step(self, actions: PyTree) -> tuple[PyTree, np.ndarray, np.ndarray, np.ndarray, Info]:
        """Play `actions`, and give `(obs, reward, terminated, truncated, info)`. Leaves are `[row, ...]`.

        If a slot restarts within the step, `info` also has "final_obs" and "final_info" from before that.
        """
        if self.games.state is None:
            raise ResetNeeded("Call reset before the first step")
        if self.autoreset_mode is AutoresetMode.DISABLED and self.games.over.any():
            over = np.flatnonzero(self.games.over).tolist()
            raise ResetNeeded(f"Games {over} are over: pass reset a reset_mask")
        rows, before_restart, restarted = self.games.step(actions)
        info = self._with_masks(rows.info)
        if before_restart is not None:
            info |= self._with_masks({"final_info": before_restart.info}, restarted)
            info["final_obs"] = self._final_obs(before_restart, restarted)
            info["_final_obs"] = info["_final_info"].copy()
        reward = rows.reward if self.games.device_arrays else rows.reward.astype(np.float64)
        return self._obs(rows), reward, rows.terminated, rows.truncated, info

    def render(self) -> Any:
        """A tuple with a picture `uint8[height, width, 3]` for each row, or None without a `render_mode`."""
        frames = _frames(self.games, self.render_mode)
        if frames is None:
            return None
        return tuple(frame for frame in frames for _ in self.games.learners)

    def _obs(self, rows: Rows) -> PyTree:
        if self.games.device_arrays:
            return rows.obs
        return in_space_dtypes(self.games.env.observation_spec, rows.obs)

    def _final_obs(self, before_restart: Rows, restarted: np.ndarray) -> PyTree:
        """Gymnasium's array of objects; or on the device, which has no such thing, every row's."""
        if self.games.device_arrays:
            return before_restart.obs
        obs = self._obs(before_restart)
        final = np.full(self.num_envs, None, object)
        for row in np.flatnonzero(restarted):
            final[row] = jax.tree.map(np.copy, trees.index(obs, row))
        return final

    def _with_masks(self, info: Info, valid: np.ndarray | None = None) -> Info:
        """Gymnasium's vector form, in which `_name` says for which rows `name` holds, at each level."""
        xp = jnp if self.games.device_arrays else np
        masked = {}
        for name, value in info.items():
            if isinstance(value, dict):
                value = self._with_masks(value, valid)
            elif valid is not None:
                is_valid = valid.reshape(-1, *[1] * (value.ndim - 1))
                value = xp.where(is_valid, value, value.dtype.type(0))
            masked[name] = value
            masked[f"_{name}"] = xp.ones(self.num_envs, bool) if valid is None else xp.array(valid)
        return masked

    def _seed_of_each_slot(self, seed: int | Sequence[int | None] | None) -> list[int | None]:
        if seed is None:
            return [None] * self.num_games
        if isinstance(seed, int | np.integer):
            return [int(seed) + slot for slot in range(self.num_games)]
        seeds = [each.item() if isinstance(each, np.generic) else each for each in seed]
        if len(seeds) != self.num_games:
            raise ValueError(
                f"Expected one seed, or one for each of {self.num_games} games, not {len(seeds)}"
            )
        return seeds

    def _slots_in(self, row_mask: np.ndarray) -> np.ndarray:
        """A `bool[row]` as `bool[env]`."""
        if row_mask.shape != (self.num_envs,) or row_mask.dtype != bool:
            raise ValueError(
                f"reset_mask must be bool[{self.num_envs}], not {row_mask.dtype}{list(row_mask.shape)}"
            )
        by_slot = row_mask.reshape(self.num_games, -1)
        if (by_slot != by_slot[:, :1]).any():
            raise ValueError("reset_mask must hold all rows of a game or none, because they restart together")
        return by_slot[:, 0]


def _checked_options(options: dict[str, Any] | None, *known: str) -> dict[str, Any]:
    options = options or {}
    for name in options:
        require_choice("reset option", name, known)
    return options


def _frames(games: HostBatch, render_mode: str | None) -> list[np.ndarray] | None:
    if render_mode is not None and games.state is None:
        raise ResetNeeded("Call reset before render")
    return games.frames(render_mode)
