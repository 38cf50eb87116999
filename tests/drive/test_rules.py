"""Positions with known outcomes, under the original's physics. Cars coast unless a test says otherwise.

SOUND and ORIGINAL are the two `rules`. `test_sound_physics.py` has what the default physics changes.
"""

import numpy as np
import pytest

from jaxenv.games.drive import Contact, ObjectType, RoadType, Role
from tests.drive.scenes import (
    COAST,
    STREET,
    car,
    final_metrics,
    line,
    params_with,
    parked,
    play,
    scene,
    small,
    steps_with,
    with_original_physics,
)

SOUND, ORIGINAL = with_original_physics(), with_original_physics(rules="original")
REMOVING = {
    rules: with_original_physics(collision_behavior="remove", offroad_behavior="remove", rules=rules)
    for rules in ("sound", "original")
}
STOPPING = {
    rules: with_original_physics(
        goal_behavior="stop", collision_behavior="stop", offroad_behavior="stop", rules=rules
    )
    for rules in ("sound", "original")
}
NEW_GOALS = with_original_physics(goal_behavior="new_goal", continuous=True)
JERK = with_original_physics(dynamics="jerk")

LOITERER = car(90, 4)  # keeps an episode from ending early


def cast(env, one_scene):
    level = params_with(env, one_scene).levels.get(0)
    count = int((level.role != Role.ABSENT).sum())
    return level.object_index[:count].tolist(), level.role[:count].tolist(), level.size[0, :count].tolist()


def test_the_classic_model_slips_by_tanh_and_has_its_length_for_a_wheelbase():
    state, ts = play(SOUND, scene(car(0, speed=10)), action=6 * 13 + 9)
    slip = np.tanh(np.tan(0.5) / 2)
    velocity = 10.4 * np.array([np.cos(slip), np.sin(slip)])
    np.testing.assert_allclose([part[1, 0] for part in state.boxes[:2]], 0.1 * velocity, 1e-5)
    assert state.boxes.heading[1, 0] == pytest.approx(1.04 * np.cos(slip) * np.tan(0.5) / 3.5, 1e-5)
    assert ts.reward[1, 0] == pytest.approx(-0.002 * np.hypot(*(velocity - (10, 0))), 1e-4)


def test_a_continuous_action_is_the_discrete_one_that_it_equals():
    start = scene(car(0, speed=3))
    discrete, continuous = play(SOUND, start, 9)[0], play(NEW_GOALS, start, (-1, 0.5))[0]
    np.testing.assert_allclose(discrete.boxes[:3], continuous.boxes[:3], atol=1e-4)
    assert discrete.motion.vx[20, 0] * discrete.boxes.cos[20, 0] < 0


def test_jerks_build_up_within_their_limits_and_a_car_rests_before_it_reverses():
    state, _ = play(JERK, scene(car(0, speed=25), car(0, 30, speed=1)), action=[11, 1, 7, 7])
    np.testing.assert_allclose(
        state.motion.acceleration[1:9, 0], [0.4, 0.8, 1.2, 1.6, 2, 2.4, 2.5, 2.5], 1e-5
    )
    np.testing.assert_allclose(np.hypot(*state.motion[:2])[1:, 0], 20, 1e-5)
    assert state.motion.lateral_acceleration[-1, 0] == pytest.approx(4, 1e-3)
    np.testing.assert_allclose(state.motion.vx[1:6, 1], [0.925, 0.7, 0.325, 0, -0.5], atol=1e-4)
    assert state.motion.vx[-1, 1] == pytest.approx(-2)


def test_roles_and_sizes_depend_on_the_place_in_the_file():
    objects = parked(0, speed=5), car(10, expert=True), car(20), parked(30), car(40)
    assert cast(SOUND, scene(*objects)) == ([2, 0, 1, 3], [0, 2, 1, 1], [3.5, 3.5, 3.5, 5])
    assert cast(with_original_physics(uncontrolled="replay"), scene(*objects))[1] == [0, 1, 1, 1]
    assert cast(with_original_physics(uncontrolled="absent"), scene(*objects))[:2] == ([2], [0])


