"""`jaxenv tournament`."""

import argparse
import itertools
import json
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

import jaxenv
from jaxenv.cli.options import add_game_command, describe_record, positive, seed
from jaxenv.core.sharding import devices_for
from jaxenv.training.loading import find_player
from jaxenv.training.matches import Results, play_matches
from jaxenv.training.statistics import ratings, win_record


def add_commands(commands: Any) -> None:
    parser = add_game_command(commands, "tournament", tournament)
    parser.add_argument(
        "--players", nargs="+", required=True, metavar="NAME", help="two or more bots or runs"
    )
    parser.add_argument("--games", type=positive, default=50, help="for each pair in each seat (%(default)s)")
    parser.add_argument("--seed", type=seed, default=0, help="(%(default)s)")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def tournament(args: argparse.Namespace) -> None:
    """Play every pair of players in both seats, in one batch, and print win rates and ratings."""
    env, names = jaxenv.make(args.game, **args.options), args.players
    if len(set(names)) != len(names) or len(names) < 2:
        raise ValueError("--players needs two or more different names")
    policies = [find_player(env, name) for name in names]
    pairs = list(itertools.permutations(range(len(names)), 2))
    total = len(pairs) * args.games
    with tqdm(total=total, unit="game") as progress:
        results = play_matches(
            env,
            policies,
            pairs,
            args.games,
            jax.random.key(args.seed),
            devices=devices_for(total),
            on_progress=lambda finished: progress.update(finished - progress.n),
        )
    report = _summarise(names, pairs, results)
    print(json.dumps(report, indent=2) if args.json else _as_text(report))


def _summarise(names: list[str], pairs: list[Any], results: Results) -> dict[str, Any]:
    wins, games = np.zeros((len(names), len(names)), int), 2 * results.outcome.shape[1]
    for (first, second), outcome in zip(pairs, results.outcome, strict=True):
        wins[first, second] += (outcome > 0).sum()
        wins[second, first] += (outcome < 0).sum()
    draws = (games - wins - wins.T) * ~np.eye(len(names), dtype=bool)

    players = [
        {
            "player": name,
            "rating": rating,
            **win_record(wins[i].sum(), draws[i].sum(), games * (len(names) - 1)),
        }
        for i, (name, rating) in enumerate(zip(names, ratings(wins + draws / 2).tolist(), strict=True))
    ]
    matches = [
        {"player": names[i], "opponent": names[j], **win_record(wins[i, j], draws[i, j], games)}
        for i, j in pairs
    ]
    return {"players": sorted(players, key=lambda row: -row["rating"]), "matches": matches}


def _as_text(report: dict[str, Any]) -> str:
    width = max(len(row["player"]) for row in report["players"]) + 6
    lines = [f"{'':{width}}rating  wins (95% interval)    won-drawn-lost"]
    for player in report["players"]:
        lines.append(f"{player['player']:{width}}{player['rating']:6.0f}  {describe_record(player)}")
        rows = (row for row in report["matches"] if row["player"] == player["player"])
        lines += [f"{'  vs ' + row['opponent']:{width + 8}}{describe_record(row)}" for row in rows]
    return "\n".join(lines)
