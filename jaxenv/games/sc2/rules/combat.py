"""Finding targets, attacks, blasts and deaths."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2.config import LOOPS_PER_SECOND, STATS, Alliance, Kind, Verb, constants
from jaxenv.games.sc2.rules.movement import Goal
from jaxenv.games.sc2.state import NO_TAG, SC2State, count, is_any, widened
from jaxenv.games.sc2.state.geometry import FAR, least, length
from jaxenv.kit import Dice, materialize, take


def _distances(state: SC2State) -> jax.Array:
    """`float32[enemy, own]`. How far apart their centres are."""
    units = state.units
    own = slice(state.scenario.own)
    enemies = slice(state.scenario.own, state.scenario.movers)
    return length(units.x[own] - units.x[enemies, None], units.y[own] - units.y[enemies, None])


@jax.named_scope("targeting")
def choose_foes(state: SC2State) -> SC2State:
    """Let each unit that is free to fight keep a target that is in range, or else take the nearest."""
    scenario, units, movers = state.scenario, state.units, state.movers
    kind = units.kind[: scenario.movers]
    alive = kind != Kind.NONE
    distances = jnp.where(alive[: scenario.own] & alive[scenario.own :, None], _distances(state), FAR)
    enemy, to_enemy = least(distances, axis=0)
    marine, to_marine = least(distances, axis=1)
    row, exists = state.find(movers.foe)
    nearest, to_nearest, foe_x, foe_y = materialize(
        (
            take(units.tag, jnp.concatenate([scenario.own + enemy, marine])),
            jnp.concatenate([to_enemy, to_marine]),
            take(units.x, row),
            take(units.y, row),
        )
    )
    # A map's enemies are all of one size.
    radii = STATS.radius[Kind.MARINE] + STATS.radius[scenario.enemies[0]]
    to_foe = length(foe_x - units.x[: scenario.movers], foe_y - units.y[: scenario.movers])
    in_range = exists & (to_foe - radii <= state.stat(STATS.range, kind))
    notices = to_nearest - radii <= state.stat(STATS.scan, kind)
    chases = (exists | movers.alarmed) & (to_nearest - radii <= STATS.sight.max() + constants.CALL_FOR_HELP)
    foe = jnp.where(in_range, movers.foe, jnp.where(notices | chases, nearest, NO_TAG))
    order = movers.order
    free = is_any(order.verb, Verb.IDLE, Verb.ATTACK, Verb.PATROL, Verb.HOLD) & (order.target == NO_TAG)
    return state.replace(movers=movers._replace(foe=jnp.where(alive & free, foe, NO_TAG)))


@jax.named_scope("combat")
def fight(state: SC2State, dice: Dice, goal: Goal, victim: jax.Array, in_range: jax.Array) -> SC2State:
    """Play a loop of combat: attacks begin, earlier ones land, and units die.

    Args:
        state: The state after this loop's movement.
        dice: This loop's random draws.
        goal: Where each mover's victim stands.
        victim: `int32[mover]`. The tag of the unit that each would attack.
        in_range: `bool[mover]`. Who attacks as soon as its cooldown allows.
    """
    scenario, units, movers = state.scenario, state.units, state.movers
    kind = units.kind[: scenario.movers]
    cooldown = jnp.where(movers.cooldown > 0, movers.cooldown - 1, 0)
    attacks = in_range & (cooldown <= 0) & (kind != Kind.NONE)
    soonest, latest = constants.COOLDOWN_JITTER
    jitter = soonest + (latest - soonest) * dice.uniform("cooldown", scenario.movers)
    cooldown += jnp.where(attacks, state.stat(STATS.cooldown * LOOPS_PER_SECOND, kind) + jitter, 0)

    damage = _damage_of_blows(state)
    health = units.health
    if Kind.BANELING in scenario.enemies:
        # A baneling bursts when it attacks, and also when it is killed.
        bursts = (kind == Kind.BANELING) & (attacks | (health <= damage)[: scenario.movers])
        caught = bursts[scenario.own :, None] & (_distances(state) <= constants.BLAST_RADIUS)
        damage += widened(constants.BLAST_DAMAGE * caught.sum(axis=0, dtype=jnp.float32), scenario.size)
        health = jnp.where(widened(bursts, scenario.size), 0, health)
    damage = jnp.where(units.kind == Kind.NONE, 0, jnp.minimum(damage, units.health))

    health = jnp.maximum(health - damage, 0)
    dies = (units.kind != Kind.NONE) & (health <= 0)
    if scenario.enemies:
        healed = health + state.stat(STATS.regeneration / LOOPS_PER_SECOND, units.kind)
        health = jnp.minimum(healed, state.stat(STATS.health, units.kind))
    movers = movers._replace(
        cooldown=cooldown,
        blow_in=jnp.where(attacks, _loops_to_land(state, goal), jnp.maximum(movers.blow_in - 1, 0)),
        blow_on=jnp.where(attacks, victim, movers.blow_on),
        hurt=damage[: scenario.movers] > 0,
    )
    is_own = state.stat(STATS.alliance, units.kind) == Alliance.SELF
    state = state.booked(taken=jnp.where(is_own, damage, 0).sum(), dealt=jnp.where(is_own, 0, damage).sum())
    state = state.replace(units=units._replace(health=health), movers=movers)
    return remove_units(_score_deaths(state, dies), dies)


def _loops_to_land(state: SC2State, goal: Goal) -> jax.Array:
    """`int32[mover]`. How long an attack that began now would take: its windup, and a missile's flight."""
    scenario, units = state.scenario, state.units
    kind = units.kind[: scenario.movers]
    seconds = state.stat(STATS.windup, kind)
    if Kind.ROACH in scenario.enemies:
        apart = length(goal.x - units.x[: scenario.movers], goal.y - units.y[: scenario.movers])
        gap = jnp.maximum(apart - STATS.radius[[Kind.MARINE, Kind.ROACH]].sum(), 0)
        seconds += jnp.where(kind == Kind.ROACH, gap / constants.MISSILE_SPEED, 0)
    return jnp.round(seconds * LOOPS_PER_SECOND).astype(jnp.int32)


