"""Listing what each agent sees, as one more than each thing's index, and then zeros."""

from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.games.drive.config.constants import MAX_OBJECTS
from jaxenv.kit import materialize, materialize_on_cpu, on_accelerator

RANGE = 50.0  # metres

# A sort key is a squared distance, in steps of so many m², followed by an index.
_RESOLUTION = 0.005
_UNSEEN = 2**31 - 1

_MOST_UNROLLED = 512  # things; with more, a CPU would compile for too long


def nearest_first(squared_distance: jax.Array, visible: jax.Array, count: int) -> jax.Array:
    """`int16[agent, count]`, from two arrays of `[agent, thing]`. What is visible must be within RANGE."""
    things = visible.shape[1]
    steps = (jnp.where(visible, squared_distance, 0) / _RESOLUTION).astype(jnp.int32)
    keys = jnp.where(visible, steps * MAX_OBJECTS + np.arange(things, dtype=np.int32), _UNSEEN)
    least = _least_keys(keys, min(count, things))
    listed = jnp.where(least < _UNSEEN - 1, 1 + least % MAX_OBJECTS, 0).astype(jnp.int16)
    return with_columns(listed, count)


def _least_keys(keys: jax.Array, count: int) -> jax.Array:
    """A CPU is slow to sort, so it finds the least key from the last one up, `count` times."""
    if on_accelerator() or keys.shape[1] > _MOST_UNROLLED:
        return -lax.top_k(-keys, count)[0]
    by_thing = materialize(materialize(keys).T.astype(jnp.uint32))

    def next_key(floor: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
        # A key below the floor wraps round, and so is never the least.
        least = floor + reduce(jnp.minimum, [key - floor for key in by_thing], _UNSEEN - floor)
        return jnp.minimum(least + 1, _UNSEEN), floor  # as a second result, XLA would find `least` again

    last, floors = lax.scan(next_key, jnp.zeros_like(by_thing[0]), length=count)
    return jnp.vstack([floors[1:], last]).T.astype(jnp.int32) - 1


def in_index_order(visible: jax.Array, count: int) -> jax.Array:
    """`int16[agent, count]`, in PufferDrive's order.

    The index of the visible thing in row `r` is the number of columns up to which at most `r` are visible.
    Counting those needs neither a sort nor a scatter.
    """
    row = np.arange(visible.shape[1], dtype=np.int16)
    index = so_far = jnp.zeros((len(visible), 1), jnp.int16)
    for column in row:
        so_far += visible[:, column, None]
        index += so_far <= row
    # Before the cut, because a CPU is slower with an odd number of columns.
    return with_columns(materialize_on_cpu(jnp.where(row < so_far, index + 1, 0)), count)


def with_columns(rows: jax.Array, count: int) -> jax.Array:
    """`rows` cut, or padded with zeros, to that many columns."""
    return jnp.pad(rows[:, :count], ((0, 0), (0, max(count - rows.shape[1], 0))))
