"""What a release has stored still opens whole. The release itself wrote these files, so never rewrite them."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from jaxenv.cli.main import main
from jaxenv.training import read_metrics

RELEASE = Path(__file__).with_name("release_9c4e9d6")


def numbers_in(path):
    """The rows of a table of metrics, without their empty cells."""
    with path.open(newline="") as file:
        return [{name: float(cell) for name, cell in row.items() if cell} for row in csv.DictReader(file)]


@pytest.mark.slow
def test_a_drive_run_is_evaluated_and_resumes_in_mid_episode_as_it_did_in_the_release(tmp_path, capsys):
    run = str(shutil.copytree(RELEASE / "drive_run", tmp_path / "run"))
    assert main(["eval", run, "--games", "2", "--per-game", "--json"]) == 0
    assert [game["length"] for game in json.loads(capsys.readouterr().out)] == [10, 10]

    assert main(["train", f"{run}/config.toml", "--out", run, "--resume", "--ppo.total_steps", "48"]) == 0
    for ours, released in zip(read_metrics(run), numbers_in(RELEASE / "drive_run_resumed.csv"), strict=True):
        del released["seconds"], released["steps_per_second"]
        assert {name: ours[name] for name in released} == pytest.approx(released, rel=1e-3, abs=1e-5)
