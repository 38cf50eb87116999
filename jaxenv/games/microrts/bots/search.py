"""The original's path search, which does not always find a shortest path.

Its A* takes the newest of equal candidates and never improves a cell once seen. Every step changes cost plus
heuristic by 0 or 2, so two stacks replace the priority queue: `now`, and `later` for steps away from the
goal.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.games.microrts.bots.scene import count, is_cell
from jaxenv.games.microrts.config.units import DX, DY
from jaxenv.games.microrts.state.geometry import AROUND_DX, AROUND_DY, beside, cell_at, coordinates
from jaxenv.kit import materialize, materialize_on_cpu, on_accelerator, put, rarely, repeat_while, take

NO_STEP = -1

# An entry of a stack is `(cell << _LABEL_BITS) | label`, whose label is the first direction of the way
# to that cell. The start has no direction yet.
_LABEL_BITS = 3
_LABEL_MASK = 2**_LABEL_BITS - 1
START, EMPTY = 4, -1
# In `links`, a cell on a stack holds the entry below it.
UNSEEN, BLOCKED = -2, -3

_QUICK_POPS = 24  # most searches end within this, and on a CPU only the rest go on
_POPS_AT_ONCE = 32  # on an accelerator, before the slots whose search is over turn to their next unit
_UNROLLED_POPS = 4
_POCKET_DEPTH = 8  # steps from the goal; a deeper pocket is left to the search


class Route(NamedTuple):
    """From the cell `start` to any free cell within `reach` of the goal. Every field is `int32[]`."""

    start: jax.Array
    """The cell of the unit."""

    goal_x: jax.Array
    """The goal's column."""

    goal_y: jax.Array
    """The goal's row."""

    reach: jax.Array
    """A Euclidean distance, in cells."""


class Search(NamedTuple):
    """A search that can be paused between any two pops."""

    links: jax.Array
    """`int32[H, W]`. Both stacks, as linked lists through their cells. Other cells are UNSEEN or BLOCKED."""

    now: jax.Array
    """`int32[]`. The top entry of the stack that is being emptied, or EMPTY once the search is over."""

    later: jax.Array
    """`int32[]`. The top entry of the other stack."""

    step: jax.Array
    """`int32[]`. The answer: the route's first direction, or NO_STEP."""

    @property
    def is_over(self) -> jax.Array:
        """Whether it has arrived or failed."""
        return self.now == EMPTY


class _Counted(NamedTuple):
    pops: jax.Array  # int32[]
    search: Search


def no_search(free: jax.Array) -> Search:
    """A search through the `free` cells that is over, and found nothing."""
    links = jnp.where(free, np.int32(UNSEEN), np.int32(BLOCKED))
    return Search(links, jnp.int32(EMPTY), jnp.int32(EMPTY), jnp.int32(NO_STEP))


def start_search(wanted: jax.Array, free: jax.Array, route: Route) -> Search:
    """A search that has not popped yet, or if it is not `wanted` one that is over."""
    wanted &= count(free & _within_reach(free.shape, route))[0] > 0
    return no_search(free)._replace(now=jnp.where(wanted, _entry(route.start, START), EMPTY))


@jax.named_scope("path_search")
def continue_search(search: Search, route: Route) -> Search:
    """A CPU finishes it. An accelerator takes a few pops, so that no slot waits for another's long search."""
    if on_accelerator():
        search = _end_if_cut_off(search, route)
        return lax.fori_loop(
            0, _POPS_AT_ONCE, lambda _, search: _pop(search, route), search, unroll=_UNROLLED_POPS
        )

    def finish(search: Search, route: Route) -> Search:
        return _pop_at_most(search.links.size, _end_if_cut_off(search, route), route)

    search = rarely(~search.is_over, partial(_pop_at_most, _QUICK_POPS), search, route, one_in=8)
    return rarely(~search.is_over, finish, search, route)