def _damage_of_blows(state: SC2State) -> jax.Array:
    """`float32[unit]`. What each unit takes from the attacks that land on this loop."""
    units, movers = state.units, state.movers
    kind = units.kind[: state.scenario.movers]
    row, exists = state.find(movers.blow_on)
    armor = take(state.stat(STATS.armor, units.kind), row)
    blow = jnp.maximum(state.stat(STATS.damage, kind) - armor, constants.LEAST_DAMAGE)
    lands = (movers.blow_in == 1) & exists & (kind != Kind.NONE)
    return jnp.zeros_like(units.health).at[row].add(jnp.where(lands, blow, 0), mode="promise_in_bounds")


def _score_deaths(state: SC2State, dies: jax.Array) -> SC2State:
    """Enter those who die, a `bool[unit]`, in the ledger."""
    scenario = state.scenario
    mortal = [kind for kind in sorted(scenario.kinds) if STATS.alliance[kind] != Alliance.NEUTRAL]
    lost = {kind: count(dies & (state.units.kind == kind)) for kind in mortal}
    state = state.booked(lost=sum(number * (np.arange(len(Kind)) == kind) for kind, number in lost.items()))
    if scenario.enemies:
        kills = sum(lost[kind] for kind in set(scenario.enemies))
        state = state.booked(score=scenario.kill_points * kills - lost[Kind.MARINE])
    return state


def remove_units(state: SC2State, gone: jax.Array) -> SC2State:
    """Empty the rows `gone`, a `bool[unit]`, and refund their queues. A refinery leaves its geyser."""
    units = state.units.removed(gone)
    if state.sites is None:
        return state.replace(units=units)
    sites = state.sites
    block = state.scenario.sites
    units = units.created(gone & (state.units.kind == Kind.REFINERY), Kind.VESPENE_GEYSER, units.x, units.y)
    price = state.stat(STATS.minerals[STATS.trains], state.units.kind[block])
    state = state.booked(minerals=jnp.where(gone[block], sites.queued * price, 0).sum())

    def emptied(field: jax.Array) -> jax.Array:
        return jnp.where(gone[block], 0, field)

    sites = sites._replace(
        progress=emptied(sites.progress),
        queued=emptied(sites.queued),
        training=emptied(sites.training),
        morphing=emptied(sites.morphing),
        energy=emptied(sites.energy),
    )
    return state.replace(units=units, sites=sites)
