"""Episodes in a batch: their lengths, their scenes, and the pool that those come from."""

import pickle

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.games.drive import RoadType
from jaxenv.testing import check_env
from tests.drive.scenes import COAST, car, line, scene, small
from tests.helpers import KEY, assert_trees_equal, rollout

pytestmark = pytest.mark.slow

NEVER = 1000


def timed_scenes(init_steps):
    """Scenes whose cars coast to their goals, with the step on which each scene's last car arrives."""

    def arriving(step, y):
        return car(0, 1.5 * y, speed=10, goal=(init_steps + step + 1.5, 1.5 * y))

    timings = [(NEVER, 2), (3,), (2, 5, 4), (40, 7)]
    scenes = [scene(*(arriving(step, 2 * lane) for lane, step in enumerate(steps))) for steps in timings]
    return scenes, np.array([max(steps) for steps in timings])


@jax.jit(static_argnums=0)
def coast(batch, params):
    def step(state, _):
        state, ts = batch.step(state, np.full((4, batch.num_envs), COAST), params=params)
        return state, (state.game.level, ts.replace(obs=None))

    return jax.lax.scan(step, batch.reset(KEY, params=params)[0], length=200)[1]


@pytest.mark.parametrize("init_steps", [0, 90])
def test_every_episode_has_its_exact_length_and_only_then_a_new_scene(init_steps):
    scenes, arrivals = timed_scenes(init_steps)
    batch = jaxenv.Batch(small(scenes=scenes, init_steps=init_steps), 6)
    for limit in (1, 7, 91):
        scene_after, ts = jax.device_get(coast(batch, batch.params.replace(max_steps=limit)))
        level, ended = ts.info["level"], ts.done.all(axis=1)
        assert set(level.ravel()) == {0, 1, 2, 3}
        assert (scene_after[:-1] == level[1:]).all()
        assert (scene_after == level)[~ended].all()
        for slot in range(6):
            ends = np.flatnonzero(ended[:, slot])
            expected = np.minimum(arrivals[level[ends, slot]], limit)
            assert np.diff(ends, prepend=-1).tolist() == expected.tolist()
            assert ends[-1] >= 200 - limit
        players = np.arange(4)[:, None] < np.array([2, 1, 3, 2])[level][:, None]
        is_early = (arrivals[level] <= limit)[:, None]
        assert (ts.terminated == (players & ended[:, None] & is_early)).all()
        assert (ts.truncated == (players & ended[:, None] & ~is_early)).all()
        assert (ts.active[:-1] == players[1:]).all()
        assert ts.done[~players].all()


@pytest.mark.long
def test_the_less_usual_options_keep_the_contract():
    options = {"dynamics": "jerk", "continuous": True, "observation": "parts", "half_precision": True}
    behaviors = {"goal_behavior": "new_goal", "collision_behavior": "remove", "offroad_behavior": "remove"}
    scenes = [scene(car(0, 4, 1, 5), car(0, speed=5, goal=(3, 0)), car(9, 0, 3, 5)), scene(car(0, 6))]
    check_env(small(scenes=scenes, max_controlled=3, **options, **behaviors), max_steps=8)


GENERATED = jaxenv.make("drive", scenes="generated:12", max_controlled=14, road_rows=16, max_steps=9)


@pytest.mark.long
def test_a_slot_plays_alike_in_any_batch_and_on_two_devices():
    few = rollout(jaxenv.Batch(GENERATED, 2), 20)
    many = rollout(jaxenv.Batch(GENERATED, 96, devices=jax.devices()), 20)
    np.testing.assert_array_equal(few[1].info["level"], many[1].info["level"][:, :2])
    np.testing.assert_allclose(few[1].obs, many[1].obs[:, :, :2], atol=1e-5)
    np.testing.assert_allclose(few[1].reward, many[1].reward[:, :, :2], atol=1e-5)


def test_a_state_holds_no_copy_of_its_scene():
    def state_bytes(env):
        state = jax.eval_shape(jaxenv.Batch(env, 4096).reset, KEY)[0]
        return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(state))

    assert state_bytes(small(scenes="blank:5000,90000,10,900,500,2")) == state_bytes(small()) < 4096 * 600


def test_one_large_scene_does_not_enlarge_the_others():
    def pool_bytes(*scenes):
        return sum(leaf.nbytes for leaf in jax.tree.leaves(jaxenv.make("drive", scenes=scenes).make_params()))

    large = scene(car(0), roads=[(RoadType.LANE, line((0, y), (900, y), 200)) for y in range(0, 900, 9)])
    assert 2**20 < pool_bytes(large) < pool_bytes("generated:20", large) < pool_bytes(large) + 20 * 2**18


