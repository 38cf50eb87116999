"""What a command does to workers, buildings and other units. Both interfaces end here."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2.config import MAP_SIZE, STATS, Alliance, Kind, Result, Verb, constants
from jaxenv.games.sc2.config.functions import Command
from jaxenv.games.sc2.rules import combat, production
from jaxenv.games.sc2.rules.calls import BUILDS, GROUND, PRICES, Call, abilities, by_command
from jaxenv.games.sc2.state import (
    NO_TAG,
    TAG_STEP,
    Order,
    SC2State,
    count,
    is_any,
    orders,
    replaced,
    sides,
    widened,
)
from jaxenv.games.sc2.state.geometry import clamped, length, only_least
from jaxenv.kit import materialize_on_cpu, take

_VERBS = {
    Command.ATTACK: Verb.ATTACK,
    Command.MOVE: Verb.MOVE,
    Command.PATROL: Verb.PATROL,
    Command.HOLD_POSITION: Verb.HOLD,
    Command.STOP: Verb.IDLE,
    Command.SMART: Verb.MOVE,
    Command.HARVEST_GATHER: Verb.GATHER,
    Command.HARVEST_RETURN: Verb.RETURN,
    Command.HALT: Verb.IDLE,
    **dict.fromkeys(BUILDS, Verb.BUILD),
}


class _Dispatch(NamedTuple):
    """What a call has come to so far, as each kind of unit reads it in turn."""

    who: jax.Array  # bool[unit]; those who obey
    order: Order  # what the movers among them are to do
    result: jax.Array  # int32[]; a Result


@jax.named_scope("command")
def obey(state: SC2State, call: Call) -> tuple[SC2State, jax.Array]:
    """The state after a command to units, and its `Result`. One that fails changes nothing."""
    scenario, units = state.scenario, state.units
    who = jnp.zeros(scenario.size, bool)
    for command, able in abilities(state).items():
        who |= able & call.units & (call.command == command)
    who = materialize_on_cpu(who)
    result = jnp.where(who.any(), Result.SUCCESS, Result.NOT_SUPPORTED).astype(jnp.int32)
    # Shards and the beacon are not targets.
    on_unit = (call.target != GROUND) & (call.target < scenario.sites.stop)
    x, y = clamped(state.area, call.x, call.y)
    call = call._replace(x=x, y=y, target=jnp.where(on_unit, call.target, GROUND))
    order = _plain_order(state, call, who)
    if state.sites is not None:
        price = take(PRICES, call.command)
        result = _failed(result, state.ledger.minerals < price, Result.NOT_ENOUGH_MINERALS)
        who &= result == Result.SUCCESS
        dispatch = _for_workers(state, call, _Dispatch(who, order, result))
        state, (who, order, result) = _plan_building(state, call, dispatch)
        state, result = _for_buildings(state, call, who, result)
        state = state.booked(minerals=jnp.where(result == Result.SUCCESS, -price, 0))
    # No unit follows or attacks itself.
    movers = who[: scenario.movers] & (order.target != units.tag[: scenario.movers])
    none_has_room = movers.any() & ~(movers & orders.has_room(state, call.queued)).any()
    result = _failed(result, none_has_room, Result.ORDER_QUEUE_IS_FULL)
    return orders.give(state, movers, order, call.queued), result


def _failed(result: jax.Array, condition: jax.Array, failure: Result) -> jax.Array:
    """`failure` if `condition` holds, unless an earlier check has failed."""
    return replaced((result == Result.SUCCESS) & condition, failure, result)


def _target_kind(state: SC2State, call: Call) -> jax.Array:
    return jnp.where(call.target == GROUND, Kind.NONE, take(state.units.kind, call.target))


def _plain_order(state: SC2State, call: Call, who: jax.Array) -> Order:
    """What a unit of the army makes of the call."""
    alliance = jnp.where(call.target == GROUND, Alliance.NONE, take(sides.alliance(state), call.target))
    verb = take(by_command(_VERBS), call.command)
    verb = jnp.where((call.command == Command.SMART) & (alliance == Alliance.ENEMY), Verb.ATTACK, verb)
    pursues = is_any(verb, Verb.MOVE, Verb.ATTACK) & is_any(alliance, Alliance.SELF, Alliance.ENEMY)
    # The radius of a packed group grows with the root of its size.
    slack = STATS.radius[Kind.MARINE] * jnp.sqrt(jnp.maximum(count(who) - 1, 0).astype(jnp.float32))
    return Order(verb, call.x, call.y, jnp.where(pursues, take(state.units.tag, call.target), NO_TAG), slack)


def _on_target(state: SC2State, call: Call, verb: Verb) -> Order:
    """The order to do something to the call's target."""
    units = state.units
    return Order(verb, *(take(field, call.target) for field in (units.x, units.y, units.tag)))


