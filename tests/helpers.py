from functools import partial

import jax
import numpy as np

KEY = jax.random.key(0)


@partial(jax.jit, static_argnums=(0, 3), static_argnames="on_end")
def _rollout(batch, state, ts, steps, key, params, on_end):
    def step(carry, key):
        state, ts = carry
        state, ts = batch.step(state, batch.sample_action(key, ts), params=params, on_end=on_end)
        return (state, ts.replace(info=carry[1].info)), ts

    (state, _), history = jax.lax.scan(step, (state, ts), jax.random.split(key, steps))
    return state, history


def rollout(batch, steps, start=None, key=KEY, params=None, on_end=None):
    """The last state, and the TimeSteps of random legal play as NumPy arrays with a leading time axis."""
    params = batch.params if params is None else params
    state, ts = start or batch.reset(key, params=params)
    state, history = _rollout(batch, state, ts, steps, key, params, on_end=on_end)
    return state, jax.device_get(history)


def assert_trees_equal(first, second):
    assert jax.tree.structure(first) == jax.tree.structure(second)
    for (path, a), b in zip(jax.tree.leaves_with_path(first), jax.tree.leaves(second), strict=True):
        np.testing.assert_array_equal(a, b, err_msg=jax.tree_util.keystr(path))


def slots(tree, index):
    """Some slots of an env-first tree."""
    return jax.tree.map(lambda leaf: np.asarray(leaf)[index], tree)
