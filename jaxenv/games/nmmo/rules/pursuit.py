"""The NPCs' A* search, with the original's ties and its limit.

There is no heap. A search keeps a word for each entry that it has popped, with a bit for each neighbour that
it pushed and has not popped yet. One pass over those words finds the least entry that waits, and which
neighbours were reached before. A stale entry is popped, and counts towards the limit, as in the original.
"""

from functools import partial, reduce
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.games.nmmo.config.constants import COL_STEP, ROW_STEP
from jaxenv.games.nmmo.config.vocabulary import Direction
from jaxenv.games.nmmo.state.geometry import Ints, has_bit, is_walkable, take_in_worlds
from jaxenv.kit import across_slots, chunk_for, on_accelerator, repeat_while, update_slots, varying_like

_ORDER = (Direction.NORTH, Direction.WEST, Direction.SOUTH, Direction.EAST)
_MOST_POPS = 99
# A short search comes first, since it does for most. Each stage is its limit of pops, and the N for which an
# accelerator's chunk holds one in N of all NPCs.
_STAGES = ((15, 24), (_MOST_POPS, 128))
_CPU_CHUNK = 32
_NONE = np.int32(2**31 - 1)  # a word that sorts after every entry
_UNKNOWN = -1  # in place of a Direction that has yet to be found

# Fields are packed with the most significant key highest, so that comparing words compares the keys in turn.
_BIAS = 128  # makes a signed offset a byte
_BYTE = 0xFF
_DIRECTION_MASK = 0b111  # the first step is lowest in both kinds of word
_EXCESS_SHIFT, _ROW_SHIFT, _COL_SHIFT = 19, 11, 3  # in an entry
_FURTHER_SHIFT, _COST_SHIFT, _ORDER_SHIFT = 21, 12, 3  # in a `_nearness`
_WAITING_BITS = len(_ORDER)  # below an entry that was popped, one for each neighbour


class _Entry(NamedTuple):
    """A path to a tile. Packed into a word, it sorts as it does in the original's heap."""

    excess: Any  # the estimate of the whole path, above the straight distance
    row: Any  # from the start
    col: Any
    first: Any  # Direction

    def packed(self) -> jax.Array:
        return (
            (self.excess << _EXCESS_SHIFT)
            | ((self.row + _BIAS) << _ROW_SHIFT)
            | ((self.col + _BIAS) << _COL_SHIFT)
            | self.first
        )

    @classmethod
    def unpacked(cls, word: jax.Array) -> Self:
        return cls(
            excess=word >> _EXCESS_SHIFT,
            row=((word >> _ROW_SHIFT) & _BYTE) - _BIAS,
            col=((word >> _COL_SHIFT) & _BYTE) - _BIAS,
            first=word & _DIRECTION_MASK,
        )


class _Goal(NamedTuple):
    """The place to reach, as offsets from the start."""

    row: jax.Array
    col: jax.Array

    def to_go(self, entry: _Entry) -> jax.Array:
        """The Manhattan distance that is left, which is the search's heuristic."""
        return jnp.abs(self.row - entry.row) + jnp.abs(self.col - entry.col)

    def step(self, entry: _Entry, direction: Direction) -> _Entry:
        """The path one tile longer. A step that leads away from the goal costs itself and one back."""
        down, right = ROW_STEP[direction], COL_STEP[direction]
        ahead = (self.row - entry.row) * down if down else (self.col - entry.col) * right
        return _Entry(
            excess=jnp.where(ahead > 0, entry.excess, entry.excess + 2),
            row=entry.row + down,
            col=entry.col + right,
            first=jnp.where(entry.first == Direction.STAY, np.int32(direction), entry.first),
        )


class _Search(NamedTuple):
    """`int32[search]` unless marked."""

    pops: jax.Array  # int32[]; so far
    over: jax.Array  # bool[search]
    least: jax.Array  # the entry to pop next, or _NONE
    popped: jax.Array  # int32[search, pop]; an entry, above a bit for each neighbour that waits; or 0
    latest: jax.Array  # the last pop's word, which the next pass writes into `popped`
    nearest: jax.Array  # the least `_nearness` of any entry that was pushed


class _Pursuits(NamedTuple):
    """The arguments of `first_steps`, which `across_slots` gives a world axis."""

    tiles: jax.Array
    pursues: jax.Array
    start: jax.Array
    goal: jax.Array


@jax.named_scope("npc_pursuit")
def first_steps(tiles: jax.Array, pursues: jax.Array, start: jax.Array, goal: jax.Array) -> jax.Array:
    """`int32[npc]`: the Direction in which each NPC sets out for its goal, or STAY.

    Args:
      tiles: `int8[row, col]`. The map.
      pursues: `bool[npc]`. Only these NPCs search.
      start: `int32[2, npc]`. Their rows and columns.
      goal: `int32[2, npc]`. Those of their targets.
    """
    return across_slots(_for_pursuers, _Pursuits(tiles, pursues, start, goal), None)


def _for_pursuers(of_worlds: _Pursuits, _: None) -> jax.Array:
    """Search for the pursuers of all worlds together, a chunk at a time."""
    tiles, pursues, start, goal = of_worlds

    def search(limit: int, _old: jax.Array, chosen: jax.Array) -> jax.Array:
        world, npc = jnp.divmod(chosen, pursues.shape[1])
        return _search(tiles, world, start[world, :, npc].T, goal[world, :, npc].T, limit)

    must_search = pursues & (start != goal).any(axis=1)
    steps = jnp.where(must_search, np.int32(_UNKNOWN), np.int32(Direction.STAY)).ravel()
    for limit, one_in in _STAGES:
        chunk = chunk_for(len(steps), _CPU_CHUNK, one_in)
        steps = update_slots(steps == _UNKNOWN, partial(search, limit), steps, chunk)
    return steps.reshape(pursues.shape)


