import json
import signal
import subprocess
import sys
from argparse import Namespace

import jax
import pytest
from PIL import Image

from jaxenv.cli import suite
from jaxenv.cli.main import main
from jaxenv.cli.options import make_batch
from jaxenv.core import registry
from tests.helpers import KEY
from tests.toys import Dot, Fuses


@pytest.fixture(autouse=True)
def toys(monkeypatch):
    monkeypatch.setattr(registry, "_games", {**registry._games, "fuses": Fuses, "dot": Dot})


def test_list(capsys):
    assert main(["list"]) == 0
    assert "microrts    microRTS: two players" in capsys.readouterr().out


def test_spec_follows_the_options(capsys):
    assert (
        main(
            [
                "spec",
                "microrts",
                "--map",
                "basesWorkers4x4",
                "basesWorkers8x8",
                "--fog=sound",
                "--max-steps",
                "9",
            ]
        )
        == 0
    )
    out = capsys.readouterr().out
    assert "shape=(8, 8, 31)" in out
    assert "--max-steps               9" in out


def test_run_reports_the_episodes_that_ended(capsys):
    assert main(["run", "fuses", "--num-envs", "6", "--steps", "45", "--max-steps", "2"]) == 0
    out, progress = capsys.readouterr()
    assert "on 2 x cpu" in out
    assert "132 episodes finished, 132 of them at the step limit\nmean length 2.0" in out
    assert "45/45" in progress


@pytest.mark.slow
def test_run_saves_a_gif_of_microrts(tmp_path, capsys):
    path = tmp_path / "game.gif"
    assert (
        main(
            [
                "run",
                "microrts",
                "--map",
                "basesWorkers4x4",
                "--num-envs",
                "3",
                "--max-steps",
                "12",
                "--gif",
                str(path),
            ]
        )
        == 0
    )
    assert "player 1: mean return" in capsys.readouterr().out
    with Image.open(path) as gif:
        assert (gif.n_frames, gif.size) == (12, (256, 288))
    assert list(tmp_path.iterdir()) == [path]


def test_bench_counts_only_active_players_and_sees_endings(capsys):
    assert (
        main(
            [
                "bench",
                "fuses",
                "--levels",
                "((3, 0),)",
                "--num-envs",
                "12",
                "--steps",
                "3",
                "--runs",
                "5",
                "--json",
                "--reset-cost",
            ]
        )
        == 0
    )
    result = json.loads(capsys.readouterr().out)
    assert (len(result["runs"]), result["episodes_ended"], result["devices"]) == (5, 60, "2 x cpu")
    assert result["agent_steps_per_second"] == result["steps_per_second"] == sorted(result["runs"])[2]
    assert isinstance(result["reset_cost"], float)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["spec", "microrst"], "Did you mean 'microrts'"),
        (["run", "microrts", "--mpa", "x"], "Did you mean 'map'"),
        (["run", "microrts", "--map", "missing.xml"], "missing.xml: cannot read"),
        (["bench", "microrts", "--max-steps", "many"], "max_steps must be an integer"),
        (["run", "microrts", "--fog"], "--fog needs a value"),
    ],
)
def test_a_mistake_gives_one_line_and_no_traceback(arguments, message, capsys):
    assert main(arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_gif_that_could_not_be_saved_is_refused_before_the_run(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["run", "dot", "--gif", str(tmp_path / "missing" / "game.gif")])
    assert "a folder that exists" in capsys.readouterr().err


def test_ctrl_c_stops_a_run():
    program = """
import signal, sys, jaxenv
from jaxenv.cli.main import main
from tests.toys import Dot
signal.signal(signal.SIGINT, signal.default_int_handler)
jaxenv.register("dot", Dot)
sys.exit(main(["run", "dot", "--num-envs", "2", "--steps", "1000000000"]))
"""
    with subprocess.Popen(
        [sys.executable, "-c", program], stderr=subprocess.PIPE, stdout=subprocess.DEVNULL
    ) as process:
        try:
            progress = b""
            while b"episodes=" not in progress and process.poll() is None:
                progress += process.stderr.read1()
            process.send_signal(signal.SIGINT)
            assert b"interrupted" in process.communicate(timeout=120)[1]
            assert process.returncode == 130
        finally:
            process.kill()


def test_the_default_batch_shrinks_for_large_observations():
    def num_envs(**options):
        return make_batch(
            Namespace(game="pistonball", options=options, opponent=None, num_envs=None)
        ).num_envs

    assert (num_envs(), num_envs(observation="vector")) == (256, 4096)


@pytest.mark.slow
def test_bench_all_saves_a_table_and_a_plot_against_the_batch_size(tmp_path, capsys, monkeypatch):
    cases = {"fuses": suite.Case("Fuses", Fuses, 32, counts_agents=True), "dot": suite.Case("Dot", Dot, 16)}
    monkeypatch.setattr(suite, "CASES", cases)
    assert main(["bench", "--all", "--out", str(tmp_path / "new"), "--steps", "2", "--runs", "1"]) == 0
    rows = json.loads((tmp_path / "new" / "bench.json").read_text())
    assert [(row["case"], row["num_envs"]) for row in rows] == [
        *(("fuses", size) for size in (2, 8, 32)),
        *(("dot", size) for size in (1, 4, 16)),
    ]
    assert (rows[0]["rate"], rows[-1]["rate"]) == (
        rows[0]["agent_steps_per_second"],
        rows[-1]["steps_per_second"],
    )
    table = (tmp_path / "new" / "bench.md").read_text()
    assert f"| Dot | {max(row['rate'] for row in rows[3:]):,.0f} | games |" in table
    assert table in capsys.readouterr().out
    with Image.open(tmp_path / "new" / "bench.png") as plot:
        assert plot.size == (800, 400)


@pytest.mark.slow
def test_on_an_accelerator_batches_grow_until_its_memory_is_full(monkeypatch):
    monkeypatch.setattr(suite, "CASES", {"dot": suite.Case("Dot", Dot, 16)})
    usual = next(suite.measure_case("dot", KEY, 1, 1, sweep=False))
    monkeypatch.setattr(suite, "_device_memory", lambda: 20 * usual["memory_bytes"])
    assert [row["num_envs"] for row in suite.measure_case("dot", KEY, 1, 1, sweep=True)] == [1, 4, 16, 64]


def test_bench_all_goes_on_with_the_next_case_when_memory_runs_out(tmp_path, capsys, monkeypatch):
    def measure_in_little_memory(batch, *args, measure=suite.timing.measure, **options):
        if batch.num_envs > 1:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory while trying to allocate")
        return measure(batch, *args, **options)

    monkeypatch.setattr(
        suite, "CASES", {"large": suite.Case("Large", Dot, 64), "dot": suite.Case("Dot", Dot, 16)}
    )
    monkeypatch.setattr(suite.timing, "measure", measure_in_little_memory)
    arguments = ["--out", str(tmp_path), "--steps", "1", "--runs", "1"]
    assert main(["bench", "--all", *arguments]) == 0
    rows = json.loads((tmp_path / "bench.json").read_text())
    assert [(row["case"], row["num_envs"]) for row in rows] == [("dot", 1)]
    assert "large, 4 games: out of memory" in capsys.readouterr().err
    assert main(["bench", "--all", "large", *arguments]) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "bench needs a game"),
        (["dot", "--no-sweep"], "go with --all"),
        (["dot", "--all"], "fixes its own"),
    ],
)
def test_bench_refuses_what_would_have_no_effect(arguments, message, capsys):
    assert main(["bench", *arguments]) == 2
    assert message in capsys.readouterr().err
