"""`make gpu`, with small programs in place of its parts' commands."""

import json
import subprocess
import sys

import pytest

from jaxenv.cli.main import _parser
from jaxenv.cli.options import game_options
from jaxenv.training import load_config
from tests.gpu_report import __main__ as gpu_report
from tests.gpu_report.parts import WHILE_FLAG, all_parts

MACHINE = {"devices": "1 x Card", "rehearsal": False, "jax": "1.0", "python": "3.11", "code": "abc"}
STAND_IN = """
import json, os, pathlib, sys, time
command, subject = sys.argv[1], sys.argv[-3 if sys.argv[1] == "bench" else 2]
if command == "check":
    print(f"Comparing\\n{subject}: " + ("FAILED" if subject == "nmmo" else "identical"))
    sys.exit(subject == "nmmo")
if command == "train":
    time.sleep(60)
factor = 2 if "+WHILE" in os.environ.get("XLA_FLAGS", "") else 1
costs = {"compile_seconds": 9, "memory_bytes": 2**20}
rows = [{"num_envs": size, "rate": factor * rate, **costs} for size, rate in [(4, 1500), (16, 700)]]
pathlib.Path(sys.argv[-1], "bench.json").write_text(json.dumps(rows))
"""


@pytest.fixture
def started(monkeypatch):
    """The arguments of each part that is started."""
    commands, start = [], subprocess.Popen

    def start_stand_in(command, **options):
        commands.append(command[3:])
        return start([sys.executable, "-c", STAND_IN, *command[3:]], **options)

    monkeypatch.setattr(gpu_report, "describe_machine", lambda: MACHINE)
    monkeypatch.setattr(gpu_report.subprocess, "Popen", start_stand_in)
    return commands


def test_it_goes_on_where_it_stopped_and_reports_failures(tmp_path, started):
    out = ["--out", str(tmp_path)]
    assert gpu_report.main(["check-drive", *out]) == 0
    assert gpu_report.main(["check-drive", "check-nmmo", "*-sc2_beacon", *out]) == 1
    assert [command[0] for command in started] == ["check", "check", "bench", "bench"]
    report = (tmp_path / "report.md").read_text()
    assert "- drive: identical\n- nmmo: FAILED" in report
    assert "| MoveToBeacon | Games | 4 | 1,500 | 3,000 | 9 s | 1 MiB |" in report
    assert "`check-nmmo`: failed with the exit status 1" in report
    assert "`check-sc2`: not run yet" in report
    assert WHILE_FLAG in report


def test_a_part_is_left_for_later_when_the_call_ends_and_given_up_when_its_own_time_does(
    tmp_path, started, monkeypatch
):
    arguments = ["train-sc2_gpu", "--out", str(tmp_path)]
    assert gpu_report.main([*arguments, "--minutes", "0.005"]) == 0
    assert "`train-sc2_gpu`: not run yet" in (tmp_path / "report.md").read_text()
    monkeypatch.setattr(gpu_report, "PART_SECONDS", 0.3)
    assert gpu_report.main(arguments) == 1
    assert "`train-sc2_gpu`: stopped after" in (tmp_path / "report.md").read_text()


def test_results_of_other_code_are_neither_mixed_in_nor_lost(tmp_path, started):
    (tmp_path / "machine.json").write_text(json.dumps({**MACHINE, "code": "older"}))
    with pytest.raises(SystemExit, match="other code or another machine"):
        gpu_report.main(["--out", str(tmp_path)])
    assert not started
    assert "older" in (tmp_path / "machine.json").read_text()


@pytest.mark.parametrize("rehearsal", [False, True])
def test_every_part_is_a_command_that_jaxenv_takes(tmp_path, rehearsal):
    parts = all_parts()
    assert {part.subject for part in parts if part.kind == "train"} >= {"microrts_16x16_gpu", "drive_gpu"}
    for part in parts:
        command, *arguments = part.arguments(tmp_path, rehearsal)
        args, rest = _parser().parse_known_args([command.replace("resume", "train"), *arguments])
        if command in ("check", "bench"):
            assert not rest
            continue
        config = load_config(args.config, game_options(rest))
        if command == "train":
            assert config.run.max_minutes < 8
        else:
            assert config.ppo.total_steps == 4 * config.ppo.num_envs * config.ppo.rollout_steps
