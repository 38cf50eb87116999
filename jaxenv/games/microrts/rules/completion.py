"""The second half of a tick: actions that are due take effect.

The original applies them in queue order. Longer actions were queued earlier and attacks are the shortest, so
that equals: births, then moves, harvests and returns, then all blows at once. Order matters only among births
and among workers on a pile that is too small for all of them.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.games.microrts.config.units import ActionType, UnitTable, UnitType, lookup
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.game_state import MicroRTSState
from jaxenv.games.microrts.state.geometry import (
    EACH_DIRECTION,
    cell_at,
    coordinates,
    offset_of,
    read,
    step_of,
)
from jaxenv.kit import CellList, put, rarely, reduce_together, repeat_while, take

_CHUNK = 8  # fewer actions end on a tick than units are idle
_NONE = np.uint32(2**32 - 1)  # a place after that of every birth


class Completed(NamedTuple):
    """The result of advancing every running action."""

    state: MicroRTSState
    """The position after the tick. Its fog is still that from before."""

    alive: jax.Array
    """`bool[2]`. Whether the player still owns a unit."""

    with_removed: jax.Array
    """`uint32[H, W]`. The unit words, with the dead and the exhausted piles still there."""

    tags: jax.Array | None
    """`uint8[H, W]`. The tags of a StaleView that were passed in, moved with their units."""


class _Cells(NamedTuple):
    """Flat planes, and the counters that change with them."""

    units: jax.Array
    age: jax.Array
    stock: jax.Array
    next_age: jax.Array


class _Progress(NamedTuple):
    """The state of the loop over chunks of actions that end."""

    visited: jax.Array  # int32[]; actions so far
    cells: _Cells
    loss: jax.Array  # uint8[cell]; hit points, or for a pile resources
    tags: jax.Array | None  # uint8[cell]


class _Births(NamedTuple):
    """The state of the loop over productions that end."""

    current: jax.Array  # uint32[]; the place of the next one, or _NONE
    cells: _Cells


@partial(jax.jit, static_argnums=0)
@jax.named_scope("complete_actions")
def complete(table: UnitTable, key: jax.Array, state: MicroRTSState, tags: jax.Array | None) -> Completed:
    """Advance every running action by one tick."""
    shape = state.orders.shape
    orders = state.orders.ravel()
    action = words.ACTION.get(orders)
    due = words.TICKS_LEFT.get(orders) == 1
    cells = _Cells(state.units.ravel(), state.age.ravel(), state.stock, state.next_age)
    births = due & (action == ActionType.PRODUCE)
    cells = rarely(births.any(), partial(_give_births, table), cells, state.orders, accelerator_one_in=1)

    finishing = CellList.of(due & (action != ActionType.WAIT) & (action != ActionType.PRODUCE))

    def next_chunk(so_far: _Progress) -> _Progress:
        _, cell, present = finishing.chunk(so_far.visited, _CHUNK)
        return _finish(table, key, state.orders, cell, present, so_far)

    no_loss = jnp.zeros(len(orders), jnp.uint8)
    start = _Progress(jnp.int32(0), cells, no_loss, None if tags is None else tags.ravel())
    _, cells, loss, tags = repeat_while(
        lambda so_far: so_far.visited < finishing.length, next_chunk, start, key, state, mostly_once=True
    )

    with_removed, removed = _apply_loss(cells.units, loss.astype(jnp.int32))
    units = jnp.where(removed, np.uint32(0), with_removed)
    running = ~removed & (words.TICKS_LEFT.get(orders) > 1)
    orders = jnp.where(running, words.FRESH.replace(orders, 0) - words.TICKS_LEFT.put(1), np.uint32(0))
    owned = [(words.OWNER.get(units) == player).astype(jnp.int32) for player in range(2)]
    state = state.replace(
        units=units.reshape(shape),
        orders=orders.reshape(shape),
        age=cells.age.reshape(shape),
        stock=cells.stock,
        next_age=cells.next_age,
    )
    alive = jnp.stack(reduce_together(owned, 0, lax.add)) > 0
    return Completed(state, alive, with_removed.reshape(shape), None if tags is None else tags.reshape(shape))


def _finish(
    table: UnitTable,
    key: jax.Array,
    orders: jax.Array,
    cell: jax.Array,
    present: jax.Array,
    so_far: _Progress,
) -> _Progress:
    """Apply one chunk of moves, harvests, returns and attacks.

    Damage and harvests only add to `loss`, so the chunks can run in any order, and a unit that leaves dodges.
    """
    visited, cells, loss, tags = so_far
    width = orders.shape[1]
    order = jnp.where(present, take(orders.ravel(), cell), np.uint32(0))
    dx, dy = offset_of(order)
    target = cell + dy * width + dx
    action = words.ACTION.get(order)
    unit = take(cells.units, cell)
    other = take(cells.units, target)

    moves = action == ActionType.MOVE
    returns = (action == ActionType.RETURN) & (words.TYPE.get(other) == UnitType.BASE)
    harvests = (action == ActionType.HARVEST) & (words.TYPE.get(other) == UnitType.RESOURCE)
    # A pile has at most four workers, so only a smaller one can run short.
    scarce = harvests & (words.CARRIED.get(other) < len(EACH_DIRECTION))
    place = words.queue_place(unit, order)
    harvests = rarely(
        scarce.any(), _served_in_time, harvests, cells.units, orders, target, place, accelerator_one_in=1
    )
    damage = _damage(table, key, words.TYPE.get(unit), take(cells.age, cell))
    taken = harvests + (action == ActionType.ATTACK) * damage
    left_behind = jnp.where(returns | harvests, words.CARRIED.replace(unit, harvests), unit * ~moves)
    delivered = returns * words.CARRIED.get(unit)

    def moved(plane: jax.Array) -> jax.Array:
        return put(plane, target, take(plane, cell), moves, unique=True)

    by_player = [delivered * (words.OWNER.get(unit) == player) for player in range(2)]
    cells = cells._replace(
        units=put(put(cells.units, cell, left_behind, present), target, unit, moves),
        age=moved(cells.age),
        stock=cells.stock + jnp.stack(reduce_together(by_player, 0, lax.add)),
    )
    loss = loss.at[target].add(taken.astype(jnp.uint8), mode="drop", wrap_negative_indices=False)
    return _Progress(visited + _CHUNK, cells, loss, None if tags is None else moved(tags))


def _served_in_time(
    harvests: jax.Array, units: jax.Array, orders: jax.Array, pile: jax.Array, place: jax.Array
) -> jax.Array:
    """Which `harvests` still find something in their `pile`, after those that end earlier in the queue."""
    x, y = coordinates(pile, orders.shape[1])
    dx, dy = step_of(EACH_DIRECTION)
    cell = cell_at(orders.shape, x - dx, y - dy)
    order = read(orders, cell)
    unit = take(units, cell)
    finishes = (words.ACTION.get(order) == ActionType.HARVEST) & (words.TICKS_LEFT.get(order) == 1)
    same_pile = words.DIRECTION.get(order) == EACH_DIRECTION
    ahead = finishes & same_pile & (words.queue_place(unit, order) < place)
    supply = jnp.maximum(words.CARRIED.get(take(units, pile)), 1)
    return harvests & (ahead.sum(axis=0, dtype=jnp.int32) < supply)


def _damage(table: UnitTable, key: jax.Array, unit_type: jax.Array, age: jax.Array) -> jax.Array:
    """The hit points that a blow of each listed unit would take."""
    low = lookup(table.min_damage, unit_type)
    if table.min_damage == table.max_damage:
        return low

    def roll(age: jax.Array, low: jax.Array, high: jax.Array) -> jax.Array:
        # Keyed by the unit and not by its cell, whose index changes with padding.
        return jax.random.randint(jax.random.fold_in(key, age), (), low, high + 1, jnp.int32)

    return jax.vmap(roll)(age, low, lookup(table.max_damage, unit_type))


def _apply_loss(units: jax.Array, loss: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Take `loss` from the size of piles and the health of the rest, and say where that leaves nothing."""
    is_pile = words.TYPE.get(units) == UnitType.RESOURCE
    has = jnp.where(is_pile, words.CARRIED.get(units), words.HP.get(units))
    lost = jnp.minimum(loss, has)
    removed = (loss > 0) & (loss >= has)
    return units - jnp.where(is_pile, words.CARRIED.put(lost), words.HP.put(lost)), removed


