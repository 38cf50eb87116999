"""A run loses no work, and goes on only with what it began with."""

import errno
import json
import os
import resource
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from jaxenv.cli.main import main
from jaxenv.kit import atomic_write
from jaxenv.training import load_config, load_policy, read_metrics, train
from jaxenv.training.runs import checkpoints, run_folder
from jaxenv.training.runs.checkpoints import Checkpoint, save_checkpoint, saved_checkpoints
from jaxenv.training.runs.metrics import MetricsLog
from jaxenv.training.runs.tensorboard_log import TensorBoardLog
from tests.helpers import assert_trees_equal

pytestmark = pytest.mark.slow

# Made by `make_project`, with its rival then deleted. Never rewrite it.
FORMAT_2 = Path(__file__).parent / "projects" / "format_2"

CONFIG = """# The user's own.
game = {name = "decks", decks = "decks"}
league = {opponents = ["random"]}
network = {width = 4}
run = {gif = false, checkpoint_seconds = 0}
[ppo]
total_steps = 12
num_envs = 1
rollout_steps = 4
minibatches = 1
epochs = 1
final_learning_rate = 1e-3
"""
RIVAL = {"network.width": 3, "skip.mode": "frames", "skip.max_ticks": 2}


def make_project(folder):
    """Three updates of the run `rival`, and three of the run `learner` against it."""
    (folder / "decks").mkdir(parents=True)
    for name, cues in {"a": "0 1", "b": "2 2"}.items():
        (folder / "decks" / f"{name}.txt").write_text(cues)
    (folder / "rival.toml").write_text(CONFIG)
    (folder / "learner.toml").write_text(CONFIG.replace('"random"', '"rival"'))
    train(load_config(folder / "rival.toml", RIVAL), folder / "rival", progress=False)
    train(folder / "learner.toml", folder / "learner", progress=False)


@pytest.fixture(scope="module", autouse=True)
def no_plots():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("jaxenv.training.runner.records.plot_curves", lambda rows, path: None)
        yield


@pytest.fixture(scope="module")
def original(tmp_path_factory, no_plots):
    """A project that is no longer where it was made."""
    folder = tmp_path_factory.mktemp("projects")
    make_project(folder / "made")
    return (folder / "made").rename(folder / "original")


@pytest.fixture
def project(original, tmp_path):
    return shutil.copytree(original, tmp_path / "project")


def resume(project, name="learner", config=None, **overrides):
    settings = (RIVAL if name == "rival" else {}) | {"ppo.total_steps": 16} | overrides
    config = load_config(config or project / f"{name}.toml", settings)
    return train(config, project / name, resume=True, progress=False)


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_refused(project, message, **overrides):
    before = files_in(project)
    with pytest.raises(ValueError, match=message):
        resume(project, **overrides)
    assert files_in(project) == before


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_moved_project_goes_on_alike_whether_its_opponent_is_there_has_trained_on_or_is_gone(
    original, project, tmp_path
):
    expected = resume(project).params
    rows = read_metrics(project / "learner")
    assert rows[-1][f"games/{original.with_name('made')}/rival"] == rows[-1]["episodes"] > 0

    trained_on = shutil.copytree(original, tmp_path / "trained on")
    resume(trained_on, "rival", **{"run.keep_checkpoints": 1})
    assert_trees_equal(resume(trained_on).params, expected)

    gone = shutil.copytree(original, tmp_path / "gone")
    shutil.rmtree(gone / "rival")
    assert_trees_equal(resume(gone, config=gone / "learner" / "config.toml").params, expected)

    renamed = shutil.copytree(original, tmp_path / "renamed")
    rival = (renamed / "rival").rename(renamed / "old rival")
    assert_trees_equal(resume(renamed, **{"league.opponents": rival}).params, expected)


def test_another_opponent_is_refused(project):
    for opponent in ("random", project / "rival" / "checkpoints" / "1", project / "misspelt"):
        assert_refused(project, "cannot be resumed with these opponents", **{"league.opponents": opponent})
    shutil.rmtree(project / "rival")
    resume(project, "rival", seed=1)
    assert_refused(project, "rival, which is not the opponent that was at")


