from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxenv
from jaxenv import viewer
from jaxenv.games.pistonball import Level
from jaxenv.testing import check_env
from jaxenv.wrappers import Grayscale, Resize
from tests.helpers import KEY

GAME = jaxenv.make("pistonball", n_pistons=5, observation="vector")
FLAT = np.full(5, 491.0)
RESTING_Y = 491 - 45 + 0.1


def play(start, moves, game=GAME, params=None):
    state, ts = game.reset(KEY, level=start, params=params)
    for move in moves:
        state, ts = game.step(KEY, state, np.broadcast_to(np.float32(move), 5)[:, None], params=params)
    return state, ts


def test_a_step_is_one_substep_for_each_piston_and_the_ball_moves_before_it_speeds_up():
    ball = play(Level(140, 100, 2, FLAT), [0])[0].ball
    np.testing.assert_allclose(ball, [140, 100 + 37.5 * 0.05 * 10, 0, 5 * 37.5, 0.5, 2], rtol=1e-6)


def test_the_ball_does_not_bounce():
    state, ts = play(Level(140, 300, 0, FLAT), [0] * 12)
    np.testing.assert_allclose(state.ball[:4], [140, RESTING_Y, 0, 0], atol=0.02)
    np.testing.assert_allclose(ts.reward, -0.1, rtol=1e-6)


def test_pistons_lift_the_ball_without_throwing_it_and_stop_at_both_ends():
    state = play(Level(140, RESTING_Y, 0, FLAT), [1] * 20)[0]
    assert (state.pistons == 427).all()
    assert abs(state.ball.y - (RESTING_Y - 64)) < 0.1
    assert (play(Level(140, 100, 0, FLAT), [-1])[0].pistons == 491).all()
    assert (play(Level(140, 100, 0, FLAT), [7, 0.25])[0].pistons == 486).all()


def test_friction_turns_spin_into_rolling_and_is_a_parameter():
    start = Level(140, RESTING_Y, -1, FLAT)
    ball = play(start, [0])[0].ball
    np.testing.assert_allclose([ball.vx, 40 * ball.spin], -40 / 3, rtol=1e-3)
    assert play(start, [0], params=GAME.params.replace(ball_friction=0))[0].ball.vx == 0


def test_a_crossing_pays_100_and_its_last_step_has_no_penalty():
    slope = 491 - 16 * np.arange(5.0)
    state, ts = GAME.reset(KEY, level=Level(190, 390, 0, slope))
    total = 0
    while not ts.done.all():
        state, ts = GAME.step(KEY, state, np.zeros((5, 1), np.float32))
        total += ts.reward
    assert ts.terminated.all()
    left_to_go = max(int(state.ball.x) - 80, 0)
    np.testing.assert_allclose(total, 100 * (1 - left_to_go / 110) - 0.1 * (state.steps - 1), rtol=1e-5)


def test_discrete_actions_are_down_still_and_up_and_a_bad_one_is_still():
    game = jaxenv.make("pistonball", n_pistons=5, observation="vector", continuous=False)
    state, ts = game.step(
        KEY, game.reset(KEY, level=Level(140, 100, 0, FLAT - 8))[0], np.array([0, 1, 2, 99, -1])
    )
    assert state.pistons.tolist() == [487, 483, 479, 483, 483]
    assert ts.info["invalid_action"].tolist() == [False, False, False, True, True]


def test_starts_cover_their_ranges_or_are_fixed():
    game = jaxenv.Batch(GAME, 2000).reset(KEY)[0].game
    assert set(game.ball.x.tolist()) == set(range(140, 201))
    assert set(game.ball.y.tolist()) == set(range(395, 426))
    assert set(game.pistons.ravel().tolist()) == set(range(463, 492, 4))
    assert 18 < game.ball.spin.max() < 6 * np.pi
    assert -6 * np.pi < game.ball.spin.min() < -18
    fixed = jaxenv.make("pistonball", observation="vector", random_drop=False, random_rotate=False)
    assert np.array(fixed.reset(KEY)[0].ball).tolist() == [770, 410, 0, 0, 0, 0]


