"""One row of figures for each update, and the files that keep them."""

import csv
import io
import itertools
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from jaxenv.kit import atomic_write, user_path
from jaxenv.kit.files import errors_naming, sync_file

Row: TypeAlias = dict[str, float]  # NaN where no episode ended

METRICS_FILE = "metrics.csv"
MAX_BYTES = 2**30

WIN_RATE, GAMES = "win_rate/", "games/"


class Totals(NamedTuple):
    """Of a run so far, over all its sittings."""

    update: int = 0
    steps: int = 0  # summed over slots
    agent_steps: int = 0  # of learning players who were active
    ticks: int = 0  # of the games, with those that were skipped
    seconds: float = 0.0  # with compilation

    def after(self, metrics: dict[str, Any], steps: int, seconds: float) -> "Totals":
        more = (1, steps, int(metrics["agent_steps"]), int(metrics["ticks"]), seconds)
        return Totals(*(old + new for old, new in zip(self, more, strict=True)))  # type: ignore[arg-type]


def as_row(before: Totals, after: Totals, metrics: dict[str, Any], opponents: Sequence[str]) -> Row:
    """`opponents` names each lineup's. Lineups with the same name count together."""
    speed = (after.steps - before.steps) / (after.seconds - before.seconds)
    row = {**after._asdict(), "steps_per_second": speed}
    row |= {name: value.item() for name, value in metrics.items() if value.ndim == 0 and name not in row}
    for name in dict.fromkeys(opponents if "games" in metrics else ()):
        games, wins = (int(metrics[count][np.equal(opponents, name)].sum()) for count in ("games", "wins"))
        row |= {WIN_RATE + name: wins / games if games else math.nan, GAMES + name: games}
    return row


def recent_mean(rows: Sequence[Row], name: str, episodes: int = 200) -> float:
    """A figure of episodes, averaged over the last rows that together hold that many."""
    counted = GAMES + name.removeprefix(WIN_RATE) if name.startswith(WIN_RATE) else "episodes"
    total = count = 0.0
    for row in reversed(rows[-100:]):
        if row[counted] and count < episodes and not math.isnan(row[name]):
            total, count = total + row[name] * row[counted], count + row[counted]
    return total / count if count else math.nan


def read_metrics(run: str | os.PathLike[str], updates: int | None = None) -> list[Row]:
    """The rows of a run's `metrics.csv`, or its first `updates`. A last row that was cut off is left out."""
    path = user_path(run) / METRICS_FILE
    if not path.exists():
        return []
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is too large: metrics may take at most {MAX_BYTES >> 30} GiB")
    try:
        # After a power cut, a file can end in zeros where its last bytes never reached the disk.
        text = path.read_text("utf-8-sig").rstrip("\0")
        lines = ([cell.strip() for cell in line] for line in csv.reader(io.StringIO(text)))
        names, *rows = list(filter(any, lines)) or [["update"]]
        if "update" not in names:
            raise ValueError("its first line must have the column 'update', between commas")
        if rows and not text.endswith("\n") and not _is_whole(rows[-1], names):
            rows.pop()
        return [_as_numbers(row, names) for row in rows[:updates]]
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path} is no longer a table of numbers ({error}); move it away to go on") from None


def _as_numbers(cells: list[str], names: list[str]) -> Row:
    if any(cells[len(names) :]):
        raise ValueError("a row has more values than there are columns")
    named = itertools.zip_longest(names, cells, fillvalue="")
    return {name: float(text or "nan") for name, text in named if name}


def _is_whole(cells: list[str], names: list[str]) -> bool:
    try:
        _as_numbers(cells, names)
    except ValueError:
        return False
    return len(cells) >= len(names)


class MetricsLog:
    """Appends to a run's files, which it first cuts back to the update at which the run starts."""

    def __init__(self, run: Path, update: int) -> None:
        self.rows = [row for row in read_metrics(run, update) if row.get("update", math.inf) <= update]
        self._path = run / METRICS_FILE
        if self.rows:
            self._write_anew(self.rows)

    def add(self, row: Row) -> None:
        if self.rows:
            # In the file's order of columns, which a spreadsheet may have changed between sittings.
            row = {name: row.get(name, math.nan) for name in self.rows[0]}
            with errors_naming(self._path), self._path.open("a", encoding="utf-8", newline="") as file:
                file.write(_as_csv([row], with_header=False))
        else:
            self._write_anew([row])
        self.rows.append(row)

    def sync(self) -> None:
        """Wait until every row of `metrics.csv` is on the disk."""
        sync_file(self._path)

    def _write_anew(self, rows: Sequence[Row]) -> None:
        with atomic_write(self._path) as file:
            file.write(_as_csv(rows, with_header=True).encode())


def _as_csv(rows: Sequence[Row], with_header: bool) -> str:
    def cell(value: float) -> str:
        return "" if math.isnan(value) else f"{value:.0f}" if value % 1 == 0 else f"{value:.7g}"

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if rows and with_header:
        writer.writerow(rows[0])
    writer.writerows(map(cell, row.values()) for row in rows)
    return text.getvalue()
