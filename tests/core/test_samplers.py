from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxenv
from jaxenv import Batch, samplers
from jaxenv.core.samplers import draw_weighted
from tests.helpers import KEY, rollout
from tests.toys import Dot, Fuses

STAIRS = Fuses(levels=((1, 1), (2, 2), (3, 3), (4, 4)))
ALL = [
    samplers.Uniform(),
    samplers.Fixed(),
    samplers.Cyclic(),
    samplers.Weighted([1, 2, 3, 4]),
    samplers.Prioritized(),
]


def step(batch, state, params=None):
    return batch.step(state, np.zeros((2, batch.num_envs), np.int32), params=params)


def shares(ids):
    return np.bincount(np.ravel(ids), minlength=4) / np.size(ids)


@pytest.mark.parametrize("sampler", ALL, ids=lambda sampler: type(sampler).__name__)
def test_a_level_changes_only_on_the_ending_step(sampler):
    _, ts = rollout(Batch(STAIRS, 6, sampler=sampler), 30)
    shown, reported, ended = ts.obs["fuse"][:, 0] - 1, ts.info["level"], ts.done.all(axis=1)
    assert (shown[~ended] == reported[~ended]).all()
    assert (shown[:-1] == reported[1:]).all()
    assert (ts.info["episode_length"][ended] == reported[ended] + 1).all()
    assert (shown != reported).any() != isinstance(sampler, samplers.Fixed)


@pytest.mark.parametrize(
    ("sampler", "expected"),
    [(samplers.Uniform(), [0.25] * 4), (samplers.Weighted([0, 1, 3, 0]), [0, 0.25, 0.75, 0])],
)
def test_draws_follow_the_weights(sampler, expected):
    np.testing.assert_allclose(
        shares(Batch(STAIRS, 4000, sampler=sampler).reset(KEY)[0].game.level), expected, atol=0.025
    )


@given(st.lists(st.sampled_from([0.0, 1e-30, 0.1, 1.0, 1e9]), min_size=6, max_size=6).filter(any))
def test_a_weight_of_zero_is_never_drawn(weights):
    weights = np.array(weights, np.float32)
    assert weights[jax.jit(draw_weighted)(jax.random.split(KEY, 500), weights)].all()


def test_cyclic_deals_one_cycle_in_slot_order():
    batch = Batch(STAIRS, 4, sampler=samplers.Cyclic([3, 0, 2]))
    state, _ = batch.reset(KEY, level_ids=[0, 1, 0, 0])
    state, _ = step(batch, state)
    assert state.game.level.tolist() == [3, 1, 0, 2]
    state, _ = step(batch, state)
    assert state.game.level.tolist() == [3, 3, 0, 2]


def test_cyclic_counts_through_a_generators_seeds():
    assert Batch(Dot(), 3, sampler=samplers.Cyclic()).reset(KEY)[0].game.level.tolist() == [0, 1, 2]


def test_fixed_keeps_what_reset_gave_until_told_otherwise():
    batch = Batch(STAIRS, 3, sampler=samplers.Fixed())
    state, _ = batch.reset(KEY, level_ids=[1, 0, 0])
    assert batch.reset_where(state, np.ones(3, bool))[0].game.level.tolist() == [1, 0, 0]
    state = state.replace(sampler=state.sampler.replace(level_ids=jnp.array([3, 2, -1])))
    state, _ = step(batch, state)
    assert state.game.level.tolist() == [1, 2, 0]
    assert step(batch, state)[0].game.level.tolist() == [3, 2, 0]


def test_each_episode_of_a_slot_scores_its_own_level():
    sampler = samplers.Prioritized(score=lambda returns, lengths: 10 * lengths)
    state, _ = rollout(Batch(STAIRS, 1, sampler=sampler), 80)
    assert state.sampler.scores.tolist() == [10, 20, 30, 40]


def test_an_abandoned_episode_scores_nothing():
    batch = Batch(STAIRS, 2, sampler=samplers.Prioritized())
    state, _ = step(batch, batch.reset(KEY, level_ids=3)[0])
    assert not batch.reset_where(state, np.ones(2, bool))[0].sampler.seen.any()


