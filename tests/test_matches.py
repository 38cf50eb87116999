import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

from jaxenv.cli.main import main
from jaxenv.training import play_matches, ratings, wilson_interval
from tests.core.test_opponents import Constant
from tests.helpers import KEY
from tests.toys import Drift, Fuses
from tests.viewer.test_replay import FORMAT_1


class Auction(Fuses):
    """The higher total wins."""

    @property
    def bots(self):
        return {"low": Constant(1), "high": Constant(2)}

    def transition(self, key, state, action, params):
        state, feedback = super().transition(key, state, action, params)
        return state, feedback.replace(
            info={"outcome": feedback.terminated * jnp.sign(state.total - state.total[::-1])}
        )


def test_every_game_that_starts_is_finished_and_counted():
    env = Auction(levels=((1, 1), (60, 60), (200, 200)), max_steps=99)
    results = play_matches(env, ["low", "high"], [(0, 1), (1, 0), (1, 1)], 30, KEY)
    assert (results.length == np.array([1, 60, 99])[results.level]).all()
    assert (results.level == results.level[0]).all()
    assert (results.outcome == np.array([[-1], [1], [0]]) * (results.level < 2)).all()


@pytest.mark.parametrize(("env", "message"), [(Drift(), "two teams"), (Fuses(), "a game with winners")])
def test_a_game_that_cannot_hold_a_match_says_so(env, message):
    with pytest.raises(ValueError, match=message):
        play_matches(env, ["random"], [(0, 0)], 1, KEY)


def test_wilson_intervals():
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson_interval(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)


def test_ratings_recover_the_strengths_behind_the_results():
    true = np.array([-300.0, 50, 250])
    points = 1e6 / (1 + 10 ** ((true - true[:, None]) / 400)) * (1 - np.eye(3))
    np.testing.assert_allclose(ratings(points), true, atol=0.01)
    assert np.isfinite(ratings(np.array([[0, 1000.0], [0, 0]]))).all()


@pytest.mark.slow
def test_the_watch_command_plays_bots_or_a_replay(tmp_path, capsys):
    replay, page, gif = (str(tmp_path / name) for name in ("game.replay", "game.html", "game.GIF"))
    game = ["microrts", "--map", "basesWorkers4x4", "--max-steps", "20", "--players", "passive", "random"]
    assert main(["watch", *game, "--out", page, "--save-replay", replay]) == 0
    assert main(["watch", str(FORMAT_1), "--out", gif, "--max-frames", "6"]) == 0
    assert main(["watch", replay, "--out", page + ".htm"]) == 0
    assert (tmp_path / "game.html").read_text() == (tmp_path / "game.html.htm").read_text()
    with Image.open(gif) as image:
        assert image.n_frames == 6
    assert "205 steps" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["watch", "microrts", "--players", "passive", "passive", "passive"], "each of 2 players"),
        (["watch", "pistonball", "--opponent", "still"], "needs a game with several teams"),
        (["watch", "microrts", "--players", "passive", "workerrush"], "Did you mean 'worker_rush'"),
        (["watch", "microrts", "--out", "game.avi"], ".html, .gif or .mp4"),
        (["watch", "missing.replay"], "missing.replay: cannot read"),
        (["watch", str(FORMAT_1), "--seed", "1"], "fixes its own"),
        (["tournament", "microrts", "--players", "passive", "passive"], "different names"),
    ],
)
def test_a_mistake_gives_one_line(arguments, message, capsys):
    assert main(arguments) == 2
    assert message in capsys.readouterr().err
