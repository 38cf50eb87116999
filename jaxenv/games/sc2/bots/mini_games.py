"""The script for each mini-game."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2.bots.base import Base
from jaxenv.games.sc2.bots.rules import Rule, at_unit
from jaxenv.games.sc2.config import STATS, Alliance, Kind
from jaxenv.games.sc2.config.functions import Command
from jaxenv.games.sc2.config.scenarios import MiniGame
from jaxenv.games.sc2.observation.layers import Canvas
from jaxenv.games.sc2.rules import selection, sight
from jaxenv.games.sc2.rules.calls import GROUND, Call
from jaxenv.games.sc2.rules.interface import Interface
from jaxenv.games.sc2.state import SC2State, count
from jaxenv.games.sc2.state.geometry import length, only_least

# The round that the marines make in FindAndDefeatZerglings.
_SWEEP = np.array([(32, 37), (47, 37), (47, 19), (17, 19), (17, 37), (32, 28)], np.float32)
_SWEEP_REACH = 3  # how near a corner will do

# Where buildings go, in order of preference.
_BARRACKS_PLOTS = [(x, y + 0.5) for x in (35.5, 38.5) for y in range(19, 35, 3)]
_DEPOT_PLOTS = [(x, y) for x in (41, 43) for y in range(19, 36, 2)]
_DEPOT_PLOTS_BY_HALLS = [(x, y) for y in (35, 19, 33, 21) for x in range(29, 38, 2)]
_SECOND_HALL = [(35.5, 27.5)]


def rules_of(state: SC2State, interface: Interface, waypoint: jax.Array) -> tuple[list[Rule], jax.Array]:
    """The rules of the map's script, and the corner that it is now bound for if it makes a round."""
    assert isinstance(state.scenario, MiniGame)
    if state.scenario.free_camera:
        return _hunt(state, waypoint)
    return _SCRIPTS[state.scenario.name](state, interface), waypoint


# The published scripts, which look at pixels.


def _at_pixel(
    state: SC2State, interface: Interface, command: Command, column: jax.Array, row: jax.Array
) -> Call:
    """A call to all marines that is aimed at a pixel of the screen."""
    screen = interface.screen(state)
    target = selection.clicked(state, screen, column, row) if command == Command.ATTACK else GROUND
    return Call(command, state.units.kind == Kind.MARINE, *screen.world(column, row), target)


def _layer(state: SC2State, interface: Interface, trait: str) -> jax.Array:
    """The screen's layer of one of the `Traits`."""
    screen = interface.screen(state)
    return Canvas(state, screen, screen).trait(trait)


def _middle(pixels: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The mean column and row of the pixels that are set, rounded."""
    row, column = (
        jnp.round((pixels * axis).sum() / jnp.maximum(count(pixels), 1)) for axis in np.indices(pixels.shape)
    )
    return column, row


def _to_beacon(state: SC2State, interface: Interface) -> list[Rule]:
    """Move to the middle of the beacon."""
    beacon = _layer(state, interface, "alliance") == Alliance.NEUTRAL
    return [Rule(beacon.any(), _at_pixel(state, interface, Command.MOVE, *_middle(beacon)))]


def _to_nearest_shard(state: SC2State, interface: Interface) -> list[Rule]:
    """Move to the pixel of a shard that is nearest to the middle of the marines."""
    alliance = _layer(state, interface, "alliance")
    x, y = _middle(alliance == Alliance.SELF)
    rows, columns = np.indices(alliance.shape)
    shards = alliance == Alliance.NEUTRAL
    nearest = jnp.where(shards, (columns - x) ** 2 + (rows - y) ** 2, jnp.inf).argmin()
    row, column = jnp.divmod(nearest, shards.shape[1])
    return [Rule(shards.any(), _at_pixel(state, interface, Command.MOVE, column, row))]


def _attack_lowest(kind: Kind) -> Callable[[SC2State, Interface], list[Rule]]:
    """The script that attacks whichever unit of a kind is lowest on the screen."""

    def script(state: SC2State, interface: Interface) -> list[Rule]:
        pixels = _layer(state, interface, "unit_type") == STATS.unit_type[kind]
        row = len(pixels) - 1 - pixels.any(axis=1)[::-1].argmax()
        return [Rule(pixels.any(), _at_pixel(state, interface, Command.ATTACK, pixels[row].argmax(), row))]

    return script


# Our own.


def _hunt(state: SC2State, waypoint: jax.Array) -> tuple[list[Rule], jax.Array]:
    """Attack towards the nearest zergling in sight, or else towards the next corner of a round."""
    units = state.units
    marines = units.kind == Kind.MARINE
    prey = (units.kind == Kind.ZERGLING) & sight.visible(state)
    x, y = (jnp.where(marines, each, 0).sum() / jnp.maximum(count(marines), 1) for each in (units.x, units.y))
    corner = jnp.asarray(_SWEEP)[waypoint]
    waypoint = (waypoint + (length(corner[0] - x, corner[1] - y) < _SWEEP_REACH)) % len(_SWEEP)
    nearest = only_least(prey, length(units.x - x, units.y - y)).argmax()
    towards_prey = Call(Command.ATTACK, marines, units.x[nearest], units.y[nearest])
    return [Rule(prey.any(), towards_prey), Rule(True, Call(Command.ATTACK, marines, *corner))], waypoint


def _build_marines(state: SC2State, interface: Interface) -> list[Rule]:
    """Mine with up to 20 workers, and train marines in up to seven barracks."""
    base = Base(state, interface)
    barracks = base.number(Kind.BARRACKS)
    return [
        base.employ_the_idle(),
        base.supply(3 + 2 * barracks, _DEPOT_PLOTS),
        base.train(base.number(Kind.SCV) < 20, Command.TRAIN_SCV, 1),
        base.train(True, Command.TRAIN_MARINE, 1 + (state.ledger.minerals > 300)),
        base.build(barracks < 7, Command.BUILD_BARRACKS, _BARRACKS_PLOTS),
    ]


def _collect(state: SC2State, interface: Interface) -> list[Rule]:
    """Train workers without pause, build a second command centre, and take gas once there are over 30."""
    base = Base(state, interface)
    halls = base.number(Kind.COMMAND_CENTER)
    workers = base.number(Kind.SCV)
    geyser = only_least((base.kind == Kind.VESPENE_GEYSER) & (base.planned == Kind.NONE))
    refineries = (base.kind == Kind.REFINERY) & state.on_units(state.finished)
    refinery = only_least(refineries & (base.harvesters < 3))
    return [
        base.employ_the_idle(),
        base.train(True, Command.TRAIN_SCV, 1 + (halls > 1)),
        base.supply(3 * halls, _DEPOT_PLOTS_BY_HALLS),
        base.build(halls < 2, Command.BUILD_COMMAND_CENTER, _SECOND_HALL),
        Rule(geyser.any() & (workers > 30), at_unit(state, Command.BUILD_REFINERY, base.miners, geyser)),
        Rule(refinery.any(), at_unit(state, Command.HARVEST_GATHER, base.one_of(base.miners), refinery)),
    ]


_SCRIPTS: dict[str, Callable[[SC2State, Interface], list[Rule]]] = {
    "MoveToBeacon": _to_beacon,
    "CollectMineralShards": _to_nearest_shard,
    "DefeatRoaches": _attack_lowest(Kind.ROACH),
    "DefeatZerglingsAndBanelings": _attack_lowest(Kind.BANELING),
    "CollectMineralsAndGas": _collect,
    "BuildMarines": _build_marines,
}
