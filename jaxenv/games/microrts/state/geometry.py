"""Neighbours of listed cells. A cell is its index `y * W + x` in planes of the padded shape `(H, W)`."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.microrts.config.units import ATTACK_SIDE, DX, DY, MAX_RANGE, ActionType
from jaxenv.games.microrts.state import words
from jaxenv.kit import materialize, take

CHUNK = 16  # units handled per turn of a loop

# The four directions along a leading axis, to broadcast against a list of cells.
EACH_DIRECTION = np.arange(4, dtype=np.int32)[:, None]
# The four neighbours, and then the cell itself.
AROUND_DX, AROUND_DY = (np.append(steps, np.int32(0)) for steps in (DX, DY))


def _quotient(value: jax.Array, divisor: int, bits: int) -> jax.Array:
    """`value // divisor`, by a product with the reciprocal, which unlike a division fuses and vectorises.

    The reciprocal is rounded up to `bits` binary places, so `value` must be small: `value * divisor` up to
    `2**bits` is always safe.
    """
    reciprocal = math.ceil(2**bits / divisor)
    return (value * reciprocal) >> bits


def coordinates(cell: jax.Array, width: int) -> tuple[jax.Array, jax.Array]:
    """`(x, y)` of cells, on a board of up to 128x128."""
    y = _quotient(cell, width, bits=22)
    return cell - y * width, y


def step_of(direction: Any) -> tuple[Any, Any]:
    """`(dx, dy)` of up, right, down or left."""
    horizontal = direction & 1  # right is 1 and left is 3
    return horizontal * (2 - direction), (1 - horizontal) * (direction - 1)


def offset_of(order: jax.Array) -> tuple[jax.Array, jax.Array]:
    """`(dx, dy)` of the cell at which an order other than a wait aims."""
    is_attack = words.ACTION.get(order) == ActionType.ATTACK
    target = words.TARGET.get(order)
    row = _quotient(target, ATTACK_SIDE, bits=8)  # for 7, eight bits are exact up to 84
    column = target - ATTACK_SIDE * row
    dx, dy = step_of(words.DIRECTION.get(order))
    return jnp.where(is_attack, column - MAX_RANGE, dx), jnp.where(is_attack, row - MAX_RANGE, dy)


def cell_at(shape: tuple[int, ...], x: jax.Array, y: jax.Array) -> jax.Array:
    """The cell `(x, y)`, or -1 off the board."""
    height, width = shape
    return jnp.where((x >= 0) & (x < width) & (y >= 0) & (y < height), y * width + x, -1)


def read(plane: jax.Array, cell: jax.Array, outside: int | np.uint32 = 0) -> jax.Array:
    """A plane of words at listed cells, and `outside` for the cell -1."""
    return jnp.where(cell >= 0, take(plane.ravel(), cell), np.uint32(outside))


def read_unit(units: jax.Array, x: jax.Array, y: jax.Array) -> jax.Array:
    """The unit word at `(x, y)`. Off the board there is wall."""
    return read(units, cell_at(units.shape, x, y), words.WALL.put(1))


def players_before(planes: jax.Array) -> np.ndarray:
    """0 and 1 on a new leading axis, to broadcast against `planes`."""
    return np.arange(2, dtype=np.int32).reshape(2, *[1] * planes.ndim)


def direction_of(dx: jax.Array, dy: jax.Array) -> jax.Array:
    """The inverse of `step_of`."""
    return jnp.where(dx == 0, 1 + dy, 2 - dx)


def beside(plane: jax.Array) -> jax.Array:
    """`bool[H, W]`: the cells that have a true cell of `plane` among their four neighbours."""
    padded = jnp.pad(plane, 1)
    return padded[:-2, 1:-1] | padded[2:, 1:-1] | padded[1:-1, :-2] | padded[1:-1, 2:]


def at_destinations(orders: jax.Array, marks: jax.Array | int) -> jax.Array:
    """`marks`, from 1 to 3, each carried to the cell that its unit's order claims. Other cells hold 0."""
    height, width = orders.shape[-2:]
    # A byte has two bits for each direction, so one plane serves all four shifts below.
    claims = words.claims_cell(orders) * (marks << (2 * words.DIRECTION.get(orders)))
    padded = materialize(jnp.pad(claims.astype(jnp.uint8), [(0, 0)] * (orders.ndim - 2) + [(1, 1)] * 2))
    claimed = jnp.uint8(0)
    for direction in range(4):
        dx, dy = step_of(direction)
        neighbours = padded[..., 1 - dy : 1 - dy + height, 1 - dx : 1 - dx + width]
        claimed |= (neighbours >> (2 * direction)) & 0b11
    return claimed.astype(jnp.int32)


def cell_indices(plane: jax.Array) -> np.ndarray:
    """Each cell's own index, in the shape of `plane`."""
    return np.arange(plane.size, dtype=np.int32).reshape(plane.shape)


def aimed_cells(orders: jax.Array) -> jax.Array:
    """For a plane of running orders other than waits, the cell at which each aims."""
    dx, dy = offset_of(orders)
    return cell_indices(orders) + dy * orders.shape[1] + dx