def _for_workers(state: SC2State, call: Call, dispatch: _Dispatch) -> _Dispatch:
    """What workers make of right clicks on resources and buildings, and of harvesting and halting."""
    assert state.workers is not None
    who, order, result = dispatch
    size = state.scenario.movers
    current = state.movers.order
    kind = state.units.kind[:size]
    is_worker = is_any(kind, Kind.SCV, Kind.MULE)
    laden = state.workers.minerals + state.workers.vespene > 0
    smart = call.command == Command.SMART
    gather = call.command == Command.HARVEST_GATHER
    target = _target_kind(state, call)
    unfinished = (take(STATS.width, target) > 0) & ~take(state.on_units(state.finished), call.target)
    can_harvest = (target == Kind.MINERAL_FIELD) | ((target == Kind.REFINERY) & (kind == Kind.SCV))

    order = orders.blank_orders(size).where(jnp.bool_(True), order)  # a copy for each unit
    order = order.where((smart | gather) & is_worker & can_harvest, _on_target(state, call, Verb.GATHER))
    order = order.where(smart & unfinished & (kind == Kind.SCV), _on_target(state, call, Verb.BUILD))
    on_hall = smart & laden & ~unfinished & is_any(target, Kind.COMMAND_CENTER, Kind.ORBITAL_COMMAND)
    returns = on_hall | (call.command == Command.HARVEST_RETURN)
    # A worker that returns its cargo remembers its resource, to go back to it.
    resource = jnp.where(is_any(current.verb, Verb.GATHER, Verb.RETURN), current.target, NO_TAG)
    order = order.where(returns, current._replace(verb=Verb.RETURN, target=resource))

    result = _failed(result, gather & ~(who[:size] & can_harvest).any(), Result.MUST_TARGET_RESOURCES)
    who &= ~gather | widened(can_harvest, len(who))
    # To halt a building stops its builders.
    site, _ = state.find(current.target)
    at_halted_site = (current.verb == Verb.BUILD) & take(who, site)
    who |= widened((call.command == Command.HALT) & at_halted_site, len(who))
    return _Dispatch(who, order, result)


def _plan_building(state: SC2State, call: Call, dispatch: _Dispatch) -> tuple[SC2State, _Dispatch]:
    """A command to build takes a site, and the nearest worker, by preference one that is building nothing."""
    assert state.sites is not None
    who, order, result = dispatch
    scenario, units, sites = state.scenario, state.units, state.sites
    block = scenario.sites
    kind = take(by_command(BUILDS), call.command)
    builds = kind != Kind.NONE
    on_geyser = kind == Kind.REFINERY
    x, y = production.snapped(kind, call.x, call.y)

    rows = np.arange(scenario.size)
    unplanned = state.on_units(sites.planned == Kind.NONE)
    free_row = only_least(unplanned & (units.kind == Kind.NONE) & (rows < block.start + scenario.buildings))
    geyser = unplanned & (rows == call.target) & (units.kind == Kind.VESPENE_GEYSER)
    site = jnp.where(on_geyser, geyser, free_row)
    fits = jnp.where(on_geyser, site.any(), production.can_stand(state, kind, x, y))
    result = _failed(result, builds & ~fits, Result.CANT_BUILD_LOCATION_INVALID)

    busy = widened(state.movers.order.verb == Verb.BUILD, scenario.size)
    has_room = widened(orders.has_room(state, call.queued), scenario.size)
    builder = only_least(who & has_room, length(units.x - x, units.y - y) + MAP_SIZE * busy)
    state = state.booked(overflow=builds & (result == Result.SUCCESS) & ~(site.any() & builder.any()))
    result = _failed(result, builds & ~builder.any(), Result.ORDER_QUEUE_IS_FULL)
    result = _failed(result, builds & ~site.any(), Result.ERROR)

    goes_ahead = builds & (result == Result.SUCCESS)
    site &= goes_ahead
    new = site & ~on_geyser
    units = units._replace(
        x=jnp.where(new, x, units.x), y=jnp.where(new, y, units.y), tag=units.tag + TAG_STEP * new
    )
    sites = sites._replace(
        planned=jnp.where(site[block], kind, sites.planned), rally=sites.rally.where(site[block], Order())
    )
    state = state.replace(units=units, sites=sites)
    order = order.where(builds, _on_target(state, call._replace(target=site.argmax()), Verb.BUILD))
    return state, _Dispatch(jnp.where(builds, builder & goes_ahead, who), order, result)


