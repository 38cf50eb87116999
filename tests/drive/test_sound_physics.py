"""What the default physics does otherwise than PufferDrive's. Cars coast unless a test says otherwise."""

import dataclasses

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxenv
from jaxenv.games.drive import Contact, ObjectType, RoadType, Role, Scene, generate_scene, object_dtype
from jaxenv.games.drive.levels.records import recast
from jaxenv.games.drive.observation.nearest import RANGE, nearest_first
from jaxenv.games.drive.rules.sweeps import Sweep, touch
from jaxenv.games.drive.state import Boxes
from jaxenv.kit import code_path
from tests.drive.scenes import (
    STREET,
    car,
    final_metrics,
    line,
    params_with,
    parked,
    play,
    play_actions,
    scene,
    small,
    steps_with,
)
from tests.helpers import KEY, assert_trees_equal

GAME, JERK, REACTING = small(), small(dynamics="jerk"), small(uncontrolled="react")
OPEN_GROUND = [(RoadType.LANE, line((-20, y), (180, y))) for y in (-40, 40)]
RIGHT, STRAIGHT, LEFT = 6, 7, 8  # jerk actions

WALKER = car(15, -1.5, np.pi / 2, 1, kind=ObjectType.PEDESTRIAN, length=0.8, width=0.8)


@pytest.mark.parametrize(
    ("objects", "collides"),
    [
        ([car(0, speed=35), car(66.5, 0, np.pi, 35)], True),
        ([car(0, speed=100), car(55, -55, np.pi / 2, 100)], True),
        ([car(0, speed=100), car(55, -63, np.pi / 2, 100)], False),  # their ways cross within one step
        ([car(0, speed=10), car(30, 1.5, np.pi, 10)], True),
        ([car(0, speed=10), car(30, 2.05, np.pi, 10)], False),
        ([car(0, speed=50), car(5.1, speed=50)], False),
        ([car(0), car(30, length=60)], True),
        ([WALKER, car(0, speed=10)], True),
        ([car(0, speed=10), WALKER], True),
        ([car(0, speed=10), parked(5, valid=slice(11, None))], False),  # it enters behind the car
    ],
)
def test_full_size_boxes_collide_at_any_time_of_a_step(objects, collides):
    _, ts = play(GAME, scene(*objects, roads=OPEN_GROUND))
    assert final_metrics(ts)["collision_rate"] == collides


@pytest.mark.parametrize(
    ("start", "edge", "offroad"),
    [
        (car(2, speed=40), line((32, -30), (32, 30), 31), True),
        (car(0, 22, speed=10), line((32, -30), (32, 30)), True),
        (car(0, speed=10), line((32, 1.1), (32, 30)), False),
        (car(0), line((-1, 0), (1, 0)), True),  # wholly within the box
        (car(182), line((180, -1), (180, 1)), True),  # the car's centre is outside the map
        (car(-15, speed=10), line((-15, -30), (175, 30)), False),
    ],
)
def test_an_edge_of_any_length_is_touched_at_any_speed(start, edge, offroad):
    _, ts = play(GAME, scene(start, roads=[*OPEN_GROUND, (RoadType.EDGE, edge)]))
    assert final_metrics(ts)["offroad_rate"] == offroad


def swept_by_hand(start, velocity, dt, length, edges):
    """How deep any edge gets into a box that drives straight, in metres; negative if none does."""
    direction = velocity / np.hypot(*velocity)
    frame = np.array([direction, (-direction[1], direction[0])]).T
    travel = np.hypot(*velocity) * dt
    points = np.concatenate([line(*edge, 4000) for edge in edges]) - (start + velocity * dt / 2)
    return (np.array([length + travel, 2]) / 2 - abs(points @ frame)).min(axis=1).max()


@settings(max_examples=100)
@given(st.integers(0, 2**32), st.sampled_from([0.1, 1.0]), st.sampled_from([2, 60]))
def test_offroad_follows_the_plain_rule_with_edges_of_all_lengths(seed, dt, spread):
    rng = np.random.default_rng(seed)
    starts = rng.uniform(0, 70, (rng.integers(1, 25), 2))
    edges = np.stack([starts, starts + rng.uniform(-spread, spread, starts.shape)], axis=1)
    driver = car(*rng.uniform(-10, 80, 2), rng.uniform(-3, 3), rng.uniform(1, 99), length=rng.uniform(2, 20))
    params = params_with(GAME, scene(driver, roads=[(RoadType.EDGE, edge) for edge in edges]), dt=dt)
    state, _ = play_actions(GAME, np.full((40, 4), GAME.action_spec.noop), params)
    depth = swept_by_hand(driver["position"][0], driver["velocity"][0], dt, driver["length"], edges)
    assert abs(depth) < 0.03 or (state.contact[1, 0] == Contact.OFFROAD) == (depth > 0)


