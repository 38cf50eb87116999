"""Playing pairs of policies against each other."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxenv.core.environment import Environment
from jaxenv.core.levels import checked_ids
from jaxenv.kit import require_int
from jaxenv.training.evaluation.playing import play_out, spread_over_levels
from jaxenv.training.evaluation.statistics import count_distinct
from jaxenv.wrappers.level_catalog import catalog_of
from jaxenv.wrappers.opponents import Opponents

_MOST_AT_ONCE = 2**14


class Results(NamedTuple):
    """Every game that was started, as `[pair, game]`."""

    outcome: np.ndarray  # int32; +1 if the pair's first policy won, -1 if it lost, else 0
    length: np.ndarray  # int32
    level: np.ndarray  # int32; its id in the data set. Every pair plays the same levels.
    checksum: np.ndarray  # uint64; equal for copies of one game

    @property
    def distinct_games(self) -> np.ndarray:
        """`int[pair]`: how many of each pair's games differ from one another."""
        return np.array([count_distinct(checksums) for checksums in self.checksum])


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

    `level_ids` has a level of the data set for each of the games. By default they cover it evenly.
    `on_progress` gets the number of games that have finished.
    """
    games, teams = require_int("games", games, 1), sorted(set(env.teams))
    if len(teams) != 2:
        raise ValueError(f"A match needs a game with two teams, not {len(teams)}")
    wrapped = Opponents(
        env, policies, lineups=[[pair[teams.index(team)] for team in env.teams] for pair in pairs]
    )
    if "outcome" not in jax.eval_shape(env.reset, key)[1].info:
        raise ValueError('A match needs a game with winners, which reports info["outcome"]')
    level_key, reset_key = jax.random.split(key)
    if level_ids is None:
        level_ids = spread_over_levels(env, games, level_key)
    levels = np.tile(np.broadcast_to(checked_ids(level_ids, catalog_of(env).count), games), len(pairs))
    lineups = np.arange(len(pairs)).repeat(games)
    ends = play_out(wrapped, lineups, levels, reset_key, devices, on_progress, most_at_once=_MOST_AT_ONCE)
    columns = ends.outcome[:, env.teams.index(teams[0])], ends.length, levels, ends.checksum
    return Results(*(column.reshape(len(pairs), games) for column in columns))
