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

from jaxenv.adapters.gymnasium_spec import WithSpec, limit_given_to_make, with_step_limit
from jaxenv.adapters.host_batch import HostBatch
from jaxenv.adapters.host_rows import HostRows, draw_key
from jaxenv.adapters.reset_options import LEVEL_OPTIONS, chosen_levels
from jaxenv.adapters.rows import Info, Restart, Rows
from jaxenv.adapters.seats import Opponent
from jaxenv.adapters.spaces import element_of_space, in_space_dtypes, to_space
from jaxenv.adapters.vector import vector_rows
from jaxenv.core.environment import Environment
from jaxenv.core.registry import as_environment
from jaxenv.core.samplers import Sampler
from jaxenv.core.specs import PyTree
from jaxenv.kit import require_bool, require_choice, trees

__all__ = ["Env", "VectorEnv"]

_METADATA: dict[str, Any] = {"render_modes": ["rgb_array"]}
_ASSIGNED_GENERATOR = -1  # Gymnasium's `np_random_seed`, once the user has assigned to `np_random`
_RESTART: dict[AutoresetMode, Restart] = {
    AutoresetMode.NEXT_STEP: "next_step",
    AutoresetMode.SAME_STEP: "same_step",
    AutoresetMode.DISABLED: "never",
}


class Env(WithSpec, gymnasium.Env[Any, Any]):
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
    games: HostBatch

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
        options = with_step_limit(options, limit_given_to_make())
        self.games = HostBatch.of(as_environment(env, options), 1, "never", opponent, seat, sampler)
        if len(self.games.learners) > 1:
            raise ValueError("An Env has one learner, so it needs an opponent. For self-play use VectorEnv.")
        require_choice("render_mode", render_mode, [None, "rgb_array"])
        self.metadata = {**_METADATA, "render_fps": self.games.render_fps}
        self.render_mode = render_mode
        self.observation_space = to_space(self.games.observation_spec)
        self.action_space = to_space(self.games.action_spec)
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
            options: "level", or its other name "level_ids", chooses the level.
        """
        level = chosen_levels(_checked_options(options, *LEVEL_OPTIONS))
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
        obs = element_of_space(self.games.observation_spec, rows.obs, 0)
        return trees.index(rows, 0)._replace(obs=obs)


class VectorEnv(WithSpec, gymnasium.vector.VectorEnv[Any, Any, Any]):
    """Many episodes, stepped together in compiled code.

    With an `opponent`, each game is one row: the learner in `seat`. With none, each game brings a row for
    every player. The attribute `num_envs` counts rows, and `num_games` games.

    Args:
        env: An Environment, or a game's name.
        num_envs: The number of games. Packed rows play more at once if that is what it takes to fill them.
        autoreset_mode: When a row restarts once its episode has ended, as Gymnasium's mode or its value.
        opponent: What plays every other seat: a Policy, a bot's name, or a list to draw from.
        seat: The learner's seat, if there is an opponent.
        sampler: What chooses each episode's level. By default all are equally likely.
        render_mode: "rgb_array", or None for no pictures.
        max_episode_steps: Gymnasium's name for the game's `max_steps`. Of the two, the lower counts.
        packed: Whether every row is a live agent. Otherwise a row keeps its seat, even an empty one.
        device_arrays: Whether results are JAX arrays that stay on the device, in the game's own dtypes.
        disable_env_checker: It has no effect, as Gymnasium has no checker for vector environments.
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
        packed: bool = True,
        device_arrays: bool = False,
        disable_env_checker: bool | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(autoreset_mode, AutoresetMode):
            require_choice("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        env = as_environment(env, with_step_limit(options, max_episode_steps))
        restart = _RESTART[self.autoreset_mode]
        self.games = vector_rows(env, num_envs, restart, opponent, seat, sampler, packed)
        self.games.device_arrays = require_bool("device_arrays", device_arrays)
        require_choice("render_mode", render_mode, [None, "rgb_array"])
        self.metadata = {
            **_METADATA,
            "render_fps": self.games.render_fps,
            "autoreset_mode": self.autoreset_mode,
        }
        self.render_mode = render_mode
        self.num_games = self.games.num_games
        self.num_envs = self.games.num_rows
        self.single_observation_space = to_space(self.games.observation_spec)
        self.single_action_space = to_space(self.games.action_spec)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[PyTree, Info]:
        """Start episodes, and give every row's observation and `info`, with leaves `[row, ...]`.

        Args:
            seed: One for each game, or a single number, to which each game adds its index.
            options: "reset_mask", a `bool[row]`, restarts only those rows, and `info` is then about them
                alone. "level_ids", or its other name "level", is one level id, or one for each game.
        """
        options = _checked_options(options, "reset_mask", *LEVEL_OPTIONS)
        mask = self._checked_mask(options.get("reset_mask"))
        seeds = self._seed_of_each_game(seed)
        rows = self.games.reset_with_seeds(seeds, mask, chosen_levels(options))
        super().reset(seed=seeds[0])
        return self._obs(rows), self._with_masks(rows.info, mask)

    def step(self, actions: PyTree) -> tuple[PyTree, np.ndarray, np.ndarray, np.ndarray, Info]:
        """Play `actions`, and give `(obs, reward, terminated, truncated, info)`. Leaves are `[row, ...]`.

        If a row restarts within the step, `info` also has "final_obs" and "final_info" from before that.
        """
        if self.games.state is None:
            raise ResetNeeded("Call reset before the first step")
        if self.autoreset_mode is AutoresetMode.DISABLED and self.games.ended.any():
            ended = np.flatnonzero(self.games.ended).tolist()
            raise ResetNeeded(f"The episodes of rows {ended} are over: pass reset a reset_mask")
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
        return tuple(frames[slot] for slot in self.games.slots.tolist())

    def _obs(self, rows: Rows) -> PyTree:
        if self.games.device_arrays:
            return rows.obs
        return in_space_dtypes(self.games.observation_spec, rows.obs)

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

    def _seed_of_each_game(self, seed: int | Sequence[int | None] | None) -> list[int | None]:
        if seed is None:
            return [None] * self.num_games
        if isinstance(seed, int | np.integer):
            return [int(seed) + game for game in range(self.num_games)]
        seeds = [each.item() if isinstance(each, np.generic) else each for each in seed]
        if len(seeds) != self.num_games:
            raise ValueError(
                f"Expected one seed, or one for each of {self.num_games} games, not {len(seeds)}"
            )
        return seeds

    def _checked_mask(self, reset_mask: Any) -> np.ndarray | None:
        if reset_mask is None:
            return None
        mask = np.array(reset_mask)
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise ValueError(f"reset_mask must be bool[{self.num_envs}], not {mask.dtype}{list(mask.shape)}")
        return mask


def _checked_options(options: dict[str, Any] | None, *known: str) -> dict[str, Any]:
    options = options or {}
    for name in options:
        require_choice("reset option", name, known)
    return options


def _frames(games: HostRows, render_mode: str | None) -> dict[int, np.ndarray] | None:
    if render_mode is not None and games.state is None:
        raise ResetNeeded("Call reset before render")
    return games.frames(render_mode)
