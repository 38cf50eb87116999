"""Seeds, and checkpoints and evaluations at fixed steps."""

import pytest

from jaxenv.cli.main import main
from jaxenv.training import load_policy, plot_runs, read_evaluations, read_metrics
from jaxenv.training.runner import records
from jaxenv.training.runs.checkpoints import Checkpoint, saved_checkpoints
from jaxenv.training.runs.config_file import as_toml
from tests.training.small_runs import STEPS_PER_UPDATE, small_config, small_run

pytestmark = pytest.mark.slow

JUDGED = {
    "league": {"opponents": "random"},
    "evaluation": {"every_steps": 4 * STEPS_PER_UPDATE - 1, "games": 40},
    "run": {"checkpoint_steps": 3 * STEPS_PER_UPDATE, "keep_checkpoints": 1},
}


def updates_saved(run):
    return [int(path.name) for path in saved_checkpoints(run)]


def test_each_seed_has_its_run_its_evaluations_and_its_own_stage_before(tmp_path, capsys):
    (tmp_path / "config.toml").write_text(as_toml(small_config(10, **JUDGED)))
    command = ["train", str(tmp_path / "config.toml"), "--seeds", "0", "7", "--out"]
    assert main([*command, str(tmp_path / "first")]) == 0
    runs = [tmp_path / "first" / name for name in ("seed-0", "seed-7")]
    assert [Checkpoint.open(run).config.seed for run in runs] == [0, 7]
    assert read_metrics(runs[0])[0]["value_loss"] != read_metrics(runs[1])[0]["value_loss"]
    for run in runs:
        assert updates_saved(run) == [3, 6, 9, 10]
        rows = read_evaluations(run)
        assert [row.steps // STEPS_PER_UPDATE for row in rows] == [4, 8, 10]
        assert {(row.opponent, row.games) for row in rows} == {("random", 40)}
        assert Checkpoint.open(run / "best").notes["score"] == pytest.approx(
            max(row.win_rate for row in rows)
        )
    (curve,) = plot_runs([tmp_path / "first"]).panels["evaluation/win_rate/random"]
    assert (curve.seeds, curve.interval.shape) == (2, (3, 2))

    assert main(["eval", str(tmp_path / "first")]) == 2
    assert "name one of them: seed-0, seed-7" in capsys.readouterr().err
    one_update = ["--ppo.total_steps", "1", "--init", str(tmp_path / "first")]
    assert main([*command, str(tmp_path / "second"), *one_update]) == 0
    assert Checkpoint.open(tmp_path / "second" / "seed-7").config.init == str(runs[1])


def test_the_best_checkpoint_outlives_worse_ones_and_a_resume(tmp_path, monkeypatch):
    run, scores = tmp_path / "run", {4: 0.5, 8: 0.9, 10: 0.2, 12: 0.8}
    monkeypatch.setattr(records, "_score", lambda rows: scores[rows[0].steps // STEPS_PER_UPDATE])
    small_run(run, 10, **JUDGED)
    small_run(run, 12, resume=True, **JUDGED)
    assert updates_saved(run / "best") == [8]
    assert 8 not in updates_saved(run)
    assert load_policy(run / "best").weights is not None


def test_an_evaluation_that_a_kill_cut_short_is_made_on_resuming(tmp_path, monkeypatch):
    def killed(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(records, "evaluate_run", killed)
        small_run(tmp_path / "run", 10, **JUDGED)
    assert not read_evaluations(tmp_path / "run")
    small_run(tmp_path / "run", 10, resume=True, **JUDGED)
    assert [row.steps // STEPS_PER_UPDATE for row in read_evaluations(tmp_path / "run")] == [4, 8, 10]
