"""One breadth-first search of a player's window, which serves foraging, gathering and heading somewhere.

Arrays are `[tile, player]`. The window is flat, with a blocked column after each of its rows.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config import COL_STEP, ROW_STEP, Direction, Material
from jaxenv.games.nmmo.state.geometry import is_walkable
from jaxenv.kit import repeat_while

EXPANSIONS = 99  # of the originals' searches

_ORDER = (Direction.NORTH, Direction.WEST, Direction.SOUTH, Direction.EAST)
_DIGITS = 12  # of a path that its rank remembers, in base 4 below its length
_UNREACHED = np.int32(2**30)
_LONGEST = 24


class Wishes(NamedTuple):
    """`int32[player]`."""

    food: jax.Array
    water: jax.Array
    material: jax.Array  # to gather
    down: jax.Array  # the place to head for
    right: jax.Array


class Routes(NamedTuple):
    """The first Direction of each way, or STAY if there is none."""

    forage: jax.Array
    gather: jax.Array
    head: jax.Array


def search(windows: jax.Array, wishes: Wishes, full: Any, gather_within: int) -> Routes:
    """`windows` is `[player, row, col]`, and `full` the most food or water. Gathering sees so many tiles."""
    side = windows.shape[-1]
    stride, radius = side + 1, side // 2
    tiles = jnp.pad(windows, ((0, 0), (0, 0), (0, 1))).reshape(len(windows), -1).T
    down, right = np.indices((side, stride), np.int32).reshape(2, -1, 1) - radius

    def parents(values: jax.Array, outside: Any) -> list[jax.Array]:
        """For each direction of `_ORDER`, the value of the tile from which a step that way arrives."""
        padded = jnp.pad(values, ((stride, stride), (0, 0)), constant_values=outside)
        starts = (stride - ROW_STEP[each] * stride - COL_STEP[each] for each in _ORDER)
        return [padded[start : start + len(values)] for start in starts]

    walkable, sought = is_walkable(tiles), tiles == wishes.material
    by_water = jnp.stack(parents(tiles == Material.WATER, False)).any(axis=0)
    gains = jnp.stack([tiles == Material.FOLIAGE, by_water]) * (full // 2)

    def next_layer(carry: Any) -> Any:
        depth, _, ranks, supplies = carry
        digit = jnp.where(depth < _DIGITS, 1 << 2 * jnp.maximum(_DIGITS - 1 - depth, 0), 0)
        best, carried = jnp.full_like(ranks, _UNREACHED), supplies
        from_parents = zip(
            parents(jnp.where(walkable, ranks, _UNREACHED), _UNREACHED), parents(supplies, 0), strict=True
        )
        for index, (rank, supply) in enumerate(from_parents):
            rank += (1 << 2 * _DIGITS) + index * digit
            best, carried = jnp.minimum(best, rank), jnp.where(rank < best, supply, carried)
        reached = (ranks == _UNREACHED) & (best < _UNREACHED) & (walkable | sought)
        food, water = (
            jnp.minimum(jnp.maximum(left - 1, 0) + gain, full)
            for left, gain in zip((carried >> 16, carried & 0xFFFF), gains, strict=True)
        )
        return (
            depth + 1,
            reached.any(),
            jnp.where(reached, best, ranks),
            jnp.where(reached, food << 16 | water, supplies),
        )

    ranks = jnp.broadcast_to(jnp.where((down == 0) & (right == 0), 0, _UNREACHED), tiles.shape)
    carry = (
        jnp.int32(0),
        jnp.bool_(True),
        ranks,
        jnp.broadcast_to(wishes.food << 16 | wishes.water, tiles.shape),
    )
    *_, ranks, supplies = repeat_while(
        lambda carry: (carry[0] < _LONGEST) & carry[1], next_layer, carry, tiles
    )
    depths, stands = ranks >> 2 * _DIGITS, walkable & (ranks < _UNREACHED)

    def first_with_least(cost: jax.Array, among: jax.Array) -> jax.Array:
        least = jnp.where(among, cost, _UNREACHED).min(axis=0)
        return jnp.where(among & (cost == least), ranks, _UNREACHED).min(axis=0)

    up_to = ((depths <= np.arange(_LONGEST, dtype=np.int32)[:, None, None]) & stands).sum(
        axis=1, dtype=jnp.int32
    )
    explored = stands & (depths <= (up_to <= EXPANSIONS).sum(axis=0, dtype=jnp.int32))
    food, water = supplies >> 16, supplies & 0xFFFF
    forage = first_with_least(
        -(jnp.minimum(food, water) << 15) - jnp.maximum(food, water), explored & (depths > 0)
    )
    gather = jnp.where(sought & (depths > 0), ranks, _UNREACHED).min(axis=0)
    gather = jnp.where((stands & (ranks < gather)).sum(axis=0) <= gather_within, gather, _UNREACHED)
    head = first_with_least(jnp.abs(down - wishes.down) + jnp.abs(right - wishes.right), stands)
    return Routes(*map(_first_step, (forage, gather, head)))


def _first_step(rank: jax.Array) -> jax.Array:
    step = jnp.asarray(_ORDER, jnp.int32)[rank >> 2 * _DIGITS - 2 & 3]
    return jnp.where((rank == 0) | (rank == _UNREACHED), np.int32(Direction.STAY), step)