def first_step(wanted: jax.Array, free: jax.Array, route: Route, *, has_path: bool = False) -> jax.Array:
    """A whole search: the first direction of a way through the `free` cells, or NO_STEP.

    Args:
        wanted: `bool[]`. If it is false, nothing is searched.
        free: `bool[H, W]`.
        route: Where to go.
        has_path: A promise that there is a way, which saves compiling the shortcuts for searches that fail.
    """
    search = start_search(wanted, free, route)
    if on_accelerator():
        go_on = partial(continue_search, route=route)
        return repeat_while(lambda search: ~search.is_over, go_on, search, route).step
    return (_pop_at_most(free.size, search, route) if has_path else continue_search(search, route)).step


def _entry(cell: jax.Array, label: jax.Array | int) -> jax.Array:
    return (cell << _LABEL_BITS) | label


def _within_reach(shape: tuple[int, ...], route: Route) -> jax.Array:
    y, x = np.indices(shape, np.int32)
    return (x - route.goal_x) ** 2 + (y - route.goal_y) ** 2 <= route.reach**2


def _end_if_cut_off(search: Search, route: Route) -> Search:
    """Ends a search whose goal lies in a small pocket, where it would fail only after visiting every cell."""
    start = is_cell(search.links, route.start)
    passable = (search.links != BLOCKED) | start

    def grown(pocket: jax.Array) -> jax.Array:
        return materialize(pocket | (beside(pocket) & passable))

    pocket = passable & _within_reach(start.shape, route)
    pocket = lax.fori_loop(1, _POCKET_DEPTH, lambda _, pocket: grown(pocket), pocket, unroll=on_accelerator())
    still_grows = grown(pocket) != pocket
    (ways_out,) = count(still_grows | (pocket & start))
    return search._replace(now=jnp.where(ways_out > 0, search.now, EMPTY))


def _pop_at_most(most_pops: int, search: Search, route: Route) -> Search:
    def goes_on(so_far: _Counted) -> jax.Array:
        return (so_far.pops < most_pops) & ~so_far.search.is_over

    def pop(so_far: _Counted) -> _Counted:
        return _Counted(so_far.pops + 1, _pop(so_far.search, route))

    return repeat_while(goes_on, pop, _Counted(jnp.int32(0), search), route).search


def _pop(search: Search, route: Route) -> Search:
    """Takes the top entry and pushes its unseen neighbours. A search that is over stays as it is."""
    shape = search.links.shape
    links = search.links.ravel()
    cell = search.now >> _LABEL_BITS
    label = search.now & _LABEL_MASK
    x, y = coordinates(cell, shape[1])
    dx, dy = route.goal_x - x, route.goal_y - y
    arrived = ~search.is_over & (dx * dx + dy * dy <= route.reach * route.reach)
    goes_on = ~search.is_over & ~arrived

    cells = materialize_on_cpu(cell_at(shape, x + AROUND_DX, y + AROUND_DY))
    found = take(links, cells)
    pushed = goes_on & (cells[:4] >= 0) & (found[:4] == UNSEEN)
    now = jnp.where(label == START, EMPTY, found[4])
    later = search.later
    below = []
    for direction in range(4):
        closer = dx * DX[direction] + dy * DY[direction] > 0
        entry = _entry(cells[direction], jnp.where(label == START, direction, label))
        below.append(jnp.where(closer, now, later))
        now = jnp.where(pushed[direction] & closer, entry, now)
        later = jnp.where(pushed[direction] & ~closer, entry, later)
    # When `now` runs out, `later` takes its place.
    now, later = jnp.where(now == EMPTY, later, now), jnp.where(now == EMPTY, EMPTY, later)

    # One array, because XLA would repeat the work above for each separate result.
    tops = [jnp.where(goes_on, now, EMPTY), later, jnp.where(arrived, label, search.step)]
    results = materialize(jnp.stack([*jnp.where(pushed, cells[:4], -1), *below, *tops]))
    places, below, tops = results[:4], results[4:8], results[8:]
    return Search(put(links, places, below, places >= 0).reshape(shape), *tops)
