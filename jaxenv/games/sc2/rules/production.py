"""Construction, training and supply."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2.config import LOOPS_PER_SECOND, STATS, Alliance, Kind, Verb, constants
from jaxenv.games.sc2.rules.skips import if_any_slot
from jaxenv.games.sc2.state import Order, SC2State, count, is_any, orders, replaced, with_block
from jaxenv.games.sc2.state.geometry import clamped, length, only_least
from jaxenv.kit import take, trees

# For each kind of building, the loops to train its unit.
# Units that are trained back to back come one loop sooner than their build time.
TRAINING_LOOPS = STATS.build_time[STATS.trains] * LOOPS_PER_SECOND - 1


def supply_cap(state: SC2State) -> jax.Array:
    """`int32[]`. The supply that the finished buildings provide."""
    if state.sites is None:
        return jnp.int32(0)
    provided = jnp.where(
        state.finished, state.stat(STATS.provides, state.units.kind[state.scenario.sites]), 0
    )
    return jnp.minimum(provided.sum(dtype=jnp.int32), constants.MAX_SUPPLY)


def supply_of(state: SC2State, kind: Kind) -> jax.Array:
    """`int32[]`. The supply that marines or SCVs use, those in training included."""
    used = count(state.units.kind[: state.scenario.own] == kind)
    if state.sites is None:
        return used
    trains = state.stat(STATS.trains, state.units.kind[state.scenario.sites])
    return used + count((trains == kind) & (state.sites.training > 0))


def army_supply(state: SC2State) -> jax.Array:
    """`int32[]`. The supply that the army uses, rounded up: a zergling or a baneling takes a half."""
    marines = supply_of(state, Kind.MARINE)
    if Kind.ZERGLING not in state.scenario.own_kinds:
        return marines
    zerg = state.stat(
        STATS.supply * (STATS.alliance == Alliance.ENEMY), state.units.kind[: state.scenario.own]
    )
    return marines + jnp.ceil(zerg.sum()).astype(jnp.int32)


def supply_used(state: SC2State) -> jax.Array:
    """`int32[]`. The supply that all units use."""
    return army_supply(state) + supply_of(state, Kind.SCV)


def snapped(kind: Any, x: jax.Array, y: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The x and y of the nearest centre at which a building's footprint lies on whole cells."""
    half = take(STATS.width, kind).astype(jnp.float32) / 2
    return jnp.floor(x - half + 0.5) + half, jnp.floor(y - half + 0.5) + half


def can_stand(state: SC2State, kind: jax.Array | Kind, x: jax.Array, y: jax.Array) -> jax.Array:
    """Whether a building fits at a `snapped` centre, among the others and the plans for more."""
    assert state.sites is not None
    block = state.scenario.sites
    area = state.area
    half = state.stat(STATS.width, kind) / 2
    other = jnp.where(state.units.kind[block] == Kind.NONE, state.sites.planned, state.units.kind[block])
    gap_x = jnp.abs(state.units.x[block] - x) - half - state.stat(STATS.width, other) / 2
    gap_y = jnp.abs(state.units.y[block] - y) - half - state.stat(STATS.height, other) / 2
    overlaps = (gap_x < 0) & (gap_y < 0)
    needs_clearance = (kind == Kind.COMMAND_CENTER) & (np.arange(len(other)) >= state.scenario.buildings)
    is_close = length(jnp.maximum(gap_x, 0), jnp.maximum(gap_y, 0)) < constants.RESOURCE_CLEARANCE
    blocked = (other != Kind.NONE) & ((needs_clearance & is_close) | overlaps)
    inside = (x - half >= area.left) & (x + half <= area.right)
    inside = inside & (y - half >= area.bottom) & (y + half <= area.top)
    return inside & ~blocked.any()


def _targeted(state: SC2State, who: jax.Array, tags: jax.Array) -> jax.Array:
    """`bool[site]`. Those that are among the `tags` for which `who` holds. Both have one shape."""
    # A row's tags only grow, so its present one is among them just if it is their largest.
    by_row = jnp.zeros_like(state.units.tag).at[state.row_of(tags)]
    newest = by_row.max(jnp.where(who, tags, 0), mode="promise_in_bounds", wrap_negative_indices=False)
    return (newest == state.units.tag)[state.scenario.sites]


def refund_abandoned_plans(state: SC2State) -> SC2State:
    """Drop and refund each planned building that no worker has an order to begin."""
    assert state.sites is not None
    order, backlog = state.movers.order, state.backlog
    planned = state.sites.planned
    builds = jnp.concatenate(
        [order.verb[None] == Verb.BUILD, orders.pending(state) & (backlog.verb == Verb.BUILD)]
    )
    builds &= state.units.kind[: state.scenario.movers] == Kind.SCV
    wanted = _targeted(state, builds, jnp.concatenate([order.target[None], backlog.target]))
    state = state.replace(sites=state.sites._replace(planned=jnp.where(wanted, planned, Kind.NONE)))
    return state.booked(minerals=jnp.where(wanted, 0, state.stat(STATS.minerals, planned)).sum())


