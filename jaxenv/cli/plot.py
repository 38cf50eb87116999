"""`jaxenv plot`."""

import argparse
import json
import sys
from typing import Any

from jaxenv.cli.options import output_path
from jaxenv.training.runs.curves import Plot
from jaxenv.training.runs.plots import describe_curve, plot_runs

_DEFAULT_OUT = "plot.png"


def add_commands(commands: Any) -> None:
    parser = commands.add_parser("plot", help=plot.__doc__, description=plot.__doc__, allow_abbrev=False)
    parser.set_defaults(command=plot)
    parser.add_argument("runs", nargs="+", metavar="RUN", help="a run's folder, or one with seed-N folders")
    parser.add_argument(
        "--metric",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="columns of metrics.csv, or names such as evaluation/win_rate/worker_rush "
        "(the return, the win rates and the evaluations)",
    )
    parser.add_argument(
        "--out",
        type=output_path,
        metavar="FILE",
        help=f"a .png, .svg or .pdf file ({_DEFAULT_OUT}, or none with --json)",
    )
    parser.add_argument("--json", action="store_true", help="print the plotted numbers as JSON")


def plot(args: argparse.Namespace) -> None:
    """Draw the learning curves of runs, each as the mean over its seeds with an interval."""
    out = args.out or (None if args.json else _DEFAULT_OUT)
    result = plot_runs(args.runs, args.metric, out)
    for note in result.notes:
        print(f"jaxenv: {note}", file=sys.stderr)
    for_people = sys.stderr if args.json else sys.stdout
    print(_last_values(result), file=for_people)
    if out:
        print(f"Saved {out}", file=for_people)
    if args.json:
        print(json.dumps(result.as_dict()))


def _last_values(result: Plot) -> str:
    """A table with the last point of each curve."""
    rows = [("metric", "run", "steps", "last", "95% interval")]
    for metric, curves in result.panels.items():
        for curve in curves:
            interval = "-" if curve.interval is None else "{:.4g} to {:.4g}".format(*curve.interval[-1])
            steps = f"{curve.steps[-1]:,}"
            rows.append((metric, describe_curve(curve), steps, f"{curve.mean[-1]:.4g}", interval))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
