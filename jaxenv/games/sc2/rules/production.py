"""Construction, training and supply."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2 import config
from jaxenv.games.sc2.config import LOOPS_PER_SECOND, STATS, Kind, Verb
from jaxenv.games.sc2.state import TAG_STEP, Order, SC2State, count, is_any, orders, replaced, with_block
from jaxenv.games.sc2.state.geometry import clamped, length, only_least
from jaxenv.kit import take, trees

# Units that are trained back to back come one loop sooner than their build time.
TRAINING_LOOPS = STATS.build_time[STATS.trains] * LOOPS_PER_SECOND - 1


def supply_cap(state: SC2State) -> jax.Array:
    if state.sites is None:
        return jnp.int32(0)
    provided = jnp.where(
        state.finished, state.stat(STATS.provides, state.units.kind[state.scenario.sites]), 0
    )
    return jnp.minimum(provided.sum(dtype=jnp.int32), config.MAX_SUPPLY)


def supply_of(state: SC2State, kind: Kind) -> jax.Array:
    """What marines or SCVs use, those in training included."""
    used = count(state.units.kind[: state.scenario.own] == kind)
    if state.sites is None:
        return used
    trains = state.stat(STATS.trains, state.units.kind[state.scenario.sites])
    return used + count((trains == kind) & (state.sites.training > 0))


def supply_used(state: SC2State) -> jax.Array:
    return supply_of(state, Kind.MARINE) + supply_of(state, Kind.SCV)


def snapped(kind: Any, x: jax.Array, y: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The nearest centre at which a building's footprint lies on whole cells."""
    half = take(STATS.width, kind).astype(jnp.float32) / 2
    return jnp.floor(x - half + 0.5) + half, jnp.floor(y - half + 0.5) + half


def can_stand(state: SC2State, kind: Any, x: jax.Array, y: jax.Array) -> jax.Array:
    """Whether a building fits at a `snapped` centre, among the others and the plans for more."""
    assert state.sites is not None
    block, area = state.scenario.sites, state.scenario.area
    half = state.stat(STATS.width, kind) / 2
    other = jnp.where(state.units.kind[block] == Kind.NONE, state.sites.planned, state.units.kind[block])
    gap_x = jnp.abs(state.units.x[block] - x) - half - state.stat(STATS.width, other) / 2
    gap_y = jnp.abs(state.units.y[block] - y) - half - state.stat(STATS.height, other) / 2
    crowds = (kind == Kind.COMMAND_CENTER) & (np.arange(len(other)) >= state.scenario.buildings)
    crowds &= length(jnp.maximum(gap_x, 0), jnp.maximum(gap_y, 0)) < config.RESOURCE_CLEARANCE
    blocked = (other != Kind.NONE) & (crowds | ((gap_x < 0) & (gap_y < 0)))
    inside = (
        (x - half >= area.left)
        & (x + half <= area.right)
        & (y - half >= area.bottom)
        & (y + half <= area.top)
    )
    return inside & ~blocked.any()


def _targeted(state: SC2State, who: jax.Array, tags: jax.Array) -> jax.Array:
    """`bool[site]`: those among the `tags` of `who`."""
    by_slot = jnp.zeros_like(state.units.tag).at[tags & (TAG_STEP - 1)]
    newest = by_slot.max(jnp.where(who, tags, 0), mode="promise_in_bounds", wrap_negative_indices=False)
    return (newest == state.units.tag)[state.scenario.sites]


def without_orphan_plans(state: SC2State) -> SC2State:
    """A building that no worker is on the way to begin is refunded."""
    assert state.sites is not None
    order, backlog, planned = state.movers.order, state.backlog, state.sites.planned
    builds = jnp.concatenate(
        [order.verb[None] == Verb.BUILD, orders.pending(state) & (backlog.verb == Verb.BUILD)]
    )
    builds &= state.units.kind[: state.scenario.own] == Kind.SCV
    wanted = _targeted(state, builds, jnp.concatenate([order.target[None], backlog.target]))
    state = state.replace(sites=state.sites._replace(planned=jnp.where(wanted, planned, Kind.NONE)))
    return state.booked(minerals=jnp.where(wanted, 0, state.stat(STATS.minerals, planned)).sum())


