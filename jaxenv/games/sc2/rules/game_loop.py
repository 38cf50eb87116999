"""A game loop: units choose where to go, move, fight and work, and then the map's script runs."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike

from jaxenv.games.sc2.config import LOOPS_PER_SECOND, STATS, Kind, Verb, constants
from jaxenv.games.sc2.config.scenarios import MiniGame
from jaxenv.games.sc2.rules import (
    combat,
    mini_game_script,
    mining,
    movement,
    production,
    scenario_script,
    sight,
    tiers,
)
from jaxenv.games.sc2.rules.movement import Goal
from jaxenv.games.sc2.state import NO_TAG, Order, SC2State, is_any, orders
from jaxenv.games.sc2.state.geometry import length
from jaxenv.kit import Dice, materialize, materialize_on_cpu, take, varying_like

_FOLLOWING_GAP = 0.1  # between the edges of a unit and the one that it follows


class _Intent(NamedTuple):
    """What each mover's order asks of it on this loop."""

    goal: Goal
    victim: jax.Array  # int32[mover]; the tag that it attacks, if the goal is a fight
    target_is_gone: jax.Array  # bool[mover]; the unit that it was told to follow or attack no longer exists


@jax.named_scope("game_loops")
def run(state: SC2State, dice: Dice, loops: ArrayLike) -> SC2State:
    """Play some game loops. Their number may be traced, but then a batch pays for its empty rows too."""
    play = partial(_play_loops, loops=loops)
    after = tiers.on_rows_in_use(play, state, dice) if isinstance(loops, int) else play(state, dice)
    if after.rival is not None:
        stays = (after.units.kind != Kind.NONE) & (after.units.tag == state.units.tag)
        rival = after.rival._replace(selected=after.rival.selected & stays, groups=after.rival.groups * stays)
        after = after.replace(rival=rival)
    return sight.look_round(after)


def is_decided(state: SC2State) -> jax.Array:
    """`bool[]`. Whether the game itself has ended the episode, by a win, a defeat or a draw."""
    return mini_game_script.is_defeated(state) if state.script is None else state.script.is_decided


def is_out_of_time(state: SC2State) -> jax.Array:
    """`bool[]`. Whether the map's timer has run out."""
    if state.script is not None:
        return state.loop >= state.script.level.loops
    assert isinstance(state.scenario, MiniGame)
    return state.loop >= state.scenario.seconds * LOOPS_PER_SECOND


def _play_loops(state: SC2State, dice: Dice, loops: ArrayLike) -> SC2State:
    if state.sites is not None:
        state = production.refund_abandoned_plans(state)
    state = varying_like(state, state, dice)
    return lax.fori_loop(0, loops, lambda index, state: _play_loop(state, dice.fork(index)), state)


def _play_loop(before: SC2State, dice: Dice) -> SC2State:
    state = before
    scenario = state.scenario
    if scenario.enemies:
        state = combat.choose_foes(_leash(state))
    goal, victim, target_is_gone = materialize(_intents(state))
    in_reach = movement.within_reach(state, goal)
    state, arrived = movement.move(state, goal)
    state, finished = _end_walks(state, arrived & ~goal.fights)
    finished |= target_is_gone
    if scenario.movers > 1 or scenario.has_economy:
        state = combat.fight(state, dice, goal, victim, goal.fights & in_reach)
    if scenario.has_economy:
        state, mined_out = mining.mine(state, in_reach & goal.walks)
        state, built = production.construct(state, in_reach)
        finished |= mined_out | built
    state = orders.advance(state, materialize_on_cpu(finished))
    if scenario.has_economy:
        state = production.train(state)
    # A step that runs past the map's timer earns nothing after it.
    late = is_out_of_time(before)
    if state.script is not None:
        return scenario_script.play(before, state.replace(loop=before.loop + ~late), dice, late)
    state = mini_game_script.play(state, dice)
    ledger = state.ledger._replace(score=jnp.where(late, before.ledger.score, state.ledger.score))
    return state.replace(loop=before.loop + ~late, ledger=ledger)


def _leash(state: SC2State) -> SC2State:
    """Send back each idle unit that a chase has led too far."""
    movers = state.movers
    size = state.scenario.movers
    from_home = length(state.units.x[:size] - movers.home_x, state.units.y[:size] - movers.home_y)
    strayed = (from_home > constants.LEASH) & (movers.order.verb == Verb.IDLE)
    back = Order(Verb.MOVE, movers.home_x, movers.home_y, slack=1.0)
    return state.replace(movers=movers._replace(order=movers.order.where(strayed, back)))


@jax.named_scope("intents")
def _intents(state: SC2State) -> _Intent:
    """Turn each mover's order, or the foe that it found by itself, into a place to be."""
    units, movers = state.units, state.movers
    order = movers.order
    kind = units.kind[: state.scenario.movers]
    tag = jnp.where(order.target == NO_TAG, movers.foe, order.target)
    row, exists = state.find(tag)
    is_gone = ~exists & (order.target != NO_TAG) & is_any(order.verb, Verb.MOVE, Verb.ATTACK)
    fights = exists & ((order.verb == Verb.ATTACK) | (order.target == NO_TAG))
    gap = jnp.where(fights, state.stat(STATS.range, kind), _FOLLOWING_GAP)
    walks = jnp.where(fights, order.verb != Verb.HOLD, ~is_any(order.verb, Verb.IDLE, Verb.HOLD))
    walks &= movers.blow_in == 0
    solid = units.kind
    if state.sites is not None:
        hall, has_hall = mining.nearest_hall(state)
        returns = order.verb == Verb.RETURN
        row = jnp.where(returns, hall, row)
        exists = jnp.where(returns, has_hall, exists)
        works = is_any(order.verb, Verb.GATHER, Verb.RETURN, Verb.BUILD)
        gap = jnp.where(works, constants.WORK_REACH, gap)
        walks &= exists | ~works
        # A builder stops at the edge of what it is going to build.
        solid = jnp.where(solid == Kind.NONE, state.on_units(state.sites.planned), solid)
    radius = state.stat(STATS.radius, solid)
    x, y, its_radius = (take(field, row) for field in (units.x, units.y, radius))
    goal = Goal(
        x=jnp.where(exists, x, order.x),
        y=jnp.where(exists, y, order.y),
        reach=jnp.where(exists, gap + radius[: len(kind)] + its_radius, order.slack),
        walks=walks & ~is_gone,
        fights=fights,
    )
    return _Intent(goal, victim=tag, target_is_gone=is_gone)


def _end_walks(state: SC2State, arrived: jax.Array) -> tuple[SC2State, jax.Array]:
    """Turn patrols round. Also returns `bool[mover]`, for whose order is over.

    An order to go somewhere ends on arrival, and those that never end give way to a queued one.
    """
    movers = state.movers
    order = movers.order
    has_more = movers.waiting > 0
    turns = arrived & (order.verb == Verb.PATROL) & ~has_more
    state = orders.begin(state, turns, order._replace(x=movers.home_x, y=movers.home_y))
    ends = is_any(order.verb, Verb.MOVE, Verb.ATTACK) & (order.target == NO_TAG)
    gives_way_on_arrival = has_more & is_any(order.verb, Verb.MOVE, Verb.PATROL)
    gives_way_now = has_more & is_any(order.verb, Verb.IDLE, Verb.HOLD)
    return state, (arrived & (ends | gives_way_on_arrival)) | gives_way_now
