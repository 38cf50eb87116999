"""Neighbours of listed cells. A cell is its index `y * W + x` in planes of the padded shape `(H, W)`."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.microrts.config.units import DX, DY, ActionType
from jaxenv.games.microrts.state import words
from jaxenv.kit import materialize, take

CHUNK = 16  # units handled per turn of a loop

# The four directions along a leading axis, to broadcast against a list of cells.
EACH_DIRECTION = np.arange(4, dtype=np.int32)[:, None]
# The four neighbours, and then the cell itself.
AROUND_DX, AROUND_DY = (np.append(steps, np.int32(0)) for steps in (DX, DY))


def coordinates(cell: jax.Array, width: int) -> tuple[jax.Array, jax.Array]:
    """`(x, y)`. The product is exact up to 128x128, and unlike a division it fuses and vectorises."""
    y = cell * -(-(2**22) // width) >> 22
    return cell - y * width, y


def step_of(direction: Any) -> tuple[Any, Any]:
    """`(dx, dy)` of up, right, down or left."""
    odd = direction & 1
    return odd * (2 - direction), (1 - odd) * (direction - 1)


def offset_of(order: jax.Array) -> tuple[jax.Array, jax.Array]:
    """`(dx, dy)` of the cell at which an order other than a wait aims."""
    is_attack = words.ACTION.get(order) == ActionType.ATTACK
    target = words.TARGET.get(order)
    row = target * 37 >> 8  # target // 7, without a division
    dx, dy = step_of(words.DIRECTION.get(order))
    return jnp.where(is_attack, target - 7 * row - 3, dx), jnp.where(is_attack, row - 3, dy)


def cell_at(shape: tuple[int, ...], x: jax.Array, y: jax.Array) -> jax.Array:
    """The cell `(x, y)`, or -1 off the board."""
    height, width = shape
    return jnp.where((x >= 0) & (x < width) & (y >= 0) & (y < height), y * width + x, -1)


def read(plane: jax.Array, cell: jax.Array, outside: Any = 0) -> jax.Array:
    """A plane of words at listed cells, and `outside` for the cell -1."""
    return jnp.where(cell >= 0, take(plane.ravel(), cell), np.uint32(outside))


def read_unit(units: jax.Array, x: jax.Array, y: jax.Array) -> jax.Array:
    """The unit word at `(x, y)`. Off the board there is wall."""
    return read(units, materialize(cell_at(units.shape, x, y)), words.WALL.put(1))


def players_before(planes: jax.Array) -> np.ndarray:
    """0 and 1 on a new leading axis, to broadcast against `planes`."""
    return np.arange(2, dtype=np.int32).reshape(2, *[1] * planes.ndim)


def direction_of(dx: jax.Array, dy: jax.Array) -> jax.Array:
    """The inverse of `step_of`."""
    return jnp.where(dx == 0, 1 + dy, 2 - dx)


def at_destinations(orders: jax.Array, marks: Any) -> jax.Array:
    """`marks`, from 1 to 3, each carried to the cell that its unit's order claims. Other cells hold 0."""
    height, width = orders.shape[-2:]
    claims = words.claims_cell(orders) * (marks << 2 * words.DIRECTION.get(orders))
    padded = materialize(jnp.pad(claims.astype(jnp.uint8), [(0, 0)] * (orders.ndim - 2) + [(1, 1)] * 2))
    claimed = jnp.uint8(0)
    for direction in range(4):
        dx, dy = step_of(direction)
        claimed |= padded[..., 1 - dy : 1 - dy + height, 1 - dx : 1 - dx + width] >> 2 * direction & 3
    return claimed.astype(jnp.int32)


def cell_indices(plane: jax.Array) -> np.ndarray:
    return np.arange(plane.size, dtype=np.int32).reshape(plane.shape)


def aimed_cells(orders: jax.Array) -> jax.Array:
    """For a plane of running orders other than waits, the cell at which each aims."""
    dx, dy = offset_of(orders)
    return cell_indices(orders) + dy * orders.shape[1] + dx
