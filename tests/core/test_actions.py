import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import jaxenv
from jaxenv import specs
from jaxenv.core.actions import sample_masked
from tests.helpers import KEY, assert_trees_equal, rollout
from tests.toys import Drift, Fuses


def drift_action(push):
    return {"push": np.array(push, np.float32), "gears": np.zeros((3, 2), np.int32)}


@pytest.mark.parametrize(
    "bad", [np.int32(99), np.int32(-1), np.uint8(4), np.uint32(2**32 - 1), np.int64(2**32 + 2)]
)
def test_a_discrete_action_out_of_range_is_a_flagged_no_op(bad):
    env = Fuses()
    state, ts = env.step(KEY, env.reset(KEY)[0], np.array([bad, 2], bad.dtype))
    assert state.total.tolist() == [0, 2]
    assert ts.info["invalid_action"].tolist() == [True, False]


def test_a_wide_integer_does_not_wrap_with_x64_on():
    with jax.enable_x64():
        env = Fuses()
        _, ts = env.step(KEY, env.reset(KEY)[0], jnp.array([2**32 + 2, 2]))
        assert ts.info["invalid_action"].tolist() == [True, False]


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_one_nan_action_affects_nothing_else(bad):
    env = Drift()
    state, _ = env.reset(KEY)
    after, ts = env.step(KEY, state, drift_action([[0.5, 0.5], [bad, 1], [0, -1]]))
    expected, clean = env.step(KEY, state, drift_action([[0.5, 0.5], [0, 0], [0, -1]]))
    assert ts.info["invalid_action"].tolist() == [False, True, False]
    assert_trees_equal((after, ts.obs, ts.reward), (expected, clean.obs, clean.reward))


def test_a_nan_action_never_reaches_the_logged_returns():
    batch = jaxenv.Batch(Drift(), 2)
    state, ts = batch.reset(KEY)
    action = batch.sample_action(KEY, ts)
    start = batch.step(state, {**action, "push": action["push"].at[0, 0].set(np.nan)})
    assert np.isfinite(rollout(batch, 8, start)[1].info["episode_return"]).all()


def test_a_finite_continuous_action_is_clipped():
    env = Drift()
    state, _ = env.reset(KEY)
    huge = {**drift_action(0), "push": np.array([[5, -1e300]] * 3)}
    assert_trees_equal(env.step(KEY, state, huge), env.step(KEY, state, drift_action([[1, -1]] * 3)))


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (np.zeros(3, np.int32), ValueError, r"shape \(2,\), which is \[player, ...\], not \(3,\)"),
        (np.array([0.5, 1]), TypeError, "integer dtype such as int32"),
        (np.array([True, False]), TypeError, "integer dtype"),
    ],
)
def test_a_wrong_shape_or_dtype_raises_while_tracing(action, error, message):
    env = Fuses()
    with pytest.raises(error, match=message):
        jax.jit(env.step)(KEY, env.reset(KEY)[0], action)


def test_a_missing_part_names_the_expected_ones():
    env = Drift()
    with pytest.raises(ValueError, match="gears"):
        env.step(KEY, env.reset(KEY)[0], {"push": np.zeros((3, 2))})


def test_a_batch_refuses_env_first_actions():
    batch = jaxenv.Batch(Fuses(), 5)
    with pytest.raises(ValueError, match=r"\(2, 5\), which is \[player, env, ...\]"):
        batch.step(batch.reset(KEY)[0], np.zeros((5, 2), np.int32))


def test_sampling_is_uniform_over_the_mask_and_zero_where_it_is_empty():
    spec = specs.MultiDiscrete((4, 2, 3), grid=(3000,))
    mask = np.broadcast_to(np.array([1, 0, 1, 1, 0, 0, 0, 0, 1], bool), (1, 3000, 9))
    first, second, third = np.asarray(sample_masked(KEY, spec, mask, 1))[0].T
    np.testing.assert_allclose(np.bincount(first) / 3000, [1 / 3, 0, 1 / 3, 1 / 3], atol=0.03)
    assert (set(second), set(third)) == ({0}, {2})


def test_unbounded_and_integer_boxes_can_be_sampled():
    spec = {
        "a": specs.Box([-np.inf, 5, -np.inf], [np.inf, np.inf, -7], (3,)),
        "b": specs.Box(-1, 1, (50,), np.int8),
    }
    action = sample_masked(KEY, spec, {"a": None, "b": None}, 2)
    assert np.isfinite(action["a"]).all()
    assert spec["a"].in_range(action["a"]).all()
    assert set(action["b"].ravel().tolist()) == {-1, 0, 1}


@jax.jit
def distribution(logits, mask):
    def entropy(logits):
        log_p = jax.nn.log_softmax(jaxenv.masked_logits(logits, mask))
        return -(jnp.exp(log_p) * log_p).sum(), log_p

    return jax.value_and_grad(entropy, has_aux=True)(logits)


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16, jnp.float16])
def test_an_empty_component_is_a_certain_zero(dtype):
    (entropy, log_p), gradient = distribution(jnp.array([np.nan, 3, -2, np.inf, 0], dtype), np.zeros(5, bool))
    assert (entropy, log_p[0]) == (0, 0)
    assert not gradient.any()


@given(arrays(np.float32, 5, elements=st.floats(-20, 20, width=32)), arrays(bool, 5).filter(np.any))
def test_masked_logits_renormalise_over_what_is_allowed(logits, mask):
    (_, log_p), gradient = distribution(logits, mask)
    np.testing.assert_allclose(
        np.exp(log_p), np.exp(logits) * mask / (np.exp(logits) * mask).sum(), atol=1e-5
    )
    assert np.isfinite(gradient).all()
    assert not gradient[~mask].any()


def test_masked_logits_treat_components_apart():
    logits = jaxenv.masked_logits(jnp.arange(5.0), np.array([0, 1, 0, 0, 0]), sizes=(2, 3))
    assert jax.nn.softmax(logits[:2]).tolist() == [0, 1]
    assert jax.nn.softmax(logits[2:]).tolist() == [1, 0, 0]
    with pytest.raises(ValueError, match="expand_mask"):
        jaxenv.masked_logits(jnp.zeros(78), np.zeros(2, np.uint32))


def test_specs_compare_by_value_and_refuse_an_empty_range():
    assert {specs.Discrete(3), specs.Discrete(3)} == {specs.Discrete(3)}
    assert specs.Box(0, 1, (2,)) != specs.Box(0, 2, (2,))
    with pytest.raises(ValueError, match="low <= noop <= high"):
        specs.Discrete(0)
