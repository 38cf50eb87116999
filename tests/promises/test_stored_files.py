"""What a release has stored still opens whole.

Its replays are in `tests/*/replays` and its prepared scenes in `tests/drive/prepared`, beside their tests.
`tests/training/test_formats.py` plays and resumes its microRTS run.
"""

import csv
import json
import shutil
import tomllib

import pytest

from jaxenv.cli.main import main
from jaxenv.training import load_config, read_metrics
from tests.promises.release import DRIVE_RUN, MICRORTS_RUN, RELEASE

RUNS = [DRIVE_RUN, MICRORTS_RUN]
CONFIGS = [*sorted(RELEASE.glob("configs/*.toml")), *(run / "config.toml" for run in RUNS)]


def numbers_in(path):
    """The rows of a table of metrics, without their empty cells."""
    with path.open(newline="") as file:
        return [{name: float(cell) for name, cell in row.items() if cell} for row in csv.DictReader(file)]


def flattened(table, prefix=""):
    settings = {}
    for name, value in table.items():
        settings |= (
            flattened(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
        )
    return settings


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_config_keeps_every_setting(path):
    written = flattened(tomllib.loads(path.read_text(encoding="utf-8")))
    loaded = flattened(load_config(path).model_dump(mode="json"))
    assert {name: loaded[name] for name in written} == written


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.name)
def test_metrics_keep_every_number(run):
    for ours, written in zip(read_metrics(run), numbers_in(run / "metrics.csv"), strict=True):
        assert {name: ours[name] for name in written} == written


@pytest.mark.slow
def test_a_drive_run_is_evaluated_and_resumes_in_mid_episode_as_it_did_in_the_release(tmp_path, capsys):
    run = str(shutil.copytree(DRIVE_RUN, tmp_path / "run"))
    assert main(["eval", run, "--games", "2", "--per-game", "--json"]) == 0
    assert [game["length"] for game in json.loads(capsys.readouterr().out)] == [10, 10]

    assert main(["train", f"{run}/config.toml", "--out", run, "--resume", "--ppo.total_steps", "48"]) == 0
    for ours, released in zip(read_metrics(run), numbers_in(RELEASE / "drive_run_resumed.csv"), strict=True):
        del released["seconds"], released["steps_per_second"]
        assert {name: ours[name] for name in released} == pytest.approx(released, rel=1e-3, abs=1e-5)
