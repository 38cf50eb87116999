"""Places on the map."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config import COL_STEP, ROW_STEP, UNWALKABLE, Direction, Material
from jaxenv.kit import take

_WALKABLE_BITS = sum(1 << material for material in Material if material not in UNWALKABLE)


def is_walkable(material: jax.Array) -> jax.Array:
    return (np.int32(_WALKABLE_BITS) >> material.astype(jnp.int32) & 1) == 1


def distance(row: Any, col: Any, other_row: Any, other_col: Any) -> jax.Array:
    return jnp.maximum(jnp.abs(row - other_row), jnp.abs(col - other_col))


def rings_from_centre(size: int) -> np.ndarray:
    """`[row, col]`."""
    offsets = np.abs(np.arange(size, dtype=np.int32) - size // 2)
    return np.maximum(offsets[:, None], offsets)


def cells_around(size: int, row: jax.Array, col: jax.Array) -> jax.Array:
    """`[Direction, ...]`: indices into the flattened map."""
    return row * size + col + (ROW_STEP * size + COL_STEP).reshape(-1, *[1] * row.ndim)


def materials_around(tiles: jax.Array, row: jax.Array, col: jax.Array) -> jax.Array:
    """`[Direction, ...]`."""
    return take(tiles.ravel(), cells_around(len(tiles), row, col))


def take_in_worlds(values: jax.Array, world: jax.Array, index: jax.Array) -> jax.Array:
    """`values[world, index]`. An index outside its world reads some other entry."""
    worlds, length = values.shape[:2]
    if worlds * length > np.iinfo(np.int32).max:  # one index is quicker than two, but would wrap
        return values.at[world, index].get(mode="clip", wrap_negative_indices=False)
    return take(jax.lax.collapse(values, 0, 2), world * length + index)


def offsets_of(direction: jax.Array) -> tuple[jax.Array, jax.Array]:
    def toward(forth: Direction, back: Direction) -> jax.Array:
        return (direction == forth).astype(jnp.int32) - (direction == back)

    return toward(Direction.SOUTH, Direction.NORTH), toward(Direction.EAST, Direction.WEST)


def pick(values: jax.Array, index: jax.Array) -> jax.Array:
    """`values[index[e], e]` for a short first axis, or zero if there is no such entry. It beats a gather."""
    chosen = index == np.arange(len(values), dtype=np.int32).reshape(-1, *[1] * (values.ndim - 1))
    if values.dtype == bool:
        return (chosen & values).any(axis=0)
    return jnp.where(chosen, values, 0).sum(axis=0, dtype=values.dtype)


def first_true(flags: jax.Array) -> jax.Array:
    """Along a short first axis, the first index that is true, or else the axis's length."""
    indices = np.arange(len(flags), dtype=np.int32).reshape(-1, *[1] * (flags.ndim - 1))
    return jnp.where(flags, indices, np.int32(len(flags))).min(axis=0)