def _for_buildings(
    state: SC2State, call: Call, who: jax.Array, result: jax.Array
) -> tuple[SC2State, jax.Array]:
    """Training, rally points, the orbital command, its MULE and cancelling. Also returns the `Result`."""
    assert state.sites is not None
    sites = state.sites
    block = state.scenario.sites
    kind = state.units.kind[block]
    target = _target_kind(state, call)

    def told(*commands: Command) -> jax.Array:
        return who[block] & jnp.isin(call.command, np.array(commands))

    # Of several buildings, the one with the shortest queue trains.
    trainers = told(Command.TRAIN_SCV, Command.TRAIN_MARINE)
    trains = only_least(trainers & (sites.queued < constants.QUEUE_LENGTH), sites.queued)
    result = _failed(result, trainers.any() & ~trains.any(), Result.QUEUE_IS_FULL)

    rallies = told(Command.SMART, Command.RALLY_WORKERS, Command.RALLY_UNITS)
    to_resource = is_any(target, Kind.MINERAL_FIELD, Kind.REFINERY) & (kind != Kind.BARRACKS)
    rally = sites.rally.where(rallies, Order(Verb.MOVE, call.x, call.y, slack=1.0))
    rally = rally.where(rallies & to_resource, _on_target(state, call, Verb.GATHER))

    morphs = only_least(told(Command.MORPH_ORBITAL_COMMAND))
    calls_mule = only_least(told(Command.EFFECT_CALLDOWN_MULE))
    cancels = told(Command.CANCEL)
    scrapped = cancels & (sites.morphing == 0)
    paid = jnp.where(scrapped, take(STATS.minerals, kind), cancels * constants.ORBITAL_MINERALS)
    sites = sites._replace(
        queued=sites.queued + trains,
        rally=rally,
        morphing=jnp.where(morphs, constants.ORBITAL_LOOPS, jnp.where(cancels, 0, sites.morphing)),
        energy=sites.energy - constants.MULE_ENERGY * calls_mule,
    )
    state = state.replace(sites=sites).booked(minerals=jnp.ceil(constants.REFUND * paid).sum())
    if state.scenario.marines_only:
        return state, result

    longest_queue = only_least(told(Command.CANCEL_LAST), constants.QUEUE_LENGTH - sites.queued)
    state = dequeue(state, longest_queue, sites.queued - 1)
    state = combat.remove_units(state, state.on_units(scrapped))
    mule = jnp.where(calls_mule.any(), Kind.MULE, Kind.NONE)
    mining = orders.blank_orders().where(target == Kind.MINERAL_FIELD, _on_target(state, call, Verb.GATHER))
    return production.add_unit(state, mule, call.x, call.y, mining), result


def dequeue(state: SC2State, who: jax.Array, place: jax.Array) -> SC2State:
    """Make the sites `who`, a `bool[site]`, drop the unit at `place` in their queues, for a full refund."""
    assert state.sites is not None
    sites = state.sites
    drops = who & (place < sites.queued)
    price = take(STATS.minerals[STATS.trains], state.units.kind[state.scenario.sites])
    sites = sites._replace(
        queued=sites.queued - drops, training=jnp.where(drops & (place == 0), 0, sites.training)
    )
    return state.replace(sites=sites).booked(minerals=jnp.where(drops, price, 0).sum())
