"""The trained policies that come with the package."""

import json
import re
import shlex
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxenv import training
from jaxenv.cli.main import main
from jaxenv.training.runs.baselines import FOLDER
from jaxenv.training.runs.checkpoints import Checkpoint
from jaxenv.training.runs.lineage import stages_of
from tests.baselines.pack import changed_settings
from tests.helpers import assert_trees_equal

PAGE = (Path(__file__).parents[2] / "docs" / "baselines.md").read_text("utf-8")
ROWS = {
    cells[0].strip("`"): cells
    for row in re.findall(r"^\| (`\w+` \|.*) \|$", PAGE, re.M)
    if (cells := row.split(" | "))
}
RECIPES = [name.removeprefix("baseline:") for name in training.baselines()]
TINY = {
    "game.n_pistons": 20,
    "game.max_steps": 4,
    "ppo.num_envs": 4,
    "ppo.total_steps": 128,
    "run.gif": False,
}


def test_the_table_lists_them_all_and_together_they_are_small():
    assert sorted(ROWS) == RECIPES
    assert 0 < sum(path.stat().st_size for path in FOLDER.rglob("*") if path.is_file()) <= 10**7


@pytest.mark.parametrize("recipe", RECIPES)
def test_it_is_whole_and_was_trained_by_todays_recipe_on_no_files(recipe):
    checkpoint = Checkpoint.open(f"baseline:{recipe}")
    checkpoint.verify()
    assert changed_settings(recipe, checkpoint.config) == []
    assert not any(stage.contents for stage in stages_of(checkpoint))
    assert ROWS[recipe][2] == f"{checkpoint.notes['totals']['steps'] / 1e6:.1f}"


@pytest.mark.slow
@pytest.mark.parametrize("recipe", RECIPES)
def test_its_weights_fit_todays_network(recipe):
    weights = jax.tree.leaves(training.load_policy(f"baseline:{recipe}").weights)
    assert weights
    assert all(np.isfinite(leaf).all() for leaf in weights)


def test_its_name_may_be_typed_loosely_and_a_wrong_one_is_explained(capsys):
    assert Checkpoint.open(" Baseline: MicroRTS_8x8").path == FOLDER / "microrts_8x8"
    for command in ("eval baseline:microrts_8", "watch microrts --opponent baseline:microrts_8"):
        assert main(command.split()) == 2
        assert "Unknown baseline 'microrts_8'. Did you mean 'microrts_8x8'" in capsys.readouterr().err


def test_a_config_keeps_the_name_so_that_it_holds_on_any_machine():
    settings = {"init": "Baseline:microrts_8x8", "league.opponents": ["baseline:quick_start", "worker_rush"]}
    config = training.load_config("microrts_8x8", settings)
    assert (config.init, config.league.opponents[0]) == ("baseline:microrts_8x8", "baseline:quick_start")


def evaluated(capsys, *words):
    capsys.readouterr()
    assert main(["eval", *words, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.slow
def test_the_8x8_baseline_beats_the_worker_rush(capsys):
    assert (
        evaluated(capsys, "baseline:microrts_8x8", "--opponent", "worker_rush", "--games", "20")["win_rate"]
        >= 0.9
    )


@pytest.mark.slow
def test_a_run_starts_from_one_and_resumes(tmp_path):
    still = {**TINY, "init": "baseline:pistonball", "ppo.learning_rate": 1e-30}
    policy = training.train(training.load_config("pistonball", still), tmp_path, progress=False)
    assert_trees_equal(policy.weights, training.load_policy("baseline:pistonball").weights)
    training.train(tmp_path / "config.toml", tmp_path, resume=True, progress=False)
    assert len(stages_of(Checkpoint.open(tmp_path))) == 2


@pytest.mark.long
def test_a_league_plays_one_and_resumes(tmp_path):
    settings = {"league.opponents": ["baseline:quick_start"], "ppo.num_envs": 8, "run.gif": False}
    for steps in (256, 512):
        config = training.load_config("quick_start", settings | {"ppo.total_steps": steps})
        training.train(config, tmp_path, resume=True, progress=False)
    assert Checkpoint.open(tmp_path).notes["opponents"][0]["label"] == "baseline:quick_start"


@pytest.mark.long
@pytest.mark.parametrize("recipe", RECIPES)
def test_it_scores_what_the_table_says(recipe, capsys):
    """The first figure must lie in the interval, because another machine rounds its games otherwise."""
    *_, score, arguments = ROWS[recipe]
    result = evaluated(capsys, f"baseline:{recipe}", *shlex.split(arguments.strip("`")))
    stated = float(re.search(r"-?\d+(\.\d+)?", score)[0])
    if score.startswith("Wins"):
        low, high = 100 * np.array(result["opponents"][0]["interval"])
    else:
        low, high = result["return_interval"]
    assert low - 0.05 <= stated <= high + 0.05
