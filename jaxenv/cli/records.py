"""What the reports of `jaxenv eval` and `jaxenv tournament` share."""

import argparse
from typing import Any

from jaxenv.training.evaluation.level_choice import LEVEL_KINDS


def add_levels_argument(parser: argparse.ArgumentParser) -> None:
    """Add `--levels`, which chooses the kind of levels that are played."""
    parser.add_argument(
        "--levels", choices=LEVEL_KINDS, help="insist on this kind (unseen, wherever there are any)"
    )


def describe_games(report: dict[str, Any]) -> str:
    """How many games were played, and how many of them differ."""
    return f"{report['games']:,} games, {report['distinct_games']:,} distinct"


def describe_levels(report: dict[str, Any]) -> str:
    """Their kind, how many were played, and where they came from."""
    count = report["level_count"]
    played = "" if count is None else f", {report['levels_played']:,} of {count:,} played"
    return f"{report['levels']}{played} ({report['level_source']})"


def describe_record(record: dict[str, Any]) -> str:
    """A win rate, its interval, won-drawn-lost, and the distinct games on which the interval rests."""
    low, high = record["interval"]
    counts = f"{record['wins']}-{record['draws']}-{record['losses']}"
    return f"{record['win_rate']:6.1%} ({low:4.0%} to {high:4.0%})  {counts:14}  {record['distinct_games']:,}"


RECORD_HEADING = "wins (95% interval)    won-drawn-lost  distinct games"
"""The heading of the columns that `describe_record` fills."""
