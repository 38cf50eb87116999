"""A run that was stored in each format must open, play and resume. Never rewrite these files."""

import shutil
from pathlib import Path

import jax
import pytest

import jaxenv
from jaxenv.training import evaluate, load_config, load_policy, read_metrics, train
from jaxenv.training.runs.checkpoints import Checkpoint

pytestmark = pytest.mark.slow

STORED = sorted((Path(__file__).parent / "runs").iterdir())


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_a_stored_policy_still_wins_in_any_form_of_its_game(stored):
    assert load_config(stored / "config.toml") == Checkpoint.open(stored).config
    planes = jaxenv.make("microrts", map="basesWorkers4x4", observation="planes")
    assert load_policy(stored).agent.config.precision == "float32"
    teams = evaluate(planes, load_policy(stored, planes), "random_biased", 60).summary()["teams"]
    assert min(team["win_rate"] for team in teams) > 0.8
    with pytest.raises(ValueError, match=r"does not fit this game's options: its params\..* is needed"):
        load_policy(stored, jaxenv.make("microrts", fog="sound"))


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_a_stored_run_resumes(stored, tmp_path):
    run, before = shutil.copytree(stored, tmp_path / "run"), read_metrics(stored)
    longer = load_config(run / "config.toml", {"ppo.total_steps": before[-1]["steps"] + 1})
    with pytest.warns(UserWarning, match="has not stored its precision, and goes on in float32"):
        policy = train(longer, run, resume=True)
    assert Checkpoint.open(run).config.network.precision == "float32"
    assert load_config(run / "config.toml") == Checkpoint.open(run).config
    *_, last = rows = read_metrics(run)
    assert len(rows) == len(before) + 1
    assert last["explained_variance"] > 0.3
    assert jax.tree.structure(policy.params) == jax.tree.structure(load_policy(stored).params)
