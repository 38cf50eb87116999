"""Which units can obey a command, and what it does. Both interfaces end here."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2 import config
from jaxenv.games.sc2.config import STATS, Alliance, Kind, Result, Verb
from jaxenv.games.sc2.config.functions import Command
from jaxenv.games.sc2.rules import combat, production
from jaxenv.games.sc2.state import NO_TAG, TAG_STEP, Order, SC2State, count, is_any, orders, replaced, widened
from jaxenv.games.sc2.state.geometry import clamped, length, only_least
from jaxenv.kit import take

GROUND = -1  # in place of a target's slot

BUILDS = {
    Command.BUILD_SUPPLY_DEPOT: Kind.SUPPLY_DEPOT,
    Command.BUILD_BARRACKS: Kind.BARRACKS,
    Command.BUILD_COMMAND_CENTER: Kind.COMMAND_CENTER,
    Command.BUILD_REFINERY: Kind.REFINERY,
    Command.BUILD_ENGINEERING_BAY: Kind.ENGINEERING_BAY,
}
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
_PRICES = {
    **{command: STATS.minerals[kind] for command, kind in BUILDS.items()},
    Command.TRAIN_SCV: STATS.minerals[Kind.SCV],
    Command.TRAIN_MARINE: STATS.minerals[Kind.MARINE],
    Command.MORPH_ORBITAL_COMMAND: config.ORBITAL_MINERALS,
}


def _by_command(values: dict[Command, Any]) -> np.ndarray:
    return np.array([values.get(command, 0) for command in Command], np.int32)


PRICES = _by_command(_PRICES)


class Call(NamedTuple):
    """A command in the world's terms."""

    command: Any  # int32[]
    units: Any  # bool[unit]; those of them that can, obey
    x: Any = 0.0  # float32[]
    y: Any = 0.0  # float32[]
    target: Any = GROUND  # int32[]; a slot
    queued: Any = False  # bool[]


def abilities(state: SC2State) -> dict[Command, jax.Array]:
    """For each command of the map, `bool[unit]`: who could obey it, given the minerals."""
    scenario, kind = state.scenario, state.units.kind
    is_scv, is_worker = kind == Kind.SCV, is_any(kind, Kind.SCV, Kind.MULE)
    unrestricted = scenario.has_economy and not scenario.marines_only
    walks = (kind == Kind.MARINE) | (is_worker & unrestricted)
    able = dict.fromkeys(
        (Command.MOVE, Command.PATROL, Command.HOLD_POSITION, Command.STOP, Command.SMART), walks
    )
    able[Command.ATTACK] = walks & (kind != Kind.MULE)
    if state.sites is None or state.workers is None:
        return able
    sites, finished = state.sites, state.on_units(state.finished)
    morphing, queued = state.on_units(sites.morphing > 0), state.on_units(sites.queued > 0)
    halls = is_any(kind, Kind.COMMAND_CENTER, Kind.ORBITAL_COMMAND)
    barracks = kind == Kind.BARRACKS
    able |= {
        Command.SMART: walks | halls | (barracks & unrestricted),
        Command.HARVEST_GATHER: is_worker,
        Command.HARVEST_RETURN: is_worker
        & widened(state.workers.minerals + state.workers.vespene > 0, len(kind)),
        Command.BUILD_SUPPLY_DEPOT: is_scv,
        Command.BUILD_BARRACKS: is_scv & (finished & (kind == Kind.SUPPLY_DEPOT)).any(),
        Command.TRAIN_SCV: halls & finished & ~morphing,
        Command.TRAIN_MARINE: barracks & finished,
        Command.RALLY_WORKERS: halls,
    }
    if not unrestricted:
        return able
    rising = (take(STATS.width, kind) > 0) & ~finished
    upgradable = (kind == Kind.COMMAND_CENTER) & finished & ~morphing & ~queued
    return able | {
        Command.BUILD_COMMAND_CENTER: is_scv,
        Command.BUILD_REFINERY: is_scv,
        Command.BUILD_ENGINEERING_BAY: is_scv & (halls & finished).any(),
        Command.RALLY_UNITS: barracks,
        Command.CANCEL: rising | morphing,
        Command.CANCEL_LAST: queued,
        Command.HALT: rising | (is_scv & widened(state.movers.order.verb == Verb.BUILD, len(kind))),
        Command.MORPH_ORBITAL_COMMAND: upgradable & (barracks & finished).any(),
        Command.EFFECT_CALLDOWN_MULE: state.on_units(sites.energy >= config.MULE_ENERGY),
    }


