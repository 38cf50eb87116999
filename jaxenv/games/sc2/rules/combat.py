"""Finding targets, attacks, blasts and deaths."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2.config import LOOPS_PER_SECOND, STATS, Alliance, Kind, Verb, constants
from jaxenv.games.sc2.config.scenarios import MiniGame
from jaxenv.games.sc2.rules.movement import Goal
from jaxenv.games.sc2.state import NO_TAG, SC2State, count, is_any, sides, widened
from jaxenv.games.sc2.state.geometry import FAR, least, length
from jaxenv.kit import Dice, materialize, take, trees


class _Sighting(NamedTuple):
    """For each mover, a unit that it might attack."""

    tag: jax.Array  # int32[mover]
    gap: jax.Array  # float32[mover]; between the edges of the two


def _distances(state: SC2State, rows: slice) -> jax.Array:
    """`float32[enemy, row]`. How far apart their centres are."""
    units = state.units
    enemies = slice(state.scenario.own, state.scenario.movers)
    return length(units.x[rows] - units.x[enemies, None], units.y[rows] - units.y[enemies, None])


def _radii(state: SC2State, row: jax.Array) -> jax.Array | np.ndarray:
    """The radius of each mover plus that of the enemy in its `row`."""
    scenario = state.scenario
    own, enemy = (np.unique(STATS.radius[list(each)]) for each in (scenario.own_kinds, scenario.enemy_kinds))
    if len(own) == len(enemy) == 1:  # as in every mini-game
        return own[0] + enemy[0]
    radius = state.stat(STATS.radius, state.units.kind)
    return radius[: scenario.movers] + take(radius, row)


@jax.named_scope("targeting")
def choose_foes(state: SC2State) -> SC2State:
    """Let each unit that is free to fight keep a target that is in range, or else take the nearest."""
    scenario, units, movers = state.scenario, state.units, state.movers
    kind = units.kind[: scenario.movers]
    alive = kind != Kind.NONE
    both_alive = alive[: scenario.own] & alive[scenario.own :, None]
    distances = jnp.where(both_alive, _distances(state, slice(scenario.own)), FAR)
    enemy, to_enemy = least(distances, axis=0)
    own, to_own = least(distances, axis=1)
    nearest_row = jnp.concatenate([scenario.own + enemy, own])
    row, exists = state.find(movers.foe)
    nearest_tag, to_nearest, foe_x, foe_y = materialize(
        (
            take(units.tag, nearest_row),
            jnp.concatenate([to_enemy, to_own]),
            take(units.x, row),
            take(units.y, row),
        )
    )
    nearest = _Sighting(nearest_tag, to_nearest - _radii(state, nearest_row))
    to_foe = length(foe_x - units.x[: scenario.movers], foe_y - units.y[: scenario.movers])
    in_range = exists & (to_foe - _radii(state, row) <= state.stat(STATS.range, kind))
    scan = state.stat(STATS.scan, kind)
    armed = alive
    if scenario.has_economy:
        # A building is attacked only while no unit is about.
        nearest = _or_building(state, nearest, nearest.gap > scan)
        in_range &= row < scenario.movers
        armed &= kind != Kind.MULE
    notices = nearest.gap <= scan
    chases = (exists | movers.alarmed) & (nearest.gap <= STATS.sight.max() + constants.CALL_FOR_HELP)
    foe = jnp.where(in_range, movers.foe, jnp.where(notices | chases, nearest.tag, NO_TAG))
    order = movers.order
    free = is_any(order.verb, Verb.IDLE, Verb.ATTACK, Verb.PATROL, Verb.HOLD) & (order.target == NO_TAG)
    return state.replace(movers=movers._replace(foe=jnp.where(armed & free, foe, NO_TAG)))


def _or_building(state: SC2State, nearest: _Sighting, may_switch: jax.Array) -> _Sighting:
    """`nearest`, but with a building of the player's for each enemy that `may_switch` and has one nearer."""
    scenario, units = state.scenario, state.units
    radius = state.stat(STATS.radius, units.kind)
    gaps = (
        _distances(state, scenario.sites)
        - radius[scenario.sites]
        - radius[scenario.own : scenario.movers, None]
    )
    site, gap = least(jnp.where(sides.owned(state)[scenario.sites], jnp.maximum(gaps, 0), FAR), axis=1)
    building = _Sighting(take(units.tag[scenario.sites], site), gap)
    building = _Sighting._make(widened(each, scenario.movers, scenario.own) for each in building)
    is_enemy = np.arange(scenario.movers) >= scenario.own
    return trees.select(may_switch & is_enemy & (building.gap < nearest.gap), building, nearest)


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
    draws = dice.uniform("cooldown", scenario.whole.movers)
    if scenario.cut_from is not None:
        draws = jnp.concatenate([draws[: scenario.own], draws[scenario.whole.own :]])
    jitter = soonest + (latest - soonest) * draws
    cooldown += jnp.where(attacks, state.stat(STATS.cooldown * LOOPS_PER_SECOND, kind) + jitter, 0)

    damage = _damage_of_blows(state)
    health = units.health
    bursts = jnp.zeros(scenario.size, bool)
    if Kind.BANELING in scenario.kinds:
        # A baneling bursts when it attacks, and also when it is killed.
        bursts = (units.kind == Kind.BANELING) & (widened(attacks, scenario.size) | (health <= damage))
        damage += _damage_of_blasts(state, bursts)
        health = jnp.where(bursts, 0, health)
    damage = jnp.where(units.kind == Kind.NONE, 0, jnp.minimum(damage, units.health))

    health = jnp.maximum(health - damage, 0)
    dies = (units.kind != Kind.NONE) & (health <= 0)
    if STATS.regeneration[list(scenario.kinds)].any():
        healed = health + state.stat(STATS.regeneration / LOOPS_PER_SECOND, units.kind)
        health = jnp.minimum(healed, state.stat(STATS.health, units.kind))
    if Kind.BANELING in scenario.own_kinds:
        # One that a blast has killed stays for a loop without health, and so bursts on the next.
        is_doomed = dies & (units.kind == Kind.BANELING) & ~bursts
        health = jnp.where(is_doomed, 0, health)
        dies &= ~is_doomed
    movers = movers._replace(
        cooldown=cooldown,
        blow_in=jnp.where(attacks, _loops_to_land(state, goal), jnp.maximum(movers.blow_in - 1, 0)),
        blow_on=jnp.where(attacks, victim, movers.blow_on),
        hurt=damage[: scenario.movers] > 0,
    )
    is_own = sides.owned(state)
    state = state.booked(taken=jnp.where(is_own, damage, 0).sum(), dealt=jnp.where(is_own, 0, damage).sum())
    state = state.replace(units=units._replace(health=health), movers=movers)
    return remove_units(_score_deaths(state, dies), dies)


