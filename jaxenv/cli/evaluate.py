"""`jaxenv eval`."""

import argparse
import csv
import json
import sys
from typing import Any

from tqdm import tqdm

from jaxenv.cli.options import add_command, describe_record, positive, seed
from jaxenv.training.checkpoints import Checkpoint
from jaxenv.training.evaluation import evaluate
from jaxenv.training.loading import find_player, load_policy, make_game

_OPTIONS_HELP = "Any other --name VALUE changes an option of the run's game, as in --map basesWorkers16x16."


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "eval", evaluate_run, _OPTIONS_HELP)
    parser.add_argument("run", metavar="RUN", help="a run's folder, or one of its checkpoints")
    parser.add_argument("--opponent", metavar="NAME", help="a bot or a run; without one it plays every seat")
    parser.add_argument("--games", type=positive, default=200, help="shared between the seats (%(default)s)")
    parser.add_argument("--seed", type=seed, default=0, help="(%(default)s)")
    parser.add_argument("--per-game", action="store_true", help="a row for each game, as CSV or JSON")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def evaluate_run(args: argparse.Namespace) -> None:
    """Play a trained policy in fresh games, each to its end, and print how it did."""
    checkpoint = Checkpoint.open(args.run)
    env = make_game(checkpoint.config, args.options)
    policy = load_policy(checkpoint.path, env)
    opponent = None if args.opponent is None else find_player(env, args.opponent)
    with tqdm(total=args.games, unit="game") as progress:
        result = evaluate(
            env,
            policy,
            opponent,
            args.games,
            args.seed,
            on_progress=lambda n: progress.update(n - progress.n),
        )
    if args.json:
        setting = {"checkpoint": str(checkpoint.path), "opponent": args.opponent, "seed": args.seed}
        print(json.dumps(result.rows() if args.per_game else setting | result.summary(), indent=2))
    elif args.per_game:
        rows = result.rows()
        csv.writer(sys.stdout, lineterminator="\n").writerows([rows[0], *(row.values() for row in rows)])
    else:
        print(_as_text(result.summary(), args.opponent))


def _as_text(summary: dict[str, Any], opponent: str | None) -> str:
    lines = [f"{summary['games']:,} games" + (f" against {opponent}" if opponent else "")]
    if "win_rate" in summary:
        lines.append(f"wins      {describe_record(summary)}  (95% interval; won-drawn-lost)")
        lines += [f"  team {team['team']:<3}{describe_record(team)}" for team in summary["teams"]]
    spread = (
        ""
        if summary["return_interval"] is None
        else " ({:.4g} to {:.4g})".format(*summary["return_interval"])
    )
    lines += [f"return    {summary['mean_return']:.4g}{spread}", f"length    {summary['mean_length']:.0f}"]
    lines += [f"{name:28}{value:.4g}" for name, value in summary.get("metrics", {}).items()]
    return "\n".join(lines)