@jax.named_scope("construction")
def construct(state: SC2State, at_goal: jax.Array) -> tuple[SC2State, jax.Array]:
    """Play a loop of building, in which the builders who are `at_goal`, a `bool[mover]`, work.

    Returns:
        The new state, and `bool[mover]` for whose order is over.
    """
    assert state.sites is not None
    units, sites = state.units, state.sites
    order = state.movers.order
    block = state.scenario.sites
    builds = (order.verb == Verb.BUILD) & (units.kind[: state.scenario.movers] == Kind.SCV)
    worked = _targeted(state, builds & at_goal, order.target)
    begins = worked & (sites.planned != Kind.NONE)
    grows = worked & (units.kind[block] != Kind.NONE) & ~state.finished
    kind = jnp.where(begins, sites.planned, units.kind[block])
    full = state.stat(STATS.health, kind)
    loops = state.stat(STATS.build_time, kind) * LOOPS_PER_SECOND
    growth = full * (1 - constants.FIRST_HEALTH) / jnp.maximum(loops, 1)
    health = jnp.where(begins, full * constants.FIRST_HEALTH, units.health[block])
    health = jnp.where(grows, jnp.minimum(health + growth, full), health)
    progress = jnp.where(begins, 0, sites.progress + grows)
    # Rounding would leave an undamaged building just short of its full health.
    health = jnp.where(grows & (progress == loops), jnp.round(health), health)

    morphed = sites.morphing == 1
    energy = jnp.where(
        kind == Kind.ORBITAL_COMMAND, sites.energy + constants.ENERGY_PER_SECOND / LOOPS_PER_SECOND, 0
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
            energy=jnp.where(morphed, constants.MULE_ENERGY, jnp.minimum(energy, constants.MAX_ENERGY)),
        ),
    )

    # The builder of a finished refinery stays on to draw gas, unless it has other orders.
    row, exists = state.find(order.target)
    stands = take(state.finished & (kind != Kind.VESPENE_GEYSER), row - block.start)
    is_refinery = take(kind, row - block.start) == Kind.REFINERY
    stays_on = builds & exists & stands & is_refinery & (state.movers.waiting == 0)
    movers = state.movers._replace(order=order._replace(verb=jnp.where(stays_on, Verb.GATHER, order.verb)))
    return state.replace(movers=movers), builds & (stands | ~exists) & ~stays_on


@jax.named_scope("training")
def train(state: SC2State) -> SC2State:
    """Play a loop of training. One building may deliver a unit, and one may take supply for the next."""
    assert state.sites is not None
    units, sites = state.units, state.sites
    block = state.scenario.sites
    kind = units.kind[block]
    delivers = only_least((sites.training > 0) & (sites.training >= state.stat(TRAINING_LOOPS, kind)))
    site = delivers.argmax()
    rally = trees.index(sites.rally, site)
    # The new unit appears at the building's edge: towards its rally point, or else to the south-west.
    x, y = units.x[block][site], units.y[block][site]
    dx = jnp.where(rally.verb == Verb.IDLE, -1, rally.x - x)
    dy = jnp.where(rally.verb == Verb.IDLE, -1, rally.y - y)
    radius = state.stat(STATS.drawn_radius, kind[site])
    out = (radius + STATS.radius[Kind.MARINE]) / jnp.maximum(length(dx, dy), 1e-6)
    newcomer = jnp.where(delivers.any(), state.stat(STATS.trains, kind[site]), Kind.NONE)
    sites = sites._replace(queued=sites.queued - delivers, training=jnp.where(delivers, 0, sites.training))
    state = add_unit(state.replace(sites=sites), newcomer, x + out * dx, y + out * dy, rally)

    has_supply = supply_used(state) < supply_cap(state)
    starts = only_least((sites.queued > 0) & (sites.training == 0)) & has_supply
    state = state.replace(sites=sites._replace(training=sites.training + (starts | (sites.training > 0))))
    producers = is_any(kind, Kind.COMMAND_CENTER, Kind.ORBITAL_COMMAND, Kind.BARRACKS) & state.finished
    return state.booked(
        score=(newcomer == Kind.MARINE) & state.scenario.marines_only,
        idle_production_loops=count(producers & (sites.queued == 0) & (sites.morphing == 0)),
    )


def add_unit(state: SC2State, kind: jax.Array, x: jax.Array, y: jax.Array, order: Order) -> SC2State:
    """Add an own unit that has `order`, unless `kind` is `Kind.NONE`. Without a free row, it overflows."""
    return if_any_slot(
        kind != Kind.NONE, lambda state: _add_unit(state, kind, x, y, order), state, x, y, order
    )


def _add_unit(state: SC2State, kind: jax.Array, x: jax.Array, y: jax.Array, order: Order) -> SC2State:
    scenario = state.scenario
    row = only_least((state.units.kind == Kind.NONE) & (np.arange(scenario.size) < scenario.own))
    row &= kind != Kind.NONE
    new = row[: scenario.movers]
    state = state.replace(
        units=state.units.created(row, kind, *clamped(state.area, x, y)),
        movers=trees.select(new, orders.blank_movers(scenario.movers), state.movers),
        workers=jax.tree.map(lambda field: replaced(new, 0, field), state.workers),
    )
    return orders.begin(state, new, order).booked(overflow=(kind != Kind.NONE) & ~new.any())
