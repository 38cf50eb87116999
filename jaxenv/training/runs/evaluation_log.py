"""A run's `evaluations.csv`, which has a row for each evaluation at a fixed step against one opponent."""

import csv
import io
import itertools
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxenv.kit import atomic_write, require_choice, user_path

EVALUATIONS_FILE = "evaluations.csv"
MAX_BYTES = 2**26

_RATES = ("win_rate", "draw_rate", "loss_rate")

# A spreadsheet keeps a cell as text if it begins with this mark.
_TEXT_MARK = "'"
# Of the names that begin with a letter, a spreadsheet takes these for truth values and dates.
_WORD_VALUE = re.compile(r"true|false|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d.*", re.I)


class EvaluationRow(NamedTuple):
    """How the policy of one moment of a run did against one opponent."""

    steps: int
    """The steps that the run had trained for, summed over slots."""
    opponent: str
    """The name of a bot or a run, or "" in a game without an opponent."""
    games: int
    """How many games were played."""
    distinct_games: int
    """How many of those games differ from one another."""
    levels: str
    """Which levels were played: "unseen" or "training"."""
    mean_return: float
    """The policy's episode return, averaged over the games."""
    win_rate: float | None = None
    """The share of games won, from 0 to 1. All three rates are None in a game without winners."""
    draw_rate: float | None = None
    """The share of games that were drawn or ran out of time."""
    loss_rate: float | None = None
    """The share of games lost."""

    def metric_name(self, field: str) -> str:
        """The name of one of the fields in a logger or a plot, such as `evaluation/win_rate/worker_rush`."""
        return f"evaluation/{field}/{self.opponent}" if self.opponent else f"evaluation/{field}"

    def as_metrics(self) -> dict[str, float]:
        """The mean return and the rates that there are, each under its `metric_name`."""
        values = {field: getattr(self, field) for field in ("mean_return", *_RATES)}
        return {self.metric_name(field): value for field, value in values.items() if value is not None}


class _Line(NamedTuple):
    row: EvaluationRow
    cells: dict[str, str]  # by column, with the columns that a user has added


def read_evaluations(folder: str | os.PathLike[str]) -> list[EvaluationRow]:
    """The rows of the run in `folder`, in the file's order. Without a file there are none.

    A damaged file raises a ValueError that names it and the line.
    """
    return [line.row for line in _read_lines(user_path(folder) / EVALUATIONS_FILE)]


def add_evaluations(folder: str | os.PathLike[str], rows: Iterable[EvaluationRow]) -> None:
    """Add `rows` to the run in `folder`, and wait until they are on the disk. A crash adds all or none.

    A row takes the place of an earlier one with the same steps and opponent.
    """
    path = user_path(folder) / EVALUATIONS_FILE
    # Parsing the new cells refuses a row that could not be read back.
    added = [_Line(_as_row(cells), cells) for cells in map(_as_cells, rows)]
    if added:
        lines = {(line.row.steps, line.row.opponent): line for line in _read_lines(path) + added}
        _write_lines(path, list(lines.values()))


def drop_evaluations_after(folder: str | os.PathLike[str], steps: int) -> None:
    """Remove the rows past `steps` from the run in `folder`, which resumes from a checkpoint of that step."""
    path = user_path(folder) / EVALUATIONS_FILE
    lines = _read_lines(path)
    kept = [line for line in lines if line.row.steps <= steps]
    if len(kept) < len(lines):
        _write_lines(path, kept)


def _write_lines(path: Path, lines: Sequence[_Line]) -> None:
    columns = dict.fromkeys(itertools.chain(*(line.cells for line in lines), EvaluationRow._fields))
    text = io.StringIO()
    writer = csv.DictWriter(text, columns)
    writer.writeheader()
    writer.writerows(line.cells for line in lines)
    with atomic_write(path) as file:
        file.write(text.getvalue().encode())