def obeyed(state: SC2State, call: Call) -> tuple[SC2State, jax.Array]:
    """The state after a command to units, and its Result. One that fails changes nothing."""
    scenario, units = state.scenario, state.units
    who = jnp.zeros(scenario.size, bool)
    for command, able in abilities(state).items():
        who |= able & call.units & (call.command == command)
    result = jnp.where(who.any(), Result.SUCCESS, Result.NOT_SUPPORTED).astype(jnp.int32)
    # Shards and the beacon are not targets.
    on_unit = (call.target != GROUND) & (call.target < scenario.sites.stop)
    x, y = clamped(scenario.area, call.x, call.y)
    call = call._replace(x=x, y=y, target=jnp.where(on_unit, call.target, GROUND))
    order = _order(state, call, who)
    if state.sites is not None:
        result = _failed(
            result, state.ledger.minerals < take(PRICES, call.command), Result.NOT_ENOUGH_MINERALS
        )
        who &= result == Result.SUCCESS
        state, who, order, result = _for_workers(state, call, who, order, result)
        state, result = _for_buildings(state, call, who, result)
        state = state.booked(minerals=jnp.where(result == Result.SUCCESS, -take(PRICES, call.command), 0))
    movers = who[: scenario.movers] & (order.target != units.tag[: scenario.movers])
    result = _failed(
        result,
        movers.any() & ~(movers & orders.has_room(state, call.queued)).any(),
        Result.ORDER_QUEUE_IS_FULL,
    )
    return orders.given(state, movers, order, call.queued), result


def _failed(result: jax.Array, condition: jax.Array, failure: Result) -> jax.Array:
    return replaced((result == Result.SUCCESS) & condition, failure, result)


def _target_kind(state: SC2State, call: Call) -> jax.Array:
    return jnp.where(call.target == GROUND, Kind.NONE, take(state.units.kind, call.target))


def _order(state: SC2State, call: Call, who: jax.Array) -> Order:
    """What a marine makes of the call."""
    alliance = take(STATS.alliance, _target_kind(state, call))
    verb = take(_by_command(_VERBS), call.command)
    verb = jnp.where((call.command == Command.SMART) & (alliance == Alliance.ENEMY), Verb.ATTACK, verb)
    pursues = is_any(verb, Verb.MOVE, Verb.ATTACK) & is_any(alliance, Alliance.SELF, Alliance.ENEMY)
    slack = STATS.radius[Kind.MARINE] * jnp.sqrt(jnp.maximum(count(who) - 1, 0).astype(jnp.float32))
    return Order(verb, call.x, call.y, jnp.where(pursues, take(state.units.tag, call.target), NO_TAG), slack)


def _on_target(state: SC2State, call: Call, verb: Verb) -> Order:
    return Order(
        verb, *(take(field, call.target) for field in (state.units.x, state.units.y, state.units.tag))
    )


def _for_workers(
    state: SC2State, call: Call, who: jax.Array, order: Order, result: jax.Array
) -> tuple[SC2State, jax.Array, Order, jax.Array]:
    """Right clicks on resources and buildings, harvesting, halting and building."""
    assert state.workers is not None
    own, units, current = state.scenario.own, state.units, state.movers.order
    kind, target = units.kind[:own], _target_kind(state, call)
    rising = (take(STATS.width, target) > 0) & ~take(state.on_units(state.finished), call.target)
    smart, gather = call.command == Command.SMART, call.command == Command.HARVEST_GATHER
    yields = (target == Kind.MINERAL_FIELD) | ((target == Kind.REFINERY) & (kind == Kind.SCV))
    is_worker, laden = is_any(kind, Kind.SCV, Kind.MULE), state.workers.minerals + state.workers.vespene > 0
    order = orders.blank_orders(own).where(jnp.bool_(True), order)
    order = order.where((smart | gather) & is_worker & yields, _on_target(state, call, Verb.GATHER))
    order = order.where(smart & rising & (kind == Kind.SCV), _on_target(state, call, Verb.BUILD))
    on_hall = smart & laden & ~rising & is_any(target, Kind.COMMAND_CENTER, Kind.ORBITAL_COMMAND)
    resource = jnp.where(is_any(current.verb, Verb.GATHER, Verb.RETURN), current.target, NO_TAG)
    order = order.where(
        on_hall | (call.command == Command.HARVEST_RETURN),
        current._replace(verb=Verb.RETURN, target=resource),
    )

    result = _failed(result, gather & ~(who[:own] & yields).any(), Result.MUST_TARGET_RESOURCES)
    who &= ~gather | widened(yields, len(who))
    at_halted_site = (current.verb == Verb.BUILD) & take(who, state.find(current.target)[0])
    who |= widened((call.command == Command.HALT) & at_halted_site, len(who))
    return _planned(state, call, who, order, result)


