"""A scripted player for each map. It plays through the same interface as an agent, one function a step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import Policy, StateView
from jaxenv.games.sc2.config import STATS, Alliance, Kind, Verb
from jaxenv.games.sc2.config.functions import Command
from jaxenv.games.sc2.observation.layers import Canvas
from jaxenv.games.sc2.rules import calls, production, selection, sight
from jaxenv.games.sc2.rules.calls import GROUND, Call
from jaxenv.games.sc2.rules.interface import Interface
from jaxenv.games.sc2.state import SC2State, count, is_any, widened
from jaxenv.games.sc2.state.geometry import length, only_least
from jaxenv.kit import trees

# The round that the marines make in FindAndDefeatZerglings.
_SWEEP = np.array([(32, 37), (47, 37), (47, 19), (17, 19), (17, 37), (32, 28)], np.float32)
_SWEEP_REACH = 3  # how near a corner will do

# Where buildings go, in order of preference.
_BARRACKS_PLOTS = [(x, y + 0.5) for x in (35.5, 38.5) for y in range(19, 35, 3)]
_DEPOT_PLOTS = [(x, y) for x in (41, 43) for y in range(19, 36, 2)]
_DEPOT_PLOTS_BY_HALLS = [(x, y) for y in (35, 19, 33, 21) for x in range(29, 38, 2)]
_SECOND_HALL = [(35.5, 27.5)]


class _Rule(NamedTuple):
    """A call, and when to make it. A script is a list of rules, the most urgent first."""

    condition: jax.Array | bool
    call: Call


@dataclass(frozen=True)
class Scripted(Policy):
    """The bot `scripted`. On the four maps that have a published script, it makes that script's choices."""

    interface: Interface
    """The functions and the views through which it plays."""

    views_state: ClassVar[bool] = True

    def init(self, key: jax.Array) -> jax.Array:
        """Its memory, `int32[]`: the corner that it is bound for on its round of FindAndDefeatZerglings."""
        return jnp.int32(0)

    @jax.named_scope("scripted_bot")
    def act(self, params: Any, memory: jax.Array, key: jax.Array, view: StateView) -> tuple[Any, jax.Array]:
        """The action for the first rule of the map's script that can be followed, and the new memory."""
        state = view.state
        if state.scenario.free_camera:
            rules, memory = _hunt(state, memory)
        else:
            rules = _SCRIPTS[state.scenario.name](state, self.interface)
        known = {function.command for function in self.interface.functions}
        missing = [rule.call.command for rule in rules if rule.call.command not in known]
        if missing:
            raise ValueError(f"The scripted bot needs a function for {missing[0].name} in `functions`")
        return self.interface.express(state, _first_possible(state, rules)), memory


def _first_possible(state: SC2State, rules: list[_Rule]) -> Call:
    """The call of the first rule that holds, that some unit can obey and that the player can pay for."""
    able = calls.abilities(state)
    chosen = _as_arrays(Call(Command.NO_OP, np.zeros(state.scenario.size)))
    for condition, call in reversed(rules):
        units = call.units & able[call.command]
        possible = condition & units.any() & (state.ledger.minerals >= calls.PRICES[call.command])
        chosen = trees.select(possible, _as_arrays(call._replace(units=units)), chosen)
    return chosen


def _as_arrays(call: Call) -> Call:
    dtypes = Call(command=jnp.int32, units=bool, x=jnp.float32, y=jnp.float32, target=jnp.int32, queued=bool)
    return Call._make(map(jnp.asarray, call, dtypes))


def _at_unit(state: SC2State, command: Command, units: jax.Array, target: jax.Array) -> Call:
    """A call that is aimed at the one unit that `target`, a `bool[unit]`, marks."""
    row = target.argmax()
    return Call(command, units, state.units.x[row], state.units.y[row], row)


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


def _to_beacon(state: SC2State, interface: Interface) -> list[_Rule]:
    """Move to the middle of the beacon."""
    beacon = _layer(state, interface, "alliance") == Alliance.NEUTRAL
    return [_Rule(beacon.any(), _at_pixel(state, interface, Command.MOVE, *_middle(beacon)))]


def _to_nearest_shard(state: SC2State, interface: Interface) -> list[_Rule]:
    """Move to the pixel of a shard that is nearest to the middle of the marines."""
    alliance = _layer(state, interface, "alliance")
    x, y = _middle(alliance == Alliance.SELF)
    rows, columns = np.indices(alliance.shape)
    shards = alliance == Alliance.NEUTRAL
    nearest = jnp.where(shards, (columns - x) ** 2 + (rows - y) ** 2, jnp.inf).argmin()
    row, column = jnp.divmod(nearest, shards.shape[1])
    return [_Rule(shards.any(), _at_pixel(state, interface, Command.MOVE, column, row))]


def _attack_lowest(kind: Kind) -> Callable[[SC2State, Interface], list[_Rule]]:
    """The script that attacks whichever unit of a kind is lowest on the screen."""

    def script(state: SC2State, interface: Interface) -> list[_Rule]:
        pixels = _layer(state, interface, "unit_type") == STATS.unit_type[kind]
        row = len(pixels) - 1 - pixels.any(axis=1)[::-1].argmax()
        return [_Rule(pixels.any(), _at_pixel(state, interface, Command.ATTACK, pixels[row].argmax(), row))]

    return script


# Our own.


