"""One breadth-first search of a player's window, which serves foraging, gathering and heading somewhere.

Arrays are `[tile, player]`. The window is flat, with a blocked column after each of its rows.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config.constants import COL_STEP, ROW_STEP
from jaxenv.games.nmmo.config.vocabulary import Direction, Material
from jaxenv.games.nmmo.state.geometry import is_walkable
from jaxenv.kit import repeat_while

EXPANSIONS = 99  # the tiles that one of the original's searches visits at most

_ORDER = (Direction.NORTH, Direction.WEST, Direction.SOUTH, Direction.EAST)
_LONGEST = 24  # steps of a path

# A path's rank is its length above its first steps, each a digit that is an index into `_ORDER`. So the lower
# rank is the path that a queue would reach first, and its top digit is the step to take now.
_DIGITS = 12
_DIGIT_BITS = 2
_DIGIT_MASK = 0b11
_LENGTH_SHIFT = _DIGIT_BITS * _DIGITS
_UNREACHED = np.int32(2**30)

_FOOD_SHIFT = 16  # food and water share a word, so that one selection carries both along a path
_WATER_MASK = 0xFFFF
_SUPPLY_BITS = 15  # that the most food or water needs


class Goals(NamedTuple):
    """What each player searches for."""

    food: jax.Array
    """`int32[player]`. The food that it sets out with."""

    water: jax.Array
    """`int32[player]`. The water that it sets out with."""

    material: jax.Array
    """`int32[player]`. The Material to gather, or NOBODY."""

    down: jax.Array
    """`int32[player]`. How many rows south of it lies the place to head for."""

    right: jax.Array
    """`int32[player]`. How many columns east of it that place lies."""


class Routes(NamedTuple):
    """The first Direction of each way, or STAY if there is none."""

    forage: jax.Array
    """`int32[player]`. It leads to the tile where the scarcer of food and water would be highest."""

    gather: jax.Array
    """`int32[player]`. It leads to the nearest tile of the material."""

    head: jax.Array
    """`int32[player]`. It leads to the reachable tile nearest to the place."""


class _Frontier(NamedTuple):
    depth: jax.Array  # int32[]; the layers so far
    grew: jax.Array  # bool[]; the last layer reached a new tile
    ranks: jax.Array  # int32[tile, player]; of the path to each tile, or _UNREACHED
    supplies: jax.Array  # int32[tile, player]; the food and water that are left on arrival


@jax.named_scope("bot_search")
def search(windows: jax.Array, goals: Goals, full: int, gather_within: int) -> Routes:
    """Find each player's three routes.

    Args:
      windows: `int8[player, row, col]`. The materials round each player.
      goals: What each searches for.
      full: The most food or water that a player holds.
      gather_within: Gathering gives up on a material that a queue would reach after more tiles than this.
    """
    side = windows.shape[-1]
    stride = side + 1
    radius = side // 2
    tiles = jnp.pad(windows, ((0, 0), (0, 0), (0, 1))).reshape(len(windows), -1).T
    down, right = np.indices((side, stride), np.int32).reshape(2, -1, 1) - radius

    def parents(values: jax.Array, outside: int | np.int32) -> list[jax.Array]:
        """For each direction of `_ORDER`, the value of the tile from which a step that way arrives."""
        padded = jnp.pad(values, ((stride, stride), (0, 0)), constant_values=outside)
        starts = (stride - ROW_STEP[each] * stride - COL_STEP[each] for each in _ORDER)
        return [padded[start : start + len(values)] for start in starts]

    walkable = is_walkable(tiles)
    sought = tiles == goals.material
    by_water = jnp.stack(parents(tiles == Material.WATER, False)).any(axis=0)
    gains = jnp.stack([tiles == Material.FOLIAGE, by_water]) * (full // 2)

    def next_layer(frontier: _Frontier) -> _Frontier:
        depth, _, ranks, supplies = frontier
        # The place value of this step's digit. Steps beyond the last digit are not remembered.
        digit = jnp.where(depth < _DIGITS, 1 << (_DIGIT_BITS * jnp.maximum(_DIGITS - 1 - depth, 0)), 0)
        best = jnp.full_like(ranks, _UNREACHED)
        carried = supplies
        from_parents = zip(
            parents(jnp.where(walkable, ranks, _UNREACHED), _UNREACHED), parents(supplies, 0), strict=True
        )
        for index, (rank, supply) in enumerate(from_parents):
            rank += (1 << _LENGTH_SHIFT) + index * digit
            carried = jnp.where(rank < best, supply, carried)
            best = jnp.minimum(best, rank)
        reached = (ranks == _UNREACHED) & (best < _UNREACHED) & (walkable | sought)
        food, water = (
            jnp.minimum(jnp.maximum(left - 1, 0) + gain, full)
            for left, gain in zip(_unpack_supplies(carried), gains, strict=True)
        )
        return _Frontier(
            depth=depth + 1,
            grew=reached.any(),
            ranks=jnp.where(reached, best, ranks),
            supplies=jnp.where(reached, _pack_supplies(food, water), supplies),
        )

    def goes_on(frontier: _Frontier) -> jax.Array:
        return (frontier.depth < _LONGEST) & frontier.grew

    start = _Frontier(
        depth=jnp.int32(0),
        grew=jnp.bool_(True),
        ranks=jnp.broadcast_to(jnp.where((down == 0) & (right == 0), 0, _UNREACHED), tiles.shape),
        supplies=jnp.broadcast_to(_pack_supplies(goals.food, goals.water), tiles.shape),
    )
    end = repeat_while(goes_on, next_layer, start, tiles)
    ranks = end.ranks
    depths = ranks >> _LENGTH_SHIFT
    stands = walkable & (ranks < _UNREACHED)

    def first_with_least(cost: jax.Array, among: jax.Array) -> jax.Array:
        least = jnp.where(among, cost, _UNREACHED).min(axis=0)
        return jnp.where(among & (cost == least), ranks, _UNREACHED).min(axis=0)

    # Foraging looks at whole layers, until it has seen more than EXPANSIONS tiles.
    layers = np.arange(_LONGEST, dtype=np.int32)[:, None, None]
    up_to = ((depths <= layers) & stands).sum(axis=1, dtype=jnp.int32)
    explored = stands & (depths <= (up_to <= EXPANSIONS).sum(axis=0, dtype=jnp.int32))
    food, water = _unpack_supplies(end.supplies)
    # The scarcer supply decides, and the other breaks ties.
    shortage = -(jnp.minimum(food, water) << _SUPPLY_BITS) - jnp.maximum(food, water)
    forage = first_with_least(shortage, explored & (depths > 0))
    gather = jnp.where(sought & (depths > 0), ranks, _UNREACHED).min(axis=0)
    gather = jnp.where((stands & (ranks < gather)).sum(axis=0) <= gather_within, gather, _UNREACHED)
    head = first_with_least(jnp.abs(down - goals.down) + jnp.abs(right - goals.right), stands)
    return Routes(*map(_first_step, (forage, gather, head)))


def _pack_supplies(food: jax.Array, water: jax.Array) -> jax.Array:
    return (food << _FOOD_SHIFT) | water


def _unpack_supplies(supplies: jax.Array) -> tuple[jax.Array, jax.Array]:
    return supplies >> _FOOD_SHIFT, supplies & _WATER_MASK


def _first_step(rank: jax.Array) -> jax.Array:
    top_digit = (rank >> (_LENGTH_SHIFT - _DIGIT_BITS)) & _DIGIT_MASK
    step = jnp.asarray(_ORDER, jnp.int32)[top_digit]
    return jnp.where((rank == 0) | (rank == _UNREACHED), np.int32(Direction.STAY), step)
