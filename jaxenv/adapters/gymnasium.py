"""Any game as a Gymnasium `Env` or `VectorEnv`."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import jax
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from jaxenv.adapters.rows import HostBatch, Restart, Rows
from jaxenv.adapters.spaces import in_space_dtypes, to_space
from jaxenv.core import trees
from jaxenv.core.batch import Batch
from jaxenv.core.environment import Environment
from jaxenv.core.errors import require_choice, require_int
from jaxenv.core.opponents import Opponents
from jaxenv.core.registry import make
from jaxenv.core.samplers import Sampler, Uniform

_METADATA = {"render_modes": ["rgb_array"], "render_fps": 30}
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
        self.games = _host_batch(env, options, 1, opponent, seat, sampler, "never")
        if len(self.games.learners) > 1:
            raise ValueError("An Env has one learner, so it needs an opponent. For self-play use VectorEnv.")
        require_choice("render_mode", render_mode, [None, "rgb_array"])
        self.metadata, self.render_mode = {**_METADATA}, render_mode
        self.observation_space = to_space(self.games.batch.env.observation_spec)
        self.action_space = to_space(self.games.batch.env.action_spec)
        self._keyed_from: np.random.Generator | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        (level,) = _read_options(options, "level")
        super().reset(seed=seed)
        rekey = self.np_random is not self._keyed_from
        keys = _draw_key(self.np_random) if rekey else np.zeros(2, np.uint32)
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
        def of_space(spec: Any, space_leaf: np.ndarray) -> Any:
            # A Box holds arrays, even of no axes, and a Discrete holds scalars.
            return space_leaf[0] if hasattr(spec, "n") else space_leaf[0, ...]

        specs = self.games.batch.env.observation_spec
        obs = jax.tree.map(of_space, specs, in_space_dtypes(specs, rows.obs))
        return trees.index(rows, 0)._replace(obs=obs)


class VectorEnv(gymnasium.vector.VectorEnv[Any, Any, Any]):
    """`num_envs` games, stepped by one compiled call.

    With an `opponent`, each game is one row: the learner in `seat`. With none, every player is a row, each
    game's rows lie side by side, and the attribute `num_envs` counts rows. `reset` takes one seed for each
    game, and the options `reset_mask` and `level_ids`.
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
        **options: Any,
    ) -> None:
        if not isinstance(autoreset_mode, AutoresetMode):
            require_choice("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        if max_episode_steps is not None:  # Gymnasium's name, which `make_vec` passes on
            options["max_steps"] = min(max_episode_steps, options.get("max_steps", max_episode_steps))
        self.games = _host_batch(
            env, options, num_envs, opponent, seat, sampler, _RESTART[self.autoreset_mode]
        )
        require_choice("render_mode", render_mode, [None, "rgb_array"])
        self.metadata, self.render_mode = {**_METADATA, "autoreset_mode": self.autoreset_mode}, render_mode
        self.num_games = self.games.batch.num_envs
        self.num_envs = self.num_games * len(self.games.learners)
        self.single_observation_space = to_space(self.games.batch.env.observation_spec)
        self.single_action_space = to_space(self.games.batch.env.action_spec)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        row_mask, level_ids = _read_options(options, "reset_mask", "level_ids")
        mask = np.ones(self.num_games, bool) if row_mask is None else self._games_in(np.asarray(row_mask))
        seeds = self._seed_of_each_game(seed)
        rekeyed = np.array([each is not None or self.games.state is None for each in seeds])
        keys = np.zeros((self.num_games, 2), np.uint32)
        for game in np.flatnonzero(rekeyed):
            keys[game] = _draw_key(seeding.np_random(seeds[game])[0])
        rows = self.games.reset(keys, rekeyed, mask, level_ids)
        super().reset(seed=seeds[0])
        return self._obs(rows), _with_masks(rows.info, np.ones(self.num_envs, bool))

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        if self.games.state is None:
            raise ResetNeeded("Call reset before the first step")
        if self.autoreset_mode is AutoresetMode.DISABLED and self.games.over.any():
            raise ResetNeeded(
                f"Games {np.flatnonzero(self.games.over).tolist()} are over: pass reset a reset_mask"
            )
        rows, last, restarted = self.games.step(actions)
        info = _with_masks(rows.info, np.ones(self.num_envs, bool))
        if last is not None:
            last_obs, final_obs = self._obs(last), np.full(self.num_envs, None, object)
            for row in np.flatnonzero(restarted):
                final_obs[row] = jax.tree.map(np.copy, trees.index(last_obs, row))
            info |= {"final_obs": final_obs, "final_info": _with_masks(last.info, restarted)}
            info |= {"_final_obs": restarted, "_final_info": restarted.copy()}
        return self._obs(rows), rows.reward.astype(np.float64), rows.terminated, rows.truncated, info

    def render(self) -> Any:
        """One frame for each row."""
        frames = _frames(self.games, self.render_mode)
        return frames and tuple(frame for frame in frames for _ in self.games.learners)

    def _obs(self, rows: Rows) -> Any:
        return in_space_dtypes(self.games.batch.env.observation_spec, rows.obs)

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


def _host_batch(
    env: Environment | str,
    options: dict[str, Any],
    num_games: int,
    opponent: Any,
    seat: int,
    sampler: Sampler | None,
    restart: Restart,
) -> HostBatch:
    if isinstance(env, str):
        env = make(env, **options)
    elif options:
        raise TypeError(f"Options such as {next(iter(options))!r} go to jaxenv.make, or follow a game's name")
    seat = require_int("seat", seat, 0, env.num_players - 1)
    learners = tuple(range(env.num_players)) if opponent is None else (seat,)
    if seat and opponent is None:
        raise ValueError("seat needs an opponent: without one, every seat learns")
    if len(learners) < env.num_players:
        env = Opponents(env, opponent, seat=seat)
    return HostBatch(Batch(env, num_games, sampler=sampler or Uniform(), auto_reset=False), learners, restart)


def _draw_key(generator: np.random.Generator) -> np.ndarray:
    """A raw key. Seeds go through NumPy because JAX would drop their high bits."""
    return generator.integers(2**32, size=2, dtype=np.uint32)


def _read_options(options: dict[str, Any] | None, *names: str) -> list[Any]:
    for name in options or {}:
        require_choice("reset option", name, names)
    return [(options or {}).get(name) for name in names]


def _with_masks(info: dict[str, Any], valid: np.ndarray) -> dict[str, Any]:
    """Gymnasium's vector form, in which `_name` says for which rows `name` holds, at each level."""
    masked = {}
    for name, value in info.items():
        if not isinstance(value, dict):
            value[~valid] = 0
        masked[name] = _with_masks(value, valid) if isinstance(value, dict) else value
        masked[f"_{name}"] = valid.copy()
    return masked


def _frames(games: HostBatch, render_mode: str | None) -> list[np.ndarray] | None:
    if render_mode is None:
        gymnasium.logger.warn('render needs render_mode="rgb_array" to be given to the constructor')
        return None
    if games.state is None:
        raise ResetNeeded("Call reset before render")
    return [games.render(game) for game in range(games.batch.num_envs)]