def _planned(
    state: SC2State, call: Call, who: jax.Array, order: Order, result: jax.Array
) -> tuple[SC2State, jax.Array, Order, jax.Array]:
    """A build command takes a site, and the nearest of the workers who are building nothing."""
    assert state.sites is not None
    scenario, units, sites, block = state.scenario, state.units, state.sites, state.scenario.sites
    kind = take(_by_command(BUILDS), call.command)
    builds, on_geyser = kind != Kind.NONE, kind == Kind.REFINERY
    x, y = production.snapped(kind, call.x, call.y)
    slots = np.arange(scenario.size)
    unplanned = state.on_units(sites.planned == Kind.NONE)
    plot = only_least(unplanned & (units.kind == Kind.NONE) & (slots < block.start + scenario.buildings))
    site = jnp.where(
        on_geyser, unplanned & (slots == call.target) & (units.kind == Kind.VESPENE_GEYSER), plot
    )
    fits = jnp.where(on_geyser, site.any(), production.can_stand(state, kind, x, y))
    result = _failed(result, builds & ~fits, Result.CANT_BUILD_LOCATION_INVALID)
    busy = widened(state.movers.order.verb == Verb.BUILD, scenario.size)
    has_room = widened(orders.has_room(state, call.queued), scenario.size)
    builder = only_least(who & has_room, length(units.x - x, units.y - y) + config.MAP_SIZE * busy)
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
    return state, jnp.where(builds, builder & goes_ahead, who), order, result


def _for_buildings(
    state: SC2State, call: Call, who: jax.Array, result: jax.Array
) -> tuple[SC2State, jax.Array]:
    assert state.sites is not None
    sites, block = state.sites, state.scenario.sites
    who, kind, target = who[block], state.units.kind[block], _target_kind(state, call)

    def told(*commands: Command) -> jax.Array:
        return who & jnp.isin(call.command, np.array(commands))

    trainers = told(Command.TRAIN_SCV, Command.TRAIN_MARINE)
    trains = only_least(trainers & (sites.queued < config.QUEUE_LENGTH), sites.queued)
    result = _failed(result, trainers.any() & ~trains.any(), Result.QUEUE_IS_FULL)
    to_point = Order(Verb.MOVE, call.x, call.y, slack=1.0)
    rallies = told(Command.SMART, Command.RALLY_WORKERS, Command.RALLY_UNITS)
    to_resource = is_any(target, Kind.MINERAL_FIELD, Kind.REFINERY) & (kind != Kind.BARRACKS)
    rally = sites.rally.where(rallies, to_point).where(
        rallies & to_resource, _on_target(state, call, Verb.GATHER)
    )
    morphs, calls = (
        only_least(told(Command.MORPH_ORBITAL_COMMAND)),
        only_least(told(Command.EFFECT_CALLDOWN_MULE)),
    )
    cancels = told(Command.CANCEL)
    scrapped = cancels & (sites.morphing == 0)
    sunk = jnp.where(scrapped, take(STATS.minerals, kind), cancels * config.ORBITAL_MINERALS)
    sites = sites._replace(
        queued=sites.queued + trains,
        rally=rally,
        morphing=jnp.where(morphs, config.ORBITAL_LOOPS, jnp.where(cancels, 0, sites.morphing)),
        energy=sites.energy - config.MULE_ENERGY * calls,
    )
    state = state.replace(sites=sites).booked(minerals=jnp.ceil(config.REFUND * sunk).sum())
    if state.scenario.marines_only:
        return state, result
    state = dequeued(
        state, only_least(told(Command.CANCEL_LAST), config.QUEUE_LENGTH - sites.queued), sites.queued - 1
    )
    state = combat.demolished(state, state.on_units(scrapped))
    mining = orders.blank_orders().where(target == Kind.MINERAL_FIELD, _on_target(state, call, Verb.GATHER))
    return production.born(
        state, jnp.where(calls.any(), Kind.MULE, Kind.NONE), call.x, call.y, mining
    ), result


def dequeued(state: SC2State, who: jax.Array, place: jax.Array) -> SC2State:
    """The sites `who` drop a unit from their queues, for its whole price."""
    assert state.sites is not None
    sites = state.sites
    drops = who & (place < sites.queued)
    price = take(STATS.minerals[STATS.trains], state.units.kind[state.scenario.sites])
    sites = sites._replace(
        queued=sites.queued - drops, training=jnp.where(drops & (place == 0), 0, sites.training)
    )
    return state.replace(sites=sites).booked(minerals=jnp.where(drops, price, 0).sum())
