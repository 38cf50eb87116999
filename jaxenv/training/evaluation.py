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
from jaxenv.training.metrics import GAME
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
    players: np.ndarray  # int32; that the policy played
    metrics: dict[str, np.ndarray]  # float32; the game's own, as means over those players

    def rows(self) -> list[dict[str, Any]]:
        fields = {
            name: column for name, column in self._asdict().items() if name not in ("players", "metrics")
        }
        fields |= {"players": self.players} if self.metrics else {}
        fields |= {GAME + name: column for name, column in self.metrics.items()}
        columns = {name: column.tolist() for name, column in fields.items() if column is not None}
        games = enumerate(zip(*columns.values(), strict=True))
        return [{"game": game, **dict(zip(columns, values, strict=True))} for game, values in games]

    def summary(self) -> dict[str, Any]:
        """With 95% intervals. A draw is not a win."""
        figures: dict[str, Any] = {
            "games": len(self.team),
            "mean_return": float(self.episode_return.mean()),
            "return_interval": mean_interval(self.episode_return),
            "mean_length": float(self.length.mean()),
        }
        if self.metrics:
            figures["metrics"] = {
                name: float(np.average(each, weights=self.players)) for name, each in self.metrics.items()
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
    seated = _seated(env, levels[rounds])
    if opponent is not None:  # an empty team passes its turn to one that is there
        there = (seated[:, None] & holds).any(axis=2)
        lineups = np.argsort(~there, axis=1, kind="stable")[
            np.arange(len(there)), lineups % there.sum(axis=1)
        ]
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
    own = (holds[lineups] & seated)[:games]
    has_winners = opponent is not None and ends.outcome is not None
    return Evaluation(
        team=teams[lineups[:games]].astype(np.int32),
        level=ends.level,
        length=ends.length,
        episode_return=ends.returns.mean(axis=1, where=own),
        outcome=ends.outcome[np.arange(games), own.argmax(axis=1)] if has_winners else None,
        players=own.sum(axis=1, dtype=np.int32),
        metrics={name: each.mean(axis=1, where=own) for name, each in ends.metrics.items()},
    )


def _seated(env: Environment, levels: np.ndarray) -> np.ndarray:
    """`bool[game, player]`: who is not padding."""

    def padding(level: jax.Array, params: Any) -> jax.Array | None:
        return env.empty_seats(env.begin(jax.random.key(0), level, params))

    distinct, of_game = np.unique(levels, return_inverse=True)
    found = jax.jit(jax.vmap(padding, (0, None)))(distinct, env.params)
    return np.ones((len(levels), env.num_players), bool) if found is None else ~np.asarray(found)[of_game]


def _record(outcome: np.ndarray) -> dict[str, Any]:
    return win_record(int((outcome > 0).sum()), int((outcome == 0).sum()), len(outcome))
