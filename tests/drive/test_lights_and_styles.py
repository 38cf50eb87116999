"""Traffic lights, and rewards that each car draws for itself."""

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv import viewer
from jaxenv.games.drive import Colour, LightState, ObjectType, render
from jaxenv.testing import check_env
from tests.drive.scenes import car, final_metrics, light, params_with, play, scene, small, steps_with
from tests.helpers import KEY

OPTIONS = {
    "control": "agents",
    "light_rows": 3,
    "observation": "parts",
    "reward_ranges": {"collision": (-2, -1), "goal": (3, 4)},
}
GAME = small(**OPTIONS, reward_red_light=-3)
DRIVER = car(0, speed=10)
TURNS_RED = np.where(np.arange(91) < 11, LightState.CAUTION, LightState.STOP)


@pytest.mark.parametrize(
    ("driver", "lights", "runs_it"),
    [
        (DRIVER, [light(10.5)], True),
        (DRIVER, [light(10.5, state=LightState.ARROW_STOP)], True),
        (DRIVER, [light(10.5, state=LightState.GO)], False),
        (DRIVER, [light(10.5, state=LightState.UNKNOWN)], False),
        (DRIVER, [light(10.5, state=TURNS_RED)], False),  # within the step on which it crosses
        (DRIVER, [light(10.5, 3.5)], False),  # of the next lane
        (DRIVER, [light(10.5), light(10.5, 3.5, state=LightState.GO)], True),
        (DRIVER, [light(10.5, state=LightState.ARROW_STOP), light(10.5, state=LightState.GO)], False),
        (DRIVER, [light(10.5, heading=np.pi)], False),  # of the oncoming traffic
        (DRIVER, [light(10.5, heading=1.4)], False),  # of the cross traffic
        (car(0, speed=10, kind=ObjectType.PEDESTRIAN), [light(10.5)], False),
    ],
)
def test_running_a_red_light_is_crossing_its_stop_line_with_its_traffic(driver, lights, runs_it):
    _, ts = play(GAME, scene(driver, lights=np.array(lights)))
    assert steps_with(ts.info["ran_red_light"][:, 0]) == [11] * runs_it
    assert ts.reward[:, 0].sum() == pytest.approx(-3 * runs_it, abs=1e-4)
    metrics = final_metrics(ts)
    assert (metrics["red_light_rate"], metrics["red_lights_per_agent"]) == (runs_it, runs_it)


def test_a_car_observes_the_nearest_lights_as_they_change():
    lights = np.array([light(30, 4, np.pi, LightState.GO), light(20, state=TURNS_RED)])
    _, ts = play(GAME, scene(DRIVER, lights=lights))
    expected = [[0.2, 0, 0, 1, 1, 0, 0], [0.4, 0.08, 0, 0, -1, 0, 1], [0] * 7]
    np.testing.assert_allclose(ts.obs["lights"][10, 0], expected, atol=1e-6)
    assert ts.obs["lights"][11, 0, 0, [2, 3, 6]].tolist() == [1, 0, 0]


def test_a_picture_shows_each_lights_colour():
    lights = np.array([light(10), light(20, state=LightState.GO)])
    params = params_with(GAME, scene(car(0, goal=(30, 0)), lights=lights))
    frame = GAME.render(GAME.reset(KEY, params=params)[0], params=params)
    red, green, amber = (
        np.argwhere((frame == render.LIGHT_COLOURS[colour]).all(axis=-1))
        for colour in (Colour.RED, Colour.GREEN, Colour.AMBER)
    )
    assert green[:, 1].mean() - red[:, 1].mean() == pytest.approx(10 * render.SIZE / 60, abs=2)
    assert not len(amber)


def test_each_car_is_paid_the_rewards_that_it_has_drawn_and_observes():
    _, ts = play(GAME, scene(car(0, -3), car(1, -3), car(20, 3, speed=10, goal=(25.5, 3))), reward_offroad=-7)
    goal, again, collision, offroad, progress, red_light = ts.obs["ego"][0, :3, 7:].T
    assert len(set(collision)) == len(set(goal)) == 3
    assert ((collision >= -2) & (collision <= -1) & (goal >= 3) & (goal <= 4)).all()
    assert np.column_stack([again, offroad, progress, red_light]).tolist() == [[0.25, -7, 0, -3]] * 3
    np.testing.assert_allclose(ts.reward[1, :2], collision[:2])
    assert ts.reward[4, 2] == pytest.approx(goal[2])
    assert (ts.obs["ego"][:, :3, 7:] == ts.obs["ego"][0, :3, 7:]).all(), "a respawn draws nothing anew"


def test_each_episode_draws_anew_and_a_range_in_params_fixes_a_style():
    params = params_with(GAME, scene(DRIVER))
    first, second = (GAME.reset(key, params=params)[1].obs["ego"][0, 7] for key in jax.random.split(KEY))
    assert first != second
    fixed = params.replace(reward_ranges={name: np.float32([2, 2]) for name in params.reward_ranges})
    assert GAME.reset(KEY, params=fixed)[1].obs["ego"][0, [7, 9]].tolist() == [2, 2]


@pytest.mark.slow
def test_a_replay_keeps_the_lights_the_draws_and_the_reactions(tmp_path):
    busy = scene(DRIVER, car(-10, speed=12, expert=True), lights=np.array([light(1.5, state=TURNS_RED)]))
    env = small(
        **OPTIONS, scenes=busy, uncontrolled="react", max_objects=None, max_controlled=2, max_steps=12
    )
    recorded = viewer.record(env, ["logged"])
    recorded.save(tmp_path / "lights.replay")
    loaded = viewer.load_replay(tmp_path / "lights.replay")
    *_, last = loaded.moments()
    assert (loaded.drift, last.state.lights.colour.tolist()) == (None, [Colour.RED])
    assert 3 <= last.state.reward_weights["goal"][0] <= 4


@pytest.mark.long
def test_these_options_keep_the_contract():
    check_env(
        jaxenv.make("drive", scenes="generated:2", max_controlled=3, uncontrolled="react", **OPTIONS),
        max_steps=8,
    )
