"""A game loop: units choose where to go, move, fight and work, and then the map's script runs."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.games.sc2 import config, levels
from jaxenv.games.sc2.config import LOOPS_PER_SECOND, STATS, Kind, Verb
from jaxenv.games.sc2.rules import combat, mining, movement, production, sight
from jaxenv.games.sc2.rules.movement import Goal
from jaxenv.games.sc2.state import NO_TAG, Order, SC2State, count, is_any, orders, widened
from jaxenv.games.sc2.state.geometry import length
from jaxenv.kit import Dice, materialize, rarely, take, varying_like

_FOLLOWING_GAP = 0.1


def run(state: SC2State, dice: Dice, loops: Any) -> SC2State:
    """Play some game loops."""
    if state.sites is not None:
        state = production.without_orphan_plans(state)
    state = varying_like(state, state, dice)
    state = lax.fori_loop(0, loops, lambda index, state: _loop(state, dice.fork(index)), state)
    return sight.with_explored(state)


def is_defeated(state: SC2State) -> jax.Array:
    return (state.units.kind[: state.scenario.own] == Kind.NONE).all() & bool(state.scenario.enemies)


def is_out_of_time(state: SC2State) -> jax.Array:
    return state.loop >= state.scenario.seconds * LOOPS_PER_SECOND


def _loop(before: SC2State, dice: Dice) -> SC2State:
    state, scenario = before, before.scenario
    if scenario.enemies:
        state = combat.with_foes(_leashed(state))
    goal, victim, target_is_gone = materialize(_goals(state))
    in_reach = movement.within_reach(state, goal)
    state, arrived = movement.moved(state, goal)
    state, finished = _travelled(state, arrived & ~goal.fights)
    finished |= target_is_gone
    if scenario.movers > 1:
        state = combat.fought(state, dice, goal, victim, goal.fights & in_reach)
    if scenario.has_economy:
        state, mined_out = mining.mined(state, in_reach & goal.walks)
        state, built = production.constructed(state, in_reach)
        finished |= mined_out | built
    state = orders.advanced(state, finished)
    if scenario.has_economy:
        state = production.trained(state)
    else:
        state = _with_waves(_collected(state) if scenario.pickups else state, dice)
    # A step that runs past the map's timer earns nothing after it.
    late = is_out_of_time(before)
    ledger = state.ledger._replace(score=jnp.where(late, before.ledger.score, state.ledger.score))
    return state.replace(loop=before.loop + ~late, ledger=ledger)


def _leashed(state: SC2State) -> SC2State:
    """An idle unit that a chase has led too far walks back."""
    movers, size = state.movers, state.scenario.movers
    strayed = (
        length(state.units.x[:size] - movers.home_x, state.units.y[:size] - movers.home_y) > config.LEASH
    )
    back = Order(Verb.MOVE, movers.home_x, movers.home_y, slack=1.0)
    order = movers.order.where(strayed & (movers.order.verb == Verb.IDLE), back)
    return state.replace(movers=movers._replace(order=order))


def _goals(state: SC2State) -> tuple[Goal, jax.Array, jax.Array]:
    """Also the tag that each mover is to attack, and whether the unit that it follows or attacks is gone."""
    units, movers, order = state.units, state.movers, state.movers.order
    kind = units.kind[: state.scenario.movers]
    tag = jnp.where(order.target == NO_TAG, movers.foe, order.target)
    slot, exists = state.find(tag)
    is_gone = ~exists & (order.target != NO_TAG) & is_any(order.verb, Verb.MOVE, Verb.ATTACK)
    fights = exists & ((order.verb == Verb.ATTACK) | (order.target == NO_TAG))
    gap = jnp.where(fights, state.stat(STATS.range, kind), _FOLLOWING_GAP)
    solid = units.kind
    walks = jnp.where(fights, order.verb != Verb.HOLD, ~is_any(order.verb, Verb.IDLE, Verb.HOLD))
    walks &= movers.blow_in == 0
    if state.sites is not None:
        hall, has_hall = mining.nearest_hall(state)
        returns, works = order.verb == Verb.RETURN, is_any(order.verb, Verb.GATHER, Verb.RETURN, Verb.BUILD)
        slot, exists = jnp.where(returns, hall, slot), jnp.where(returns, has_hall, exists)
        gap, walks = jnp.where(works, config.WORK_REACH, gap), walks & (exists | ~works)
        solid = jnp.where(solid == Kind.NONE, state.on_units(state.sites.planned), solid)
    radius = state.stat(STATS.radius, solid)
    x, y, its_radius = materialize([take(field, slot) for field in (units.x, units.y, radius)])
    goal = Goal(
        x=jnp.where(exists, x, order.x),
        y=jnp.where(exists, y, order.y),
        reach=jnp.where(exists, gap + radius[: len(kind)] + its_radius, order.slack),
        walks=walks & ~is_gone,
        fights=fights,
    )
    return goal, tag, is_gone


def _travelled(state: SC2State, arrived: jax.Array) -> tuple[SC2State, jax.Array]:
    """Patrols turn round, and orders to go somewhere end. Those that never end give way to a queued one."""
    movers, order = state.movers, state.movers.order
    has_more = movers.waiting > 0
    turns = arrived & (order.verb == Verb.PATROL) & ~has_more
    state = orders.begun(state, turns, order._replace(x=movers.home_x, y=movers.home_y))
    ends = is_any(order.verb, Verb.MOVE, Verb.ATTACK) & (order.target == NO_TAG)
    gives_way = has_more & is_any(order.verb, Verb.MOVE, Verb.PATROL)
    return state, (arrived & (ends | gives_way)) | (has_more & is_any(order.verb, Verb.IDLE, Verb.HOLD))


def _collected(state: SC2State) -> SC2State:
    scenario, units = state.scenario, state.units
    own, pickups = slice(scenario.own), slice(scenario.sites.stop, None)
    reach, fade, worth = config.BEACON_REACH, 0, 0
    if Kind.SHARD in scenario.pickups:
        reach, fade, worth = config.SHARD_REACH, config.SHARD_FADE_LOOPS, config.SHARD_MINERALS
    near = length(units.x[pickups] - units.x[own, None], units.y[pickups] - units.y[own, None]) <= reach
    touched = (near & (units.kind[own, None] != Kind.NONE)).any(axis=0) & (units.kind[pickups] != Kind.NONE)
    fading = state.fading + (touched | (state.fading > 0))
    goes = fading > fade
    state = state.replace(
        units=units.removed(widened(goes, scenario.size, pickups.start)), fading=jnp.where(goes, 0, fading)
    )
    return state.booked(score=count(goes), minerals=worth * count(goes))


def _with_waves(state: SC2State, dice: Dice) -> SC2State:
    scenario = state.scenario
    cleared = (state.units.kind[scenario.own :] == Kind.NONE).all() & ~is_defeated(state)
    survivors = count(state.units.kind == Kind.MARINE)
    state = state.replace(
        units=rarely(cleared, partial(levels.next_wave, scenario), state.units, dice, accelerator_one_in=1)
    )
    if not scenario.enemies:
        return state
    renewed = (np.arange(scenario.movers) >= scenario.own) | bool(scenario.reinforcements)
    left_out = jnp.maximum(survivors + scenario.reinforcements - scenario.own, 0)
    return levels.at_rest(state, cleared & renewed).booked(overflow=cleared * left_out)
