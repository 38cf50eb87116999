"""`make figures`, with made-up results in place of its measurements."""

import json
import shutil

import pytest

from jaxenv.cli.suite import Case
from tests.figures import __main__ as figures
from tests.figures import cases, page, parts
from tests.toys import Dot

MACHINE = {"processor": "Abacus", "cores": 3, "system": "Linux", "python": "3.11", "jax": "1.0", "code": "a"}
BATCH = {"rate": 123_456, "compile_seconds": 9.2, "memory_bytes": 2**21, "reset_cost": 0.031}
RESULTS = {
    "original": {"rate": 1000},
    "drop_in": {"rate": 4500},
    "larger_game": BATCH | {"rate": 12_345},
    "data_set": {"converting": 4.44, "opening": 0.002, "loading": 1.2, "memory_bytes": 2**20},
    "training": {"steps_per_second": 9000, "ticks_per_second": 16_000}
    | {"environment_share": 0.2, "acting_share": 0.3, "learning_share": 0.5},
}


@pytest.fixture
def arguments(tmp_path, monkeypatch):
    (tmp_path / "images").mkdir()
    shutil.copy(figures.ROOT / "docs" / "performance.md", tmp_path)
    monkeypatch.setenv("JAXENV_REFERENCE", str(tmp_path))
    monkeypatch.setattr(figures, "describe_host", lambda: MACHINE)
    return ["--out", str(tmp_path / "results"), "--docs", str(tmp_path)]


def made_up(kind, subject):
    if kind != "speed":
        return json.dumps(RESULTS[kind])
    usual = cases.SPEED[subject].case.num_envs
    return json.dumps({usual: BATCH, 10 * usual: BATCH})


def test_it_writes_every_table_of_the_page_and_the_plot(tmp_path, arguments, monkeypatch):
    path = tmp_path / "performance.md"
    path.write_text(path.read_text("utf-8").replace(" |\n", " | stale\n"), "utf-8")  # every table's rows
    monkeypatch.setattr(figures, "measure", made_up)
    figures.main(arguments)
    after = path.read_text("utf-8")
    assert '3 cores of the processor "Abacus"' in after
    assert "| microRTS, one-hot | 4,096 | 123,000 | 1,000 | Timed here | 120 | 9 s | 2 MiB |" in after
    assert "| 123,000 | 150,000 | Another machine | 0.82 |" in after
    assert "| MoveToBeacon | Ten times the pixels | 1,024 | 12,300 | 0.1 | 2 MiB |" in after
    assert "stale" not in after
    assert (tmp_path / "images" / "bench.png").stat().st_size > 0


def test_a_run_that_failed_leaves_the_page_alone_and_goes_on_where_it_stopped(
    tmp_path, arguments, monkeypatch
):
    before, measured = (tmp_path / "performance.md").read_bytes(), []

    def fails_once(*part):
        measured.append(part)
        if len(measured) == 3:
            raise KeyboardInterrupt
        return made_up(*part)

    monkeypatch.setattr(figures, "measure", fails_once)
    with pytest.raises(KeyboardInterrupt):
        figures.main(arguments)
    assert (tmp_path / "performance.md").read_bytes() == before
    figures.main(arguments)
    assert measured == parts.all_parts()[:3] + parts.all_parts()[2:]


def test_a_page_that_has_lost_a_marker_is_refused(tmp_path, arguments, monkeypatch):
    path = tmp_path / "performance.md"
    path.write_text(path.read_text("utf-8").replace("make figures: scale", ""), "utf-8")
    monkeypatch.setattr(figures, "measure", made_up)
    with pytest.raises(ValueError, match="no place for scale"):
        figures.main(arguments)


@pytest.mark.parametrize(("value", "shown"), [(1_234_567, "1,230,000"), (99.96, "100"), (0.01234, "0.0123")])
def test_figures_have_three_digits(value, shown):
    assert page.rounded(value) == shown


@pytest.mark.slow
def test_a_row_is_timed_at_each_of_its_batch_sizes(monkeypatch):
    row = cases.Row(Case("Dot", Dot, 16), is_plotted=True, with_reset_cost=True, with_larger_batch=True)
    monkeypatch.setitem(cases.SPEED, "dot", row)
    results = parts.speed("dot")
    assert sorted(results) == [1, 4, 16, 160]
    assert [size for size, each in results.items() if each["reset_cost"] is not None] == [16]