def test_turning_makes_up_no_contact_hides_only_grazes_and_leaves_the_end_of_a_step_exact():
    rng = np.random.default_rng(0)
    start, change = rng.uniform(-6, 6, (2, 3, 4000)), rng.uniform(-1, 1, (2, 3, 4000)) * [[4], [4], [0.1]]

    def boxes_at(time, length=5.0, width=2.0):
        poses = (start + time * change).astype(np.float32)
        return [Boxes(*pose, np.cos(pose[2]), np.sin(pose[2]), length, width) for pose in poses]

    @jax.jit
    def touches(before, after):
        return touch(*map(Sweep.between, before, after))

    overlaps, deep_overlaps = (
        np.array([touches(*[boxes_at(time, *size)] * 2) for time in np.linspace(0, 1, 200)])
        for size in ((5.0, 2.0), (4.6, 1.0))  # the second is within the first, however that turns here
    )
    swept = np.asarray(touches(boxes_at(0), boxes_at(1)))
    assert not (swept & ~overlaps.any(axis=0)).any()
    assert swept[overlaps[-1]].all()
    assert swept[deep_overlaps.any(axis=0)].all()
    assert (swept & ~overlaps[0] & ~overlaps[-1]).sum() > 20


def test_an_object_follows_its_log_with_its_speed_from_a_late_start_and_through_a_gap():
    logged = parked(10, 4, speed=5, valid=[*range(3, 8), *range(12, 20)])
    state, ts = play(GAME, scene(logged, car(0, -3)))
    assert steps_with(state.present[:, 1]) == steps_with(ts.obs[:, 0, 7]) == list(range(3, 20))
    np.testing.assert_allclose(state.boxes.x[3:20, 1], 10 + 0.5 * np.arange(3, 20))
    np.testing.assert_allclose(ts.obs[3:20, 0, 13], 0.05)


def test_only_what_stands_still_outlasts_the_recording():
    short = slice(0, 30)
    objects = car(0, valid=short), parked(10, 4, valid=short), parked(20, 4, speed=5, valid=short)
    state, _ = play(GAME, scene(*objects))
    assert state.present[[29, 30, 40], 1:3].tolist() == [[True, True], [True, False], [True, False]]


def cast(one_scene, **options):
    level = jaxenv.make("drive", scenes=one_scene, **options).level_store.load(0)
    created = level.role != Role.ABSENT
    return level.object_index[created].tolist(), level.role[created].tolist()


def test_the_recording_car_and_the_tracks_to_predict_get_seats_first_and_the_rest_are_replayed():
    traffic = scene(*(car(10 * x, speed=1, id=x) for x in range(50)), sdc=49, tracks_to_predict=[40, 45])
    index, role = cast(traffic, max_controlled=4)
    assert (index[:4], sorted(index)) == ([49, 40, 45, 0], list(range(50)))
    assert role == [Role.CONTROLLED] * 4 + [Role.REPLAYED] * 46
    assert cast(traffic, control="sdc", max_objects=5)[0] == [49, 45, 40, 48, 47]


def test_whether_a_car_has_a_way_to_go_is_judged_where_the_episode_starts():
    arrived = car(0, speed=10, goal=(10, 0))
    assert cast(scene(arrived, car(30)), init_steps=10) == ([1, 0], [Role.CONTROLLED, Role.REPLAYED])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("has_ids", [True, False])
def test_a_shuffled_file_gives_the_same_level(seed, has_ids):
    source = generate_scene(seed)
    source.objects["id"] *= has_ids
    order = np.random.default_rng(seed).permutation(len(source.objects))
    shuffled = dataclasses.replace(
        source, objects=source.objects[order], sdc=order.tolist().index(source.sdc)
    )
    store = jaxenv.make("drive", scenes=[source, shuffled], max_controlled=5).level_store
    first, second = store.load(0), store.load(1)
    assert (np.append(order, -1)[second.object_index] == first.object_index).all()
    assert_trees_equal(*(level._replace(object_index=None, checksum=None) for level in (first, second)))


def test_a_car_observes_its_nearest_partners_nearest_first():
    others = [parked(x, 4) for x in (40, -20, 51, 30, 10, -45)]
    env = small(max_objects=None, max_controlled=1, partner_rows=3)
    _, ts = env.reset(KEY, params=params_with(env, scene(car(0), *others)))
    np.testing.assert_allclose(ts.obs[0, 7:28:7] * 50, [10, -20, 30], atol=1e-4)


@pytest.mark.parametrize("accelerator", [False, True])
@pytest.mark.parametrize("count", [5, 50])
def test_the_nearest_are_those_that_a_sort_gives(accelerator, count):
    squared = np.random.default_rng(0).permuted(np.tile(np.arange(40) * 100.0, (6, 1)), axis=1)
    with code_path(accelerator=accelerator):
        listed = nearest_first(squared, squared <= RANGE**2, count)
    expected = np.pad(1 + np.argsort(squared)[:, :26], ((0, 0), (0, 24)))[:, :count]
    np.testing.assert_array_equal(listed, expected)


