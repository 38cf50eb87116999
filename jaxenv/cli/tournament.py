"""`jaxenv tournament`."""

import argparse
import itertools
import json
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

import jaxenv
from jaxenv.cli.options import add_game_command, devices_for, positive, seed
from jaxenv.training import Results, play_matches, ratings, wilson_interval


def add_commands(commands: Any) -> None:
    parser = add_game_command(commands, "tournament", tournament)
    parser.add_argument(
        "--players", nargs="+", required=True, metavar="BOT", help="two or more; see `jaxenv spec`"
    )
    parser.add_argument("--games", type=positive, default=50, help="for each pair in each seat (%(default)s)")
    parser.add_argument("--seed", type=seed, default=0, help="(%(default)s)")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def tournament(args: argparse.Namespace) -> None:
    """Play every pair of bots in both seats, in one batch, and print win rates and ratings."""
    env, names = jaxenv.make(args.game, **args.options), args.players
    if len(set(names)) != len(names) or len(names) < 2:
        raise ValueError("--players needs two or more different names")
    policies, pairs = [env.bot(name) for name in names], list(itertools.permutations(range(len(names)), 2))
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

    def record(won: Any, drawn: Any, played: int) -> dict[str, Any]:
        counts = {"games": played, "wins": int(won), "draws": int(drawn), "losses": int(played - won - drawn)}
        return {**counts, "win_rate": won / played, "interval": wilson_interval(int(won), played)}

    players = [
        {"player": name, "rating": rating, **record(wins[i].sum(), draws[i].sum(), games * (len(names) - 1))}
        for i, (name, rating) in enumerate(zip(names, ratings(wins + draws / 2).tolist(), strict=True))
    ]
    matches = [
        {"player": names[i], "opponent": names[j], **record(wins[i, j], draws[i, j], games)} for i, j in pairs
    ]
    return {"players": sorted(players, key=lambda row: -row["rating"]), "matches": matches}


def _as_text(report: dict[str, Any]) -> str:
    def figures(row: dict[str, Any]) -> str:
        low, high = row["interval"]
        record = f"{row['wins']}-{row['draws']}-{row['losses']}"
        return f"{row['win_rate']:6.1%} ({low:4.0%} to {high:4.0%})  {record}"

    width = max(len(row["player"]) for row in report["players"]) + 6
    lines = [f"{'':{width}}rating  wins (95% interval)    won-drawn-lost"]
    for player in report["players"]:
        lines.append(f"{player['player']:{width}}{player['rating']:6.0f}  {figures(player)}")
        rows = (row for row in report["matches"] if row["player"] == player["player"])
        lines += [f"{'  vs ' + row['opponent']:{width + 8}}{figures(row)}" for row in rows]
    return "\n".join(lines)
