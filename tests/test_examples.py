"""The programs of `examples/`."""

import importlib
import json
import sys
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv.cli.main import main
from jaxenv.core import bots, registry
from jaxenv.training.algorithms.registry import ALGORITHMS
from jaxenv.training.networks.registry import NETWORKS
from jaxenv.wrappers.registry import WRAPPERS
from tests.helpers import KEY
from tests.toys import Fuses

EXAMPLES = Path(__file__).parents[1] / "examples"
TINY = "--game.size 5 --game.max_steps 4 --ppo.num_envs 4 --ppo.rollout_steps 4 --ppo.minibatches 1"


@pytest.fixture(autouse=True)
def own_registries(monkeypatch):
    monkeypatch.setattr(registry, "_games", dict(registry._games))
    monkeypatch.setattr(bots, "_bots", {})
    for named in (NETWORKS, WRAPPERS, ALGORITHMS):
        monkeypatch.setattr(named, "factories", dict(named.factories))
    monkeypatch.syspath_prepend(EXAMPLES)
    yield
    for name in ("own_bot", "own_game", "own_network", "own_wrapper", "rival"):
        sys.modules.pop(name, None)


@pytest.mark.slow
def test_the_bot_beats_a_player_who_does_nothing():
    assert importlib.import_module("own_bot").main("basesWorkers4x4") == 1


def test_the_wrapper_pays_late_and_in_full():
    only_waits = type(
        "OnlyWaits", (Fuses,), {"action_mask": lambda *_: jnp.array([[True] + [False] * 3] * 2)}
    )
    rewards = importlib.import_module("own_wrapper").main(only_waits(levels=((6, 2),)), steps=10)
    assert rewards[:, 0, 0].tolist() == [0, 0, 0, 4, 0, 2, 0, 0, 0, 4]
    assert rewards[:, 1, 0].tolist() == [0, 2, 0, 0, 0, 0, 0, 2, 0, 0]


def test_a_skater_glides_to_a_rock_and_collects_on_the_way():
    example = importlib.import_module("own_game")
    rocks = np.pad(np.zeros((4, 4), bool), 1, constant_values=True)
    coins = np.zeros_like(rocks)
    rocks[3, 4] = coins[1, 2] = coins[1, 4] = coins[2, 2] = True
    env = jaxenv.make("rink", size=6, num_levels=1, coins_to_win=2)
    state, ts = env.reset(KEY, level=example.Level(rocks, coins))
    assert ts.action_mask.tolist() == [[True, False, True, True, False], [True, False, False, False, True]]
    state, ts = env.step(KEY, state, jnp.array([2, 1]))
    assert state.position.tolist() == [[1, 4], [4, 4]]
    assert (ts.reward.tolist(), ts.info["outcome"].tolist()) == ([2, 0], [1, -1])
    assert tuple(env.render(state)[30, 100]) == example.RED


@pytest.mark.slow
def test_the_game_keeps_the_contract():
    importlib.import_module("own_game").main()


@pytest.mark.slow
def test_the_command_trains_and_watches_the_game_against_a_registered_bot(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("rival.py").write_text("import jaxenv\njaxenv.register_bot('rink', 'rival', jaxenv.RandomPolicy)")
    game, bot = ["--import", str(EXAMPLES / "own_game.py")], ["--import", "rival.py"]
    train = ["train", str(EXAMPLES / "own_game.toml"), "--out", "run", "--league.opponents", "rival"]
    train += [*TINY.split(), "--ppo.total_steps", "32", "--run.gif", "false"]
    assert main([*train, *game, *bot]) == 0
    assert main(["watch", "run", "--opponent", "rival", "--save-replay", "game.replay"]) == 0
    capsys.readouterr()
    assert main(["eval", "run", "--opponent", "rival", "--games", "4", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["games"] == 4

    bots._bots.clear()
    assert main([*train, "--resume"]) == 2
    assert "Unknown bot 'rival'" in capsys.readouterr().err
    del registry._games["rink"]
    for stored in ("run", "game.replay"):
        assert main(["watch", stored]) == 2
        assert "For your own game" in capsys.readouterr().err


@pytest.mark.slow
def test_the_command_trains_resumes_judges_and_watches_the_network(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tiny = "--game.map basesWorkers4x4 --game.max_steps 6 --skip.mode off --league.opponents passive"
    tiny += " --ppo.num_envs 1 --ppo.rollout_steps 4 --ppo.minibatches 1 --run.gif false"
    train = ["train", "quick_start", "--out", "run", "--resume", "--network.kind", "unet", *tiny.split()]
    assert main(train) == 2
    assert "Unknown network.kind 'unet'" in capsys.readouterr().err
    for steps in ("4", "8"):
        assert main([*train, "--ppo.total_steps", steps, "--import", str(EXAMPLES / "own_network.py")]) == 0
    assert "levels = 2" in Path("run/config.toml").read_text()
    assert main(["watch", "run", "--opponent", "passive"]) == 0
    capsys.readouterr()
    assert main(["eval", "run", "--opponent", "passive", "--games", "1", "--map", "empty7x5", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["games"] == 1


@pytest.mark.long
def test_the_single_file_ppo_learns_microrts():
    assert importlib.import_module("examples.ppo").main() > 0.9
