"""Each game from its recipe to a picture: train, Ctrl-C, resume, eval, watch and a replay.

microRTS and Drive are left to the tests of their stored runs, which are evaluated and resumed.
"""

import json
import signal

import pytest
from PIL import Image

from jaxenv import training
from jaxenv.cli.main import main
from tests.every_game.games import LIMIT, OPTIONS
from tests.marks import long_case

pytestmark = pytest.mark.slow

CHANGES = {"pistonball": {"game.size": [457, 120]}}
EVAL_OPTIONS = {"nmmo": ["--seed", "1", "--flip-seed", "true"]}  # as the docs of a release have it
SMALL = {
    **{"ppo.num_envs": 2, "ppo.rollout_steps": LIMIT, "ppo.total_steps": 6 * LIMIT, "ppo.minibatches": 1},
    **{"ppo.epochs": 1, "network.width": 8, "network.channels": 4, "game.max_steps": LIMIT, "run.gif": False},
}


@pytest.mark.parametrize("name", [long_case("nmmo"), long_case("pistonball"), "sc2"])
def test_a_recipe_trains_stops_at_ctrl_c_resumes_and_is_judged_and_watched(
    name, tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    game = {f"game.{option}": value for option, value in OPTIONS[name].items()}
    config = training.load_config(name, SMALL | game | CHANGES.get(name, {}))
    with pytest.raises(KeyboardInterrupt):
        training.train(config, "run", progress=False, on_metrics=lambda _: signal.raise_signal(signal.SIGINT))
    assert len(training.read_metrics("run")) == 1
    assert main(["train", "run/config.toml", "--out", "run", "--resume"]) == 0
    assert [row["episode_length"] for row in training.read_metrics("run")] == [LIMIT] * 3

    capsys.readouterr()
    assert main(["eval", "run", "--games", "4", "--per-game", "--json", *EVAL_OPTIONS.get(name, [])]) == 0
    assert [game["length"] for game in json.loads(capsys.readouterr().out)] == [LIMIT] * 4

    assert main(["watch", "run", "--save-replay", "run.replay"]) == 0
    assert main(["watch", "run.replay", "--out", "again.html"]) == 0
    assert (tmp_path / "watch.html").read_text() == (tmp_path / "again.html").read_text()
    assert main(["watch", "run.replay", "--out", "run.gif"]) == 0
    with Image.open("run.gif") as image:
        assert image.width > 100