def test_an_edited_level_is_refused(project):
    (project / "decks" / "b.txt").write_text("2 1")
    assert_refused(project, "its levels have changed: level 1 was edited or replaced")


def test_a_stored_project_in_format_2_plays_and_resumes_in_a_new_place(tmp_path):
    project = shutil.copytree(FORMAT_2, tmp_path / "project")
    assert load_policy(project / "learner").env.decks == str(project / "decks")
    resume(project)
    assert [row["update"] for row in read_metrics(project / "learner")] == [1, 2, 3, 4]


def test_format_1_goes_on_as_far_as_it_can_be_checked(project, capsys):
    for header_file in project.glob("*/checkpoints/*/jaxenv.json"):
        header = json.loads(header_file.read_text())
        header["notes"] = {name: header["notes"][name] for name in ("game", "totals")}
        digest = checkpoints._text_digest({name: header[name] for name in ("config", "notes", "items")})
        header_file.write_text(json.dumps(header | {"format_version": 1, "digest": digest}))
    shutil.copytree(project / "decks", project / "other")
    assert_refused(project, "knows its files only by their names", **{"game.decks": project / "other"})
    (project / "decks" / "c.txt").write_text("1 1")
    assert_refused(project, "it had 2 levels and now has 3")
    (project / "decks" / "c.txt").unlink()
    resume(project)
    assert "has no digests of its files" in capsys.readouterr().err
    assert Checkpoint.open(project / "learner").notes["contents"]["levels"]["count"] == 2


def test_a_damaged_checkpoint_is_set_aside_and_its_updates_are_made_again(project, capsys):
    run, expected = project / "learner", load_policy(project / "learner").params
    metrics = (run / "metrics.csv").read_bytes()
    (run / "checkpoints" / "3" / "jaxenv.json").write_bytes(b"")
    (run / "checkpoints" / "2" / "trainer" / "manifest.ocdbt").write_bytes(b"\0")
    with pytest.raises(ValueError, match="3 is damaged"):
        load_policy(run)
    assert_refused(project, "seed was 0", seed=1)

    policy = resume(project, **{"ppo.total_steps": 12, "run.keep_checkpoints": 2})
    assert "It is kept as 3.damaged, and the run goes on from update 1" in capsys.readouterr().err
    assert_trees_equal(policy.params, expected)
    assert names_in(run / "checkpoints") == ["2", "2.damaged", "3", "3.damaged"]
    assert (run / "metrics.earlier.csv").read_bytes() == metrics


def test_a_run_without_a_whole_checkpoint_is_left_as_it_is(project):
    for path in saved_checkpoints(project / "learner"):
        shutil.rmtree(path / "policy")
    assert_refused(project, "every checkpoint is damaged")
    shutil.rmtree(project / "learner" / "checkpoints")
    assert_refused(project, "has the metrics of 3 updates, and no checkpoint")


def test_a_job_that_was_killed_before_its_first_checkpoint_starts_again(project):
    run = project / "learner"
    for path in saved_checkpoints(run):
        path.rename(path.with_name(f".draft{path.name}"))
    MetricsLog(run, 1)
    TensorBoardLog(run / "tensorboard", 0).close()
    (run / run_folder.LOCK_FILE).touch()
    metrics, events = (run / "metrics.csv").read_bytes(), names_in(run / "tensorboard")
    resume(project)
    assert len(read_metrics(run)) == 4
    assert (run / "metrics.earlier.csv").read_bytes() == metrics
    assert names_in(run / "tensorboard.earlier") == events


