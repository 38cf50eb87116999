"""`jaxenv eval`."""

import argparse
import csv
import json
import sys
from pathlib import Path
from typing import Any

from jaxenv import Policy
from jaxenv.cli.options import add_command, positive, seed
from jaxenv.cli.records import (
    RECORD_HEADING,
    add_levels_argument,
    describe_games,
    describe_levels,
    describe_record,
)
from jaxenv.training import load_policy
from jaxenv.training.evaluation.judging import progress_bar
from jaxenv.training.evaluation.level_choice import Request, RunGame
from jaxenv.training.evaluation.one_policy import DEFAULT_GAMES
from jaxenv.training.evaluation.playing import data_set_size
from jaxenv.training.evaluation.table import evaluate_table
from jaxenv.training.runs.checkpoints import Checkpoint
from jaxenv.training.runs.evaluation_log import marked_as_text
from jaxenv.training.runs.loading import make_game

_OPTIONS_HELP = (
    "Any other --name VALUE changes an option of the run's game, as in --map basesWorkers16x16. Several maps "
    "are played one by one, and --max-steps then takes one limit or one for each."
)
_NAMES = ("opponent", "map")
_USERS_TEXT = (*_NAMES, "task")  # the columns that a spreadsheet must not take for formulas


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "eval", evaluate, _OPTIONS_HELP)
    parser.add_argument("run", metavar="RUN", help="a run's folder, or one of its checkpoints")
    parser.add_argument(
        "--opponent",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help="bots or runs; without any it plays every seat",
    )
    parser.add_argument(
        "--games",
        type=positive,
        help=f"of each pairing, shared between the seats ({DEFAULT_GAMES}, or more to play every level)",
    )
    add_levels_argument(parser)
    parser.add_argument(
        "--greedy", action="store_true", help="take the likeliest action in place of a sample"
    )
    parser.add_argument("--seed", type=seed, default=0, help="(%(default)s)")
    rows = parser.add_mutually_exclusive_group()
    rows.add_argument("--per-game", action="store_true", help="a row for each game, as CSV or JSON")
    rows.add_argument("--per-task", action="store_true", help="a row for each task, in a game that has tasks")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print the result as JSON")
    form.add_argument("--csv", action="store_true", help="print a row for each opponent on each map")
    form.add_argument(
        "--wosac",
        metavar="FILE",
        help="for Drive: write a Sim Agents submission to FILE, in place of a result",
    )


def evaluate(args: argparse.Namespace) -> None:
    """Play a trained policy on levels that it has not seen, wherever there are any, and print how it did."""
    if args.wosac is not None:
        _write_submission(args)
        return
    checkpoint = Checkpoint.open(args.run).path
    if args.per_task:
        _require_tasks(checkpoint, args.options)
    table = evaluate_table(
        checkpoint,
        args.opponent,
        args.games,
        args.seed,
        levels=args.levels,
        options=args.options,
        greedy=args.greedy,
        progress=True,
    )
    is_one_pairing = len(table.pairings) == 1
    opponent = args.opponent[0] if len(args.opponent) == 1 else None
    summary = table.summary()
    if args.per_game:
        _print_rows(table.pairings[0].games.rows() if is_one_pairing else table.rows(), args.json)
    elif args.per_task:
        _print_rows(summary["tasks"], args.json)
    elif args.json:
        setting = {
            "checkpoint": str(checkpoint),
            "opponent": opponent,
            "seed": args.seed,
            "greedy": args.greedy,
        }
        print(json.dumps(setting | summary, indent=2))
    elif args.csv:
        _print_csv([_flat(pairing) for pairing in summary["table"]])
    else:
        print(_as_text(summary, opponent) if is_one_pairing else _as_table(summary))


