"""Workers' trips between resources and command centres. On these maps every mover is the player's."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2 import config
from jaxenv.games.sc2.config import LOOPS_PER_SECOND, Kind, Verb
from jaxenv.games.sc2.state import NO_TAG, Order, SC2State, count, is_any, widened, with_block
from jaxenv.games.sc2.state.geometry import FAR, cheapest, least, length
from jaxenv.kit import materialize, take

_INCOME_LOOPS = 10 * LOOPS_PER_SECOND  # over which the collection rate is averaged


def nearest_hall(state: SC2State) -> tuple[jax.Array, jax.Array]:
    """For each mover, the slot of the nearest finished command centre, and whether there is one."""
    units, scenario = state.units, state.scenario
    block = slice(scenario.movers, scenario.movers + scenario.buildings)
    halls = (
        is_any(units.kind[block], Kind.COMMAND_CENTER, Kind.ORBITAL_COMMAND)
        & state.finished[: scenario.buildings]
    )
    if scenario.marines_only:
        return jnp.full(scenario.movers, block.start, jnp.int32), halls[0]

    def squared_distance(x: jax.Array, y: jax.Array) -> jax.Array:
        return (units.x[: scenario.movers] - x) ** 2 + (units.y[: scenario.movers] - y) ** 2

    return block.start + cheapest(squared_distance, halls, units.x[block], units.y[block]), halls.any()


def mined(state: SC2State, at_goal: jax.Array) -> tuple[SC2State, jax.Array]:
    """A loop of mining and delivering, and `bool[mover]` for whose order is over."""
    assert state.workers is not None
    assert state.sites is not None
    scenario, units, workers, order = state.scenario, state.units, state.workers, state.movers.order
    block = slice(scenario.sites.stop - len(scenario.resources), scenario.sites.stop)
    kind, contents = units.kind[: scenario.own], state.sites.contents[scenario.buildings :]
    is_field, is_mule = units.kind[block] == Kind.MINERAL_FIELD, kind == Kind.MULE
    slot, exists = state.find(order.target)
    resource = slot - block.start
    gathers = (order.verb == Verb.GATHER) & (kind != Kind.NONE)
    draws_gas = exists & (take(units.kind, slot) == Kind.REFINERY)
    pause = jnp.where(draws_gas, 0, config.PAUSE_LOOPS)
    laden = workers.minerals + workers.vespene > 0

    # One worker at a time has a resource, and a MULE mines beside it.
    bound_for = gathers & exists & (resource == np.arange(len(contents))[:, None])
    ready = gathers & exists & at_goal & (workers.work == 0)
    asks = ready & ~laden & take(state.finished[scenario.buildings :] & (contents > 0), resource)
    busy_for = jnp.where(bound_for & ~is_mule, jnp.maximum(workers.work - pause, 0), 0).max(axis=1)
    first = jnp.where(bound_for & asks & ~is_mule, np.arange(scenario.own, dtype=np.int32), scenario.own).min(
        axis=1
    )
    busy_for, first, claims = materialize((busy_for, first, bound_for.sum(axis=1, dtype=jnp.int32)))
    is_next = take(first, resource) == np.arange(scenario.own)
    starts = asks & (is_mule | (is_next & (take(busy_for, resource) <= 1)))
    duration = jnp.where(draws_gas, config.DRAWING_LOOPS, config.MINING_LOOPS)
    duration = jnp.where(is_mule, config.MULE_MINING_LOOPS, duration)

    load = jnp.where(
        draws_gas, config.VESPENE_LOAD, jnp.where(is_mule, config.MULE_LOAD, config.MINERAL_LOAD)
    )
    load = jnp.where(
        gathers & exists & (workers.work == pause + 1), jnp.minimum(load, take(contents, resource)), 0
    )
    contents = jnp.maximum(contents - jnp.where(bound_for, load, 0).sum(axis=1, dtype=jnp.int32), 0)
    delivers = (order.verb == Verb.RETURN) & at_goal & (kind != Kind.NONE)
    minerals, vespene = (
        jnp.where(delivers, cargo, 0).sum(dtype=jnp.int32) for cargo in (workers.minerals, workers.vespene)
    )
    workers = workers._replace(
        work=jnp.where(
            starts, duration + pause, jnp.where(gathers & exists, jnp.maximum(workers.work - 1, 0), 0)
        ),
        minerals=jnp.where(delivers, 0, workers.minerals + jnp.where(draws_gas, 0, load)),
        vespene=jnp.where(delivers, 0, workers.vespene + jnp.where(draws_gas, load, 0)),
        age=workers.age + 1,
    )

    # One worker on each loop leaves a crowded or empty field for another.
    lost = gathers & ~exists & ~laden
    impatient = asks & ~starts & ~draws_gas & (~is_next | (take(busy_for, resource) > config.PATIENCE_LOOPS))
    apart = length(order.x - units.x[block, None], order.y - units.y[block, None])
    offered = is_field[:, None] & (apart <= config.FIELD_SEARCH) & (lost | (claims == 0)[:, None])
    other, distance = materialize(least(jnp.where(offered, apart, FAR)))
    leaves = (lost | impatient) & (distance <= config.FIELD_SEARCH)
    leaves &= lost | (np.arange(scenario.own) == least(jnp.where(leaves & impatient, distance, FAR))[0])
    elsewhere = Order(Verb.GATHER, *(take(field[block], other) for field in (units.x, units.y, units.tag)))

    turns_back = gathers & laden & (ready | ~exists)
    order = order.where(leaves, elsewhere)
    order = order._replace(
        verb=jnp.where(turns_back, Verb.RETURN, jnp.where(delivers, Verb.GATHER, order.verb))
    )
    finished = delivers & ((order.target == NO_TAG) | (state.movers.waiting > 0))
    finished |= (lost & ~leaves) | (ready & ~laden & draws_gas & (take(contents, resource) == 0))

    gone = widened(is_field & (contents == 0), scenario.size, block.start)
    gone |= widened(is_mule & (workers.age >= config.MULE_LOOPS), scenario.size)
    state = state.replace(
        units=units.removed(gone),
        movers=state.movers._replace(order=order),
        workers=workers,
        sites=state.sites._replace(contents=with_block(state.sites.contents, contents, scenario.buildings)),
    )
    per_minute = jnp.stack([minerals, vespene]) * (60 * LOOPS_PER_SECOND)
    state = state.booked(
        score=0 if scenario.marines_only else minerals + vespene,
        minerals=minerals,
        collected_minerals=minerals,
        vespene=vespene,
        income=(per_minute - state.ledger.income) / _INCOME_LOOPS,
        idle_worker_loops=count((kind == Kind.SCV) & (order.verb == Verb.IDLE)),
    )
    return state, finished