def test_a_users_own_config_in_the_folder_is_never_rewritten(project):
    run = project / "learner"
    shutil.rmtree(run)
    run.mkdir()
    text = (project / "learner.toml").read_text().replace('s = "decks', 's = "../decks')
    (run / "config.toml").write_text(text := text.replace('"rival"', '"../rival"'))
    with pytest.raises(ValueError, match="is not empty"):
        train(run / "config.toml", run)
    for steps in (4, 8):
        resume(project, config=run / "config.toml", **{"ppo.total_steps": steps})
        assert (run / "config.toml").read_text() == text
        assert load_config(run / "config.resolved.toml").ppo.total_steps == steps


def test_a_second_job_is_refused_and_a_reader_outlasts_the_checkpoint_that_it_opened(project):
    run, opened = project / "learner", Checkpoint.open(project / "learner")
    expected = load_policy(run).params

    def start_again(row):
        assert_refused(project, "is in use by another training job")

    config = load_config(project / "learner.toml", {"ppo.total_steps": 16, "run.keep_checkpoints": 1})
    train(config, run, resume=True, on_metrics=start_again, progress=False)
    assert not opened.path.exists()
    assert_trees_equal(load_policy(opened.path).params, expected)


def test_a_time_limit_says_how_to_go_on_in_a_folder_that_a_file_manager_has_seen(
    project, capsys, monkeypatch
):
    monkeypatch.chdir(project)
    run = Path("new run")
    run.mkdir()
    for name in (".DS_Store", "Thumbs.db", "desktop.ini", "._notes", run_folder.LOCK_FILE):
        (run / name).touch()
    command = ["train", "learner.toml", "--out", str(run), "--run.max-minutes", "1e-9"]
    for more in ([], ["--resume"]):
        assert main([*command, "--ppo.total_steps", "8", *more]) == 0
        printed = capsys.readouterr().out
        assert "Stopped early, after 4 of 8 steps (50%)" in printed
    assert main(shlex.split(printed.splitlines()[-1])[1:]) == 0
    assert capsys.readouterr().out == f"Saved {run}\n"
    assert len(read_metrics(run)) == 2


def test_everything_is_on_the_disk_before_a_checkpoint_counts_and_before_an_old_one_goes(
    project, monkeypatch
):
    run, synced = project / "learner", []

    def note(descriptor):
        synced.append((os.fstat(descriptor).st_ino, [path.name for path in saved_checkpoints(run)]))

    monkeypatch.setattr(os, "fsync", note)
    resume(project)
    latest = run / "checkpoints" / "4"
    for path in (run / "metrics.csv", run / "config.toml", latest, *latest.rglob("*")):
        assert (path.stat().st_ino, ["1", "2", "3"]) in synced, path
    assert (latest.parent.stat().st_ino, ["1", "2", "3", "4"]) in synced


@pytest.mark.parametrize("torn", ["4", "4,1e", "4,16,\0\0\0\0", "\0\0\0\0"])
def test_a_torn_last_row_of_metrics_is_left_out(project, torn):
    rows = read_metrics(project / "learner")
    with (project / "learner" / "metrics.csv").open("a") as file:
        file.write(torn)
    assert_trees_equal(read_metrics(project / "learner"), rows)


def test_a_write_that_finds_no_room_names_its_file_and_spoils_nothing(project, caplog):
    run = project / "learner"
    config, log = Checkpoint.open(run).config, MetricsLog(run, 3)

    def write_picture():
        with atomic_write(run / "policy.gif") as file:
            file.write(bytes(10**5))

    weights = {"policy": {"weights": np.random.default_rng(0).random(10**4)}}
    writes = {
        "checkpoints/4": lambda: save_checkpoint(run, 4, config, {}, weights),
        "metrics.csv": lambda: [log.add(log.rows[-1]) for _ in range(100)],
        "policy.gif": write_picture,
    }
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for name, write in writes.items():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
        try:
            with pytest.raises(OSError, match=os.strerror(errno.EFBIG)) as failure:
                write()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert failure.value.filename == str(run / name)
    assert not caplog.records
    assert names_in(run) == ["checkpoints", "config.toml", "metrics.csv"]
    assert [path.name for path in saved_checkpoints(run)] == ["1", "2", "3"]
    Checkpoint.open(run).verify()
