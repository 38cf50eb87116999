import json
import math
import os
import shutil
import signal
import time
from pathlib import Path
from types import SimpleNamespace

import jax
import pytest
from PIL import Image

import jaxenv
from jaxenv.cli.main import main
from jaxenv.kit import code_path
from jaxenv.training import Config, evaluate, load_config, load_policy, make_trainer, read_metrics, train
from jaxenv.training.networks.agent import AgentInput
from jaxenv.training.runner import signals
from jaxenv.training.runner.run import _headline
from jaxenv.training.runs.checkpoints import Checkpoint, saved_checkpoints
from jaxenv.training.runs.metrics import MetricsLog
from jaxenv.training.runs.snapshots import load_snapshot
from tests.helpers import assert_trees_equal
from tests.toys import Fuses
from tests.training.command import start
from tests.training.games import Cues

pytestmark = pytest.mark.slow

CONFIG = """
game = {name = "cues"}
league = {opponents = ["random"], past = 1, snapshots = 2, snapshot_every = 5}
network = {width = 16, memory = "gru"}
ppo = {total_steps = 7680, num_envs = 32, rollout_steps = 8, sequence_steps = 4, learning_rate = 1e-2}
"""
UPDATES = 30


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "cues.toml"
    path.write_text(CONFIG)
    return path


@pytest.fixture(scope="module")
def unbroken(config):
    run = config.with_name("unbroken")
    assert main(["train", str(config), "--out", str(run), "--run.tensorboard", "true"]) == 0
    return run


@pytest.fixture
def copy(unbroken, tmp_path):
    return shutil.copytree(unbroken, tmp_path / "copy")


def assert_same_run(run, unbroken):
    def arrays(run):
        checkpoint = Checkpoint.open(run)
        return load_snapshot(checkpoint, make_trainer(checkpoint.config))[:2]

    def untimed(run):
        return [{name: row[name] for name in row if "second" not in name} for row in read_metrics(run)]

    assert_trees_equal(arrays(run), arrays(unbroken))
    assert_trees_equal(untimed(run), untimed(unbroken))


def test_a_run_leaves_its_config_metrics_and_pictures(unbroken, config):
    resolved = load_config(config, {"run.tensorboard": True, "network.precision": "float32"})
    assert load_config(unbroken / "config.toml") == resolved
    assert "gae_lambda = 0.95" in (unbroken / "config.toml").read_text()
    rows = read_metrics(unbroken)
    assert [row["steps"] for row in rows] == list(range(256, 7681, 256))
    assert rows[-1]["episode_return"] > 2.8
    assert rows[-1]["games/random"] + rows[-1]["games/past"] == rows[-1]["episodes"]
    assert rows[-1]["win_rate/random"] > 0.4 > rows[-1]["win_rate/past"]
    assert Image.open(unbroken / "curves.png").size == (960, 480)
    assert Image.open(unbroken / "policy.gif").n_frames == 4
    assert b"win_rate/random" in next((unbroken / "tensorboard").iterdir()).read_bytes()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_after_a_signal_a_run_goes_on_as_an_unbroken_one(config, unbroken, tmp_path, number, monkeypatch):
    monkeypatch.setattr(signals, "ECHO_SECONDS", math.inf)

    def interrupt(row):
        if row["update"] == 13:
            signal.raise_signal(number)
            signal.raise_signal(number)  # as `timeout` does

    handler = signal.getsignal(number)
    with pytest.raises(KeyboardInterrupt, match="update 13 is saved"):
        train(config, tmp_path, on_metrics=interrupt)
    assert signal.getsignal(number) is handler
    seen = []
    policy = train(config, tmp_path, resume=True, on_metrics=seen.append)
    assert [row["update"] for row in seen] == list(range(14, UPDATES + 1))
    assert_same_run(tmp_path, unbroken)
    assert_trees_equal(policy.params, load_policy(unbroken).params)


def test_only_a_later_ctrl_c_stops_a_run_at_once(monkeypatch):
    times = iter([0, 0.01, 5, 5])
    monkeypatch.setattr(signals, "time", SimpleNamespace(monotonic=lambda: next(times)))
    request = signals.StopRequest()
    for number in (signal.SIGINT, signal.SIGINT, signal.SIGTERM):
        request.receive(number, None)
    with pytest.raises(KeyboardInterrupt):
        request.receive(signal.SIGINT, None)


