"""The random streams of a Batch: one per slot, so that a slot's games do not depend on its neighbours.

An episode's key derives from the previous episode's key alone, not from how long that episode was. Keys are
stored raw, so that a state is plain arrays, and are always Threefry, whose draws do not change under `vmap`.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike


class SlotKeys(NamedTuple):
    """What each slot derives from its episode's key. Every field is raw keys, `uint32[env, 2]`."""

    next_episode: jax.Array
    """The key of the slot's next episode."""

    next_level: jax.Array
    """For the sampler's choice of that episode's level."""

    next_start: jax.Array
    """For that episode's `start`."""

    step: jax.Array
    """For the coming step. It alone depends on how long the episode has run."""


@jax.jit
def derive(raw_keys: jax.Array, episode_length: jax.Array) -> SlotKeys:
    """All four keys at once, because each separate call is a loop of its own on a CPU.

    Args:
        raw_keys: `uint32[env, 2]`; the key of each slot's episode.
        episode_length: `int32[env]`; its steps so far.
    """
    # Each field folds in its own index. The step's is the last, so it can count on and meet no other.
    purposes = np.arange(len(SlotKeys._fields), dtype=np.int32)[:, None]
    is_step = purposes == SlotKeys._fields.index("step")
    return SlotKeys(*_fold(raw_keys, purposes + is_step * episode_length))


def typed(raw_keys: jax.Array) -> jax.Array:
    """Raw keys, `uint32[..., 2]`, as the keys that `jax.random` takes."""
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
    if raw.shape[-1] != 2:  # JAX's other kinds of key have four words
        raw = raw[..., :2] + raw[..., 2:]
    is_one_for_all = key.shape == ()
    return _fold(raw, np.arange(num_envs, dtype=np.int32)) if is_one_for_all else raw


def _fold(raw_keys: jax.Array, data: ArrayLike) -> jax.Array:
    """`jax.random.fold_in` for raw keys, whose leading axes broadcast against `data`."""

    def fold_in(raw_key: jax.Array, data: jax.Array) -> jax.Array:
        return jax.random.key_data(jax.random.fold_in(typed(raw_key), data))

    return jnp.vectorize(fold_in, signature="(k),()->(k)")(raw_keys, data)
