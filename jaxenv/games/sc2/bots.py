"""A scripted player for each map. It plays through the same interface as an agent, one function a step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import Policy, StateView
from jaxenv.games.sc2.config import STATS, Alliance, Kind, Verb
from jaxenv.games.sc2.config.functions import Command
from jaxenv.games.sc2.observation.layers import Canvas
from jaxenv.games.sc2.rules import commands, production, selection, sight
from jaxenv.games.sc2.rules.commands import GROUND, Call
from jaxenv.games.sc2.rules.interface import Interface
from jaxenv.games.sc2.state import SC2State, count, is_any, widened
from jaxenv.games.sc2.state.geometry import length, only_least
from jaxenv.kit import trees

_SWEEP = np.array([(32, 37), (47, 37), (47, 19), (17, 19), (17, 37), (32, 28)], np.float32)
_BARRACKS_PLOTS = [(x, y + 0.5) for x in (35.5, 38.5) for y in range(19, 35, 3)]
_DEPOT_PLOTS = [(x, y) for x in (41, 43) for y in range(19, 36, 2)]
_DEPOT_PLOTS_BY_HALLS = [(x, y) for y in (35, 19, 33, 21) for x in range(29, 38, 2)]
_SECOND_HALL = [(35.5, 27.5)]


@dataclass(frozen=True)
class Scripted(Policy):
    """On the four maps that have one, it makes the choices of the published script. See docs/sc2.md."""

    interface: Interface

    views_state: ClassVar[bool] = True

    def init(self, key: jax.Array) -> jax.Array:
        return jnp.int32(0)

    def act(self, params: Any, memory: Any, key: jax.Array, view: StateView) -> tuple[Any, Any]:
        state, interface = view.state, self.interface
        if state.scenario.free_camera:
            wishes, memory = _hunt(state, memory)
        else:
            wishes = _SCRIPTS[state.scenario.name](state, interface)
        known = {function.command for function in interface.functions}
        for _, call in wishes:
            if call.command not in known:
                raise ValueError(f"The scripted bot needs a function for {call.command.name} in `functions`")
        return interface.express(state, _first_possible(state, wishes)), memory


Wishes = list[tuple[Any, Call]]  # conditions with their calls, the most urgent first


def _first_possible(state: SC2State, wishes: Wishes) -> Call:
    able = commands.abilities(state)
    dtypes = Call(jnp.int32, bool, jnp.float32, jnp.float32, jnp.int32, bool)
    chosen = Call._make(map(jnp.asarray, Call(Command.NO_OP, np.zeros(state.scenario.size)), dtypes))
    for wanted, call in reversed(wishes):
        units = call.units & able[call.command]
        possible = wanted & units.any() & (state.ledger.minerals >= commands.PRICES[call.command])
        chosen = trees.select(
            possible, Call._make(map(jnp.asarray, call._replace(units=units), dtypes)), chosen
        )
    return chosen


def _at_unit(state: SC2State, command: Command, units: jax.Array, target: jax.Array) -> Call:
    """`target` is a mask of one slot."""
    slot = target.argmax()
    return Call(command, units, state.units.x[slot], state.units.y[slot], slot)


# The published scripts, which look at pixels.


def _at_pixel(state: SC2State, interface: Interface, command: Command, column: Any, row: Any) -> Call:
    screen = interface.screen(state)
    target = selection.clicked(state, screen, column, row) if command == Command.ATTACK else GROUND
    return Call(command, state.units.kind == Kind.MARINE, *screen.world(column, row), target)


def _layer(state: SC2State, interface: Interface, trait: str) -> jax.Array:
    screen = interface.screen(state)
    return Canvas(state, screen, screen).trait(trait)


def _middle(pixels: jax.Array) -> tuple[jax.Array, jax.Array]:
    row, column = (
        jnp.round((pixels * axis).sum() / jnp.maximum(count(pixels), 1)) for axis in np.indices(pixels.shape)
    )
    return column, row


def _to_beacon(state: SC2State, interface: Interface) -> Wishes:
    beacon = _layer(state, interface, "alliance") == Alliance.NEUTRAL
    return [(beacon.any(), _at_pixel(state, interface, Command.MOVE, *_middle(beacon)))]


def _to_nearest_shard(state: SC2State, interface: Interface) -> Wishes:
    alliance = _layer(state, interface, "alliance")
    (x, y), (rows, columns) = _middle(alliance == Alliance.SELF), np.indices(alliance.shape)
    shards = alliance == Alliance.NEUTRAL
    nearest = jnp.where(shards, (columns - x) ** 2 + (rows - y) ** 2, jnp.inf).argmin()
    return [
        (shards.any(), _at_pixel(state, interface, Command.MOVE, *jnp.divmod(nearest, shards.shape[1])[::-1]))
    ]


def _attack_lowest(kind: Kind) -> Callable[[SC2State, Interface], Wishes]:
    def script(state: SC2State, interface: Interface) -> Wishes:
        pixels = _layer(state, interface, "unit_type") == STATS.unit_type[kind]
        row = len(pixels) - 1 - pixels.any(axis=1)[::-1].argmax()
        return [(pixels.any(), _at_pixel(state, interface, Command.ATTACK, pixels[row].argmax(), row))]

    return script


# Our own.


def _hunt(state: SC2State, waypoint: jax.Array) -> tuple[Wishes, jax.Array]:
    """Attack towards the nearest zergling in sight, or else towards the next corner of a round."""
    units = state.units
    marines, prey = units.kind == Kind.MARINE, (units.kind == Kind.ZERGLING) & sight.visible(state)
    x, y = (jnp.where(marines, each, 0).sum() / jnp.maximum(count(marines), 1) for each in (units.x, units.y))
    corner = jnp.asarray(_SWEEP)[waypoint]
    waypoint = (waypoint + (length(corner[0] - x, corner[1] - y) < 3)) % len(_SWEEP)
    nearest = only_least(prey, length(units.x - x, units.y - y)).argmax()
    towards_prey = Call(Command.ATTACK, marines, units.x[nearest], units.y[nearest])
    return [(prey.any(), towards_prey), (True, Call(Command.ATTACK, marines, *corner))], waypoint


class _Base:
    """What the two economic scripts share."""

    def __init__(self, state: SC2State, interface: Interface) -> None:
        assert state.sites is not None
        self.state, self.interface, self.kind = state, interface, state.units.kind
        self.planned, self.queued = state.on_units(state.sites.planned), state.on_units(state.sites.queued)
        order, size = state.movers.order, state.scenario.size
        slot, exists = state.find(order.target)
        harvests = (
            exists & is_any(order.verb, Verb.GATHER, Verb.RETURN) & (self.kind[: len(slot)] == Kind.SCV)
        )
        self.staff = (harvests[:, None] & (slot[:, None] == np.arange(size))).sum(axis=0)
        self.miners = widened(harvests & (self.kind[slot] == Kind.MINERAL_FIELD), size)

    def number(self, kind: Kind) -> jax.Array:
        return count((self.kind == kind) | (self.planned == kind))

    def one_of(self, units: jax.Array) -> jax.Array:
        """With a mouse, any of them will do, and the one that is clicked is then told."""
        return units if "screen" in self.interface.sizes else only_least(units)

    def employ_the_idle(self) -> tuple[Any, Call]:
        field = only_least(self.kind == Kind.MINERAL_FIELD, self.staff)
        return field.any(), _at_unit(
            self.state, Command.HARVEST_GATHER, selection.idle_workers(self.state), field
        )

    def build(self, wanted: Any, command: Command, plots: Sequence[tuple[float, float]]) -> tuple[Any, Call]:
        kind, (x, y) = commands.BUILDS[command], jnp.array(plots, jnp.float32).T
        centres = production.snapped(kind, *self.interface.aimed(self.state, x, y))
        free = jax.vmap(lambda x, y: production.can_stand(self.state, kind, x, y))(*centres)
        return wanted & free.any(), Call(command, self.miners, x[free.argmax()], y[free.argmax()])

    def supply(self, spare: Any, plots: Sequence[tuple[float, float]]) -> tuple[Any, Call]:
        coming = sum(
            self.number(kind) * STATS.provides[kind] for kind in (Kind.COMMAND_CENTER, Kind.SUPPLY_DEPOT)
        )
        return self.build(
            coming - production.supply_used(self.state) <= spare, Command.BUILD_SUPPLY_DEPOT, plots
        )

    def train(self, wanted: Any, command: Command, ahead: Any) -> tuple[Any, Call]:
        able = commands.abilities(self.state)[command]
        return wanted, Call(command, able & (self.queued < ahead))


def _build_marines(state: SC2State, interface: Interface) -> Wishes:
    base = _Base(state, interface)
    barracks = base.number(Kind.BARRACKS)
    return [
        base.employ_the_idle(),
        base.supply(3 + 2 * barracks, _DEPOT_PLOTS),
        base.train(base.number(Kind.SCV) < 20, Command.TRAIN_SCV, 1),
        base.train(True, Command.TRAIN_MARINE, 1 + (state.ledger.minerals > 300)),
        base.build(barracks < 7, Command.BUILD_BARRACKS, _BARRACKS_PLOTS),
    ]


def _collect(state: SC2State, interface: Interface) -> Wishes:
    base = _Base(state, interface)
    halls, workers = base.number(Kind.COMMAND_CENTER), base.number(Kind.SCV)
    geyser = only_least((base.kind == Kind.VESPENE_GEYSER) & (base.planned == Kind.NONE))
    refinery = only_least((base.kind == Kind.REFINERY) & state.on_units(state.finished) & (base.staff < 3))
    return [
        base.employ_the_idle(),
        base.train(True, Command.TRAIN_SCV, 1 + (halls > 1)),
        base.supply(3 * halls, _DEPOT_PLOTS_BY_HALLS),
        base.build(halls < 2, Command.BUILD_COMMAND_CENTER, _SECOND_HALL),
        (geyser.any() & (workers > 30), _at_unit(state, Command.BUILD_REFINERY, base.miners, geyser)),
        (refinery.any(), _at_unit(state, Command.HARVEST_GATHER, base.one_of(base.miners), refinery)),
    ]


_SCRIPTS: dict[str, Callable[[SC2State, Interface], Wishes]] = {
    "MoveToBeacon": _to_beacon,
    "CollectMineralShards": _to_nearest_shard,
    "DefeatRoaches": _attack_lowest(Kind.ROACH),
    "DefeatZerglingsAndBanelings": _attack_lowest(Kind.BANELING),
    "CollectMineralsAndGas": _collect,
    "BuildMarines": _build_marines,
}