def _write_submission(args: argparse.Namespace) -> None:
    # No other command loads a game that it does not play.
    from jaxenv.games.drive import Drive, write_wosac_submission
    from jaxenv.games.drive.exports.wosac import CHALLENGE

    if args.opponent or args.games or args.per_game or args.per_task:
        raise ValueError(
            "--wosac plays 32 rollouts of each scene, "
            "so it takes no --opponent, --games, --per-game or --per-task"
        )
    checkpoint = Checkpoint.open(args.run)
    if checkpoint.notes["game"]["class"] != Drive.__name__:
        raise ValueError(
            f"--wosac needs a run of Drive, and {args.run} is of {checkpoint.notes['game']['class']}"
        )
    fixed = CHALLENGE.keys() & args.options.keys()
    if fixed:
        raise ValueError(f"With --wosac, the challenge sets {min(fixed)}")
    game = RunGame.of(checkpoint, args.options | CHALLENGE)
    choice = game.choose(Request.checked(args.levels, DEFAULT_GAMES, args.seed))

    def policy_for(env: Drive) -> Policy:
        policy = load_policy(checkpoint.path, env)
        return policy.greedy() if args.greedy else policy

    scenes = data_set_size(choice.env) or 0
    with progress_bar(scenes, shown=True) as on_progress:
        write_wosac_submission(args.wosac, choice.env, policy_for, args.seed, on_progress)
    print(
        f"Saved 32 rollouts of {scenes:,} scenes in {args.wosac}\nlevels    {choice.levels} ({choice.source})"
    )


def _require_tasks(checkpoint: Path, options: dict[str, Any]) -> None:
    game = make_game(
        Checkpoint.open(checkpoint).config, {"tasks": options["tasks"]} if "tasks" in options else None
    )
    if not getattr(game.unwrapped, "task_names", None):
        raise ValueError("--per-task needs a game with tasks")


def _print_rows(rows: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        print(json.dumps(rows, indent=2))
    else:
        _print_csv(rows)


def _print_csv(rows: list[dict[str, Any]]) -> None:
    columns = dict.fromkeys(column for row in rows for column in row)
    writer = csv.DictWriter(sys.stdout, list(columns), lineterminator="\n")
    writer.writeheader()
    for row in rows:
        writer.writerow(row | {name: marked_as_text(row[name]) for name in _USERS_TEXT if row.get(name)})


def _flat(pairing: dict[str, Any]) -> dict[str, Any]:
    """A pairing's figures, with one number in each column."""
    row = {name: pairing[name] for name in (*_NAMES, "max_steps", "levels", "games", "distinct_games")}
    if "win_rate" in pairing:
        row |= {name: pairing[name] for name in ("wins", "draws", "losses", "win_rate")}
        row["win_rate_low"], row["win_rate_high"] = pairing["interval"]
        row |= {f"win_rate_team_{team['team']}": team["win_rate"] for team in pairing["teams"]}
    row["mean_return"] = pairing["mean_return"]
    row["return_low"], row["return_high"] = pairing["return_interval"] or (None, None)
    row["mean_length"] = pairing["mean_length"]
    return row | {f"game/{name}": value for name, value in pairing.get("metrics", {}).items()}


def _as_text(summary: dict[str, Any], opponent: str | None) -> str:
    lines = [describe_games(summary) + (f", against {opponent}" if opponent else "")]
    lines.append(f"levels    {describe_levels(summary)}")
    if "win_rate" in summary:
        lines += [f"{'':10}{RECORD_HEADING}", f"wins      {describe_record(summary)}"]
        lines += [f"  team {team['team']:<3}{describe_record(team)}" for team in summary["teams"]]
    lines += [f"return    {_describe_return(summary)}", f"length    {summary['mean_length']:.0f}"]
    lines += [f"{name:28}{value:.4g}" for name, value in summary.get("metrics", {}).items()]
    return "\n".join(lines)


def _describe_return(summary: dict[str, Any]) -> str:
    interval = summary["return_interval"]
    return f"{summary['mean_return']:.4g}" + (
        "" if interval is None else " ({:.4g} to {:.4g})".format(*interval)
    )


def _as_table(summary: dict[str, Any]) -> str:
    """A line for each pairing, one for each opponent over all maps, and one for all games."""
    has_winners = "win_rate" in summary

    def cells(opponent: str | None, name: str | None, figures: dict[str, Any]) -> list[str]:
        result = describe_record(figures) if has_winners else _describe_return(figures)
        return [
            opponent or "itself",
            name or "its own",
            figures["levels"],
            f"{figures['mean_length']:.0f}",
            result,
        ]

    rows = [
        ["opponent", "map", "levels", "length", RECORD_HEADING if has_winners else "return (95% interval)"]
    ]
    for opponent in summary["opponents"]:
        own = [pairing for pairing in summary["table"] if pairing["opponent"] == opponent["opponent"]]
        rows += [cells(pairing["opponent"], pairing["map"], pairing) for pairing in own]
        if len(own) > 1:
            rows.append(cells(opponent["opponent"], "all", opponent))
    if len(summary["opponents"]) > 1:
        rows.append(cells("all", "all", summary))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([describe_games(summary), *lines])