@pytest.mark.parametrize(
    ("options", "controlled"),
    [
        ({}, [1]),
        ({"control": "agents"}, [1, 2]),
        ({"control": "agents", "max_controlled": 1}, [1]),
        ({"control": "wosac"}, [1, 2, 3, 4]),
        ({"control": "sdc"}, [5]),  # though it is not among the first four
        ({"init_steps": 5}, [0, 1]),  # the first is at its goal, but is judged by its invalid first sample
    ],
)
def test_who_is_controlled(options, controlled):
    late, walker, other = parked(0, valid=slice(5, None)), ObjectType.PEDESTRIAN, ObjectType.OTHER
    objects = late, car(10), car(20, kind=walker), car(30, kind=other), parked(40), parked(50)
    index, role, _ = cast(with_original_physics(**options), scene(*objects, sdc=5))
    assert index[: role.count(Role.CONTROLLED)] == controlled


def test_a_replayed_object_shows_no_speed_and_never_returns_after_a_gap():
    state, ts = play(
        SOUND, scene(parked(-10, speed=5), car(0, 4), parked(10, speed=5, valid=np.arange(91) != 4))
    )
    np.testing.assert_allclose(state.boxes.x[:4, 2], [10, 10.5, 11, 11.5])
    assert steps_with(state.present[:, 2]) == [0, 1, 2, 3]
    assert set(state.boxes.x[:, 1]) == {-10}
    np.testing.assert_allclose(ts.obs[3, 0, 14:21], [0.23, -0.08, 2 / 15, 5 / 30, 1, 0, 0], atol=1e-6)
    assert not ts.obs[4:, 0, 14:28].any()


@pytest.mark.parametrize(
    ("other", "contact"),
    [
        (car(3.49), Contact.COLLISION),
        (car(3.51), Contact.NONE),
        (car(0, 1.39), Contact.COLLISION),
        (car(0, 2.44, np.pi / 2), Contact.COLLISION),
        (car(2.7, 1.5, -np.pi / 4), Contact.NONE),  # only the other car's own axis separates them
        (car(15.1, length=60), Contact.NONE),  # they overlap, but their centres are too far apart
    ],
)
def test_collisions_are_overlaps_of_boxes(other, contact):
    state, ts = play(SOUND, scene(car(0), other))
    assert state.contact[:2, :2].tolist() == [[contact] * 2] * 2
    assert ts.reward[:3, 0].tolist() == [0, -0.5 * contact, -0.5 * contact]
    assert ts.obs[0, 0, 5] == contact


@pytest.mark.parametrize(
    ("start", "road", "offroad"),
    [
        (car(0, 5.4), [], True),
        (car(0, 5.2), [], False),
        (car(0, 6.8), [], False),  # wholly beyond the edge
        (car(0), [(RoadType.EDGE, line((-1, 0), (1, 0)))], False),  # wholly within the box
        (car(0), [(RoadType.EDGE, line((-1, 0), (20, 0)))], True),
        (car(0), [(RoadType.EDGE, line((-1, 0), (40, 0)))], False),  # its midpoint is too many cells away
        (car(0), [(RoadType.LINE, line((-9, 0), (9, 0)))], False),
        (car(-21), [(RoadType.EDGE, line((-20, -1), (-20, 1)))], True),  # just before the grid's first column
        (car(101), [(RoadType.EDGE, line((100, -1), (100, 1)))], False),  # outside the grid
        (car(99), [(RoadType.EDGE, line((100, -1), (100, 1)))], True),  # an edge on the grid's upper boundary
    ],
)
def test_offroad_is_straddling_an_edge_nearby(start, road, offroad):
    state, ts = play(SOUND, scene(start, roads=STREET + road), reward_offroad=-2)
    assert state.contact[1, 0] == Contact.OFFROAD * offroad
    assert ts.reward[1, 0] == -2 * offroad


def test_a_collision_wins_over_offroad():
    assert play(SOUND, scene(car(0, 6), car(1, 6)))[0].contact[1, 0] == Contact.COLLISION


@pytest.mark.slow
def test_a_stopped_car_stays_and_keeps_paying():
    state, ts = play(STOPPING["sound"], scene(car(0, speed=10), parked(10)), action=COAST + 13)
    first = steps_with(state.contact[:, 0])[0]
    assert first == 6
    assert len(set(state.boxes.x[first:, 0])) == 1
    assert set(ts.reward[first + 1 :, 0]) == {-0.5}
    assert steps_with(ts.done[:, 0]) == [40]


