"""Small operations on arrays whose rows lie in blocks."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike


def replaced(where: ArrayLike, new: ArrayLike, old: jax.Array) -> jax.Array:
    """`jnp.where`, keeping the type of `old`."""
    return jnp.where(where, jnp.asarray(new, old.dtype), old)


def widened(block: jax.Array, size: int, start: int = 0) -> jax.Array:
    """An array of `size` rows that has `block` from row `start` on, and zeros elsewhere."""
    before = jnp.zeros(start, block.dtype)
    after = jnp.zeros(size - start - len(block), block.dtype)
    return jnp.concatenate([before, block, after])


def with_block(array: jax.Array, block: jax.Array, start: int = 0) -> jax.Array:
    """`array` with `block` written over its rows from `start` on."""
    return jnp.concatenate([array[:start], block, array[start + len(block) :]])


def is_any(values: Any, *options: int) -> Any:
    """Whether each value is among the `options`, which must be from 0 to 30.

    The options become the bits of one constant, so the test is one shift however many there are.
    """
    bit_set = sum(1 << option for option in options)
    return ((bit_set >> values) & 1) == 1


def count(flags: jax.Array) -> jax.Array:
    """How many flags are set, as `int32[]`."""
    return flags.sum(dtype=jnp.int32)
