"""Judging one policy on fresh games."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxenv.core.environment import Environment
from jaxenv.core.errors import require_int
from jaxenv.core.levels import count_levels
from jaxenv.core.opponents import Opponents
from jaxenv.core.policies import Policy
from jaxenv.core.sharding import devices_for
from jaxenv.training.matches import play_out
from jaxenv.training.statistics import mean_interval, win_record

MAX_GAMES = 10**7

_MOST_AT_ONCE = 1024


class Evaluation(NamedTuple):
    """Every game that was asked for, as `[game]`."""

    team: np.ndarray  # int32; the policy's, or -1 where it played them all
    level: np.ndarray  # int32
    length: np.ndarray  # int32; in ticks
    episode_return: np.ndarray  # float32; the mean over the policy's players
    outcome: np.ndarray | None  # int32; +1, -1, or 0 for a draw or time-out; None with nobody to beat

    def rows(self) -> list[dict[str, Any]]:
        columns = {name: column.tolist() for name, column in self._asdict().items() if column is not None}
        games = enumerate(zip(*columns.values(), strict=True))
        return [{"game": game, **dict(zip(columns, values, strict=True))} for game, values in games]

    def summary(self) -> dict[str, Any]:
        """With 95% intervals. A draw is not a win."""
        figures = {
            "games": len(self.team),
            "mean_return": float(self.episode_return.mean()),
            "return_interval": mean_interval(self.episode_return),
            "mean_length": float(self.length.mean()),
        }
        if self.outcome is None:
            return figures
        teams = [
            {"team": int(team), **_record(self.outcome[self.team == team])} for team in np.unique(self.team)
        ]
        return {**_record(self.outcome), **figures, "teams": teams}


def evaluate(
    env: Environment,
    policy: Policy | str,
    opponent: Policy | str | None = None,
    games: int = 200,
    seed: int = 0,
    *,
    devices: Sequence[Any] | None = None,
    on_progress: Callable[[int], object] | None = None,
) -> Evaluation:
    """Play each game to its end. The policy takes each team in turn, on the same random levels, and
    `opponent` plays the others. Without one, the policy plays every seat.
    """
    games, teams = require_int("games", games, 1, MAX_GAMES), np.unique(env.teams)
    if opponent is None:
        teams, holds = np.array([-1]), np.ones((1, env.num_players), bool)
    elif len(teams) < 2:
        raise ValueError(f"{type(env).__name__} has one team, so there is no place for an opponent")
    else:
        holds = teams[:, None] == env.teams
    players = [policy] if opponent is None else [policy, opponent]
    wrapped = Opponents(env, players, lineups=np.where(holds, 0, 1).tolist())

    level_key, key = jax.random.split(jax.random.key(require_int("seed", seed, 0, 2**32 - 1)))
    waves = -(-games // _MOST_AT_ONCE)
    size = -(-games // waves)
    rounds, lineups = np.divmod(np.arange(waves * size), len(teams))
    levels = np.asarray(jax.random.randint(level_key, (rounds[-1] + 1,), 0, count_levels(env.params.levels)))
    played = []
    for start in range(0, games, size):
        wave = slice(start, start + size)
        played.append(
            play_out(
                wrapped,
                lineups[wave],
                levels[rounds[wave]],
                jax.random.fold_in(key, start),
                devices or devices_for(size),
                on_progress and (lambda finished, start=start: on_progress(min(start + finished, games))),  # type: ignore[misc]
            )
        )
    ends = jax.tree.map(lambda *parts: np.concatenate(parts)[:games], *played)
    own = holds[lineups[:games]]
    has_winners = opponent is not None and ends.outcome is not None
    return Evaluation(
        team=teams[lineups[:games]].astype(np.int32),
        level=ends.level,
        length=ends.length,
        episode_return=ends.returns.mean(axis=1, where=own),
        outcome=ends.outcome[np.arange(games), own.argmax(axis=1)] if has_winners else None,
    )


def _record(outcome: np.ndarray) -> dict[str, Any]:
    return win_record(int((outcome > 0).sum()), int((outcome == 0).sum()), len(outcome))