PILE_UP = scene(car(0, speed=10), car(8), car(16, heading=np.pi, speed=10), LOITERER)


def test_a_crash_ends_all_parties_alike_and_the_others_drive_on():
    state, ts = play(REMOVING["sound"], PILE_UP)
    assert ts.reward[5].tolist() == pytest.approx([-0.5, -0.5, -0.5, 0], abs=1e-6)
    assert np.argwhere(ts.terminated).tolist() == [[5, 0], [5, 1], [5, 2]]
    assert np.argwhere(ts.truncated).tolist() == [[40, 3]]
    assert ts.obs[5, 0, [0, 5]].tolist() == pytest.approx([495 * 0.005, 1])  # from where it crashed
    assert not ts.obs[6:, :3].any()
    assert not state.present[5:, :3].any()
    assert [final_metrics(ts, player)["episode_length"] for player in range(4)] == [5, 5, 5, 40]


@pytest.mark.long
def test_the_original_removes_in_slot_order_and_flags_nobody():
    state, ts = play(REMOVING["original"], PILE_UP)
    assert ts.reward[5].tolist() == pytest.approx([-0.5, 0, 0, 0], abs=1e-6)
    assert state.removed[-1].tolist() == [True, True, False, False]
    assert steps_with(ts.done.any(axis=1)) == [40]
    np.testing.assert_allclose(ts.obs[6, 0, [0, 1, 7, 8, 11]], [52.5, 50, 0, 0, 1], atol=1e-4)


def test_a_car_that_starts_in_a_crash_is_terminated_on_the_first_step():
    _, ts = play(REMOVING["sound"], scene(car(0, 6)))
    assert ts.active[0].tolist() == [True, False, False, False]
    assert np.argwhere(ts.terminated | ts.truncated).tolist() == [[1, 0]]


def test_a_car_respawns_as_a_ghost_and_its_third_arrival_does_nothing():
    state, ts = play(SOUND, scene(car(0, speed=10, goal=(11.5, 0)), car(5, 3)))
    assert dict(zip(steps_with(ts.reward[:, 0]), filter(None, ts.reward[:, 0]), strict=True)) == {
        10: 1,
        20: 0.25,
    }
    assert state.boxes.x[[9, 10, 20, 40], 0].tolist() == [9, 0, 0, 20]
    assert steps_with(ts.obs[:, :2, 7:28].any(axis=(1, 2))) == list(range(10))
    assert steps_with(ts.info["goal_reached"][:, 0]) == [10]
    assert final_metrics(ts)["speed_at_goal"] == 10


def test_a_ghost_passes_through_other_cars():
    state, _ = play(SOUND, scene(car(0, speed=10, goal=(4, 0)), car(20)))
    assert state.boxes.x[-1, 0] > 25
    assert not state.contact.any()


@pytest.mark.slow
def test_a_respawn_is_at_init_steps():
    state, _ = play(
        with_original_physics(init_steps=10),
        scene(car(0, speed=10, goal=(15.5, 0), valid=slice(5, None)), LOITERER),
    )
    assert state.boxes.x[:6, 0].tolist() == [10, 11, 12, 13, 10, 11]


def test_the_episode_is_terminated_once_all_have_respawned():
    _, ts = play(SOUND, scene(car(0, speed=10, goal=(6.5, 0)), car(0, 3, speed=10, goal=(9.5, 3))))
    assert np.argwhere(ts.terminated | ts.truncated).tolist() == [[8, 0], [8, 1]]
    assert not ts.truncated.any()


def test_a_car_that_is_removed_at_its_goal_ends_there_and_is_in_nobodys_way():
    _, ts = play(
        small(goal_behavior="remove"), scene(car(8, speed=5, goal=(12.2, 0), id=1), car(0, speed=10, id=2))
    )
    assert (steps_with(ts.terminated[:, 0]), steps_with(ts.reward[:, 0])) == ([5], [5])
    assert ts.info["metrics"]["score"][5, 0] == 1
    assert not ts.info["contact"].any()
    assert steps_with(ts.obs[:, 1, 7:28].any(axis=1)) == [0, 1, 2, 3, 4]
    with pytest.raises(ValueError, match="needs rules"):
        small(goal_behavior="remove", rules="original")