def _loops_to_land(state: SC2State, goal: Goal) -> jax.Array:
    """`int32[mover]`. How long an attack that began now would take: its windup, and a missile's flight."""
    scenario, units = state.scenario, state.units
    kind = units.kind[: scenario.movers]
    seconds = state.stat(STATS.windup, kind)
    if Kind.ROACH in scenario.kinds:
        apart = length(goal.x - units.x[: scenario.movers], goal.y - units.y[: scenario.movers])
        radii = goal.reach - STATS.range[Kind.ROACH]
        gap = jnp.maximum(apart - radii, 0)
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


def _damage_of_blasts(state: SC2State, bursts: jax.Array) -> jax.Array:
    """`float32[unit]`. What each takes from the other side's banelings among `bursts`, a `bool[unit]`."""
    scenario, units = state.scenario, state.units
    own = slice(scenario.own)
    enemy_bursts = bursts[scenario.own : scenario.movers, None]
    caught = _distances(state, own) <= constants.BLAST_RADIUS
    blasts = widened((enemy_bursts & caught).sum(axis=0, dtype=jnp.float32), scenario.size)
    if Kind.BANELING in scenario.own_kinds:
        blasts += widened((bursts[own] & caught).sum(axis=1, dtype=jnp.float32), scenario.size, scenario.own)
    if scenario.has_economy:  # a building is so large that its edge counts
        reach = constants.BLAST_RADIUS + state.stat(STATS.radius, units.kind[scenario.sites])
        caught = _distances(state, scenario.sites) <= reach
        blasts += state.on_units((enemy_bursts & caught).sum(axis=0, dtype=jnp.float32))
    return blasts * state.stat(STATS.blast, units.kind)


def _score_deaths(state: SC2State, dies: jax.Array) -> SC2State:
    """Enter those who die, a `bool[unit]`, in the ledger."""
    scenario = state.scenario

    def by_kind(rows: slice, kinds: frozenset[Kind]) -> dict[Kind, jax.Array]:
        mortal = [kind for kind in sorted(kinds) if STATS.alliance[kind] != Alliance.NEUTRAL]
        return {kind: count(dies[rows] & (state.units.kind[rows] == kind)) for kind in mortal}

    def as_array(numbers: dict[Kind, jax.Array]) -> jax.Array | int:
        return sum(number * (np.arange(len(Kind)) == kind) for kind, number in numbers.items())

    lost = by_kind(slice(None), scenario.kinds)
    state = state.booked(lost=as_array(lost))
    if not isinstance(scenario, MiniGame):  # its script keeps the score
        return state.booked(
            killed=as_array(by_kind(slice(scenario.own, scenario.movers), scenario.enemy_kinds))
        )
    if scenario.enemies:
        kills = sum(lost[kind] for kind in scenario.enemy_kinds)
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