def _read_lines(path: Path) -> list[_Line]:
    if not path.exists():
        return []
    reader = csv.reader(io.StringIO(_read_text(path), newline=""), strict=True)
    filled = (cells for cells in reader if "".join(cells).strip())
    lines: dict[tuple[int, str], _Line] = {}
    try:
        columns = _as_columns(next(filled, EvaluationRow._fields))
        for cells in filled:
            line = _as_line(cells, columns)
            key = (line.row.steps, line.row.opponent)
            if key in lines:
                raise ValueError("an earlier row has the same steps and opponent")
            lines[key] = line
    except (ValueError, csv.Error) as error:
        raise _damaged(path, reader.line_num, str(error)) from None
    return list(lines.values())


def _read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is too large: evaluations may take at most {MAX_BYTES >> 20} MiB")
    try:
        return path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line_number = error.object.count(b"\n", 0, error.start) + 1
        raise _damaged(path, line_number, "it is not saved as UTF-8") from None


def _damaged(path: Path, line_number: int, cause: str) -> ValueError:
    return ValueError(f"{path}, line {line_number}: {cause.rstrip('.')}. Mend the file, or move it away.")


def _as_columns(header: Sequence[str]) -> list[str]:
    columns = [name.strip() for name in header]
    for name in (*EvaluationRow._fields, *filter(None, columns)):
        if columns.count(name) != 1:
            raise ValueError(f"the header must have the column {name!r} once, between commas")
    return columns


def _as_line(cells: Sequence[str], columns: Sequence[str]) -> _Line:
    # A spreadsheet may leave out a row's last cells if they are empty, or add empty ones.
    pairs = list(itertools.zip_longest(columns, cells, fillvalue=""))
    for column, text in pairs:
        if text.strip() and not column:
            raise ValueError(f"the value {text!r} is in no named column")
    named = {column: text for column, text in pairs if column}
    return _Line(_as_row(named), named)


def _as_row(cells: dict[str, str]) -> EvaluationRow:
    levels = cells["levels"].strip()
    require_choice("levels", levels, ("unseen", "training"))
    has_winners = any(cells[column].strip() for column in _RATES)
    return EvaluationRow(
        steps=_count(cells, "steps"),
        opponent=_without_mark(cells["opponent"]),
        games=_count(cells, "games"),
        distinct_games=_count(cells, "distinct_games"),
        levels=levels,
        mean_return=_number(cells, "mean_return"),
        **{column: _rate(cells, column) for column in _RATES if has_winners},
    )


def _count(cells: dict[str, str], column: str) -> int:
    # Neither 1.23457E+11 nor 4.000 is taken: one has lost digits, and the other may mean four thousand.
    digits = re.fullmatch(r"(\d{1,18})(\.00?)?", cells[column].strip())
    if not digits:
        raise ValueError(f"{column} must be a whole number in plain digits, not {cells[column]!r}")
    return int(digits[1])


def _number(cells: dict[str, str], column: str) -> float:
    try:
        return float(cells[column])
    except ValueError:
        raise ValueError(f"{column} must be a number such as 0.5, not {cells[column]!r}") from None


def _rate(cells: dict[str, str], column: str) -> float:
    rate = _number(cells, column)
    if not 0 <= rate <= 1:
        raise ValueError(f"{column} must be from 0 to 1, not {cells[column]!r}")
    return rate


def _as_cells(row: EvaluationRow) -> dict[str, str]:
    cells = {column: "" if value is None else str(value) for column, value in row._asdict().items()}
    return cells | {"opponent": marked_as_text(row.opponent)}


def marked_as_text(name: str) -> str:
    """`name`, marked as text if a spreadsheet could take it for a formula, a number or a date."""
    begins_as_text = name[:1].isalpha() or name.startswith("/")
    stays_text = begins_as_text and name == name.strip() and not _WORD_VALUE.fullmatch(name)
    return name if stays_text or not name else _TEXT_MARK + name


def _without_mark(cell: str) -> str:
    cell = cell.lstrip()
    return cell.removeprefix(_TEXT_MARK) if cell.startswith(_TEXT_MARK) else cell.rstrip()