def test_after_a_kill_during_a_save_a_run_goes_on_as_an_unbroken_one(config, unbroken, tmp_path):
    env = {**os.environ, "JAX_NUM_CPU_DEVICES": "2"}
    with start("train", config, "--out", tmp_path, "--run.checkpoint_seconds", 0, env=env) as process:
        while not (len(saved_checkpoints(tmp_path)) >= 2 and (tmp_path / "checkpoints" / ".draft").exists()):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.002)
        process.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(ValueError, match="is in use by another training job"):
                train(config, tmp_path, resume=True)
        finally:
            process.kill()
    with (tmp_path / "metrics.csv").open("a") as file:
        file.write("1")  # the start of a row
    assert Checkpoint.open(tmp_path).notes["totals"]["update"] < UPDATES
    assert main(["train", str(config), "--out", str(tmp_path), "--resume"]) == 0
    assert_same_run(tmp_path, unbroken)
    assert len(list((tmp_path / "checkpoints").iterdir())) == 3, "and no draft"


def test_a_run_goes_on_with_another_value_of_a_speed_option(config, copy, unbroken, monkeypatch):
    changed = load_config(config, {"game.poison": 999, "run.gif": False})  # no episode is that long
    with pytest.raises(ValueError, match=r"game\.poison was None"):
        train(changed, copy, resume=True)
    monkeypatch.setattr(Cues, "speed_options", ("poison",), raising=False)
    assert_trees_equal(train(changed, copy, resume=True).params, load_policy(unbroken).params)


def precision_of(policy):
    act = jax.make_jaxpr(policy.agent.value)
    sight = AgentInput(jax.numpy.zeros(3), jax.numpy.int32(0), True)
    return (
        "bfloat16" if "bf16" in str(act(policy.params, policy.agent.initial_memory(), sight)) else "float32"
    )


def test_a_run_from_a_cpu_keeps_float32_on_an_accelerator(config, copy):
    with code_path(accelerator=True):
        resumed = train(load_config(config, {"run.gif": False}), copy, resume=True)
        assert precision_of(resumed) == precision_of(load_policy(copy)) == "float32"


def test_a_run_from_an_accelerator_keeps_bfloat16_on_a_cpu(tmp_path):
    settings = {"num_envs": 1, "rollout_steps": 4, "total_steps": 4}
    config = Config(game={"name": "cues"}, network={"width": 8}, ppo=settings, run={"gif": False})
    with code_path(accelerator=True):
        train(config, tmp_path)
    assert precision_of(train(config, tmp_path, resume=True)) == "bfloat16"
    assert precision_of(load_policy(tmp_path)) == "bfloat16"


def test_nothing_overwrites_a_run_or_other_files(config, copy, capsys):
    before = {path: path.read_bytes() for path in copy.rglob("*") if path.is_file()}
    for out, more, message in [
        (copy, [], "already holds a run"),
        (copy, ["--resume", "--ppo.epochs", "3"], "ppo.epochs was 2 and is now 3"),
        (copy, ["--resume", "--network.precision", "bfloat16"], "precision was 'float32'"),
        (copy.parent, ["--resume"], "is not empty, and holds no run"),
        (copy / "metrics.csv", [], "is a file"),
    ]:
        assert main(["train", str(config), "--out", str(out), *more]) == 2
        assert message in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in copy.rglob("*") if path.is_file()}


def test_a_nan_loss_stops_the_run_and_keeps_the_last_good_checkpoint(tmp_path, capsys):
    path, run = tmp_path / "nan.toml", tmp_path / "run"
    path.write_text(
        'game = {name = "cues", max_steps = 50, poison = 9}\n'
        "ppo = {num_envs = 2, rollout_steps = 4}\nrun = {checkpoint_seconds = 0, keep_checkpoints = 1}"
    )
    assert main(["train", str(path), "--out", str(run)]) == 1
    assert "policy_loss is nan in update 3. The last good checkpoint is kept" in capsys.readouterr().err
    assert [path.name for path in saved_checkpoints(run)] == ["2"]
    assert all(jax.numpy.isfinite(leaf).all() for leaf in jax.tree.leaves(load_policy(run).params))


def flip_a_bit_in_each(paths):
    for path in filter(Path.is_file, paths):
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content)


def edit_header(folder, old, new):
    text = (folder / "jaxenv.json").read_text()
    assert old in text
    (folder / "jaxenv.json").write_text(text.replace(old, new))