def test_prioritized_mixes_unseen_levels_ranks_and_staleness():
    sampler = samplers.Prioritized(temperature=1.0, staleness_weight=0.5, score=None)
    state = sampler.init(4, 1).replace(
        scores=jnp.array([5.0, 9.0, 1.0, 0.0]),
        seen=jnp.array([1, 1, 1, 0], bool),
        staleness=jnp.array([0.0, 1, 3, 7]),
    )
    by_rank, by_staleness = np.array([3, 6, 2, 0]) / 11, np.array([0, 1, 3, 0]) / 4
    expected = 0.75 * (by_rank + by_staleness) / 2 + [0, 0, 0, 0.25]
    np.testing.assert_allclose(sampler.probabilities(state), expected, rtol=1e-5)
    ids, after = sampler.sample(state, jax.random.split(KEY, 4000), np.arange(4000) == 0)
    np.testing.assert_allclose(shares(ids), expected, atol=0.025)
    assert after.staleness.tolist() == [
        0 if level == ids[0] else old + 1 for level, old in enumerate([0, 1, 3, 7])
    ]


def test_a_trainers_own_scores_steer_the_draws():
    batch = Batch(STAIRS, 50, sampler=samplers.Prioritized(staleness_weight=0, score=None))
    state, ts = batch.reset(KEY)
    state = state.replace(
        sampler=state.sampler.replace(scores=jnp.array([0.0, 7, 0, 0]), seen=jnp.ones(4, bool))
    )
    state, _ = rollout(batch, 8, (state, ts))
    assert shares(state.game.level)[1] > 0.9
    assert state.sampler.scores.tolist() == [0, 7, 0, 0]


def test_an_entry_of_the_pool_is_retired_overwritten_and_played_again():
    batch = Batch(STAIRS, 8, sampler=samplers.Prioritized())
    state, _ = batch.reset(KEY, level_ids=3)
    state = state.replace(sampler=state.sampler.replace(weights=jnp.array([1.0, 1, 1, 0])))
    for _ in range(4):
        assert batch.levels_in_use(state)[3]
        state, ts = step(batch, state)
    assert not batch.levels_in_use(state)[3]

    params = batch.params.replace(levels=batch.params.levels.overwrite(3, np.array([6, 6], np.int32)))
    state = state.replace(sampler=state.sampler.forget(3))
    assert not state.sampler.seen[3]
    _, ts = rollout(batch, 20, (state, ts), params=params)
    assert set(ts.obs["fuse"].ravel()) == {1, 2, 3, 6}


def test_a_users_own_sampler():
    @dataclass(frozen=True)
    class Curriculum(samplers.Sampler):
        def init(self, num_levels, num_envs):
            return 0

        def update(self, finished, level_ids, returns, lengths, ended):
            return finished + ended.sum(dtype=jnp.int32)

        def sample(self, finished, keys, ended):
            return jnp.minimum(finished // 2, 3), finished

    _, ts = rollout(Batch(STAIRS, 2, sampler=Curriculum()), 7)
    assert ts.info["level"][:, 0].tolist() == [0, 1, 1, 2, 2, 2, 3]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: samplers.Weighted([0, 0]), "not all zero"),
        (lambda: samplers.Weighted([1, -1]), "not negative"),
        (lambda: samplers.Cyclic([]), "empty"),
        (lambda: samplers.Prioritized(temperature=0), "temperature"),
        (lambda: samplers.Weighted([1, 2]).init(4, 1), "2 weights for 4 levels"),
        (lambda: samplers.Fixed([0, 1]).init(4, 3), "each of 3 slots"),
        (lambda: samplers.Cyclic([9]).init(4, 3), "no level 9"),
        (
            lambda: Batch(Dot(), 2, sampler=samplers.Prioritized()).reset(KEY),
            "Give the level generator a count",
        ),
        (lambda: jaxenv.LevelPool.of([np.zeros(2), np.zeros(3)]), "equal shapes"),
        (lambda: STAIRS.params.levels.overwrite(4, np.zeros(2, np.int32)), "no level 4"),
    ],
)
def test_bad_settings_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
