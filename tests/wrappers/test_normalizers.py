from dataclasses import dataclass

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.testing import check_env
from jaxenv.wrappers import NormalizeObservation, NormalizeReward
from tests.helpers import KEY, assert_trees_equal, rollout
from tests.toys import NEVER, Dot, Drift, Fuses

BATCH = jaxenv.Batch(Fuses(levels=((1, 4), (2, 2), (NEVER, 0)), max_steps=5), 6)


@pytest.mark.parametrize(
    "batch",
    [
        NormalizeObservation(NormalizeReward(BATCH)),
        NormalizeReward(NormalizeObservation(jaxenv.Batch(Drift(), 4, devices=jax.devices()))),
        NormalizeObservation(NormalizeObservation(jaxenv.Batch(Dot(), 3)), clip=1),
    ],
    ids=["shared", "devices", "twice"],
)
@pytest.mark.slow
def test_normalizers_keep_the_contract(batch):
    check_env(batch, max_steps=4)


def test_the_checker_sees_a_normalizer_that_breaks_its_spec():
    @dataclass(frozen=True)
    class Doubling(NormalizeObservation):
        def normalize(self, moments, obs):
            return 2 * super().normalize(moments, obs)

    with pytest.raises(AssertionError, match="outside"):
        check_env(Doubling(jaxenv.Batch(Dot(), 3), clip=1), max_steps=4)


def test_observation_statistics_span_episodes_and_count_active_rows_only():
    first, bare = BATCH.reset(KEY)[1], rollout(BATCH, 12)[1]
    moments = rollout(NormalizeObservation(BATCH), 12)[0].moments
    totals, active = np.append(first.obs["total"], bare.obs["total"]), np.append(first.active, bare.active)
    assert not active.all()
    assert moments["total"].count == active.sum()
    found = moments["total"].mean, moments["total"].variance
    np.testing.assert_allclose(found, [totals[active].mean(), totals[active].var()], rtol=1e-5)
    assert moments["luck"].count == 13 * 6


def test_a_final_observation_is_normalized_as_that_steps_others_are():
    batch = NormalizeObservation(BATCH)
    state = rollout(batch, 4)[0]
    action, end = np.ones((2, 6), np.int32), {"on_end": jaxenv.final_observation}
    ts, bare = batch.step(state, action, **end)[1], BATCH.step(state.inner, action, **end)[1]
    ended, moments = np.array(bare.first[0]), state.moments["total"]
    assert 0 < ended.sum() < 6
    for found, raw, shown in ((ts.obs, bare.obs, True), (ts.info["final"], bare.info["final"], ended)):
        expected = (raw["total"] - moments.mean) / moments.variance**0.5
        np.testing.assert_allclose(found["total"], expected * shown, rtol=1e-5)


def test_frozen_statistics_carry_over_to_another_batch():
    moments = rollout(NormalizeObservation(BATCH), 4)[0].moments
    frozen = NormalizeObservation(jaxenv.Batch(BATCH.env, 2), frozen=True)
    assert_trees_equal(rollout(frozen, 3, frozen.reset(KEY, moments=moments))[0].moments, moments)


def test_rewards_are_scaled_by_discounted_returns_that_restart_with_each_episode():
    state, scaled = rollout(NormalizeReward(BATCH, discount=0.5), 12)
    bare, active = rollout(BATCH, 12)[1], np.array(BATCH.reset(KEY)[1].active)
    returns, counted = np.zeros((2, 6)), []
    for step in range(12):
        returns = 0.5 * returns + bare.reward[step]
        counted += returns[active].tolist()
        np.testing.assert_allclose(scaled.reward[step], bare.reward[step] / np.std(counted), rtol=1e-4)
        returns, active = returns * ~bare.first[step], bare.active[step]
    np.testing.assert_array_equal(scaled.info["episode_return"], bare.info["episode_return"])
    assert state.moments.count == len(counted)


def test_reset_where_touches_only_its_slots():
    batch, mask = NormalizeReward(NormalizeObservation(jaxenv.Batch(Fuses(), 4))), np.arange(4) == 1
    before = rollout(batch, 2)[0]
    after, _ = batch.reset_where(before, mask)
    np.testing.assert_array_equal(after.returns == 0, [mask, mask])
    assert after.inner.moments["step"].count == before.inner.moments["step"].count + 2


def test_two_devices_give_the_statistics_of_one():
    def moments(devices):
        batch = NormalizeObservation(jaxenv.Batch(Drift(), 4, devices=devices))
        return rollout(batch, 8, on_end=jaxenv.final_observation)[0].moments

    np.testing.assert_allclose(moments(jax.devices()).variance, moments(None).variance, rtol=1e-4)
