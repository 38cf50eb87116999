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

from jaxenv.adapters.rows import HostBatch, Restart, Rows, draw_key
from jaxenv.adapters.spaces import element_of_space, in_space_dtypes, to_space
from jaxenv.core.environment import Environment
from jaxenv.core.registry import as_environment
from jaxenv.core.samplers import Sampler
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
    """One learner in `seat`, with `opponent` in every other seat.

    `env` is an Environment, or a game's name followed by its options. `reset` takes `options={"level": id}`.
    """

    metadata = _METADATA

    def __init__(
        self,
        env: Environment | str,
        *,
        opponent: Any = "random",
        seat: int = 0,
        sampler: Sampler | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.games = HostBatch.of(as_environment(env, options), 1, "never", opponent, seat, sampler)
        if len(self.games.learners) > 1:
            raise ValueError("An Env has one learner, so it needs an opponent. For self-play use VectorEnv.")
        require_choice("render_mode", render_mode, [None, "rgb_array"])
        self.metadata, self.render_mode = {**_METADATA}, render_mode
        self.observation_space = to_space(self.games.env.observation_spec)
        self.action_space = to_space(self.games.env.action_spec)
        self._keyed_from: np.random.Generator | None = None

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        """Merely reading `np_random` makes a generator, from which copies must not all draw their games."""
        vars(self).update(attributes)
        if self._keyed_from is None and self._np_random_seed != _ASSIGNED_GENERATOR:
            self._np_random = self._np_random_seed = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        (level,) = _read_options(options, "level")
        super().reset(seed=seed)
        rekey = self.np_random is not self._keyed_from
        keys = draw_key(self.np_random) if rekey else np.zeros(2, np.uint32)
        rows = self._only_row(self.games.reset(keys[None], np.array([rekey]), np.ones(1, bool), level))
        self._keyed_from = self.np_random
        return rows.obs, rows.info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self.games.state is None or self.games.over[0]:
            raise ResetNeeded("Call reset before the first step, and after an episode ends")
        rows = self._only_row(self.games.step(action, batched=False)[0])
        return rows.obs, float(rows.reward), bool(rows.terminated), bool(rows.truncated), rows.info

    def render(self) -> Any:
        frames = _frames(self.games, self.render_mode)
        return frames and frames[0]

    def _only_row(self, rows: Rows) -> Rows:
        obs = element_of_space(self.games.env.observation_spec, rows.obs, 0)
        return trees.index(rows, 0)._replace(obs=obs)


class VectorEnv(gymnasium.vector.VectorEnv[Any, Any, Any]):
    """`num_envs` games, stepped together in compiled code.

    With an `opponent`, each game is one row: the learner in `seat`. With none, every player is a row, each
    game's rows lie side by side, and the attribute `num_envs` counts rows. `reset` takes one seed for each
    game, and the options `reset_mask` and `level_ids`. With `device_arrays`, results are JAX arrays that
    stay on the device, in the game's own dtypes.
    """

    metadata = _METADATA

    def __init__(
        self,
        env: Environment | str,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        opponent: Any = None,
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
        self.metadata, self.render_mode = {**_METADATA, "autoreset_mode": self.autoreset_mode}, render_mode
        self.num_games = self.games.batch.num_envs
        self.num_envs = self.num_games * len(self.games.learners)
        self.single_observation_space = to_space(self.games.env.observation_spec)
        self.single_action_space = to_space(self.games.env.action_spec)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        row_mask, level_ids = _read_options(options, "reset_mask", "level_ids")
        mask = np.ones(self.num_games, bool) if row_mask is None else self._games_in(np.asarray(row_mask))
        seeds = self._seed_of_each_game(seed)
        rows = self.games.reset_with_seeds(seeds, mask, level_ids)
        super().reset(seed=seeds[0])
        return self._obs(rows), self._with_masks(rows.info)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        if self.games.state is None:
            raise ResetNeeded("Call reset before the first step")
        if self.autoreset_mode is AutoresetMode.DISABLED and self.games.over.any():
            raise ResetNeeded(
                f"Games {np.flatnonzero(self.games.over).tolist()} are over: pass reset a reset_mask"
            )
        rows, last, restarted = self.games.step(actions)
        info = self._with_masks(rows.info)
        if last is not None:
            info |= self._with_masks({"final_info": last.info}, restarted)
            info |= {"final_obs": self._final_obs(last, restarted), "_final_obs": info["_final_info"].copy()}
        reward = rows.reward if self.games.device_arrays else rows.reward.astype(np.float64)
        return self._obs(rows), reward, rows.terminated, rows.truncated, info

    def render(self) -> Any:
        """One frame for each row."""
        frames = _frames(self.games, self.render_mode)
        return frames and tuple(frame for frame in frames for _ in self.games.learners)

    def _obs(self, rows: Rows) -> Any:
        return (
            rows.obs
            if self.games.device_arrays
            else in_space_dtypes(self.games.env.observation_spec, rows.obs)
        )

    def _final_obs(self, last: Rows, restarted: np.ndarray) -> Any:
        """Gymnasium's array of objects; or on the device, which has no such thing, every row's."""
        if self.games.device_arrays:
            return last.obs
        obs, final = self._obs(last), np.full(self.num_envs, None, object)
        for row in np.flatnonzero(restarted):
            final[row] = jax.tree.map(np.copy, trees.index(obs, row))
        return final

    def _with_masks(self, info: dict[str, Any], valid: np.ndarray | None = None) -> dict[str, Any]:
        """Gymnasium's vector form, in which `_name` says for which rows `name` holds, at each level."""
        xp, masked = jnp if self.games.device_arrays else np, {}
        for name, value in info.items():
            if isinstance(value, dict):
                value = self._with_masks(value, valid)
            elif valid is not None:
                value = xp.where(valid.reshape(-1, *[1] * (value.ndim - 1)), value, value.dtype.type(0))
            masked[name] = value
            masked[f"_{name}"] = xp.ones(self.num_envs, bool) if valid is None else xp.array(valid)
        return masked

    def _seed_of_each_game(self, seed: Any) -> list[int | None]:
        if seed is None:
            return [None] * self.num_games
        seeds = (
            [int(seed) + game for game in range(self.num_games)]
            if isinstance(seed, int | np.integer)
            else list(seed)
        )
        if len(seeds) != self.num_games:
            raise ValueError(
                f"Expected one seed, or one for each of {self.num_games} games, not {len(seeds)}"
            )
        return [each.item() if isinstance(each, np.generic) else each for each in seeds]

    def _games_in(self, row_mask: np.ndarray) -> np.ndarray:
        if row_mask.shape != (self.num_envs,) or row_mask.dtype != bool:
            raise ValueError(
                f"reset_mask must be bool[{self.num_envs}], not {row_mask.dtype}{list(row_mask.shape)}"
            )
        by_game = row_mask.reshape(self.num_games, -1)
        if (by_game != by_game[:, :1]).any():
            raise ValueError("reset_mask must hold all rows of a game or none, because they restart together")
        return by_game[:, 0]


def _read_options(options: dict[str, Any] | None, *names: str) -> list[Any]:
    for name in options or {}:
        require_choice("reset option", name, names)
    return [(options or {}).get(name) for name in names]


def _frames(games: HostBatch, render_mode: str | None) -> list[np.ndarray] | None:
    if render_mode is not None and games.state is None:
        raise ResetNeeded("Call reset before render")
    return games.frames(render_mode)
