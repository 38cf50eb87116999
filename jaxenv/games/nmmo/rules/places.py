"""Random places on which an entity can stand."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.state.geometry import first_true, is_walkable, pick
from jaxenv.kit import Dice, take

_TRIES = 24  # where half of an area is blocked, all fail once in ten million times


def open_places(
    tiles: jax.Array, corner: jax.Array, side: int, dice: Dice, purpose: str
) -> tuple[jax.Array, jax.Array]:
    """A random walkable tile in each of some squares, as `int32[2, square]`, and whether one was found.

    `corner` is `int32[2, square]`: the first row and column of each.
    """
    row, col = corner[:, None] + dice.below(side, purpose, 2, _TRIES, corner.shape[1])
    first = first_true(is_walkable(take(tiles.ravel(), row * len(tiles) + col)))
    return jnp.stack([pick(row, first), pick(col, first)]), first < _TRIES


def circle_of_teams(size: int, map_center: int, num_teams: int) -> np.ndarray:
    """`int32[team, 2]`: evenly spaced places halfway from the centre to the edge of a map of that size."""
    angles = np.linspace(0, 2 * np.pi, num_teams, endpoint=False)
    offsets = map_center // 4 * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return size // 2 + offsets.astype(np.int32)


def edge_ring(border: int, map_center: int) -> np.ndarray:
    """`int32[tile, 2]`: the original's list of edge tiles, which has the first corner twice and the opposite
    one never."""
    low, high = border, border + map_center
    forth = np.arange(low, high, dtype=np.int32)
    sides = (low, forth), (forth, high), (high, forth[::-1]), (forth[::-1], low)
    return np.concatenate([np.stack(np.broadcast_arrays(*side), axis=1) for side in sides]).astype(np.int32)
