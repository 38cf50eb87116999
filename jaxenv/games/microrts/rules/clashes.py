"""Cancelling queued orders that want one cell, or more funds than there are.

Admission keeps this from happening in self-play. It happens when both players choose from the same state, and
to scripted players, whose orders skip admission.
"""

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

_NONE = np.int32(2**30)


def cancel_clashes(
    table: UnitTable, units: jax.Array, stock: jax.Array, orders: jax.Array, earned: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Compare each new order with those queued before it, and return the orders and rewards that are left."""
    shape = orders.shape
    units, orders = units.ravel(), orders.ravel()
    cells = np.arange(len(orders), dtype=np.int32)
    dx, dy = step_of(words.DIRECTION.get(orders))
    owner, cost, target = words.OWNER.get(units), cost_of(table, orders), cells + dy * shape[1] + dx
    is_new = (words.FRESH.get(orders) == 1) & words.claims_cell(orders)
    place = jnp.where(is_new, words.queue_place(units, orders) << words.POSITION.bits | cells, -1)

    # Only an order that costs something, or is not the first to claim its cell, clashes with an earlier one.
    claimed = jnp.where(words.claims_cell(orders), target, len(cells))
    first_claim = jnp.full(len(cells), _NONE).at[claimed].min(place, mode="drop")
    suspects = jnp.where((cost > 0) | (take(first_claim, target) < place), place, -1)

    def next_after(done: jax.Array) -> jax.Array:
        return jnp.where(suspects > done, suspects, _NONE).min()

    def queue_one(carry: tuple[jax.Array, jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array, jax.Array]:
        current, orders, earned = carry
        cell = current & words.POSITION.most
        # Funds are only compared in pairs, so a scripted player can commit more than it has.
        too_dear = (cost[cell] > 0) & (owner == owner[cell]) & (cost + cost[cell] > stock[owner[cell]])
        clashing = words.claims_cell(orders) & (place < current) & ((target == target[cell]) | too_dear)
        # Against an older order only the new one gives way, and it also loses its reward.
        too_late = (clashing & ~is_new).any()
        ticks = jnp.where(too_late, 1, words.TICKS_LEFT.get(orders[cell]))
        earned -= rewards.tally(owner[cell][None], rewards.reward_index(orders[cell])[None] * too_late)
        orders, ticks = _cancel_each(orders, jnp.where(clashing & is_new, place, _NONE), ticks)
        return next_after(current), jnp.where(clashing.any() & (cells == cell), _wait(ticks), orders), earned

    start = (next_after(jnp.int32(-1)), orders, earned)
    _, orders, earned = lax.while_loop(lambda carry: carry[0] < _NONE, queue_one, start)
    return orders.reshape(shape), earned


def _cancel_each(orders: jax.Array, place: jax.Array, ticks: jax.Array) -> tuple[jax.Array, jax.Array]:
    """In queue order, make each order that has a `place` wait for the shortest duration met so far."""

    def cancel_first(carry: tuple[jax.Array, jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array, jax.Array]:
        orders, place, ticks = carry
        first = place == place.min()
        ticks = jnp.where(first, jnp.minimum(words.TICKS_LEFT.get(orders), ticks), ticks).min()
        return jnp.where(first, _wait(ticks), orders), jnp.where(first, _NONE, place), ticks

    orders, _, ticks = lax.while_loop(
        lambda carry: carry[1].min() < _NONE, cancel_first, (orders, place, ticks)
    )
    return orders, ticks


def _wait(ticks: jax.Array) -> jax.Array:
    return words.TICKS_LEFT.put(ticks) | words.FRESH.put(1)
