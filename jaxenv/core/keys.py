"""The random streams of a Batch: one per slot, so that a slot's games do not depend on its neighbours.

An episode's key derives from the previous episode's key alone, not from how long that episode was. Keys are
stored raw, so that a state is plain arrays, and are always Threefry, whose draws do not change under `vmap`.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np


class SlotKeys(NamedTuple):
    """What each slot derives from its episode's key. Every field is raw keys, `uint32[env, 2]`."""

    next_episode: jax.Array
    next_level: jax.Array
    next_start: jax.Array
    step: jax.Array


@jax.jit
def derive(raw_keys: jax.Array, episode_length: jax.Array) -> SlotKeys:
    """All four at once, because each separate call is a loop of its own on a CPU."""
    purposes = np.arange(4, dtype=np.int32)[:, None]
    return SlotKeys(*_fold(raw_keys, purposes + (purposes == 3) * episode_length))


def typed(raw_keys: jax.Array) -> jax.Array:
    return jax.random.wrap_key_data(raw_keys, impl="threefry2x32")


def one_per_slot(key: jax.Array, num_envs: int) -> jax.Array:
    """Raw keys `uint32[env, 2]` from one key of any kind, or from one for each slot."""
    key = jnp.asarray(key)
    if not jnp.issubdtype(key.dtype, jax.dtypes.prng_key):
        if key.dtype != jnp.uint32 or not key.ndim:
            raise TypeError(f"Expected a key such as jax.random.key(0), not {key.dtype}{list(key.shape)}")
        key = jax.random.wrap_key_data(key)
    if key.shape not in ((), (num_envs,)):
        raise ValueError(f"Expected one key or {num_envs} of them, not keys of shape {key.shape}")
    raw = jax.random.key_data(key)
    raw = raw if raw.shape[-1] == 2 else raw[..., :2] + raw[..., 2:]
    return raw if key.shape else _fold(raw, np.arange(num_envs, dtype=np.int32))


def _fold(raw_keys: jax.Array, data: Any) -> jax.Array:
    def fold_in(raw_key: jax.Array, data: jax.Array) -> jax.Array:
        return jax.random.key_data(jax.random.fold_in(typed(raw_key), data))

    return jnp.vectorize(fold_in, signature="(k),()->(k)")(raw_keys, data)
