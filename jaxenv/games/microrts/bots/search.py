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

from jaxenv.core.grids import materialize, put, take
from jaxenv.core.slots import rarely, repeat_while
from jaxenv.games.microrts.bots.scene import count
from jaxenv.games.microrts.config.units import DX, DY
from jaxenv.games.microrts.state.geometry import AROUND_DX, AROUND_DY, cell_at, coordinates

NO_STEP = -1
_QUICK_POPS = 24  # most searches end within this, and only the rest go on

# An entry of a stack is `cell << 3 | first direction`. The start has no direction yet.
_START, _EMPTY = 4, -1
# In `links`, a cell on a stack holds the entry below it.
_UNSEEN, _BLOCKED = -2, -3


class _Search(NamedTuple):
    links: jax.Array  # int32[H, W]
    now: jax.Array  # int32[]; the top entry, or _EMPTY once the search is over
    later: jax.Array  # int32[]
    step: jax.Array  # int32[]; the answer


def first_step(
    wanted: jax.Array,
    free: jax.Array,
    start: jax.Array,
    goal_x: jax.Array,
    goal_y: jax.Array,
    reach: jax.Array,
) -> jax.Array:
    """The first direction of a way through `free` cells to within `reach` of the goal, or NO_STEP."""
    # A goal that is surrounded is the usual reason for a search to fail, after it has visited every cell.
    y, x = np.indices(free.shape, np.int32)
    wanted &= count(free & ((x - goal_x) ** 2 + (y - goal_y) ** 2 <= reach**2))[0] > 0
    links = jnp.where(free, np.int32(_UNSEEN), np.int32(_BLOCKED))
    search = _Search(
        links, jnp.where(wanted, start << 3 | _START, _EMPTY), jnp.int32(_EMPTY), jnp.int32(NO_STEP)
    )
    search = rarely(wanted, partial(_run, _QUICK_POPS), search, goal_x, goal_y, reach, one_in=8)
    return rarely(search.now != _EMPTY, partial(_run, free.size), search, goal_x, goal_y, reach).step


def _run(most_pops: int, search: _Search, goal_x: jax.Array, goal_y: jax.Array, reach: jax.Array) -> _Search:
    shape = search.links.shape

    def pop(carry: tuple[jax.Array, _Search]) -> tuple[jax.Array, _Search]:
        pops, (links, now, later, step) = carry
        cell, label = now >> 3, now & 7
        x, y = coordinates(cell, shape[1])
        dx, dy = goal_x - x, goal_y - y
        arrived = (now != _EMPTY) & (dx * dx + dy * dy <= reach * reach)
        goes_on = (now != _EMPTY) & ~arrived

        cells = materialize(cell_at(shape, x + AROUND_DX, y + AROUND_DY))
        found = take(links, cells)
        pushed = goes_on & (cells[:4] >= 0) & (found[:4] == _UNSEEN)
        now, below = jnp.where(label == _START, _EMPTY, found[4]), []
        for direction in range(4):
            closer = dx * DX[direction] + dy * DY[direction] > 0
            entry = cells[direction] << 3 | jnp.where(label == _START, direction, label)
            below.append(jnp.where(closer, now, later))
            now = jnp.where(pushed[direction] & closer, entry, now)
            later = jnp.where(pushed[direction] & ~closer, entry, later)
        now, later = jnp.where(now == _EMPTY, later, now), jnp.where(now == _EMPTY, _EMPTY, later)

        # One array, because XLA would repeat the work above for each separate result.
        results = materialize(
            jnp.stack([*below, jnp.where(goes_on, now, _EMPTY), later, jnp.where(arrived, label, step)])
        )
        return pops + 1, _Search(put(links, cells[:4], results[:4], pushed), *results[4:])

    start = (jnp.int32(0), search._replace(links=search.links.ravel()))
    _, search = repeat_while(
        lambda carry: (carry[0] < most_pops) & (carry[1].now != _EMPTY), pop, start, goal_x
    )
    return search._replace(links=search.links.reshape(shape))