def swap_in_older_weights(folder):
    shutil.rmtree(folder / "policy")
    shutil.copytree(folder.with_name("1") / "policy", folder / "policy")


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda folder: flip_a_bit_in_each(folder.glob("policy/**/d/*")), "has changed. Move it away"),
        (lambda folder: shutil.rmtree(folder / "policy"), "is damaged: policy/.* is missing"),
        (swap_in_older_weights, "is damaged: policy/"),
        (lambda folder: (folder / "jaxenv.json").unlink(), "is damaged: it has no jaxenv.json"),
        (lambda folder: (folder / "jaxenv.json").write_text('{"format'), "is damaged: jaxenv.json"),
        (lambda folder: edit_header(folder, '"width": 16', '"width": 17'), "is damaged: .*checksum"),
        (lambda folder: edit_header(folder, '"format_version": 2', '"format_version": 9'), "newer format"),
    ],
)
def test_a_damaged_checkpoint_says_so_and_the_one_before_still_opens(copy, harm, message):
    older, latest = saved_checkpoints(copy)
    harm(latest)
    with pytest.raises(ValueError, match=message):
        load_policy(copy)
    assert load_policy(older).env == Cues()


def test_a_checkpoint_of_another_game_says_so(unbroken, capsys):
    assert main(["watch", "microrts", "--players", str(unbroken), "passive"]) == 2
    assert "belongs to another game: it was trained on Cues, and this is MicroRTS" in capsys.readouterr().err
    assert main(["eval", str(unbroken.parent)]) == 2
    assert "There is no checkpoint in" in capsys.readouterr().err


def test_metrics_saved_by_a_spreadsheet_are_kept(copy):
    rows, path = read_metrics(copy), copy / "metrics.csv"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    MetricsLog(copy, 20)
    assert_trees_equal(read_metrics(copy), rows[:20])


def test_eval_gives_a_win_rate_with_its_interval_or_the_games_behind_it(unbroken, capsys):
    def output(*more):
        assert main(["eval", str(unbroken), "--opponent", "random", "--games", "301", *more]) == 0
        return capsys.readouterr().out

    summary, games = json.loads(output("--json")), json.loads(output("--json", "--per-game"))
    assert summary["interval"][0] < summary["win_rate"] < summary["interval"][1]
    assert summary["win_rate"] == pytest.approx(2 / 3, abs=0.1)
    assert summary["wins"] == sum(game["outcome"] > 0 for game in games)
    assert [team["games"] for team in summary["teams"]] == [151, 150]
    assert all(team["win_rate"] > 0.5 for team in summary["teams"])
    assert output("--per-game").splitlines()[0].split(",") == list(games[0])
    assert f"{summary['wins']}-{summary['draws']}-{summary['losses']}" in output()


def test_evaluation_counts_the_games_that_were_started_however_long_they_take():
    result = evaluate(Fuses(levels=((1, 1), (60, 60)), max_steps=99), "random", games=1500)
    assert result.length.tolist() == [[1, 60][level] for level in result.level]
    assert len(result.length) == 1500
    assert result.level.mean() == pytest.approx(0.5, abs=0.05)
    assert "win_rate" not in result.summary()


def test_a_run_plays_in_watch_tournaments_and_the_opponent_wrapper(unbroken, tmp_path, capsys):
    run = str(unbroken)
    assert main(["watch", "cues", "--players", run, "random", "--out", str(tmp_path / "game.html")]) == 0
    assert f"returns: {run} 3," in capsys.readouterr().out
    assert main(["tournament", "cues", "--players", "random", run, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["players"][0]["player"] == run
    env = jaxenv.Opponents(Cues(), load_policy(run))
    key = jax.random.key(1)
    assert env.step(key, env.reset(key)[0], jax.numpy.array([3, 3]))[1].reward.tolist() == [0, 1]


def test_bench_splits_the_time_of_a_runs_updates(unbroken, capsys):
    assert main(["bench", str(unbroken), "--runs", "1", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["steps_per_second"] == pytest.approx(result["ticks_per_second"])
    assert result["environment_share"] > 0


def test_the_progress_bar_shows_dashes_until_an_episode_has_ended():
    figures = {"episode_return": 1.5, "game/score": 0.25, "win_rate/banana": 0.5}
    early = dict.fromkeys(figures, math.nan) | {"episodes": 0, "games/banana": 0}
    assert _headline([early]) == "return -, score -, banana -"
    later = figures | {"episodes": 2, "games/banana": 2}
    assert _headline([early, later]) == "return 1.5, score 0.25, banana 50%"
