"""Playing policies against each other, all in one batch."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxenv.core import actions, trees
from jaxenv.core.batch import Batch, BatchState
from jaxenv.core.environment import Environment
from jaxenv.core.levels import checked_ids, count_levels
from jaxenv.core.opponents import Opponents

_STEPS_PER_CALL = 25


class Results(NamedTuple):
    """Every game that was started, as `[pair, game]`."""

    outcome: np.ndarray  # int32; +1 if the pair's first policy won, -1 if it lost, else 0
    length: np.ndarray  # int32
    level: np.ndarray  # int32; every pair plays the same levels


class Endings(NamedTuple):
    outcome: Any  # int32[game, player], or None in a game without winners
    returns: Any  # float32[game, player]
    length: Any  # int32[game]
    level: Any  # int32[game]
    metrics: Any  # the game's `info["metrics"]` as float32[game, player], if it has them


def play_matches(
    env: Environment,
    policies: Sequence[Any],
    pairs: Sequence[tuple[int, int]],
    games: int,
    key: jax.Array,
    *,
    level_ids: Any = None,
    devices: Sequence[Any] | None = None,
    on_progress: Callable[[int], object] | None = None,
) -> Results:
    """Finish `games` games for each pair of indices into `policies`, with the first in the first team.

    `level_ids` has a level for each of the games, which by default is random. `on_progress` gets the number
    of games that have finished.
    """
    teams = sorted(set(env.teams))
    if len(teams) != 2:
        raise ValueError(f"A match needs a game with two teams, not {len(teams)}")
    wrapped = Opponents(
        env, policies, lineups=[[pair[teams.index(team)] for team in env.teams] for pair in pairs]
    )
    level_key, reset_key = jax.random.split(key)
    count = count_levels(env.params.levels)
    level_ids = jax.random.randint(level_key, (games,), 0, count) if level_ids is None else level_ids
    levels = np.tile(np.broadcast_to(checked_ids(level_ids, count), games), len(pairs))
    if "outcome" not in jax.eval_shape(env.reset, key)[1].info:
        raise ValueError('A match needs a game with winners, which reports info["outcome"]')
    ends = play_out(wrapped, np.arange(len(pairs)).repeat(games), levels, reset_key, devices, on_progress)
    figures = ends.outcome[:, env.teams.index(teams[0])], ends.length, ends.level
    return Results(*(each.reshape(len(pairs), games) for each in figures))


def play_out(
    env: Opponents,
    lineups: np.ndarray,
    level_ids: np.ndarray,
    key: jax.Array,
    devices: Sequence[Any] | None,
    on_progress: Callable[[int], object] | None,
) -> Endings:
    """One game for each entry of `lineups`, in which every seat is handed over."""
    batch = Batch(env, len(lineups), auto_reset=False, devices=devices)
    carry, finished = _start(batch, key, level_ids, lineups, batch.params), 0
    while finished < batch.num_envs:
        state, figures = carry = _play(batch, carry, batch.params)
        finished = int(np.all(jax.device_get(state.game.done), axis=1).sum())
        if on_progress:
            on_progress(finished)
    outcome, metrics = jax.tree.map(np.transpose, (figures.get("outcome"), figures.get("metrics", {})))
    return jax.tree.map(
        np.array, Endings(outcome, state.episode_return, state.game.steps, state.game.level, metrics)
    )


@partial(jax.jit, static_argnums=0)
def _start(batch: Any, key: jax.Array, level_ids: Any, lineups: Any, params: Any) -> tuple[BatchState, Any]:
    state, ts = batch.reset(key, level_ids=level_ids, params=params)
    return state.replace(game=batch.env.with_lineup(state.game, lineups)), _of_endings(ts.info)


def _of_endings(info: dict[str, Any]) -> dict[str, Any]:
    return {name: info[name] for name in ("outcome", "metrics") if name in info}


@partial(jax.jit, static_argnums=0, donate_argnums=1)
def _play(batch: Batch, carry: tuple[BatchState, Any], params: Any) -> tuple[BatchState, Any]:
    def step(_: jax.Array, carry: tuple[BatchState, Any]) -> tuple[BatchState, Any]:
        noop = actions.noop_action(batch.env.action_spec, batch.env.num_players, batch.num_envs)
        state, ts = batch.step(carry[0], noop, params=params)
        return state, trees.select(ts.terminated | ts.truncated, _of_endings(ts.info), carry[1])

    return jax.lax.fori_loop(0, _STEPS_PER_CALL, step, carry)
