import csv
import errno
import os
import re

import numpy as np
import pytest

from jaxenv.training.runs.evaluation_log import (
    EvaluationRow,
    add_evaluations,
    drop_evaluations_after,
    read_evaluations,
)

HEADER = "steps,opponent,games,distinct_games,levels,mean_return,win_rate,draw_rate,loss_rate\n"
TABLE = HEADER + "100,rush,8,6,unseen,-0.25,0.25,0.25,0.5\n200,,4,4,training,98.5,,,\n"
ROWS = [
    EvaluationRow(100, "rush", 8, 6, "unseen", -0.25, 0.25, 0.25, 0.5),
    EvaluationRow(200, "", 4, 4, "training", 98.5, None, None, None),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "evaluations.csv"


def test_rows_are_added_and_read_back(tmp_path, path):
    assert read_evaluations(tmp_path) == []
    add_evaluations(tmp_path, [])
    drop_evaluations_after(tmp_path, 0)
    assert not path.exists()
    add_evaluations(tmp_path, ROWS[:1])
    add_evaluations(tmp_path, ROWS[1:])
    assert path.read_text() == TABLE
    assert read_evaluations(tmp_path) == ROWS


def test_numbers_keep_every_digit(tmp_path):
    row = EvaluationRow(np.int64(2**53 + 1), "rush", 3, 3, "unseen", np.float64(1e-9 / 3), 1 / 3, 0.0, 2 / 3)
    add_evaluations(tmp_path, [row])
    assert read_evaluations(tmp_path) == [row]


def test_a_repeated_evaluation_takes_the_place_of_the_first(tmp_path):
    again = ROWS[0]._replace(mean_return=1.0)
    other = ROWS[0]._replace(opponent="other")
    add_evaluations(tmp_path, ROWS)
    add_evaluations(tmp_path, [again, other])
    assert read_evaluations(tmp_path) == [again, ROWS[1], other]


@pytest.mark.parametrize(("steps", "kept"), [(0, 0), (99, 0), (100, 1), (200, 2)])
def test_a_resume_drops_the_later_rows(tmp_path, steps, kept):
    add_evaluations(tmp_path, ROWS)
    drop_evaluations_after(tmp_path, steps)
    assert read_evaluations(tmp_path) == ROWS[:kept]


@pytest.mark.parametrize(
    "name",
    ["=1+1", "+a", "-a", "@a", "\t=a", "007", "1e5", ".5", "3-4", "TRUE", "mar-1", "'a", " a", "a "],
)
def test_a_name_that_a_spreadsheet_would_change_is_marked_as_text(tmp_path, path, name):
    add_evaluations(tmp_path, [ROWS[0]._replace(opponent=name)])
    add_evaluations(tmp_path, ROWS[1:])  # which must not mark it again
    with path.open(encoding="utf-8", newline="") as file:
        assert next(csv.DictReader(file))["opponent"] == "'" + name
    assert read_evaluations(tmp_path)[0].opponent == name


@pytest.mark.parametrize("name", ['runs/a, "b"', "/runs/é", "marine", "a\nb", "a\rb", "nan"])
def test_other_names_are_written_as_they_are(tmp_path, path, name):
    add_evaluations(tmp_path, [ROWS[0]._replace(opponent=name)])
    assert "'" not in path.read_text("utf-8")
    assert read_evaluations(tmp_path)[0].opponent == name


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        TABLE.replace("\n", ",,\n") + ",,,,\n\n",
        TABLE.replace(",,,\n", ""),
        TABLE.replace(",", " , "),
        TABLE.replace("100,", "100.00,"),
        "".join(",".join(reversed(line.split(","))) + "\n" for line in TABLE.splitlines()),
    ],
)
def test_a_table_that_was_saved_again_reads_the_same(tmp_path, path, text):
    path.write_bytes(text.encode())
    assert read_evaluations(tmp_path) == ROWS
    later = ROWS[0]._replace(steps=300)
    add_evaluations(tmp_path, [later])
    assert read_evaluations(tmp_path) == [*ROWS, later]


def test_a_users_column_is_kept(tmp_path, path):
    path.write_text(TABLE.replace("loss_rate\n", "loss_rate,remark\n").replace("0.5\n", "0.5,lucky\n"))
    drop_evaluations_after(tmp_path, 100)
    add_evaluations(tmp_path, ROWS[1:])
    assert [row["remark"] for row in csv.DictReader(path.read_text().splitlines())] == ["lucky", ""]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b",", b";", "line 1: the header must have the column 'steps' once"),
        (b"loss_rate", b"loss_rate,games", "line 1: the header must have the column 'games' once"),
        (b"200,", b"1.23457E+11,", "line 3: steps must be a whole number"),
        (b"200,", b"4.000,", "line 3: steps must be a whole number"),
        (b"200,,", b"100,rush,", "line 3: an earlier row has the same steps and opponent"),
        (b"unseen", b"unsen", "line 2: Unknown levels 'unsen'"),
        (b"0.5\n", b"50\n", "line 2: loss_rate must be from 0 to 1"),
        (b",0.5\n", b"\n", "line 2: loss_rate must be a number"),
        (b"0.5\n", b"0,5\n", "line 2: the value '5' is in no named column"),
        (b",98.5,,,\n", b"", "line 3: mean_return must be a number"),
        (b"200,,", b'200,"a,', "line 3: unexpected end of data"),
        (b"200,,", b"200,\xe9,", "line 3: it is not saved as UTF-8"),
    ],
)
def test_damage_is_reported_with_its_line_and_left_alone(tmp_path, path, old, new, message):
    damaged = TABLE.encode().replace(old, new)
    path.write_bytes(damaged)
    with pytest.raises(ValueError, match=re.escape(f"{path}, {message}")):
        read_evaluations(tmp_path)
    with pytest.raises(ValueError, match="Mend the file"):
        add_evaluations(tmp_path, ROWS)
    assert path.read_bytes() == damaged


def test_a_row_that_could_not_be_read_back_is_refused(tmp_path, path):
    with pytest.raises(ValueError, match="Unknown levels 'all'"):
        add_evaluations(tmp_path, [ROWS[0]._replace(levels="all")])
    assert not path.exists()


def test_a_full_disk_leaves_the_table_as_it_was(tmp_path, path, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    add_evaluations(tmp_path, ROWS[:1])
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"evaluations\.csv"):
        add_evaluations(tmp_path, ROWS[1:])
    assert read_evaluations(tmp_path) == ROWS[:1]
    assert list(tmp_path.iterdir()) == [path]
