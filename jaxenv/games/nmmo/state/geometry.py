"""Places on the map."""

from typing import TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config.constants import COL_STEP, ROW_STEP, UNWALKABLE
from jaxenv.games.nmmo.config.vocabulary import Direction, Material
from jaxenv.kit import larger_magnitude, take

Ints: TypeAlias = jax.Array | np.ndarray | int
"""Integers that may be traced, or known on the host."""

# A set of materials as the bits of one word is tested by a shift, where a table would need a gather.
_WALKABLE_BITS = sum(1 << material for material in Material if material not in UNWALKABLE)


def is_walkable(material: jax.Array) -> jax.Array:
    """Whether an entity can stand on each Material."""
    return has_bit(np.int32(_WALKABLE_BITS), material.astype(jnp.int32))


def has_bit(word: jax.Array | np.int32, bit: Ints) -> jax.Array:
    """Whether a set that is kept as the bits of a word holds the number `bit`."""
    return ((word >> bit) & 1) == 1


def distance(row: Ints, col: Ints, other_row: Ints, other_col: Ints) -> jax.Array:
    """The Chebyshev distance in tiles, by which sight and reach are measured."""
    return larger_magnitude(row - other_row, col - other_col)


def rings_from_centre(size: int) -> np.ndarray:
    """`int32[row, col]`: each tile's distance from the centre of a map of that side."""
    offsets = np.abs(np.arange(size, dtype=np.int32) - size // 2)
    return np.maximum(offsets[:, None], offsets)


def cells_around(size: int, row: jax.Array, col: jax.Array) -> jax.Array:
    """`int32[Direction, ...]`: the four neighbours of each place and the place itself, in the flattened
    map."""
    return row * size + col + (ROW_STEP * size + COL_STEP).reshape(-1, *[1] * row.ndim)


def materials_around(tiles: jax.Array, row: jax.Array, col: jax.Array) -> jax.Array:
    """`int8[Direction, ...]`: the Material to which each move from a place leads."""
    return take(tiles.ravel(), cells_around(len(tiles), row, col))


def take_in_worlds(values: jax.Array, world: jax.Array, index: jax.Array) -> jax.Array:
    """`values[world, index]`. An index outside its world reads some other entry."""
    worlds, length = values.shape[:2]
    if worlds * length > np.iinfo(np.int32).max:  # one index is quicker than two, but would wrap
        return values.at[world, index].get(mode="clip", wrap_negative_indices=False)
    return take(jax.lax.collapse(values, 0, 2), world * length + index)


def offsets_of(direction: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The change of row, and that of column, which each Direction makes."""

    def toward(forth: Direction, back: Direction) -> jax.Array:
        return (direction == forth).astype(jnp.int32) - (direction == back)

    return toward(Direction.SOUTH, Direction.NORTH), toward(Direction.EAST, Direction.WEST)


def pick(values: jax.Array, index: Ints) -> jax.Array:
    """`values[index[e], e]` for a short first axis, or zero if there is no such entry. It beats a gather."""
    chosen = index == np.arange(len(values), dtype=np.int32).reshape(-1, *[1] * (values.ndim - 1))
    if values.dtype == bool:
        return (chosen & values).any(axis=0)
    return jnp.where(chosen, values, 0).sum(axis=0, dtype=values.dtype)


def first_true(flags: jax.Array) -> jax.Array:
    """Along a short first axis, the first index that is true, or else the axis's length."""
    indices = np.arange(len(flags), dtype=np.int32).reshape(-1, *[1] * (flags.ndim - 1))
    return jnp.where(flags, indices, np.int32(len(flags))).min(axis=0)
