"""`jaxenv eval`."""

import argparse
import csv
import json
import sys
from typing import Any

from jaxenv.cli.options import add_command, positive, seed
from jaxenv.cli.records import (
    RECORD_HEADING,
    add_levels_argument,
    describe_games,
    describe_levels,
    describe_record,
)
from jaxenv.training.evaluation.judging import evaluate_run
from jaxenv.training.evaluation.one_policy import DEFAULT_GAMES
from jaxenv.training.runs.checkpoints import Checkpoint

_OPTIONS_HELP = "Any other --name VALUE changes an option of the run's game, as in --map basesWorkers16x16."


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "eval", evaluate, _OPTIONS_HELP)
    parser.add_argument("run", metavar="RUN", help="a run's folder, or one of its checkpoints")
    parser.add_argument("--opponent", metavar="NAME", help="a bot or a run; without one it plays every seat")
    parser.add_argument(
        "--games",
        type=positive,
        help=f"shared between the seats ({DEFAULT_GAMES}, or more to play every level)",
    )
    add_levels_argument(parser)
    parser.add_argument("--seed", type=seed, default=0, help="(%(default)s)")
    parser.add_argument("--per-game", action="store_true", help="a row for each game, as CSV or JSON")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def evaluate(args: argparse.Namespace) -> None:
    """Play a trained policy on levels that it has not seen, wherever there are any, and print how it did."""
    checkpoint = Checkpoint.open(args.run).path
    result = evaluate_run(
        checkpoint,
        args.opponent,
        args.games,
        args.seed,
        levels=args.levels,
        options=args.options,
        progress=True,
    )
    if args.json:
        setting = {"checkpoint": str(checkpoint), "opponent": args.opponent, "seed": args.seed}
        print(json.dumps(result.rows() if args.per_game else setting | result.summary(), indent=2))
    elif args.per_game:
        rows = result.rows()
        csv.writer(sys.stdout, lineterminator="\n").writerows([rows[0], *(row.values() for row in rows)])
    else:
        print(_as_text(result.summary(), args.opponent))


def _as_text(summary: dict[str, Any], opponent: str | None) -> str:
    lines = [describe_games(summary) + (f", against {opponent}" if opponent else "")]
    lines.append(f"levels    {describe_levels(summary)}")
    if "win_rate" in summary:
        lines += [f"{'':10}{RECORD_HEADING}", f"wins      {describe_record(summary)}"]
        lines += [f"  team {team['team']:<3}{describe_record(team)}" for team in summary["teams"]]
    interval = summary["return_interval"]
    spread = "" if interval is None else " ({:.4g} to {:.4g})".format(*interval)
    lines += [f"return    {summary['mean_return']:.4g}{spread}", f"length    {summary['mean_length']:.0f}"]
    lines += [f"{name:28}{value:.4g}" for name, value in summary.get("metrics", {}).items()]
    return "\n".join(lines)