def constructed(state: SC2State, at_goal: jax.Array) -> tuple[SC2State, jax.Array]:
    """A loop of building, and `bool[mover]` for whose order is over."""
    assert state.sites is not None
    units, sites, order, block = state.units, state.sites, state.movers.order, state.scenario.sites
    builds = (order.verb == Verb.BUILD) & (units.kind[: state.scenario.own] == Kind.SCV)
    worked = _targeted(state, builds & at_goal, order.target)
    begins = worked & (sites.planned != Kind.NONE)
    grows = worked & (units.kind[block] != Kind.NONE) & ~state.finished
    kind = jnp.where(begins, sites.planned, units.kind[block])
    full, loops = state.stat(STATS.health, kind), state.stat(STATS.build_time, kind) * LOOPS_PER_SECOND
    growth = full * (1 - config.FIRST_HEALTH) / jnp.maximum(loops, 1)
    health = jnp.where(begins, full * config.FIRST_HEALTH, units.health[block])
    health = jnp.where(grows, jnp.minimum(health + growth, full), health)
    progress = jnp.where(begins, 0, sites.progress + grows)
    # Rounding would leave an undamaged building just short of its full health.
    health = jnp.where(grows & (progress == loops), jnp.round(health), health)

    morphed = sites.morphing == 1
    energy = jnp.where(
        kind == Kind.ORBITAL_COMMAND, sites.energy + config.ENERGY_PER_SECOND / LOOPS_PER_SECOND, 0
    )
    kind = jnp.where(morphed, Kind.ORBITAL_COMMAND, kind)
    state = state.replace(
        units=units._replace(
            kind=with_block(units.kind, kind, block.start),
            health=with_block(units.health, health, block.start),
        ),
        sites=sites._replace(
            planned=jnp.where(begins, Kind.NONE, sites.planned),
            progress=progress,
            morphing=jnp.maximum(sites.morphing - 1, 0),
            energy=jnp.where(morphed, config.MULE_ENERGY, jnp.minimum(energy, config.MAX_ENERGY)),
        ),
    )
    slot, exists = state.find(order.target)
    stands = take(state.finished & (kind != Kind.VESPENE_GEYSER), slot - block.start)
    stays_on = (
        builds
        & exists
        & stands
        & (take(kind, slot - block.start) == Kind.REFINERY)
        & (state.movers.waiting == 0)
    )
    movers = state.movers._replace(order=order._replace(verb=jnp.where(stays_on, Verb.GATHER, order.verb)))
    return state.replace(movers=movers), builds & (stands | ~exists) & ~stays_on


def trained(state: SC2State) -> SC2State:
    """A loop of training. On each, one building may deliver a unit, and one may take supply for the next."""
    assert state.sites is not None
    units, sites, block = state.units, state.sites, state.scenario.sites
    kind = units.kind[block]
    delivers = only_least((sites.training > 0) & (sites.training >= state.stat(TRAINING_LOOPS, kind)))
    site = delivers.argmax()
    rally = trees.index(sites.rally, site)
    x, y, radius = units.x[block][site], units.y[block][site], state.stat(STATS.drawn_radius, kind[site])
    dx, dy = (
        jnp.where(rally.verb == Verb.IDLE, -1, end - start) for end, start in ((rally.x, x), (rally.y, y))
    )
    out = (radius + STATS.radius[Kind.MARINE]) / jnp.maximum(length(dx, dy), 1e-6)
    newcomer = jnp.where(delivers.any(), state.stat(STATS.trains, kind[site]), Kind.NONE)
    sites = sites._replace(queued=sites.queued - delivers, training=jnp.where(delivers, 0, sites.training))
    state = born(state.replace(sites=sites), newcomer, x + out * dx, y + out * dy, rally)

    starts = only_least((sites.queued > 0) & (sites.training == 0)) & (supply_used(state) < supply_cap(state))
    state = state.replace(sites=sites._replace(training=sites.training + (starts | (sites.training > 0))))
    producers = is_any(kind, Kind.COMMAND_CENTER, Kind.ORBITAL_COMMAND, Kind.BARRACKS) & state.finished
    return state.booked(
        score=(newcomer == Kind.MARINE) & state.scenario.marines_only,
        idle_production_loops=count(producers & (sites.queued == 0) & (sites.morphing == 0)),
    )


def born(state: SC2State, kind: jax.Array, x: jax.Array, y: jax.Array, order: Order) -> SC2State:
    """With one more own unit, unless `kind` is Kind.NONE."""
    scenario = state.scenario
    slots = only_least((state.units.kind == Kind.NONE) & (np.arange(scenario.size) < scenario.own))
    slots &= kind != Kind.NONE
    new = slots[: scenario.own]
    state = state.replace(
        units=state.units.created(slots, kind, *clamped(scenario.area, x, y)),
        movers=trees.select(new, orders.blank_movers(scenario.own), state.movers),
        workers=jax.tree.map(lambda field: replaced(new, 0, field), state.workers),
    )
    return orders.begun(state, new, order).booked(overflow=(kind != Kind.NONE) & ~new.any())
