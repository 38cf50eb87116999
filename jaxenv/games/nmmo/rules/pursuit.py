"""The NPCs' A* search, with the original's ties and its limit."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.core.grids import reduce_together, take
from jaxenv.core.slots import across_slots, chunk_for, repeat_while, update_slots
from jaxenv.games.nmmo.config import COL_STEP, ROW_STEP, Direction
from jaxenv.games.nmmo.state.geometry import is_walkable

_MOST_POPS, _FIRST_POPS = 99, 15
_ORDER = np.array([Direction.NORTH, Direction.WEST, Direction.SOUTH, Direction.EAST], np.int32)
_NONE = np.int32(2**31 - 1)
_UNKNOWN = -1
_CPU_CHUNK = 32


def first_steps(tiles: jax.Array, pursues: jax.Array, start: jax.Array, goal: jax.Array) -> jax.Array:
    """A Direction for each NPC that pursues. Places are `int32[2, npc]`."""
    return across_slots(_for_pursuers, (tiles, pursues, start, goal), None)


def _for_pursuers(of_worlds: Any, _: None) -> jax.Array:
    """Lists the pursuers of all worlds. A short search comes first, since it does for most."""
    tiles, pursues, start, goal = of_worlds
    steps = jnp.where(
        pursues & (start != goal).any(axis=1), np.int32(_UNKNOWN), np.int32(Direction.STAY)
    ).ravel()
    for pops in (_FIRST_POPS, _MOST_POPS):

        def search(_old: jax.Array, chosen: jax.Array, pops: int = pops) -> jax.Array:
            world, npc = jnp.divmod(chosen, pursues.shape[1])
            return _search(tiles, world, start[world, :, npc].T, goal[world, :, npc].T, pops)

        steps = update_slots(steps == _UNKNOWN, search, steps, chunk_for(len(steps), _CPU_CHUNK, 32))
    return steps.reshape(pursues.shape)


def _search(tiles: jax.Array, world: jax.Array, start: jax.Array, goal: jax.Array, pops: int) -> jax.Array:
    """The heap is a list with four places for each pop, `[search, entry]`.

    An entry is one word that sorts as the heap does: the estimate of the whole path above the straight
    distance, the offsets from the start, and the first step. A stale entry is popped as in the original.
    """
    size, count = tiles.shape[-1], len(world)
    down, right = (goal - start)[:, :, None]
    straight = jnp.abs(down) + jnp.abs(right)

    def entry(excess: Any, row: Any, col: Any, first: Any) -> jax.Array:
        return excess << 19 | (row + 128) << 11 | (col + 128) << 3 | first

    def to_go(row: jax.Array, col: jax.Array) -> jax.Array:
        return jnp.abs(down - row) + jnp.abs(right - col)

    def pop(carry: Any) -> Any:
        done, over, popped, heap, known, best = carry
        excess, row, col, first = (
            popped[:, None] >> shift & mask for shift, mask in ((19, 4095), (11, 255), (3, 255), (0, 7))
        )
        row, col = row - 128, col - 128
        rows, cols = row + ROW_STEP[_ORDER], col + COL_STEP[_ORDER]
        excess = excess + 1 + to_go(rows, cols) - to_go(row, col)
        pushes = entry(excess, rows, cols, jnp.where(done == 0, _ORDER, first))
        cell = (world[:, None] * size + start[0, :, None] + rows) * size + start[1, :, None] + cols
        no_dearer = [
            ((known ^ push[:, None]) & 0x7FFF8 == 0) & (known >> 19 <= push[:, None] >> 19)
            for push in pushes.T
        ]
        is_old = jnp.stack(reduce_together(no_dearer, False, lax.bitwise_or), axis=1)
        is_new = ~over[:, None] & is_walkable(take(tiles.ravel(), cell)) & ~is_old
        pushes = jnp.where(is_new, pushes, _NONE)
        # By nearness to the goal, then by cost, then the earliest.
        nearness = (to_go(rows, cols) - straight + 128) << 21 | excess << 12
        nearness |= (4 * done + 1 + np.arange(4, dtype=np.int32)) << 3 | pushes & 7
        best = jnp.minimum(best, jnp.where(is_new, nearness, _NONE).min(axis=1))
        heap = jnp.where(heap == popped[:, None], _NONE, heap)
        heap, known = (
            lax.dynamic_update_slice_in_dim(each, pushes, 4 * done + 4, 1) for each in (heap, known)
        )
        popped = heap.min(axis=1)
        return done + 1, over | (popped == _NONE) | has_arrived(best), popped, heap, known, best

    def has_arrived(best: jax.Array) -> jax.Array:
        return (best >> 21) - 128 + straight[:, 0] == 0

    origin = jnp.full(count, entry(0, 0, 0, Direction.STAY), jnp.int32)
    heap = jnp.where(np.arange(4 * pops + 4) == 0, origin[:, None], _NONE)
    best = jnp.full(count, 128 << 21 | Direction.STAY, jnp.int32)
    carry = (jnp.int32(0), jnp.zeros(count, bool), origin, heap, heap, best)
    _, over, *_, best = repeat_while(
        lambda carry: (carry[0] < pops) & ~carry[1].all(), pop, carry, tiles, world, start
    )
    cut_short = best & 7 if pops == _MOST_POPS else np.int32(_UNKNOWN)
    return jnp.where(has_arrived(best), best & 7, jnp.where(over, np.int32(Direction.STAY), cut_short))