def _search(tiles: jax.Array, world: jax.Array, start: jax.Array, end: jax.Array, limit: int) -> jax.Array:
    """The first step from each `start` to its `end`, or _UNKNOWN if it needs a higher `limit` of pops."""
    size = tiles.shape[-1]
    goal = _Goal(*(end - start))
    origin = _Entry(0, 0, 0, np.int32(Direction.STAY))
    straight = goal.to_go(origin)
    start_cell = start[0] * size + start[1]

    def is_open(entry: _Entry) -> jax.Array:
        cell = start_cell + entry.row * size + entry.col
        is_start = (entry.row == 0) & (entry.col == 0)
        return is_walkable(take_in_worlds(lax.collapse(tiles, 1, 3), world, cell)) & ~is_start

    def has_arrived(nearest: jax.Array) -> jax.Array:
        return (nearest >> _FURTHER_SHIFT) == _BIAS - straight

    def pop(search: _Search) -> _Search:
        popped, least, reached = _review(search, goal)
        here = _Entry.unpacked(search.least)
        nearest = search.nearest
        waiting = jnp.zeros_like(least)
        for bit, direction in enumerate(_ORDER):
            entry = goal.step(here, direction)
            is_new = ((reached >> bit) & 1) == 0
            is_pushed = ~search.over & is_open(entry) & is_new
            waiting |= is_pushed.astype(jnp.int32) << bit
            least = jnp.minimum(least, jnp.where(is_pushed, entry.packed(), _NONE))
            nearness = _nearness(entry, goal.to_go(entry) - straight, 4 * search.pops + bit + 1)
            nearest = jnp.minimum(nearest, jnp.where(is_pushed, nearness, _NONE))
        return _Search(
            pops=search.pops + 1,
            over=search.over | (least == _NONE) | has_arrived(nearest),
            least=least,
            popped=popped,
            latest=(search.least << _WAITING_BITS) | waiting,
            nearest=nearest,
        )

    search = _Search(
        pops=jnp.int32(0),
        over=jnp.zeros(len(world), bool),
        least=jnp.full(len(world), origin.packed(), jnp.int32),
        popped=jnp.zeros((len(world), limit), jnp.int32),
        latest=jnp.zeros(len(world), jnp.int32),
        nearest=jnp.full(len(world), _nearness(origin, 0, 0), jnp.int32),
    )
    if on_accelerator():
        # Of many searches some reach the limit anyway, and a loop of known length never waits for the host.
        search = lax.fori_loop(0, limit, lambda _, each: pop(each), varying_like(search, tiles, world, start))
    else:
        search = repeat_while(
            lambda each: (each.pops < limit) & ~each.over.all(), pop, search, tiles, world, start
        )
    step = search.nearest & _DIRECTION_MASK
    cut_short = step if limit == _MOST_POPS else np.int32(_UNKNOWN)
    unless_arrived = jnp.where(search.over, np.int32(Direction.STAY), cut_short)
    return jnp.where(has_arrived(search.nearest), step, unless_arrived)


def _nearness(entry: _Entry, further: Ints, order: Ints) -> jax.Array:
    """Sorts by how much `further` from the goal than the start is, then by cost, then by `order` of push."""
    return (
        ((further + _BIAS) << _FURTHER_SHIFT)
        | (entry.excess << _COST_SHIFT)
        | (order << _ORDER_SHIFT)
        | entry.first
    )


class _Review(NamedTuple):
    """What the earlier pops say about the entry that is popped now."""

    popped: jax.Array  # int32[search, pop]; without the bit for that entry
    least: jax.Array  # int32[search]; the least of the other entries that wait
    reached: jax.Array  # int32[search]; a bit for each of its neighbours that was reached at no higher cost


def _review(search: _Search, goal: _Goal) -> _Review:
    """The one pass over the entries that were popped before `search.least`."""
    goal = _Goal(goal.row[:, None], goal.col[:, None])
    taken = search.least[:, None]
    is_latest = np.arange(search.popped.shape[1], dtype=np.int32) == search.pops - 1
    words = jnp.where(is_latest, search.latest[:, None], search.popped)
    here = _Entry.unpacked(taken)
    earlier = _Entry.unpacked(words >> _WAITING_BITS)
    no_dearer = earlier.excess - goal.to_go(earlier) <= here.excess - goal.to_go(here)
    popped = words
    waiting, reached = [], []
    for bit, direction in enumerate(_ORDER):
        pushed = goal.step(earlier, direction).packed()
        waits = has_bit(words, bit)
        popped = jnp.where(pushed == taken, popped & ~(1 << bit), popped)
        waiting.append(jnp.where(waits & (pushed != taken), pushed, _NONE))
        neighbour = goal.step(here, direction)
        is_beside = jnp.abs(neighbour.row - earlier.row) + jnp.abs(neighbour.col - earlier.col) == 1
        reached.append((is_beside & no_dearer).astype(jnp.int32) << bit)
    least, any_reached = lax.reduce(
        (reduce(jnp.minimum, waiting), reduce(jnp.bitwise_or, reached)),
        (_NONE, np.int32(0)),
        lambda a, b: (jnp.minimum(a[0], b[0]), a[1] | b[1]),
        (1,),
    )
    return _Review(popped, least, any_reached)
