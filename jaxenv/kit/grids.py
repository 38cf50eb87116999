"""Tools for games in which few cells of a board do anything on a given step.

Rules then run on a short list of those cells. A longer list is taken a chunk at a time, so nothing is capped.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.kit.code_paths import on_accelerator

_WORD = 32


def take(flat: Any, index: jax.Array) -> jax.Array:
    """`flat[index]`. An index outside the array reads the nearest end."""
    return jnp.asarray(flat).at[index].get(mode="clip", wrap_negative_indices=False)


def put(
    flat: jax.Array, index: jax.Array, values: jax.Array, where: jax.Array, *, unique: bool = False
) -> jax.Array:
    """`flat` with `values` written at `index`, for the entries that `where` picks.

    Promise that those are `unique` if `flat` has a type of under 32 bits. A GPU otherwise writes each element
    in a compare-and-swap loop.
    """
    shape = jnp.broadcast_shapes(jnp.shape(index), jnp.shape(where))
    # The entries that are left out go past the end, and must not meet there either.
    past_the_end = len(flat) + (jnp.arange(math.prod(shape), dtype=jnp.int32).reshape(shape) if unique else 0)
    places = flat.at[jnp.where(where, index, past_the_end)]
    return places.set(values, mode="drop", wrap_negative_indices=False, unique_indices=unique)


def reduce_together(operands: Sequence[jax.Array], identity: Any, combine: Callable[..., Any]) -> Any:
    """Reduce several arrays over their last axis in one pass. On a CPU that beats even a single `sum`."""
    inits = tuple(np.asarray(identity, operand.dtype) for operand in operands)
    axes = (operands[0].ndim - 1,)
    return lax.reduce(tuple(operands), inits, lambda a, b: tuple(map(combine, a, b)), axes)


class CellList(NamedTuple):
    """The true entries of some flat masks, mask after mask and in ascending order, stored as bits."""

    bits: jax.Array  # uint32[word]
    ends: jax.Array  # int32[word]; entries up to and including each word

    @classmethod
    def of(cls, *masks: jax.Array) -> Self:
        weights = np.uint32(1) << np.arange(_WORD, dtype=np.uint32)
        rows = [jnp.pad(mask, (0, -len(mask) % _WORD)).reshape(-1, _WORD) for mask in masks]
        bits = jnp.concatenate(reduce_together([row * weights for row in rows], 0, lax.bitwise_or))
        return cls(bits, jnp.cumsum(lax.population_count(bits).astype(jnp.int32), dtype=jnp.int32))

    @property
    def length(self) -> jax.Array:
        return self.ends[..., -1]

    def chunk(
        self, start: jax.Array, size: int, num_masks: int = 1
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        """Entries `start` to `start + size`: each one's mask, its cell, and whether the list has it."""
        wanted = start + np.arange(size, dtype=np.int32)
        before = self.ends <= wanted[:, None]
        counts = lax.population_count(self.bits).astype(jnp.int32)
        word, skipped = reduce_together([before.astype(jnp.int32), before * counts], 0, lax.add)
        present = wanted < self.length
        index = jnp.where(present, word * _WORD + nth_set_bit(take(self.bits, word), wanted - skipped), 0)
        index = materialize(index)
        cells_per_mask = len(self.bits) * _WORD // num_masks
        mask = sum((index >= later * cells_per_mask for later in range(1, num_masks)), jnp.zeros_like(index))
        return mask, index - mask * cells_per_mask, present


def nth_set_bit(word: jax.Array, rank: jax.Array) -> jax.Array:
    """The place of the set bit of a uint32 that has `rank` set bits below it."""
    place = jnp.zeros_like(word)
    for width in (16, 8, 4, 2, 1):
        below = lax.population_count(word & ((np.uint32(1) << (place + width)) - 1)).astype(jnp.int32)
        place = jnp.where(below <= rank, place + width, place)
    return place.astype(jnp.int32)


def materialize(tree: Any) -> Any:
    """Make XLA compute these arrays once. It may otherwise fuse them into every reader, and repeat them."""

    def on_cpu(tree: Any) -> Any:
        # The CPU compiler drops a plain barrier before it fuses, but cannot see through a loop.
        def never(_: Any) -> jax.Array:
            return lax.optimization_barrier(jnp.bool_(False))

        def changed(leaf: jax.Array) -> jax.Array:
            return ~leaf if leaf.dtype == bool else -leaf

        return lax.while_loop(never, lambda tree: jax.tree.map(changed, tree), tree)

    return lax.platform_dependent(tree, cpu=on_cpu, default=lax.optimization_barrier)


def materialize_on_cpu(tree: Any) -> Any:
    """For what is cheap to compute, which an accelerator would rather repeat than store."""
    return tree if on_accelerator() else materialize(tree)
