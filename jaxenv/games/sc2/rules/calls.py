"""A command in the world's terms, what it costs, and which units can obey it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2.config import STATS, Kind, Verb, constants
from jaxenv.games.sc2.config.functions import Command
from jaxenv.games.sc2.state import SC2State, is_any, sides, widened
from jaxenv.kit import take

GROUND = -1  # in place of a target's row

# What each command to build puts up.
BUILDS = {
    Command.BUILD_SUPPLY_DEPOT: Kind.SUPPLY_DEPOT,
    Command.BUILD_BARRACKS: Kind.BARRACKS,
    Command.BUILD_COMMAND_CENTER: Kind.COMMAND_CENTER,
    Command.BUILD_REFINERY: Kind.REFINERY,
    Command.BUILD_ENGINEERING_BAY: Kind.ENGINEERING_BAY,
}
_PRICES = {
    **{command: STATS.minerals[kind] for command, kind in BUILDS.items()},
    Command.TRAIN_SCV: STATS.minerals[Kind.SCV],
    Command.TRAIN_MARINE: STATS.minerals[Kind.MARINE],
    Command.MORPH_ORBITAL_COMMAND: constants.ORBITAL_MINERALS,
}


def by_command(values: Mapping[Command, int]) -> np.ndarray:
    """A mapping as `int32[Command]`, with 0 for the commands that it leaves out."""
    return np.array([values.get(command, 0) for command in Command], np.int32)


PRICES = by_command(_PRICES)  # in minerals


class Call(NamedTuple):
    """A command in the world's terms, which both interfaces arrive at. A field may be a plain number."""

    command: Any
    """`int32[]`. Its `Command`."""

    units: Any
    """`bool[unit]`. Who is told. Those of them that can, obey."""

    x: Any = 0.0
    """`float32[]`. The x of the point that it is aimed at."""

    y: Any = 0.0
    """`float32[]`. The y of that point."""

    target: Any = GROUND
    """`int32[]`. The row of the unit that it is aimed at, or `GROUND`."""

    queued: Any = False
    """`bool[]`. Whether it goes behind the orders that the units have."""


def abilities(state: SC2State) -> dict[Command, jax.Array]:
    """For each command of the map, `bool[unit]`: who could obey it if the minerals suffice."""
    scenario = state.scenario
    kind = jnp.where(sides.owned(state), state.units.kind, Kind.NONE)
    is_scv = kind == Kind.SCV
    is_worker = is_any(kind, Kind.SCV, Kind.MULE)
    unrestricted = not scenario.marines_only
    walks = sides.army(state) | (is_worker & unrestricted)
    able = dict.fromkeys(
        (Command.MOVE, Command.PATROL, Command.HOLD_POSITION, Command.STOP, Command.SMART), walks
    )
    able[Command.ATTACK] = walks & (kind != Kind.MULE)
    if state.sites is None or state.workers is None:
        return able

    sites = state.sites
    finished = state.on_units(state.finished)
    morphing = state.on_units(sites.morphing > 0)
    queued = state.on_units(sites.queued > 0)
    laden = widened(state.workers.minerals + state.workers.vespene > 0, len(kind))
    halls = is_any(kind, Kind.COMMAND_CENTER, Kind.ORBITAL_COMMAND)
    barracks = kind == Kind.BARRACKS
    able |= {
        Command.SMART: walks | halls | (barracks & unrestricted),
        Command.HARVEST_GATHER: is_worker,
        Command.HARVEST_RETURN: is_worker & laden,
        Command.BUILD_SUPPLY_DEPOT: is_scv,
        Command.BUILD_BARRACKS: is_scv & (finished & (kind == Kind.SUPPLY_DEPOT)).any(),
        Command.TRAIN_SCV: halls & finished & ~morphing,
        Command.TRAIN_MARINE: barracks & finished,
        Command.RALLY_WORKERS: halls,
    }
    if not unrestricted:
        return able

    unfinished = (take(STATS.width, kind) > 0) & ~finished
    upgradable = (kind == Kind.COMMAND_CENTER) & finished & ~morphing & ~queued
    return able | {
        Command.BUILD_COMMAND_CENTER: is_scv,
        Command.BUILD_REFINERY: is_scv,
        Command.BUILD_ENGINEERING_BAY: is_scv & (halls & finished).any(),
        Command.RALLY_UNITS: barracks,
        Command.CANCEL: unfinished | morphing,
        Command.CANCEL_LAST: queued,
        Command.HALT: unfinished | (is_scv & widened(state.movers.order.verb == Verb.BUILD, len(kind))),
        Command.MORPH_ORBITAL_COMMAND: upgradable & (barracks & finished).any(),
        Command.EFFECT_CALLDOWN_MULE: state.on_units(sites.energy >= constants.MULE_ENERGY),
    }
