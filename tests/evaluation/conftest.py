import json

import jax
import numpy as np
import pytest

from jaxenv.cli.main import main
from jaxenv.core import registry
from jaxenv.training import Config
from jaxenv.training.networks.agent import Agent
from jaxenv.training.runs.checkpoints import save_checkpoint
from jaxenv.training.runs.contents import Contents
from jaxenv.training.runs.loading import describe_game, make_game
from tests.evaluation.games import Prizes


@pytest.fixture(autouse=True)
def prizes_are_registered(monkeypatch):
    monkeypatch.setattr(registry, "_games", {**registry._games, "prizes": Prizes})


@pytest.fixture
def report(capsys):
    """Runs a command, and returns its JSON."""

    def report(*arguments):
        assert main([*map(str, arguments), "--json"]) == 0, capsys.readouterr().err
        return json.loads(capsys.readouterr().out)

    return report


@pytest.fixture
def stored_run(tmp_path_factory):
    """Stores a run with blank weights, which is far quicker than training one."""

    def stored_run(name="prizes", held_out=0.0, **options):
        tables = {
            "game": {"name": name, **options},
            "levels": {"held_out": held_out},
            "network": {"width": 2},
        }
        config, run = Config.model_validate(tables), tmp_path_factory.mktemp("run")
        game = make_game(config)
        shapes = jax.eval_shape(Agent(game, config.network).init, jax.random.key(0))
        weights = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
        notes = {"game": describe_game(game), "contents": Contents.of(config, game).as_notes()}
        save_checkpoint(run, 1, config, notes, {"policy": weights})
        return run

    return stored_run