def test_a_goal_counts_only_near_and_slow_enough():
    start = scene(car(0, speed=10, goal=(10, 2.5)), LOITERER)
    numbers = [{}, {"goal_radius": 3}, {"goal_radius": 3, "goal_speed": 9.9}]
    assert [play(SOUND, start, **each)[1].info["goal_reached"].sum() for each in numbers] == [0, 1, 0]


def test_progress_is_paid_for_until_the_first_arrival():
    _, ts = play(SOUND, scene(car(0, speed=10, goal=(11.5, 0)), LOITERER), reward_progress=0.5)
    np.testing.assert_allclose(ts.reward[1:13, 0], [0.5] * 9 + [1.5, 0, 0])


@pytest.mark.parametrize(("rules", "paid", "reported"), [("sound", 1, 1), ("original", 31, 1)])
@pytest.mark.slow
def test_stopping_at_the_goal_pays_once_or_on_every_step(rules, paid, reported):
    state, ts = play(STOPPING[rules], scene(car(0, speed=10, goal=(11.5, 0))))
    assert set(state.boxes.x[10:, 0]) == {10}
    assert ts.reward.sum() == final_metrics(ts)["completion_rate"] == paid
    assert final_metrics(ts)["episode_return"] == reported


@pytest.mark.parametrize(("env", "reward", "score"), [(SOUND, 0.5, 0), (ORIGINAL, 1, 1)])
def test_a_contact_at_the_goal_counts_only_under_the_sound_rules(env, reward, score):
    _, ts = play(env, scene(parked(13.2), car(0, speed=10, goal=(11.5, 0))))
    assert ts.reward[10, 0] == reward
    assert (final_metrics(ts)["score"], final_metrics(ts)["collision_rate"]) == (score, 1)


@pytest.mark.parametrize(("env", "score"), [(SOUND, 1), (ORIGINAL, 0)])
def test_an_edge_touched_after_the_goal_counts_only_under_the_originals_rules(env, score):
    _, ts = play(env, scene(car(0, 0, 0.3, speed=10, goal=(4, 1)), LOITERER))
    assert (final_metrics(ts)["score"], final_metrics(ts)["offroad_rate"]) == (score, 1)


@pytest.mark.parametrize(("rules", "score"), [("sound", 0), ("original", 1)])
@pytest.mark.slow
def test_offroad_spoils_the_score_without_respawns_only_under_the_sound_rules(rules, score):
    _, ts = play(STOPPING[rules], scene(car(0, 5, 0.3, goal=(0, 7.5))), goal_radius=3)
    assert final_metrics(ts)["score"] == score


@pytest.mark.parametrize(("env", "rate"), [(SOUND, 0.25), (ORIGINAL, 0)])
def test_lane_alignment_is_a_share_of_steps_or_the_last_steps_flag(env, rate):
    state, ts = play(env, scene(car(0, 3, np.arcsin(0.095), speed=10)))
    assert steps_with(state.lane_aligned[:, 0]) == list(range(11))  # until it is 4 m from the lane
    assert final_metrics(ts)["lane_alignment_rate"] == rate


def test_a_new_goal_is_the_lane_point_ahead_nearest_to_the_target_distance():
    state, ts = play(NEW_GOALS, scene(car(0, speed=10, goal=(4.5, 0))), goal_target_distance=14)
    arrivals = steps_with(ts.info["goal_reached"][:, 0])
    assert arrivals == [3, 19, 29, 39]
    assert state.goal[arrivals, 0, 0].tolist() == [20, 30, 40, 50]
    assert [final_metrics(ts)[f"goals_{name}_this_episode"] for name in ("reached", "sampled")] == [4, 5]
    assert final_metrics(ts)["score"] == 0  # four of five is not more than 0.9


def test_with_no_lane_ahead_the_new_goal_is_anothers_or_the_cars_own_place():
    leaving = car(101, speed=10, goal=(104.5, 0))
    assert play(NEW_GOALS, scene(leaving, car(0, goal=(7, 8))))[0].goal[2, :, 0].tolist() == [7, 8]
    assert play(NEW_GOALS, scene(leaving))[0].goal[2, :, 0].tolist() == [103, 0]


def test_dt_moves_the_players_and_not_the_logs():
    state, _ = play(SOUND, scene(car(0, speed=10), parked(0, 4, speed=10)), dt=0.2)
    assert state.boxes.x[3, :2].tolist() == [6, 3]
