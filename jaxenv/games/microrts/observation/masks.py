"""The 78-column action mask.

Packed, a cell's mask is two uint32: columns 0 to 28 as the bits of the first, and in the second one bit for
each of the 28 attack targets that any unit can reach, in column order.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.games.microrts.config.units import (
    ACTION_SIZES,
    ATTACK_DISTANCE2,
    ATTACK_DX,
    ATTACK_DY,
    ATTACK_SIDE,
    DX,
    DY,
    MAX_RANGE,
    PRODUCER,
    UnitTable,
    UnitType,
)
from jaxenv.games.microrts.rules.orders import can_harvest, can_move, can_return, is_enemy
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.game_state import MicroRTSState
from jaxenv.games.microrts.state.geometry import CHUNK, EACH_DIRECTION, coordinates, read_unit, step_of
from jaxenv.kit import CellList, materialize, put, rarely, reduce_together, repeat_while, take

NUM_COLUMNS = sum(ACTION_SIZES)
FIRST_COLUMNS = np.cumsum((0, *ACTION_SIZES[:-1])).tolist()  # of each component
# The attack targets that lie within the longest range.
REACHABLE = np.flatnonzero((ATTACK_DISTANCE2 > 0) & (ATTACK_DISTANCE2 <= MAX_RANGE**2)).astype(np.int32)

# Each column's bit in the first word and in the second.
LOW_BITS, HIGH_BITS = np.zeros((2, NUM_COLUMNS), np.uint32)
LOW_BITS[: FIRST_COLUMNS[-1]] = 1 << np.arange(FIRST_COLUMNS[-1])
HIGH_BITS[FIRST_COLUMNS[-1] + REACHABLE] = 1 << np.arange(len(REACHABLE))

_TARGET_BITS = HIGH_BITS[FIRST_COLUMNS[-1] :]
_NEIGHBOUR_BITS = _TARGET_BITS.reshape(ATTACK_SIDE, ATTACK_SIDE)[MAX_RANGE + DY, MAX_RANGE + DX]


def expand_mask(packed: jax.Array) -> jax.Array:
    """A compact mask `uint32[..., 2]` as the original's `bool[..., 78]`."""
    return ((packed[..., :1] & LOW_BITS) | (packed[..., 1:] & HIGH_BITS)) != 0


class _Progress(NamedTuple):
    visited: jax.Array  # int32[]; idle units so far, in each slot
    mask: jax.Array  # [player * env * cell, column]


@partial(jax.jit, static_argnames=("table", "compact"))
@jax.named_scope("action_masks")
def action_masks(table: UnitTable, states: MicroRTSState, compact: bool) -> jax.Array:
    """The masks of env-first states, as `[player, env, H, W, 78 or 2]`.

    A mask is most of a tick's bytes, so the rows of idle units are written into zeros in that final layout.
    """
    num_envs, height, width = states.units.shape
    idle = jax.vmap(lambda state: CellList.of(state.idle.ravel()))(states)
    slots = np.arange(num_envs, dtype=np.int32)[:, None]

    def rows_of(state: MicroRTSState, idle: CellList, start: jax.Array) -> tuple[jax.Array, ...]:
        _, cell, present = idle.chunk(start, CHUNK)
        owner = words.OWNER.get(take(state.units.ravel(), cell))
        return owner, cell, present, unit_options(table, state.units, state.stock, cell)

    def next_chunk(so_far: _Progress) -> _Progress:
        player, cell, present, packed = jax.vmap(rows_of, (0, 0, None))(states, idle, so_far.visited)
        rows = packed if compact else expand_mask(packed)
        row = (player * num_envs + slots) * (height * width) + cell
        return _Progress(so_far.visited + CHUNK, put(so_far.mask, row, rows, present, unique=True))

    columns = 2 if compact else NUM_COLUMNS
    dtype = jnp.uint32 if compact else jnp.bool_
    start = _Progress(jnp.int32(0), jnp.zeros((2 * num_envs * height * width, columns), dtype))
    longest = idle.length.max()
    mask = repeat_while(
        lambda so_far: so_far.visited < longest, next_chunk, start, states, mostly_once=True
    ).mask
    return mask.reshape(2, num_envs, height, width, columns)


def unit_options(table: UnitTable, units: jax.Array, stocks: jax.Array, cell: jax.Array) -> jax.Array:
    """The packed masks of listed idle units, `uint32[unit, 2]`.

    Args:
        table: The unit table in play.
        units: `uint32[H, W]`. The board's unit words.
        stocks: `int32[2]`. Each player's resources.
        cell: `int32[unit]`. Where the units stand.
    """
    x, y = coordinates(cell, units.shape[1])
    dx, dy = step_of(EACH_DIRECTION)
    unit = take(units.ravel(), cell)
    neighbours = read_unit(units, x + dx, y + dy)
    unit_type = words.TYPE.get(unit)

    def directions(allowed: jax.Array) -> jax.Array:
        return _bits(list(allowed))

    stock = jnp.where(words.OWNER.get(unit) == 1, stocks[1], stocks[0])
    products = _bits(
        [(unit_type == maker) & (stock >= cost) for maker, cost in zip(PRODUCER, table.cost, strict=True)]
    )
    moves, harvests, returns = (
        directions(may(unit, neighbours)) for may in (can_move, can_harvest, can_return)
    )
    sites = directions(neighbours == 0) * (products != 0)

    adjacent = is_enemy(unit, neighbours) & (unit_type >= UnitType.WORKER)
    targets = sum(enemy * bit for enemy, bit in zip(adjacent, _NEIGHBOUR_BITS, strict=True))
    any_ranged = (unit_type == UnitType.RANGED).any()
    targets = rarely(any_ranged, _with_far_targets, targets, units, cell, one_in=16, accelerator_one_in=1)

    parameters = (moves, harvests, returns, sites, products * (sites != 0))
    # The first columns are the action types: a wait, and each other type that has some parameter.
    low = _bits([jnp.bool_(True), *(options != 0 for options in (moves, harvests, returns, sites, targets))])
    for column, options in zip(FIRST_COLUMNS[1:-1], parameters, strict=True):
        low |= options << column
    # Fused into the stack, the two words would take a CPU several times as long.
    return jnp.stack(materialize((low, targets)), axis=-1)


def _with_far_targets(targets: jax.Array, units: jax.Array, cell: jax.Array) -> jax.Array:
    """Only Ranged units reach past their neighbours."""
    x, y = coordinates(cell[:, None], units.shape[1])
    unit = take(units.ravel(), cell)
    others = read_unit(units, x + ATTACK_DX[REACHABLE], y + ATTACK_DY[REACHABLE])
    (in_range,) = reduce_together(
        [is_enemy(unit[:, None], others) * _TARGET_BITS[REACHABLE]], 0, lax.bitwise_or
    )
    return jnp.where(words.TYPE.get(unit) == UnitType.RANGED, in_range, targets)


def _bits(flags: list[Any]) -> jax.Array:
    """A uint32 in which bit `i` is `flags[i]`."""
    word = jnp.uint32(0)
    for place, flag in enumerate(flags):
        word |= flag.astype(jnp.uint32) << place
    return word