def test_a_packed_pool_holds_what_a_padded_one_does():
    packed, padded = (
        jaxenv.make("drive", scenes="generated:3", pool_size=size).params.levels for size in (None, 3)
    )
    for index in range(3):
        assert_trees_equal(packed.get(index), padded.get(index))
    with pytest.raises(ValueError, match="Give the game a pool_size"):
        packed.overwrite(0, packed.get(1))


def test_wrappers_share_the_games_pool_and_a_pickle_leaves_it_out():
    pools = (env.params.levels.tables.rows for env in (GENERATED, jaxenv.Opponents(GENERATED, "scripted")))
    assert len({pool.unsafe_buffer_pointer() for pool in pools}) == 1
    assert len(pickle.dumps(GENERATED)) < 2000


def test_a_level_cannot_be_passed_as_data():
    with pytest.raises(ValueError, match="put the scene in `scenes`"):
        GENERATED.reset(KEY, level=GENERATED.params.levels.get(0))


def test_a_data_set_streams_through_a_pool_and_no_running_scene_is_replaced():
    sampler = jaxenv.samplers.Prioritized()
    scenes = [scene(car(index, speed=10, goal=(index + 3.5 + index % 4, 0))) for index in range(30)]
    batch = jaxenv.Batch(small(scenes=scenes, pool_size=8), 4, sampler=sampler, devices=jax.devices())
    stream, traces, seen = jaxenv.LevelStream(batch), [], set()

    @jax.jit
    def step(state, params):
        traces.append(None)
        return batch.step(state, np.full((4, 4), COAST), params=params)[0]

    def starts(state):
        return np.asarray(stream.params.levels.stacked.start)[np.asarray(state.game.level), 0, 0]

    state = batch.reset(KEY, params=stream.params)[0]
    for _ in range(200):
        before, state = starts(state), stream.refresh(state)
        np.testing.assert_array_equal(starts(state), before)
        np.testing.assert_array_equal(before, stream.held[np.asarray(state.game.level)] % 30)
        seen |= set(before)
        state = step(state, stream.params)
    assert seen == set(range(30))
    assert len(traces) == 1
    assert "params" not in vars(batch.env)  # so there is no second pool
    assert_trees_equal(jaxenv.LevelStream(batch, held=stream.held).params, stream.params)
    with pytest.raises(ValueError, match=r"held must have the pool's shape, \(8,\), not \(1,\)"):
        jaxenv.LevelStream(batch, held=[0])


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (jaxenv.Batch(jaxenv.mock("drive"), 1), "no data set"),
        (jaxenv.Batch(jaxenv.make("drive", pool_size=8), 1), "Weighted or Prioritized"),
        (
            jaxenv.Batch(jaxenv.make("drive"), 1, sampler=jaxenv.samplers.Weighted()),
            "pool_size from 2 to 127",
        ),
    ],
)
def test_a_stream_says_what_it_lacks(batch, message):
    with pytest.raises(ValueError, match=message):
        jaxenv.LevelStream(batch)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"init_steps": 91}, "init_steps must be an integer from 0 to 90"),
        ({"goal_behavior": 1}, "Choose from: respawn, new_goal, stop"),
        ({"control": "control_sdc"}, "Did you mean 'sdc'"),
        ({"max_controlled": 33, "rules": "original"}, "from 1 to 32"),
        ({"max_controlled": 9, "max_objects": 8}, "from 1 to 8"),
        ({"physics": "real"}, "sound, original"),
        ({"physics": "sound", "uncontrolled": "original"}, 'needs physics="original"'),
        ({"rules": "original", "uncontrolled": "react"}, 'needs physics="sound"'),
        ({"physics": "original", "light_rows": 2}, 'light_rows needs physics="sound"'),
        ({"reward_ranges": {"colision": (-1, 0)}}, "Did you mean 'collision'"),
        ({"reward_ranges": {"collision": -1}}, "needs two numbers"),
        ({"reward_ranges": {"collision": (0, -1)}}, "high end"),
        ({"dt": 0}, "dt must be a finite number"),
        ({"reward_goal": float("nan")}, "reward_goal must be a finite number"),
        ({"road_rows": 0}, "road_rows must be an integer from 1"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        jaxenv.make("drive", **options)
