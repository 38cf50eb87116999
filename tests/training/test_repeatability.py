"""What must hold for a run to give the same numbers on a GPU, as far as a CPU can show it."""

from types import SimpleNamespace
from unittest import mock

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
import pytest

from jaxenv import Batch, samplers
from jaxenv.core.samplers import with_mean_scores
from jaxenv.kit import code_path
from jaxenv.training import PPO, NetworkConfig, PPOConfig
from jaxenv.training.runs import repeatability
from tests.helpers import KEY
from tests.toys import Fuses
from tests.training.games import Board

LEVELS = Fuses(levels=((2,), (3,)))


def equations(jaxpr):
    yield from jaxpr.eqns
    for inner in jax.extend.core.subjaxprs(jaxpr):
        yield from equations(inner)


@pytest.mark.parametrize(
    ("batch", "network"),
    [
        (Batch(Board(), 2), {"kind": "grid", "blocks": 1, "max_units": 2}),
        (Batch(Board(), 2), {"kind": "cnn", "memory": "gru"}),
        (Batch(LEVELS, 2, sampler=samplers.Prioritized(score=None)), {}),
        (Batch(LEVELS, 2, sampler=samplers.Prioritized()), {"kind": "set"}),
    ],
    ids=["units on a board", "a table of cells", "level replay", "scores from returns"],
)
def test_an_update_never_adds_floats_at_a_shared_index(batch, network):
    ppo = PPO(batch, PPOConfig(rollout_steps=4, sequence_steps=2), NetworkConfig(width=8, **network))
    with code_path(accelerator=True):
        update = jax.make_jaxpr(ppo.update)(jax.eval_shape(ppo.init, KEY))
    sums = [each for each in equations(update.jaxpr) if each.primitive.name == "scatter-add"]
    assert sums, "such as the minibatches' sizes"
    for each in sums:
        assert each.params["unique_indices"] or jnp.issubdtype(each.outvars[0].aval.dtype, jnp.integer)


def test_a_levels_mean_score_is_accurate_and_the_same_in_any_order():
    rng = np.random.default_rng(0)
    levels, ended = rng.integers(0, 6, 3000), rng.random(3000) < 0.5
    values = (rng.normal(1, 1, 3000) * np.array([1e-12, -1, 1e20, 0, 1, 1])[levels]).astype(np.float32)
    values[~ended] = np.nan
    values[np.flatnonzero(ended & (levels == 4))[0]] = -np.inf
    ended[levels == 5] = False
    update, old = jax.jit(with_mean_scores), np.full(7, 9, np.float32)

    scores = update(old, levels, values, ended)
    means = [values[ended & (levels == level)].mean(dtype=float) for level in range(5)]
    np.testing.assert_allclose(scores, [*means, 9, 9], rtol=3e-7)
    order = rng.permutation(3000)
    np.testing.assert_array_equal(update(old, levels[order], values[order], ended[order]), scores)


@pytest.mark.parametrize(
    ("platform", "repeatable", "has_options"),
    [("gpu", True, True), ("gpu", False, False), ("cpu", True, False)],
)
def test_only_a_repeatable_run_on_a_gpu_is_compiled_with_the_options(platform, repeatable, has_options):
    ppo = mock.Mock(devices=[SimpleNamespace(platform=platform)])
    with mock.patch.object(jax, "jit", wraps=jax.jit) as jit:
        double = repeatability.compiled(lambda _, value: 2 * value, ppo, repeatable)
        assert double(3) == 6, "so this XLA knows each option"
    options = [call.kwargs["compiler_options"] for call in jit.call_args_list]
    assert options == [repeatability.REPEATABLE_GPU_OPTIONS] * has_options
