"""Finding targets, attacks, blasts and deaths."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2 import config
from jaxenv.games.sc2.config import LOOPS_PER_SECOND, STATS, Alliance, Kind, Verb
from jaxenv.games.sc2.rules.movement import Goal
from jaxenv.games.sc2.state import NO_TAG, SC2State, count, is_any, widened
from jaxenv.games.sc2.state.geometry import FAR, least, length
from jaxenv.kit import Dice, materialize, take


def _gaps(state: SC2State) -> jax.Array:
    """`[enemy, own]`: how far apart their centres are."""
    own, enemies, units = (
        slice(state.scenario.own),
        slice(state.scenario.own, state.scenario.movers),
        state.units,
    )
    return length(units.x[own] - units.x[enemies, None], units.y[own] - units.y[enemies, None])


def with_foes(state: SC2State) -> SC2State:
    """A unit that is free to fight keeps a target that is in range, and otherwise takes the nearest."""
    scenario, units, movers = state.scenario, state.units, state.movers
    kind = units.kind[: scenario.movers]
    alive = kind != Kind.NONE
    gaps = jnp.where(alive[: scenario.own] & alive[scenario.own :, None], _gaps(state), FAR)
    (enemy, to_enemy), (marine, to_marine) = least(gaps, 0), least(gaps, 1)
    slot, exists = state.find(movers.foe)
    nearest, to_nearest, foe_x, foe_y = materialize(
        (
            take(units.tag, jnp.concatenate([scenario.own + enemy, marine])),
            jnp.concatenate([to_enemy, to_marine]),
            take(units.x, slot),
            take(units.y, slot),
        )
    )
    # A map's enemies are all of one size.
    radii = STATS.radius[Kind.MARINE] + STATS.radius[scenario.enemies[0]]
    to_foe = length(foe_x - units.x[: scenario.movers], foe_y - units.y[: scenario.movers])
    in_range = exists & (to_foe - radii <= state.stat(STATS.range, kind))
    notices = to_nearest - radii <= state.stat(STATS.scan, kind)
    chases = (exists | movers.alarmed) & (to_nearest - radii <= STATS.sight.max() + config.CALL_FOR_HELP)
    foe = jnp.where(in_range, movers.foe, jnp.where(notices | chases, nearest, NO_TAG))
    order = movers.order
    free = is_any(order.verb, Verb.IDLE, Verb.ATTACK, Verb.PATROL, Verb.HOLD) & (order.target == NO_TAG)
    return state.replace(movers=movers._replace(foe=jnp.where(alive & free, foe, NO_TAG)))


def fought(state: SC2State, dice: Dice, goal: Goal, victim: jax.Array, in_range: jax.Array) -> SC2State:
    """Those `in_range` of their `victim`, a tag, attack when they can. Then blows land, and units die."""
    scenario, units, movers = state.scenario, state.units, state.movers
    kind = units.kind[: scenario.movers]
    cooldown = jnp.where(movers.cooldown > 0, movers.cooldown - 1, 0)
    attacks = in_range & (cooldown <= 0) & (kind != Kind.NONE)
    soonest, latest = config.COOLDOWN_JITTER
    jitter = soonest + (latest - soonest) * dice.uniform("cooldown", scenario.movers)
    cooldown += jnp.where(attacks, state.stat(STATS.cooldown * LOOPS_PER_SECOND, kind) + jitter, 0)
    delay = state.stat(STATS.windup, kind)
    if Kind.ROACH in scenario.enemies:
        apart = length(goal.x - units.x[: scenario.movers], goal.y - units.y[: scenario.movers])
        flight = jnp.maximum(apart - STATS.radius[[Kind.MARINE, Kind.ROACH]].sum(), 0) / config.MISSILE_SPEED
        delay += jnp.where(kind == Kind.ROACH, flight, 0)

    slot, exists = state.find(movers.blow_on)
    armor = take(state.stat(STATS.armor, units.kind), slot)
    blow = jnp.maximum(state.stat(STATS.damage, kind) - armor, config.LEAST_DAMAGE)
    lands = (movers.blow_in == 1) & exists & (kind != Kind.NONE)
    hits = jnp.zeros_like(units.health).at[slot]
    damage = hits.add(jnp.where(lands, blow, 0), mode="promise_in_bounds")
    if Kind.BANELING in scenario.enemies:
        bursts = (kind == Kind.BANELING) & (attacks | (units.health <= damage)[: scenario.movers])
        caught = bursts[scenario.own :, None] & (_gaps(state) <= config.BLAST_RADIUS)
        damage += widened(config.BLAST_DAMAGE * caught.sum(axis=0, dtype=jnp.float32), scenario.size)
        units = units._replace(health=jnp.where(widened(bursts, scenario.size), 0, units.health))
    damage = jnp.where(units.kind == Kind.NONE, 0, jnp.minimum(damage, state.units.health))

    health = jnp.maximum(units.health - damage, 0)
    dies = (units.kind != Kind.NONE) & (health <= 0)
    if scenario.enemies:
        healed = health + state.stat(STATS.regeneration / LOOPS_PER_SECOND, units.kind)
        health = jnp.minimum(healed, state.stat(STATS.health, units.kind))
    movers = movers._replace(
        cooldown=cooldown,
        blow_in=jnp.where(
            attacks, jnp.round(delay * LOOPS_PER_SECOND).astype(jnp.int32), jnp.maximum(movers.blow_in - 1, 0)
        ),
        blow_on=jnp.where(attacks, victim, movers.blow_on),
        hurt=damage[: scenario.movers] > 0,
    )
    is_own = state.stat(STATS.alliance, units.kind) == Alliance.SELF
    state = state.booked(taken=jnp.where(is_own, damage, 0).sum(), dealt=jnp.where(is_own, 0, damage).sum())
    return _buried(state.replace(units=units._replace(health=health), movers=movers), dies)


def _buried(state: SC2State, dies: jax.Array) -> SC2State:
    scenario, kind = state.scenario, state.units.kind
    mortal = [each for each in sorted(scenario.kinds) if STATS.alliance[each] != Alliance.NEUTRAL]
    lost = {each: count(dies & (kind == each)) for each in mortal}
    state = state.booked(lost=sum(number * (np.arange(len(Kind)) == each) for each, number in lost.items()))
    if scenario.enemies:
        kills = sum(lost[each] for each in set(scenario.enemies))
        state = state.booked(score=scenario.kill_points * kills - lost[Kind.MARINE])
    return demolished(state, dies)


def demolished(state: SC2State, gone: jax.Array) -> SC2State:
    """Without some units, whose queues are refunded. A refinery leaves its geyser."""
    units = state.units.removed(gone)
    if state.sites is None:
        return state.replace(units=units)
    sites, block = state.sites, state.scenario.sites
    units = units.created(gone & (state.units.kind == Kind.REFINERY), Kind.VESPENE_GEYSER, units.x, units.y)
    price = state.stat(STATS.minerals[STATS.trains], state.units.kind[block])
    state = state.booked(minerals=jnp.where(gone[block], sites.queued * price, 0).sum())
    emptied = ("progress", "queued", "training", "morphing", "energy")
    zeros: Any = {name: jnp.where(gone[block], 0, getattr(sites, name)) for name in emptied}
    return state.replace(units=units, sites=sites._replace(**zeros))
