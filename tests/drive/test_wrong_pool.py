"""A state reads its scene from the pool, so it must not be played or drawn with another."""

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.wrappers.normalizers import NormalizerState
from tests.helpers import KEY

OPTIONS = {"pool_size": 2, "max_steps": 3, "max_controlled": 4, "road_rows": 8}
GAME = jaxenv.make("drive", scenes="generated:6", **OPTIONS)
BATCH = jaxenv.Batch(GAME, 2)
COAST = np.full((4, 2), 45, np.int32)
REFUSED = "began on level 1 of another pool"


@pytest.fixture(scope="module")
def other():
    """Params whose level 0 is the game's own, and whose level 1 is not."""
    return GAME.params.replace(levels=GAME.params.levels.overwrite(1, GAME.level_store.load(5)))


@pytest.fixture(scope="module")
def start(other):
    return BATCH.reset(KEY, level_ids=np.array([0, 1]), params=other)


def test_the_host_refuses_every_call_that_would_read_the_other_scene(start, other):
    state, _ = start
    alone = jax.tree.map(lambda leaf: leaf[1], state.game)
    normalized = jaxenv.wrappers.NormalizeReward(BATCH)
    for call in (
        lambda: BATCH.step(state, COAST),
        lambda: BATCH.rollout(KEY, lambda *_: (COAST, None, None), start, 1),
        lambda: BATCH.reset_where(state, np.array([True, False])),
        lambda: BATCH.render(state, 1),
        lambda: normalized.step(NormalizerState(state, None), COAST),
        lambda: GAME.step(KEY, alone, COAST[:, 1]),
        lambda: GAME.advance(KEY, alone, COAST[:, 1]),
        lambda: GAME.observe(alone),
        lambda: GAME.render(alone, params=other.replace(levels=jaxenv.LevelPool.of([other.levels.get(0)]))),
    ):
        with pytest.raises(ValueError, match=REFUSED):
            call()
    np.testing.assert_array_equal(BATCH.render(state, 0), BATCH.render(state, 0, params=other))


def test_jit_flags_the_slots_whose_scene_differs(start, other):
    step = jax.jit(lambda state, params: BATCH.step(state, COAST, params=params)[1].info["wrong_pool"])
    assert step(start[0], other).tolist() == [False, False]
    assert step(start[0], GAME.params).tolist() == [False, True]


def test_a_slot_may_change_pools_as_it_restarts(start):
    restart = jax.jit(lambda state, mask: BATCH.reset_where(state, mask)[1].info["wrong_pool"])
    assert restart(start[0], np.array([True, False])).tolist() == [False, True]
    _, ts = BATCH.reset_where(start[0], np.array([False, True]))
    assert not ts.info["wrong_pool"].any()


def test_a_scene_with_the_same_cars_on_other_roads_is_another_scene():
    scene = GAME.scene_set.scene(0)
    points = scene.points.copy()
    points[1] += 0.01
    scenes = scene, scene, type(scene)(**{**vars(scene), "points": points})
    checksums = [GAME.object_selection.level(each, GAME.scene_set.capacity).checksum for each in scenes]
    assert checksums[0] == checksums[1] != checksums[2]
