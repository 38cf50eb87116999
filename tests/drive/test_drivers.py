"""Generated scenes, the bots that drive them, and pictures of that."""

from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxenv
from jaxenv import training, viewer
from jaxenv.games.drive import Contact, ObjectType, Role, generate_scene, logged_actions, render
from jaxenv.games.drive.levels import generator
from jaxenv.games.drive.levels.roads import Capacity
from tests.drive.scenes import assert_scenes_equal, car, params_with, parked, play_actions, scene, small
from tests.helpers import KEY

pytestmark = pytest.mark.slow

GENERATED = jaxenv.make("drive", scenes="generated:24", max_controlled=14, road_rows=1)
STORED_REPLAY = Path(__file__).parent / "replays" / "format_1.replay"


@given(st.integers(0, 2**40), st.sampled_from([None, "junction", "curve", "merge"]))
def test_a_seed_gives_one_scene_that_fits_the_pool(seed, kind):
    made = generate_scene(seed, kind)
    assert_scenes_equal(made, generate_scene(seed, kind))
    assert made.points.tobytes() != generate_scene(seed + 4, kind).points.tobytes()
    assert np.less_equal(Capacity.of(made.centred()), generator.CAPACITY).all()
    controlled, others = jaxenv.make("drive").object_selection.select(made)
    assert len(controlled) <= 14
    assert len(controlled) + len(others) == len(made.objects)


def test_generated_scenes_have_turns_parked_cars_and_pedestrians():
    objects = np.concatenate([generate_scene(seed).objects for seed in range(24)])
    way = np.linalg.norm(objects["goal"] - objects["position"][:, 0], axis=1)
    turn = np.cos(objects["heading"][:, -1] - objects["heading"][:, 0])
    assert min((way == 0).sum(), (turn < 0.5).sum(), (objects["type"] == ObjectType.PEDESTRIAN).sum()) > 10
    assert np.median(way[way > 0]) > 40


@pytest.mark.parametrize(("bot", "least_score"), [("logged", 1), ("scripted", 0.98)])
def test_the_bots_reach_their_goals_without_a_contact(bot, least_score):
    assert training.evaluate(GENERATED, bot, games=48).summary()["metrics"]["score"] >= least_score


def test_the_driver_waits_behind_a_car_that_its_log_runs_through():
    played = jaxenv.Opponents(small(), ["scripted"], lineups=[[0] * 4])
    params = params_with(played.env, scene(parked(30), car(0, speed=8, goal=(70, 0))))
    state, _ = play_actions(
        played, np.zeros((90, 4), np.int32), params.replace(opponents=played.params.opponents)
    )
    assert not state.inner.contact.any()
    assert 20 < state.inner.boxes.x[-1, 0] < 26.5


def test_inferred_actions_replay_the_logs_within_their_drift():
    labels = jax.device_get(logged_actions(GENERATED, np.arange(24)))
    assert labels.action.shape == labels.valid.shape == (90, 14, 24)
    assert labels.drift[labels.valid].mean() < 0.1
    params = GENERATED.params.replace(levels=jaxenv.LevelPool.of([GENERATED.params.levels.get(5)]))
    state, _ = play_actions(GENERATED, labels.action[..., 5], params)
    log, valid = np.asarray(params.levels.stacked.poses[0, 1:91, :, :14]), labels.valid[..., 5]
    drift = np.hypot(state.boxes.x[1:, :14] - log[:, 0], state.boxes.y[1:, :14] - log[:, 1])
    assert valid.sum() > 300
    np.testing.assert_allclose(drift[valid], labels.drift[..., 5][valid], atol=1e-4)


@pytest.mark.parametrize("options", [{"continuous": True}, {"dynamics": "jerk"}], ids=str)
def test_actions_are_inferred_across_a_gap_and_up_to_the_end_of_the_log(options):
    env, turning = small(**options), car(0, speed=8, valid=[*range(20), *range(25, 70)])
    angle = 0.008 * np.arange(91)
    turning["position"], turning["heading"] = 100 * np.column_stack([np.sin(angle), 1 - np.cos(angle)]), angle
    labels = jax.device_get(logged_actions(env, 0, params_with(env, scene(turning))))
    assert (np.flatnonzero(labels.valid[:, 0]) + 1).tolist() == [*range(1, 20), *range(25, 70)]
    assert labels.drift.max() < 0.5


def test_a_picture_shows_roads_goals_and_contacts_with_north_up():
    env = small()
    params = params_with(
        env, scene(parked(2), car(0, goal=(30, 0)), car(10, 6, goal=(9, 0)), car(20, -3, goal=(9, 0)))
    )
    frame = env.render(env.reset(KEY, params=params)[0], params=params)

    def place(colour):
        return np.argwhere((frame == colour).all(axis=-1)).mean(axis=0)

    crashed, offroad = (place(render.CONTACT_COLOURS[each]) for each in (Contact.COLLISION, Contact.OFFROAD))
    free, scale = place(render.ROLE_COLOURS[Role.CONTROLLED]), render.SIZE / 60
    np.testing.assert_allclose((offroad - crashed) / scale, (-6, 10), atol=0.2)
    np.testing.assert_allclose((free - crashed) / scale, (3, 20), atol=0.2)
    for colour in (render.GOAL, *(render.ROAD_COLOURS[kind] for kind in (0, 2))):
        assert (np.abs(frame.astype(int) - colour).max(axis=-1) < 12).sum() > 20


def test_a_replay_carries_its_scene(tmp_path):
    env = small(scenes=[scene(car(9)), scene(parked(9, 3), car(0, speed=5, goal=(8, 0)))])
    viewer.record(env, ["scripted"], level=1).save(tmp_path / "drive.replay")
    for path in (tmp_path / "drive.replay", STORED_REPLAY):
        replay = viewer.load_replay(path)
        (_, first), (moment, last) = viewer.frames(replay, 2)
        assert (replay.drift, replay.env.chosen_physics) == (
            None,
            "original" if path == STORED_REPLAY else "sound",
        )
        assert moment.returns.round(1).tolist() == [1, 0, 0, 0]
        assert (first == render.ROLE_COLOURS[Role.STATIC]).all(axis=-1).any()
        assert (first != last).any()
