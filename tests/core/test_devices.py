import re

import jax
import numpy as np
import pytest
from jax.sharding import Mesh, PartitionSpec

import jaxenv
from jaxenv import Batch, samplers
from tests.helpers import KEY, assert_trees_equal, rollout
from tests.toys import TOYS, Drift

COLLECTIVE = re.compile(r" (all-gather|all-reduce|all-to-all|collective-permute)(-start)?\(")


@pytest.fixture
def devices():
    return jax.devices("cpu")[:2]


@pytest.mark.parametrize(
    ("name", "sampler"),
    [
        ("dot", samplers.Uniform()),
        ("crowd", samplers.Cyclic()),
        ("fuses", samplers.Fixed()),
        ("fuses", samplers.Weighted([1, 2, 3])),
        ("fuses", samplers.Prioritized()),
    ],
)
def test_two_devices_play_as_one_does(devices, name, sampler):
    one, two = (Batch(TOYS[name], 6, sampler=sampler, devices=each) for each in (None, devices))
    assert_trees_equal(*(rollout(batch, 20, on_end=jaxenv.final_observation) for batch in (one, two)))


def test_slots_are_split_and_stay_where_they_are(devices):
    batch = Batch(TOYS["fuses"], 6, devices=devices)
    first = state, ts = batch.reset(KEY)
    assert ts.reward.sharding.shard_shape((2, 6)) == (2, 3)
    assert state.game.total.sharding.shard_shape((6, 2)) == (3, 2)
    for later in (
        batch.step(state, batch.sample_action(KEY, ts)),
        batch.reset_where(state, np.ones(6, bool)),
    ):
        for a, b in zip(jax.tree.leaves(first), jax.tree.leaves(later), strict=True):
            assert a.sharding.is_equivalent_to(b.sharding, a.ndim)


@pytest.mark.parametrize(("sampler", "couples"), [(samplers.Uniform(), False), (samplers.Cyclic(), True)])
def test_only_a_sampler_that_couples_slots_communicates(devices, sampler, couples):
    batch = Batch(TOYS["fuses"], 6, sampler=sampler, devices=devices)

    def step(state, ts):
        state, ts = batch.step(state, batch.sample_action(KEY, ts), on_end=jaxenv.final_observation)
        return state, ts, jaxenv.flatten_players(ts.reward)

    assert bool(COLLECTIVE.search(jax.jit(step).lower(*batch.reset(KEY)).compile().as_text())) == couples


def test_gradients_on_two_devices_equal_one_devices(devices):
    def gradient(devices):
        batch = Batch(Drift(), 4, devices=devices)
        state, ts = batch.reset(KEY)
        action = batch.sample_action(KEY, ts)
        return jax.grad(
            lambda speed: batch.step(state, action, params=batch.params.replace(speed=speed))[1].reward.sum()
        )(0.1)

    assert float(gradient(devices)) == pytest.approx(float(gradient(None)), rel=1e-5)
    assert abs(gradient(None)) > 0.1


@pytest.mark.parametrize("game", ["dot", "microrts"])
def test_a_batch_runs_inside_the_users_own_shard_map(devices, game):
    env = TOYS["dot"] if game == "dot" else jaxenv.make("microrts", map="basesWorkers4x4", fog="stale")
    batch = Batch(jaxenv.Opponents(env, ["random", None]), 2)

    def play(keys):
        state, ts = batch.reset(keys[0])
        _, ts = batch.step(state, batch.sample_action(keys[0], ts), on_end=jaxenv.final_observation)
        return ts.reward[None]

    sharded = jax.shard_map(
        play, mesh=Mesh(np.array(devices), ("d",)), in_specs=PartitionSpec("d"), out_specs=PartitionSpec("d")
    )
    assert jax.eval_shape(sharded, jax.random.split(KEY, 2)).shape == (2, env.num_players, 2)