def test_an_episode_lasts_as_long_as_a_long_log():
    objects = recast(np.array([car(0), parked(0, 4)]), object_dtype(200))
    objects["valid"], objects["position"][1, :, 0], objects["position"][1, :, 1] = True, np.arange(200), 4
    long = Scene.build(objects, STREET)
    env = jaxenv.make("drive", scenes=[long, scene(car(0))], init_steps=0)
    level = env.level_store.load(0)
    assert (env.max_steps, level.poses[199, 0, 1] + level.centre[0]) == (200, 199)
    assert jaxenv.make("drive", scenes=long, init_steps=150).level_store.load(0).poses.shape[0] == 51
    original = jaxenv.make("drive", scenes=long, rules="original")
    assert (original.max_steps, len(original.level_store.load(0).poses)) == (91, 92)


def headings_after(*actions, speed=10, heading=0.0):
    actions = np.array([*actions, *actions[-1:] * (40 - len(actions))], np.int32)[:, None].repeat(4, axis=1)
    state, _ = play_actions(
        JERK, actions, params_with(JERK, scene(car(0, 0, heading, speed), roads=OPEN_GROUND))
    )
    return state.boxes.heading[:, 0], np.stack(state.boxes[:2], axis=-1)[:, 0]


@pytest.mark.parametrize("first", [[], [STRAIGHT], [STRAIGHT, LEFT, RIGHT, STRAIGHT]])
def test_the_jerk_model_steers_right_as_it_steers_left(first):
    right, _ = headings_after(*first, RIGHT)
    left, _ = headings_after(*(2 * STRAIGHT - action for action in first), LEFT)
    assert right[-1] < -1
    np.testing.assert_allclose(right, -left, atol=1e-6)


@settings(max_examples=40)
@given(st.lists(st.integers(0, 11), min_size=40, max_size=40))
def test_the_jerk_model_does_not_hang_on_rounding(actions):
    _, places = headings_after(*actions, speed=9.87, heading=0.4)
    _, nudged = headings_after(*actions, speed=9.87 + 2e-6, heading=0.4 + 1e-7)
    np.testing.assert_allclose(places, nudged, atol=2e-3)


def test_a_car_that_runs_west_is_aligned_with_a_lane_that_wavers_about_west():
    wavering = [(x, 0.1 * (x % 20 == 0)) for x in range(100, -30, -10)]
    state, _ = play(GAME, scene(car(90, 0, np.pi, 10), roads=[(RoadType.LANE, wavering)]))
    assert state.lane_aligned[:, 0].all()


def test_displacement_errors_are_of_the_samples_that_the_log_has():
    hurrying = car(0, speed=10, valid=[0, 10, 20, 30])
    hurrying["velocity"][0] = 12, 0
    metrics = final_metrics(play(GAME, scene(hurrying))[1])
    errors = [metrics[f"{name}_displacement_error"] for name in ("average", "final")]
    assert errors == pytest.approx([4, 6], abs=1e-3)


def logged_driver(x, y=0, **fields):
    return car(x, y, expert=True, **fields)


def test_reacting_cars_queue_behind_a_player_where_replayed_ones_crash_into_it():
    queue = scene(car(30), logged_driver(0, speed=10), logged_driver(-15, speed=10))
    assert final_metrics(play(GAME, queue)[1])["collision_rate"] == 1
    state, ts = play(REACTING, queue)
    assert final_metrics(ts)["collision_rate"] == 0
    second, first = sorted(state.boxes.x[-1, 1:3])
    assert 22 < first < 25
    assert 5 < first - second < 12
    assert state.logged_speeds[-1, 1:3].min() < 0.5
    assert np.diff(state.logged_speeds[:, 1:3], axis=0).min() > -0.81


def test_a_reacting_car_drives_on_once_its_way_is_clear():
    state, _ = play(REACTING, scene(car(18, -2, np.pi / 2, 2), logged_driver(0, speed=10), roads=OPEN_GROUND))
    assert not state.contact.any()
    assert state.logged_speeds[:, 1].min() + 1 < state.logged_speeds[-1, 1] < 10
    assert not state.boxes.y[:, 1].any()


def test_traffic_that_nobody_disturbs_is_replayed_exactly():
    bumper_to_bumper = logged_driver(0, speed=15), logged_driver(6, speed=15, valid=slice(5, 30))
    beside = scene(car(20, 2.5), *bumper_to_bumper)
    (replayed, _), (reacting, _) = play(GAME, beside), play(REACTING, beside)
    assert_trees_equal(
        reacting.replace(reaction=None, level_checksum=None), replayed.replace(level_checksum=None)
    )
