"""The observation and the road searches, beside slow and plain versions of their rules."""

import itertools

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxenv
from jaxenv.games.drive import Contact, RoadType
from tests.drive.scenes import car, params_with, parked, play, scene, small, with_original_physics
from tests.helpers import KEY
from tests.marks import long_case

FLAT = with_original_physics(scenes="blank:400,1700,400", road_rows=40)


def spiral():
    yield 0, 0
    for r in range(1, 11):
        x, y = r, -r
        for dx, dy in itertools.chain(*([step] * 2 * r for step in ((0, 1), (-1, 0), (0, -1), (1, 0)))):
            x, y = x + dx, y + dy
            yield x, y


def plain_view(roads, x, y, heading):
    """The road rows, and the segments of the 5 x 5 block in the car's frame."""
    points = np.concatenate([points for _, points in roads])
    low, shape = points.min(axis=0), np.ceil(np.ptp(points, axis=0) / 5)
    own = np.trunc(((x, y) - low) / 5)
    if (own < 0).any() or (own >= shape).any():
        return [], []
    turn, cells = np.array([[np.cos(heading), -np.sin(heading)], [np.sin(heading), np.cos(heading)]]), {}
    for kind, polyline in roads:
        for start, end in itertools.pairwise(polyline):
            offset = tuple(np.trunc(((start + end) / 2 - low) / 5) - own)
            cells.setdefault(offset, []).append((kind, (start - (x, y)) @ turn, (end - (x, y)) @ turn))
    rows = [
        [*(a + b) * 0.01, np.hypot(*(b - a)) / 200, 0.001, *(b - a) / np.hypot(*(b - a)), kind]
        for offset in spiral()
        for kind, a, b in cells.get(offset, [])
    ]
    return rows, [each for offset, own in cells.items() if np.abs(offset).max() <= 2 for each in own]


def crosses_a_side(a, b, length, width):
    def is_split(p, q, r, s):
        return np.linalg.det([q - p, r - p]) * np.linalg.det([q - p, s - p]) <= 0

    corners = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1), (1, 1)]) * (length, width) / 2
    return any(is_split(a, b, c, d) and is_split(c, d, a, b) for c, d in itertools.pairwise(corners))


@settings(max_examples=150)
@given(st.integers(0, 2**32), st.sampled_from([10, 40, 130]), st.sampled_from([3, 12]))
def test_road_rows_and_offroad_follow_the_plain_rules(seed, extent, stride):
    rng = np.random.default_rng(seed)
    roads = [
        (rng.integers(3), rng.uniform(0, extent, 2) + rng.uniform(-stride, stride, (4, 2)).cumsum(axis=0))
        for _ in range(rng.integers(1, 40))
    ]
    x, y, heading, length = *rng.uniform(-10, extent + 10, 2), rng.uniform(-4, 4), rng.uniform(2, 20)
    state, ts = FLAT.reset(
        KEY, params=params_with(FLAT, scene(car(x, y, heading, length=length), roads=roads))
    )
    rows, block = plain_view(roads, x, y, heading)
    np.testing.assert_allclose(ts.obs[0, 28:].reshape(-1, 7), (rows + [[0] * 7] * 40)[:40], atol=1e-4)
    offroad = any(kind == RoadType.EDGE and crosses_a_side(a, b, 0.7 * length, 1.4) for kind, a, b in block)
    assert state.contact[0] == Contact.OFFROAD * offroad


def test_the_ego_and_its_partners_in_slot_order_within_fifty_metres():
    north = np.pi / 2
    objects = parked(1, -1), car(0, 0, north, 3, goal=(-4, 10)), car(0, 50.1), car(30, 40, np.pi, -2)
    _, ts = play(with_original_physics(), scene(*objects))
    expected = [
        [10 * 0.005, 4 * 0.005, 0.03, 1.4 / 15, 3.5 / 30, 1, 0],
        [0.8, -0.6, 1.4 / 15, 3.5 / 30, 0, 1, -0.02],
        [-0.02, -0.02, 1.4 / 15, 3.5 / 30, 0, -1, 0],
        [0] * 7,
    ]
    np.testing.assert_allclose(ts.obs[0, 0, :28].reshape(4, 7), expected, atol=1e-6)
    assert not ts.obs[:, 3].any()  # padding


@pytest.mark.parametrize("dynamics", [long_case("classic"), "jerk"])
@pytest.mark.slow
def test_parts_and_half_precision_show_the_same_state(dynamics):
    env = small(scenes="generated:3", max_objects=20, dynamics=dynamics)
    batch = jaxenv.Batch(env, 3)
    state, ts = batch.reset(KEY)
    state, ts = batch.step(state, batch.sample_action(KEY, ts))
    other = small(
        scenes="generated:3", max_objects=20, dynamics=dynamics, observation="parts", half_precision=True
    )
    parts = jax.jit(other.observe_batch)(state.game, other.params)
    assert {name: part.shape[2:] for name, part in parts.items()} == {
        "ego": (7 if dynamics == "classic" else 10,),
        "partners": (19, 7),
        "road": (16, 7),
    }
    joined = np.concatenate([part.reshape(20, 3, -1) for part in parts.values()], axis=-1)
    assert joined.dtype == np.float16
    np.testing.assert_allclose(joined, ts.obs, rtol=1e-3, atol=1e-6)


def test_the_default_shapes_are_the_originals():
    assert jaxenv.make("drive").observation_spec.full_shape(32) == (32, 1120)
    assert jaxenv.make("drive", dynamics="jerk").observation_spec.shape == (1123,)


@pytest.mark.slow
def test_a_scene_with_more_road_than_sixteen_bits_can_index():
    rows = np.arange(-30, 30, 0.5)
    roads = [(RoadType.LINE, np.column_stack([np.arange(0, 150, 0.5), np.full(300, y + 0.1)])) for y in rows]
    roads.append((RoadType.EDGE, np.array([(146.0, 28.1), (148.5, 29.1)])))
    env = with_original_physics(scenes=scene(car(147.2, 28.2, 1), roads=roads), road_rows=300)
    state, ts = env.reset(KEY)
    assert env.scene_set.capacity.segments > 2**15
    np.testing.assert_allclose(
        ts.obs[0, 28:].reshape(-1, 7), plain_view(roads, 147.2, 28.2, 1)[0][:300], atol=1e-4
    )
    assert state.contact[0] == Contact.OFFROAD
