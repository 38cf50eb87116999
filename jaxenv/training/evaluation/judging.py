"""What `jaxenv eval` and `jaxenv tournament` do: choose the levels, play them, and sum up."""

import itertools
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from jaxenv.core.environment import Environment
from jaxenv.core.policies import Policy
from jaxenv.kit import require_int
from jaxenv.training.evaluation.level_choice import LevelChoice, LevelKind, Request, RunGame, choose_for_runs
from jaxenv.training.evaluation.matches import Results, play_matches
from jaxenv.training.evaluation.one_policy import (
    DEFAULT_GAMES,
    MAX_GAMES,
    Evaluation,
    evaluate,
    games_on_a_level,
    games_to_play,
)
from jaxenv.training.evaluation.playing import data_set_size, evaluation_key
from jaxenv.training.evaluation.statistics import ratings, win_record
from jaxenv.training.runs.checkpoints import Checkpoint
from jaxenv.training.runs.loading import find_player, load_policy, names_a_run

DEFAULT_MATCH_GAMES = 50


def evaluate_run(
    run: str | os.PathLike[str],
    opponent: Policy | str | os.PathLike[str] | None = None,
    games: int | None = None,
    seed: int = 0,
    *,
    levels: LevelKind | None = None,
    options: Mapping[str, Any] | None = None,
    greedy: bool = False,
    progress: bool = False,
) -> Evaluation:
    """Judge a run as `jaxenv eval` does: on levels that it has not seen, wherever there are any.

    Args:
        run: A run's folder, or one of its checkpoints.
        opponent: A bot's name, a run's folder or a Policy. Without one, the run plays every seat.
        games: By default 200, or as many more as it takes to play every level.
        seed: It decides every random draw, and which levels are generated.
        levels: "unseen" or "training". It is an error if the levels cannot be of that kind.
        options: Changes to the run's game. Levels that they name are played as given.
        greedy: Whether the run takes its likeliest action in place of a sample. An opponent's run samples.
        progress: Whether to show a progress bar.
    """
    plan = plan_evaluation(RunGame.of(Checkpoint.open(run), options), opponent, games, seed, levels, greedy)
    with progress_bar(plan.games, progress) as on_progress:
        return plan.play(on_progress)


class EvaluationPlan(NamedTuple):
    """An evaluation that has passed every check, and has compiled no game yet."""

    choice: LevelChoice
    policy: Policy
    opponent: Policy | None
    games: int
    seed: int

    def play(self, on_progress: Callable[[int], object]) -> Evaluation:
        choice = self.choice
        result = evaluate(
            choice.env, self.policy, self.opponent, self.games, self.seed, on_progress=on_progress
        )
        return result._replace(
            level=choice.at_source(result.level), levels=choice.levels, level_source=choice.source
        )


def plan_evaluation(
    game: RunGame,
    opponent: Policy | str | os.PathLike[str] | None,
    games: int | None,
    seed: int,
    levels: LevelKind | None,
    greedy: bool,
) -> EvaluationPlan:
    """The players and the levels of `evaluate_run`, whose arguments these are."""
    policy = load_policy(game.checkpoint.path, game.env)
    if isinstance(opponent, str | os.PathLike):
        opponent = find_player(game.env, os.fspath(opponent))
    has_opponent = opponent is not None
    planned = DEFAULT_GAMES if games is None else require_int("games", games, 1, MAX_GAMES)
    count = math.ceil(planned / games_on_a_level(game.env, has_opponent))
    choice = game.choose(Request.checked(levels, count, seed))
    games = games_to_play(choice.env, has_opponent, games)
    return EvaluationPlan(choice, policy.greedy() if greedy else policy, opponent, games, seed)


def play_tournament(
    env: Environment,
    players: Sequence[str | os.PathLike[str]],
    games: int | None = None,
    seed: int = 0,
    *,
    levels: LevelKind | None = None,
    progress: bool = False,
) -> dict[str, Any]:
    """Play every pair of players in both seats, and return the report of `jaxenv tournament --json`.

    Args:
        env: A game with two teams. Levels that a run trained on give way to unseen ones, if there are any.
        players: Bots' names and runs' folders.
        games: For each pair in each seat. By default 50, or as many more as it takes to play every level.
        seed: It decides every random draw, and which levels are generated.
        levels: "unseen" or "training". It is an error if the levels cannot be of that kind.
        progress: Whether to show a progress bar.
    """
    names = [os.fspath(player) for player in players]
    if len(set(names)) != len(names) or len(names) < 2:
        raise ValueError("A tournament's players must be two or more different names")
    checkpoints = {name: Checkpoint.open(name) for name in names if names_a_run(env, name)}
    policies = [
        load_policy(checkpoints[name].path, env) if name in checkpoints else env.bot(name) for name in names
    ]
    planned = DEFAULT_MATCH_GAMES if games is None else require_int("games", games, 1, MAX_GAMES)
    choice = choose_for_runs(env, list(checkpoints.values()), Request.checked(levels, planned, seed))

    level_count = data_set_size(choice.env)
    games = games or max(planned, level_count or 1)
    pairs = list(itertools.permutations(range(len(names)), 2))
    with progress_bar(len(pairs) * games, progress) as on_progress:
        results = play_matches(
            choice.env, policies, pairs, games, evaluation_key(seed), on_progress=on_progress
        )
    return {
        "levels": choice.levels,
        "level_source": choice.source,
        "levels_played": level_count and len(np.unique(results.level)),
        "level_count": level_count,
        "games": results.outcome.size,
        "distinct_games": int(results.distinct_games.sum()),
        **_standings(names, pairs, results),
    }


def _standings(names: list[str], pairs: list[tuple[int, int]], results: Results) -> dict[str, Any]:
    """Each player's record against each other player and against all, with its rating."""
    row_of = {pair: row for row, pair in enumerate(pairs)}

    def record(player: int, opponents: Sequence[int]) -> dict[str, Any]:
        as_first = [row_of[player, opponent] for opponent in opponents]
        as_second = [row_of[opponent, player] for opponent in opponents]
        outcomes = np.concatenate([results.outcome[as_first], -results.outcome[as_second]])
        return win_record(outcomes, results.checksum[as_first + as_second])

    matches = []
    points = np.zeros((len(names), len(names)))
    for player, opponent in pairs:
        match = record(player, [opponent])
        matches.append({"player": names[player], "opponent": names[opponent], **match})
        score = (match["wins"] + match["draws"] / 2) / match["games"]
        points[player, opponent] = score * match["distinct_games"]

    players = []
    for player, rating in enumerate(ratings(points).tolist()):
        others = [other for other in range(len(names)) if other != player]
        players.append({"player": names[player], "rating": rating, **record(player, others)})
    return {"players": sorted(players, key=lambda row: -row["rating"]), "matches": matches}


@contextmanager
def progress_bar(games: int, shown: bool) -> Iterator[Callable[[int], object]]:
    """Gives a function that is told how many of the `games` have finished."""
    with tqdm(total=games, unit="game", disable=not shown) as bar:
        yield lambda finished: bar.update(finished - bar.n)
