"""Judging one policy on the levels of a game."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxenv.core.environment import Environment
from jaxenv.core.policies import Policy
from jaxenv.kit import require_int
from jaxenv.training.algorithms.episode_counts import GAME
from jaxenv.training.evaluation.playing import data_set_size, evaluation_key, play_out, spread_over_levels
from jaxenv.training.evaluation.statistics import count_distinct, mean_interval, win_record
from jaxenv.training.evaluation.task_results import TaskResults
from jaxenv.wrappers.opponents import Opponents

DEFAULT_GAMES, MAX_GAMES = 200, 10**7


class Evaluation(NamedTuple):
    """Every game that was asked for. The arrays are `[game]`."""

    team: np.ndarray  # int32; the policy's, or -1 where it played them all
    level: np.ndarray  # integers; its id in the data set, or the number that it was generated from
    length: np.ndarray  # int32; in ticks
    episode_return: np.ndarray  # float32; the mean over the policy's players
    outcome: np.ndarray | None  # int32; +1, -1, or 0 for a draw or time-out; None with nobody to beat
    players: np.ndarray  # int32; that the policy played
    metrics: dict[str, np.ndarray]  # float32; the game's own, as means over those players
    checksum: np.ndarray  # uint64; equal for copies of one game
    level_count: int | None = None  # how many there were to play; None if they are endless or there are none
    levels: str | None = None  # "unseen" or "training"; only `evaluate_run` knows
    level_source: str | None = None  # where they came from, in words
    tasks: TaskResults | None = None  # in a game that has tasks

    @property
    def distinct_games(self) -> int:
        """How many of the games differ from one another."""
        return count_distinct(self.checksum)

    def rows(self) -> list[dict[str, Any]]:
        """A dict for each game. `same_as` is the first game of which it is a copy, or else its own number."""
        _, first_games, kinds = np.unique(self.checksum, return_index=True, return_inverse=True)
        fields = {
            name: getattr(self, name) for name in ("team", "level", "length", "episode_return", "outcome")
        }
        fields |= {"players": self.players} if self.metrics else {}
        fields |= {GAME + name: column for name, column in self.metrics.items()}
        fields["same_as"] = first_games[kinds]
        columns = {name: column.tolist() for name, column in fields.items() if column is not None}
        label = {"levels": self.levels} if self.levels else {}
        games = enumerate(zip(*columns.values(), strict=True))
        return [{"game": game, **dict(zip(columns, values, strict=True)), **label} for game, values in games]

    def summary(self) -> dict[str, Any]:
        """The figures, with 95% intervals that rest on the distinct games. A draw is not a win."""
        figures: dict[str, Any] = (
            {"levels": self.levels, "level_source": self.level_source} if self.levels else {}
        )
        figures |= {
            "levels_played": self.level_count and len(np.unique(self.level)),
            "level_count": self.level_count,
            "games": len(self.team),
            "distinct_games": self.distinct_games,
            "mean_return": float(self.episode_return.mean()),
            "return_interval": mean_interval(self.episode_return, self.distinct_games),
            "mean_length": float(self.length.mean()),
        }
        if self.metrics:
            figures["metrics"] = {
                name: float(np.average(each, weights=self.players)) for name, each in self.metrics.items()
            }
        if self.tasks is not None:
            figures["tasks"] = self.tasks.rows()
        if self.outcome is None:
            return figures
        teams = [
            {
                "team": int(team),
                **win_record(self.outcome[self.team == team], self.checksum[self.team == team]),
            }
            for team in np.unique(self.team)
        ]
        return {**figures, **win_record(self.outcome, self.checksum), "teams": teams}


def evaluate(
    env: Environment,
    policy: Policy | str,
    opponent: Policy | str | None = None,
    games: int | None = None,
    seed: int = 0,
    *,
    devices: Sequence[Any] | None = None,
    on_progress: Callable[[int], object] | None = None,
) -> Evaluation:
    """Play games on the levels of `env`, each to its end. `evaluate_run` also chooses unseen levels.

    Args:
        env: The game. Its whole data set is covered evenly, however small its pool is.
        policy: A Policy, or one of the game's bots by name. It takes each team in turn.
        opponent: It plays the other teams. Without one, the policy plays every seat.
        games: By default 200, or as many more as it takes to play every level.
        seed: It decides every random draw.
        devices: By default, as many as share the games evenly.
        on_progress: It gets the number of games that have finished.
    """
    games, teams = games_to_play(env, opponent is not None, games), np.unique(env.teams)
    if opponent is None:
        teams, holds = np.array([-1]), np.ones((1, env.num_players), bool)
    elif len(teams) < 2:
        raise ValueError(f"{type(env.unwrapped).__name__} has one team, so there is no place for an opponent")
    else:
        holds = teams[:, None] == env.teams
    players = [policy] if opponent is None else [policy, opponent]
    wrapped = Opponents(env, players, lineups=np.where(holds, 0, 1).tolist())

    level_key, key = jax.random.split(evaluation_key(require_int("seed", seed, 0, 2**32 - 1)))
    repeats = games_on_a_level(env, opponent is not None)
    levels = spread_over_levels(env, math.ceil(games / repeats), level_key).repeat(repeats)[:games]
    level_count = data_set_size(env)
    turns = np.arange(games)
    if repeats == 1 and level_count is not None:
        # Without this shift, the cycles of levels and teams would repeat some pairings and miss the others.
        turns += turns // math.lcm(level_count, len(teams))
    ends = play_out(wrapped, turns % len(teams), levels, key, devices, on_progress, skips_empty_teams=True)

    own = holds[ends.lineup] & ends.seated
    has_winners = opponent is not None and ends.outcome is not None
    metrics, tasks = ends.metrics, None
    if "task" in ends.final:
        tasks = TaskResults.of(env.unwrapped.task_names, ends.final, own)  # type: ignore[attr-defined]
        # A team's task may go on after one of its players has ended.
        metrics |= {f"task_{name}": ends.final[name].astype(np.float32) for name in ("progress", "completed")}
    return Evaluation(
        team=teams[ends.lineup].astype(np.int32),
        level=levels,
        length=ends.length,
        episode_return=ends.returns.mean(axis=1, where=own),
        outcome=ends.outcome[np.arange(games), own.argmax(axis=1)] if has_winners else None,
        players=own.sum(axis=1, dtype=np.int32),
        metrics={name: each.mean(axis=1, where=own) for name, each in metrics.items()},
        checksum=ends.checksum,
        level_count=level_count,
        tasks=tasks,
    )


def games_on_a_level(env: Environment, has_opponent: bool) -> int:
    """Two teams swap seats on each level. With more teams, a turn in each would leave few levels."""
    return 2 if has_opponent and len(set(env.teams)) == 2 else 1


def games_to_play(env: Environment, has_opponent: bool, games: int | None) -> int:
    """`games` once it is checked, or the default, which covers the whole data set."""
    if games is not None:
        return require_int("games", games, 1, MAX_GAMES)
    return max(DEFAULT_GAMES, (data_set_size(env) or 1) * games_on_a_level(env, has_opponent))