def _hunt(state: SC2State, waypoint: jax.Array) -> tuple[list[_Rule], jax.Array]:
    """Attack towards the nearest zergling in sight, or else towards the next corner of a round."""
    units = state.units
    marines = units.kind == Kind.MARINE
    prey = (units.kind == Kind.ZERGLING) & sight.visible(state)
    x, y = (jnp.where(marines, each, 0).sum() / jnp.maximum(count(marines), 1) for each in (units.x, units.y))
    corner = jnp.asarray(_SWEEP)[waypoint]
    waypoint = (waypoint + (length(corner[0] - x, corner[1] - y) < _SWEEP_REACH)) % len(_SWEEP)
    nearest = only_least(prey, length(units.x - x, units.y - y)).argmax()
    towards_prey = Call(Command.ATTACK, marines, units.x[nearest], units.y[nearest])
    return [_Rule(prey.any(), towards_prey), _Rule(True, Call(Command.ATTACK, marines, *corner))], waypoint


class _Base:
    """What the two economic scripts share."""

    def __init__(self, state: SC2State, interface: Interface) -> None:
        assert state.sites is not None
        self.state = state
        self.interface = interface
        self.kind = state.units.kind
        self.planned = state.on_units(state.sites.planned)
        self.queued = state.on_units(state.sites.queued)
        order = state.movers.order
        size = state.scenario.size
        target, exists = state.find(order.target)
        is_scv = self.kind[: len(target)] == Kind.SCV
        harvests = exists & is_any(order.verb, Verb.GATHER, Verb.RETURN) & is_scv
        # For each unit, the SCVs that harvest it, and whether it is an SCV that mines minerals.
        self.harvesters = (harvests[:, None] & (target[:, None] == np.arange(size))).sum(axis=0)
        self.miners = widened(harvests & (self.kind[target] == Kind.MINERAL_FIELD), size)

    def number(self, kind: Kind) -> jax.Array:
        """How many of a kind there are, planned ones included."""
        return count((self.kind == kind) | (self.planned == kind))

    def one_of(self, units: jax.Array) -> jax.Array:
        """Whom to name so that one of `units` is told. With a mouse that is all, as only one is clicked."""
        return units if "screen" in self.interface.sizes else only_least(units)

    def employ_the_idle(self) -> _Rule:
        """Send the idle workers to the mineral field with the fewest harvesters."""
        field = only_least(self.kind == Kind.MINERAL_FIELD, self.harvesters)
        idle = selection.idle_workers(self.state)
        return _Rule(field.any(), _at_unit(self.state, Command.HARVEST_GATHER, idle, field))

    def build(self, wanted: jax.Array, command: Command, plots: Sequence[tuple[float, float]]) -> _Rule:
        """If it is `wanted`, have a miner build on the first of the `plots` that is free."""
        kind = calls.BUILDS[command]
        x, y = jnp.array(plots, jnp.float32).T
        centres = production.snapped(kind, *self.interface.aimed(self.state, x, y))
        free = jax.vmap(lambda x, y: production.can_stand(self.state, kind, x, y))(*centres)
        return _Rule(wanted & free.any(), Call(command, self.miners, x[free.argmax()], y[free.argmax()]))

    def supply(self, spare: jax.Array, plots: Sequence[tuple[float, float]]) -> _Rule:
        """Build a depot when no more than `spare` supply is free, counting what is planned."""
        providers = (Kind.COMMAND_CENTER, Kind.SUPPLY_DEPOT)
        coming = sum(self.number(kind) * STATS.provides[kind] for kind in providers)
        is_short = coming - production.supply_used(self.state) <= spare
        return self.build(is_short, Command.BUILD_SUPPLY_DEPOT, plots)

    def train(self, wanted: jax.Array | bool, command: Command, ahead: jax.Array | int) -> _Rule:
        """If it is `wanted`, train in a building that has fewer than `ahead` units queued."""
        able = calls.abilities(self.state)[command]
        return _Rule(wanted, Call(command, able & (self.queued < ahead)))


def _build_marines(state: SC2State, interface: Interface) -> list[_Rule]:
    """Mine with up to 20 workers, and train marines in up to seven barracks."""
    base = _Base(state, interface)
    barracks = base.number(Kind.BARRACKS)
    return [
        base.employ_the_idle(),
        base.supply(3 + 2 * barracks, _DEPOT_PLOTS),
        base.train(base.number(Kind.SCV) < 20, Command.TRAIN_SCV, 1),
        base.train(True, Command.TRAIN_MARINE, 1 + (state.ledger.minerals > 300)),
        base.build(barracks < 7, Command.BUILD_BARRACKS, _BARRACKS_PLOTS),
    ]


def _collect(state: SC2State, interface: Interface) -> list[_Rule]:
    """Train workers without pause, build a second command centre, and take gas once there are over 30."""
    base = _Base(state, interface)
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
        _Rule(geyser.any() & (workers > 30), _at_unit(state, Command.BUILD_REFINERY, base.miners, geyser)),
        _Rule(refinery.any(), _at_unit(state, Command.HARVEST_GATHER, base.one_of(base.miners), refinery)),
    ]


_SCRIPTS: dict[str, Callable[[SC2State, Interface], list[_Rule]]] = {
    "MoveToBeacon": _to_beacon,
    "CollectMineralShards": _to_nearest_shard,
    "DefeatRoaches": _attack_lowest(Kind.ROACH),
    "DefeatZerglingsAndBanelings": _attack_lowest(Kind.BANELING),
    "CollectMineralsAndGas": _collect,
    "BuildMarines": _build_marines,
}
