"""`jaxenv tournament`."""

import argparse
import json
from typing import Any

from jaxenv.cli.options import add_game_command, positive, seed
from jaxenv.cli.records import (
    RECORD_HEADING,
    add_levels_argument,
    describe_games,
    describe_levels,
    describe_record,
)
from jaxenv.core.registry import make_from_plain
from jaxenv.training.evaluation.judging import DEFAULT_MATCH_GAMES, play_tournament


def add_commands(commands: Any) -> None:
    parser = add_game_command(commands, "tournament", tournament)
    parser.add_argument(
        "--players", nargs="+", required=True, metavar="NAME", help="two or more bots or runs"
    )
    parser.add_argument(
        "--games",
        type=positive,
        help=f"for each pair in each seat ({DEFAULT_MATCH_GAMES}, or more to play every level)",
    )
    add_levels_argument(parser)
    parser.add_argument("--seed", type=seed, default=0, help="(%(default)s)")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def tournament(args: argparse.Namespace) -> None:
    """Play every pair of players in both seats, and print win rates and ratings."""
    env = make_from_plain(args.game, args.options)
    report = play_tournament(env, args.players, args.games, args.seed, levels=args.levels, progress=True)
    print(json.dumps(report, indent=2) if args.json else _as_text(report))


def _as_text(report: dict[str, Any]) -> str:
    width = max(len(row["player"]) for row in report["players"]) + 6
    lines = [
        describe_games(report),
        f"levels: {describe_levels(report)}",
        f"{'':{width}}rating  {RECORD_HEADING}",
    ]
    for player in report["players"]:
        lines.append(f"{player['player']:{width}}{player['rating']:6.0f}  {describe_record(player)}")
        rows = (row for row in report["matches"] if row["player"] == player["player"])
        lines += [f"{'  vs ' + row['opponent']:{width + 8}}{describe_record(row)}" for row in rows]
    return "\n".join(lines)