@jax.named_scope("births")
def _give_births(table: UnitTable, cells: _Cells, orders: jax.Array) -> _Cells:
    """Finish productions one by one in queue order, which sets ages, and who goes short if funds do."""
    width = orders.shape[1]
    orders = orders.ravel()
    units = cells.units
    index = np.arange(len(orders), dtype=np.int32)
    action = words.ACTION.get(orders)
    due = words.TICKS_LEFT.get(orders) == 1
    dx, dy = step_of(words.DIRECTION.get(orders))
    target = index + dy * width + dx

    # An action that took longer was issued earlier.
    return_time = table.move_time[UnitType.WORKER]
    durations = sorted({*table.build_time, return_time}, reverse=True)
    issue_rank = lookup([durations.index(time) for time in table.build_time], words.PRODUCT.get(orders))
    issue_rank = jnp.where(action == ActionType.RETURN, durations.index(return_time), issue_rank)
    # A place sorts by the tick of issue and then by that tick's queue, and ends in the order's cell.
    within_tick = (words.queue_place(units, orders) << words.CELL_BITS) | index
    by_tick = issue_rank.astype(jnp.uint32) << (words.QUEUE_BITS + words.CELL_BITS)
    place = by_tick | within_tick.astype(jnp.uint32)
    waiting = jnp.where(due & (action == ActionType.PRODUCE), place, _NONE)

    def returned_before(current: jax.Array, owner: jax.Array) -> jax.Array | int:
        """What `owner`'s workers deliver on this tick before the birth at `current`."""
        if min(table.build_time[UnitType.BASE :]) > return_time:
            return 0
        returns = due & (action == ActionType.RETURN) & (words.TYPE.get(take(units, target)) == UnitType.BASE)
        earlier = returns & (place < current) & (words.OWNER.get(units) == owner)
        return jnp.sum(earlier * words.CARRIED.get(units), dtype=jnp.int32)

    def next_birth(births: _Births) -> _Births:
        current, cells = births
        cell = (current & words.CELL_MASK).astype(jnp.int32)
        product = words.PRODUCT.get(take(orders, cell))
        owner = words.OWNER.get(take(units, cell))
        cost = lookup(table.cost, product)
        funds = take(cells.stock, owner) + returned_before(current, owner)
        born = (current != _NONE) & (cost <= funds)
        newborn = words.TYPE.put(product) | words.OWNER.put(owner) | words.HP.put(lookup(table.hp, product))
        site = take(target, cell)
        cells = _Cells(
            units=put(cells.units, site, newborn, born),
            age=put(cells.age, site, cells.next_age, born),
            stock=cells.stock - cost * (born & (owner == np.arange(2, dtype=np.int32))),
            next_age=cells.next_age + born,
        )
        return _Births(jnp.where(waiting > current, waiting, _NONE).min(), cells)

    start = _Births(waiting.min(), cells)
    return repeat_while(lambda births: births.current != _NONE, next_birth, start, mostly_once=True).cells
