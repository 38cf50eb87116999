"""Tools for games in which few cells of a board do anything on a given step.

Rules then run on a short list of those cells. A longer list is taken a chunk at a time, so nothing is capped.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike

from jaxenv.kit.code_paths import on_accelerator

_WORD = 32  # bits
_WAYS = 16


def take(flat: Any, index: jax.Array) -> jax.Array:
    """`flat[index]`, on the first axis. An index outside the array, even -1, reads the nearest end."""
    return jnp.asarray(flat).at[index].get(mode="clip", wrap_negative_indices=False)


def put(
    flat: jax.Array, index: jax.Array, values: jax.Array, where: jax.Array, *, unique: bool = False
) -> jax.Array:
    """`flat` with `values` written at `index`, for the entries that `where` picks.

    Args:
        flat: `[cell, ...]`; the array to write into.
        index: `int32[entry]`; each entry's cell. An entry outside the array is dropped.
        values: `[entry, ...]`, or anything that broadcasts to that.
        where: `bool[entry]`.
        unique: A promise that no two picked entries have the same cell. Give it if `flat` has a type of under
            32 bits, because a GPU otherwise writes each element in a compare-and-swap loop.
    """
    # The entries that are left out go past the end.
    past_the_end: jax.Array | int = len(flat)
    if unique:  # they must not meet there either
        shape = jnp.broadcast_shapes(jnp.shape(index), jnp.shape(where))
        past_the_end = past_the_end + jnp.arange(math.prod(shape), dtype=jnp.int32).reshape(shape)
    places = flat.at[jnp.where(where, index, past_the_end)]
    return places.set(values, mode="drop", wrap_negative_indices=False, unique_indices=unique)


def reduce_together(
    operands: Sequence[jax.Array], identity: ArrayLike, combine: Callable[[jax.Array, jax.Array], jax.Array]
) -> tuple[jax.Array, ...]:
    """Reduce several arrays over their last axis in one pass. On a CPU that beats even a single `sum`.

    Args:
        operands: Arrays of one shape, `[..., entry]`.
        identity: The scalar that `combine` leaves any value unchanged by, such as 0 for a sum.
        combine: An associative function of two scalars, such as `lax.add`.

    Returns:
        One array for each operand, without its last axis.
    """
    inits = tuple(np.asarray(identity, operand.dtype) for operand in operands)
    axes = (operands[0].ndim - 1,)
    return lax.reduce(tuple(operands), inits, lambda a, b: tuple(map(combine, a, b)), axes)


class CellList(NamedTuple):
    """The true entries of some flat masks, mask after mask and in ascending order, stored as bits."""

    bits: jax.Array
    """`uint32[word]`; 32 cells in each word, from its lowest bit up. Each mask begins a new word."""

    ends: jax.Array
    """`int32[word]`; the number of entries up to and including each word."""

    @classmethod
    def of(cls, *masks: jax.Array) -> Self:
        """The list for one or more `masks`, each `bool[cell]` and all of one length."""
        chex.assert_rank(masks, 1)
        chex.assert_equal_shape(masks)
        bit_values = np.uint32(1) << np.arange(_WORD, dtype=np.uint32)
        padding = -len(masks[0]) % _WORD
        by_word = [jnp.pad(mask, (0, padding)).reshape(-1, _WORD) for mask in masks]
        words = reduce_together([cells * bit_values for cells in by_word], 0, lax.bitwise_or)
        bits = jnp.concatenate(words)
        return cls(bits, jnp.cumsum(_count_bits(bits), dtype=jnp.int32))

    @property
    def length(self) -> jax.Array:
        """`int32[]`; the number of entries."""
        return self.ends[..., -1]

    def cells_at(self, positions: jax.Array) -> jax.Array:
        """The cells at these `positions` of a long list of one mask, by a search 16 ways at a time."""
        words = len(self.ends)
        stride = _WAYS ** math.ceil(math.log(max(words, 2), _WAYS))
        ends = jnp.pad(self.ends, (0, stride - words), mode="edge")
        word = jnp.zeros_like(positions)
        while (stride := stride // _WAYS) > 0:
            candidates = take(ends[stride - 1 :: stride].reshape(-1, _WAYS), word)
            (earlier,) = reduce_together([(candidates <= positions[:, None]).astype(jnp.int32)], 0, lax.add)
            word = materialize(word * _WAYS + earlier)
        bits = take(self.bits, word)
        bits, rank = materialize((bits, positions - take(self.ends, word) + _count_bits(bits)))
        return word * _WORD + nth_set_bit(bits, rank)

    def chunk(
        self, start: jax.Array, size: int, num_masks: int = 1
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        """Some consecutive entries.

        Args:
            start: `int32[]`; the position in the list of the first one.
            size: How many to take.
            num_masks: How many masks the list was made of.

        Returns:
            mask: `int32[size]`; the number of each entry's mask.
            cell: `int32[size]`; its cell in that mask.
            present: `bool[size]`; false past the end of the list, where the mask and the cell are 0.
        """
        wanted = start + np.arange(size, dtype=np.int32)
        # Counting the words that end before an entry gives its word, and summing them gives its rank there.
        is_earlier = self.ends <= wanted[:, None]  # [size, word]
        counts = _count_bits(self.bits)
        word, skipped = reduce_together([is_earlier.astype(jnp.int32), is_earlier * counts], 0, lax.add)
        present = wanted < self.length
        word_start = word * _WORD
        bit = nth_set_bit(take(self.bits, word), wanted - skipped)
        index = materialize(jnp.where(present, word_start + bit, 0))

        # There are few masks, so comparisons are cheaper than a division.
        cells_per_mask = len(self.bits) * _WORD // num_masks
        mask = jnp.zeros_like(index)
        for later in range(1, num_masks):
            mask += index >= later * cells_per_mask
        return mask, index - mask * cells_per_mask, present


def nth_set_bit(word: jax.Array, rank: jax.Array) -> jax.Array:
    """The place, as `int32[...]` from 0 to 31, of the set bit of a word that has `rank` set bits below it.

    Args:
        word: `uint32[...]`.
        rank: `int32[...]`; less than the number of bits that are set.
    """
    # A binary search for the highest place that has at most `rank` set bits below it.
    place = jnp.zeros_like(word)
    for stride in (16, 8, 4, 2, 1):
        lower_bits = (np.uint32(1) << (place + stride)) - 1
        set_below = _count_bits(word & lower_bits)
        place = jnp.where(set_below <= rank, place + stride, place)
    return place.astype(jnp.int32)


def larger_magnitude(first: Any, second: Any) -> jax.Array:
    """`maximum(abs(first), abs(second))` for integers, which is the Chebyshev length of an offset.

    Use it in place of that expression. NVIDIA's assembler in CUDA 13.0 loses one of its two `abs`.
    """
    return jnp.asarray((abs(first + second) + abs(first - second)) >> 1)


def _count_bits(words: jax.Array) -> jax.Array:
    return lax.population_count(words).astype(jnp.int32)


def materialize(tree: Any) -> Any:
    """Make XLA compute these arrays once. It may otherwise fuse them into every reader, and repeat them."""

    def on_cpu(tree: Any) -> Any:
        # The CPU compiler drops a plain barrier before it fuses, but cannot see through a loop.
        def never(_: Any) -> jax.Array:
            return lax.optimization_barrier(jnp.bool_(False))

        # The body never runs. It changes every leaf, or XLA would take that leaf out of the loop.
        def changed(leaf: jax.Array) -> jax.Array:
            return ~leaf if leaf.dtype == bool else -leaf

        return lax.while_loop(never, lambda tree: jax.tree.map(changed, tree), tree)

    return lax.platform_dependent(tree, cpu=on_cpu, default=lax.optimization_barrier)


def materialize_on_cpu(tree: Any) -> Any:
    """`materialize` for what is cheap to compute, which an accelerator would rather repeat than store."""
    return tree if on_accelerator() else materialize(tree)
