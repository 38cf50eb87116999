"""Cancelling queued orders that want one cell, or more funds than there are.

Admission keeps this from happening in self-play. It happens when both players choose from the same state, and
to scripted players, whose orders skip admission.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.games.microrts.config.units import UnitTable
from jaxenv.games.microrts.rules import rewards
from jaxenv.games.microrts.rules.orders import cost_of
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.geometry import step_of
from jaxenv.kit import take

_NONE = np.int32(2**30)  # a place after that of every order


class _Queue(NamedTuple):
    """The state of the loop over the orders that may clash."""

    current: jax.Array  # int32[]; the place of the next one, or _NONE
    orders: jax.Array  # uint32[cell]
    earned: jax.Array  # int32[2, 6]


class _Cancelling(NamedTuple):
    """The state of the loop over the orders with which one clashes."""

    orders: jax.Array  # uint32[cell]
    place: jax.Array  # int32[cell]; of those that are still to cancel, and elsewhere _NONE
    ticks: jax.Array  # int32[]; the shortest duration so far


@jax.named_scope("cancel_clashes")
def cancel_clashes(
    table: UnitTable, units: jax.Array, stock: jax.Array, orders: jax.Array, earned: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Compare each new order with those queued before it, and return the orders and rewards that are left.

    Args:
        table: The unit table in play.
        units: `uint32[H, W]`. The unit words.
        stock: `int32[2]`. Each player's resources.
        orders: `uint32[H, W]`. The running orders, and those that were just admitted.
        earned: `int32[2, 6]`. The raw rewards of the latter.
    """
    shape = orders.shape
    units, orders = units.ravel(), orders.ravel()
    cells = np.arange(len(orders), dtype=np.int32)
    dx, dy = step_of(words.DIRECTION.get(orders))
    owner = words.OWNER.get(units)
    cost = cost_of(table, orders)
    target = cells + dy * shape[1] + dx
    is_new = (words.FRESH.get(orders) == 1) & words.claims_cell(orders)
    # Places sort the new orders as they were queued, after all running ones, and end in the order's cell.
    place = jnp.where(is_new, (words.queue_place(units, orders) << words.CELL_BITS) | cells, -1)

    # Only an order that costs something, or is not the first to claim its cell, clashes with an earlier one.
    claimed = jnp.where(words.claims_cell(orders), target, len(cells))
    first_claim = jnp.full(len(cells), _NONE).at[claimed].min(place, mode="drop")
    suspects = jnp.where((cost > 0) | (take(first_claim, target) < place), place, -1)

    def next_after(done: jax.Array) -> jax.Array:
        return jnp.where(suspects > done, suspects, _NONE).min()

    def queue_one(queue: _Queue) -> _Queue:
        current, orders, earned = queue
        cell = current & words.CELL_MASK
        # Funds are only compared in pairs, so a scripted player can commit more than it has.
        too_dear = (cost[cell] > 0) & (owner == owner[cell]) & (cost + cost[cell] > stock[owner[cell]])
        earlier_claim = words.claims_cell(orders) & (place < current)
        same_cell = target == target[cell]
        clashing = earlier_claim & (same_cell | too_dear)
        # Against an older order only the new one gives way, and it also loses its reward.
        too_late = (clashing & ~is_new).any()
        ticks = jnp.where(too_late, 1, words.TICKS_LEFT.get(orders[cell]))
        earned -= rewards.tally(owner[cell][None], rewards.reward_index(orders[cell])[None] * too_late)
        orders, ticks = _cancel_each(orders, jnp.where(clashing & is_new, place, _NONE), ticks)
        orders = jnp.where(clashing.any() & (cells == cell), _wait(ticks), orders)
        return _Queue(next_after(current), orders, earned)

    start = _Queue(next_after(jnp.int32(-1)), orders, earned)
    end = lax.while_loop(lambda queue: queue.current < _NONE, queue_one, start)
    return end.orders.reshape(shape), end.earned


def _cancel_each(orders: jax.Array, place: jax.Array, ticks: jax.Array) -> tuple[jax.Array, jax.Array]:
    """In queue order, make each order that has a `place` wait for the shortest duration met so far."""

    def cancel_first(so_far: _Cancelling) -> _Cancelling:
        orders, place, ticks = so_far
        first = place == place.min()
        ticks = jnp.where(first, jnp.minimum(words.TICKS_LEFT.get(orders), ticks), ticks).min()
        return _Cancelling(jnp.where(first, _wait(ticks), orders), jnp.where(first, _NONE, place), ticks)

    start = _Cancelling(orders, place, ticks)
    end = lax.while_loop(lambda so_far: so_far.place.min() < _NONE, cancel_first, start)
    return end.orders, end.ticks


def _wait(ticks: jax.Array) -> jax.Array:
    return words.TICKS_LEFT.put(ticks) | words.FRESH.put(1)