@given(st.integers(0, 2**31 - 1))
def test_the_ball_stays_above_the_pistons_and_between_the_walls(seed):
    state, ts = GAME.reset(jax.random.key(seed))
    for action in np.random.default_rng(seed).choice(np.float32([-1, 1]), (30, 5, 1)):
        state, ts = GAME.step(KEY, state, action)
        assert 60 < state.ball.x < 220
        assert 300 < state.ball.y < 470
    assert np.abs(ts.obs).max() < 10


def test_the_vector_tells_of_the_neighbours_and_the_ball():
    obs = play(Level(140, 446 - 32, 2.5, 491 - 16 * np.arange(5.0)), [])[1].obs
    np.testing.assert_allclose(obs[0], [1, 0, 0.25, 0.1, 0.4, np.tanh(2), 0.5, 0, 0, 1], rtol=1e-5)
    np.testing.assert_allclose(obs[2, :6], [0.25, 0.5, 0.75, 0.5, 0, 0], atol=1e-6)


def test_each_piston_sees_its_strip_of_the_screen():
    game = jaxenv.make("pistonball", n_pistons=5)
    state, ts = game.reset(KEY, level=Level(140, 300, 0, FLAT - 20))
    screen = game.render(state)
    np.testing.assert_array_equal(screen, game.global_observation(state))
    np.testing.assert_array_equal(ts.obs, [screen[40:497, left : left + 120] for left in range(0, 200, 40)])
    colors = {
        (5, 5): 65,
        (30, 30): 77,
        (100, 100): 255,
        (280, 140): 221,
        (300, 170): 65,
        (471, 60): 77,
        (490, 60): 221,
    }
    assert {place: screen[place][2] for place in colors} == colors


@pytest.mark.parametrize(("observation", "channel"), [("pixels", None), ("gray", None), ("blue", 2)])
def test_small_pixels_are_the_full_ones_resized(observation, channel):
    slow = Resize(jaxenv.make("pistonball", n_pistons=3), 50, 31)
    slow = slow if observation == "pixels" else Grayscale(slow, channel)
    direct = jaxenv.make("pistonball", n_pistons=3, observation=observation, size=(50, 31))
    assert direct.observation_spec == slow.observation_spec
    np.testing.assert_array_equal(direct.reset(KEY)[1].obs, slow.reset(KEY)[1].obs)


@pytest.mark.slow
def test_vectors_and_discrete_actions_keep_the_contract():
    check_env(jaxenv.make("pistonball", n_pistons=3, observation="vector", continuous=False), max_steps=4)


@pytest.mark.slow
def test_the_scripted_pistons_win_and_its_replay_is_stored(tmp_path):
    viewer.record(jaxenv.make("pistonball", n_pistons=5), ["scripted"]).save(tmp_path / "game.replay")
    *_, end = viewer.load_replay(tmp_path / "game.replay").moments()
    assert end.returns.min() > 90


@pytest.mark.slow
def test_a_replay_of_format_1_plays_to_its_win():
    replay = viewer.load_replay(Path(__file__).with_name("replays") / "format_1.replay")
    *_, end = replay.moments()
    assert (replay.steps, end.state.done.all()) == (12, True)
    np.testing.assert_allclose(end.returns, 98.9, rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_pistons": 1}, "n_pistons must be an integer from 2"),
        ({"observation": "grey"}, "Did you mean 'gray'"),
        ({"size": 84}, "a height and a width"),
        ({"size": (84, 121)}, "width must be an integer from 1 to 120"),
        ({"size": (84, 84), "observation": "vector"}, "size is for pixels"),
        ({"ball_friction": -1}, "ball_friction must be a finite number from 0"),
        ({"time_penalty": float("nan")}, "time_penalty must be a finite number"),
        ({"continuous": "no"}, "continuous must be true or false"),
        ({"max_cycles": 5}, "Did you mean 'max_steps'"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        jaxenv.make("pistonball", **options)
