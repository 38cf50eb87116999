"""Workers' trips between resources and command centres. No enemy is ever told to make one."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2.config import LOOPS_PER_SECOND, Kind, Verb, constants
from jaxenv.games.sc2.state import NO_TAG, Order, SC2State, count, is_any, widened, with_block
from jaxenv.games.sc2.state.geometry import FAR, cheapest, least, length
from jaxenv.kit import materialize, materialize_on_cpu, take

_INCOME_LOOPS = 10 * LOOPS_PER_SECOND  # over which the collection rate is averaged


class _Turns(NamedTuple):
    """Who mines next. One worker at a time has a resource, and a MULE mines beside it."""

    is_next: jax.Array  # bool[mover]; it is the first of those who ask for its resource
    wait: jax.Array  # int32[mover]; the loops for which its resource is still taken
    claims: jax.Array  # int32[resource]; the workers who are bound for it


def nearest_hall(state: SC2State) -> tuple[jax.Array, jax.Array]:
    """For each mover, the row of the nearest finished command centre, and whether there is one."""
    units, scenario = state.units, state.scenario
    block = slice(scenario.movers, scenario.movers + scenario.buildings)
    is_hall = is_any(units.kind[block], Kind.COMMAND_CENTER, Kind.ORBITAL_COMMAND)
    halls = is_hall & state.finished[: scenario.buildings]
    if scenario.marines_only:  # no second one can be built
        return jnp.full(scenario.movers, block.start, jnp.int32), halls[0]

    def squared_distance(x: jax.Array, y: jax.Array) -> jax.Array:
        return (units.x[: scenario.movers] - x) ** 2 + (units.y[: scenario.movers] - y) ** 2

    return block.start + cheapest(squared_distance, halls, units.x[block], units.y[block]), halls.any()


@jax.named_scope("mining")
def mine(state: SC2State, at_goal: jax.Array) -> tuple[SC2State, jax.Array]:
    """Play a loop of mining and delivering.

    Args:
        state: The state after this loop's movement.
        at_goal: `bool[mover]`. Who is within reach of its resource or its command centre.

    Returns:
        The new state, and `bool[mover]` for whose order is over.
    """
    assert state.workers is not None
    assert state.sites is not None
    scenario, units, workers, sites = state.scenario, state.units, state.workers, state.sites
    order = state.movers.order
    block = _resource_rows(state)
    contents = sites.contents[scenario.buildings :]
    kind = units.kind[: scenario.movers]
    is_mule = kind == Kind.MULE
    row, exists = state.find(order.target)
    resource = row - block.start
    gathers = (order.verb == Verb.GATHER) & (kind != Kind.NONE)
    has_resource = gathers & exists
    draws_gas = exists & (take(units.kind, row) == Kind.REFINERY)
    pause = jnp.where(draws_gas, 0, constants.PAUSE_LOOPS)
    laden = workers.minerals + workers.vespene > 0

    # Workers at a resource take turns to start.
    bound_for = has_resource & (resource == np.arange(len(contents))[:, None])  # [resource, mover]
    ready = has_resource & at_goal & (workers.work == 0)
    can_be_worked = materialize_on_cpu(state.finished[scenario.buildings :] & (contents > 0))
    asks = ready & ~laden & take(can_be_worked, resource)
    turns = _take_turns(bound_for, resource, asks, is_mule, jnp.maximum(workers.work - pause, 0))
    starts = asks & (is_mule | (turns.is_next & (turns.wait <= 1)))
    duration = jnp.where(draws_gas, constants.DRAWING_LOOPS, constants.MINING_LOOPS)
    duration = jnp.where(is_mule, constants.MULE_MINING_LOOPS, duration)
    work_left = jnp.where(has_resource, jnp.maximum(workers.work - 1, 0), 0)

    # A worker picks up its load just before its pause, and hands it in at a command centre.
    full_load = jnp.where(is_mule, constants.MULE_LOAD, constants.MINERAL_LOAD)
    full_load = jnp.where(draws_gas, constants.VESPENE_LOAD, full_load)
    picks_up = has_resource & (workers.work == pause + 1)
    load = jnp.where(picks_up, jnp.minimum(full_load, take(contents, resource)), 0)
    contents = jnp.maximum(contents - jnp.where(bound_for, load, 0).sum(axis=1, dtype=jnp.int32), 0)
    delivers = (order.verb == Verb.RETURN) & at_goal & (kind != Kind.NONE)
    state = _book_deliveries(state, delivers)
    workers = workers._replace(
        work=jnp.where(starts, duration + pause, work_left),
        minerals=jnp.where(delivers, 0, workers.minerals + jnp.where(draws_gas, 0, load)),
        vespene=jnp.where(delivers, 0, workers.vespene + jnp.where(draws_gas, load, 0)),
        age=workers.age + 1,
    )

    # Each goes on to its next leg: to another field, to a command centre, or back to its resource.
    lost = gathers & ~exists & ~laden
    waits_long = ~turns.is_next | (turns.wait > constants.PATIENCE_LOOPS)
    impatient = asks & ~starts & ~draws_gas & waits_long
    leaves, elsewhere = _change_fields(state, lost, impatient, turns.claims)
    turns_back = gathers & laden & (ready | ~exists)
    order = order.where(leaves, elsewhere)
    order = order._replace(
        verb=jnp.where(turns_back, Verb.RETURN, jnp.where(delivers, Verb.GATHER, order.verb))
    )
    was_last_trip = delivers & ((order.target == NO_TAG) | (state.movers.waiting > 0))
    finds_no_field = lost & ~leaves
    finds_no_gas = ready & ~laden & draws_gas & (take(contents, resource) == 0)

    mined_out = (units.kind[block] == Kind.MINERAL_FIELD) & (contents == 0)
    expired = is_mule & (workers.age >= constants.MULE_LOOPS)
    gone = widened(mined_out, scenario.size, block.start) | widened(expired, scenario.size)
    state = state.replace(
        units=units.removed(gone),
        movers=state.movers._replace(order=order),
        workers=workers,
        sites=sites._replace(contents=with_block(sites.contents, contents, scenario.buildings)),
    )
    is_idle = (kind == Kind.SCV) & (order.verb == Verb.IDLE)
    state = state.booked(idle_worker_loops=count(is_idle[: scenario.own]))
    return state, was_last_trip | (finds_no_field | finds_no_gas)


def _resource_rows(state: SC2State) -> slice:
    return slice(state.scenario.first_resource, state.scenario.sites.stop)


def _take_turns(
    bound_for: jax.Array, resource: jax.Array, asks: jax.Array, is_mule: jax.Array, mines_for: jax.Array
) -> _Turns:
    """`bound_for` is `bool[resource, mover]`, and the rest are `[mover]`. `mines_for` is in loops."""
    size = len(asks)
    rows = np.arange(size, dtype=np.int32)
    busy_for = jnp.where(bound_for & ~is_mule, mines_for, 0).max(axis=1)
    first = jnp.where(bound_for & asks & ~is_mule, rows, size).min(axis=1)
    busy_for, first, claims = materialize((busy_for, first, bound_for.sum(axis=1, dtype=jnp.int32)))
    return _Turns(is_next=take(first, resource) == rows, wait=take(busy_for, resource), claims=claims)


def _change_fields(
    state: SC2State, lost: jax.Array, impatient: jax.Array, claims: jax.Array
) -> tuple[jax.Array, Order]:
    """`bool[mover]` for who leaves for another mineral field, and the orders to go there.

    All whose field is gone (`lost`) take the nearest. Of the `impatient`, one on each loop leaves for a field
    that nobody claims.
    """
    units = state.units
    order = state.movers.order
    block = _resource_rows(state)
    is_field = units.kind[block] == Kind.MINERAL_FIELD
    apart = length(order.x - units.x[block, None], order.y - units.y[block, None])
    offered = is_field[:, None] & (apart <= constants.FIELD_SEARCH) & (lost | (claims == 0)[:, None])
    other, distance = materialize(least(jnp.where(offered, apart, FAR)))
    could_leave = (lost | impatient) & (distance <= constants.FIELD_SEARCH)
    chosen = least(jnp.where(could_leave & impatient, distance, FAR)).where
    leaves = could_leave & (lost | (np.arange(state.scenario.movers) == chosen))
    x, y, tag = (take(field[block], other) for field in (units.x, units.y, units.tag))
    leaves, x, y, tag = materialize_on_cpu((leaves, x, y, tag))
    return leaves, Order(Verb.GATHER, x, y, tag)


def _book_deliveries(state: SC2State, delivers: jax.Array) -> SC2State:
    """Enter the cargo of the workers who deliver, a `bool[mover]`, in the ledger."""
    assert state.workers is not None
    minerals = jnp.where(delivers, state.workers.minerals, 0).sum(dtype=jnp.int32)
    vespene = jnp.where(delivers, state.workers.vespene, 0).sum(dtype=jnp.int32)
    per_minute = jnp.stack([minerals, vespene]) * (60 * LOOPS_PER_SECOND)
    return state.booked(
        score=0 if state.scenario.marines_only else minerals + vespene,
        minerals=minerals,
        collected_minerals=minerals,
        vespene=vespene,
        income=(per_minute - state.ledger.income) / _INCOME_LOOPS,
    )
