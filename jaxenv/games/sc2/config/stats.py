"""The statistics of each kind of unit, as of version 4.10 of the game."""

from typing import Any, NamedTuple

import numpy as np

from jaxenv.games.sc2.config.enums import Alliance, Kind


class Stats(NamedTuple):
    """The numbers of one kind of unit. In `STATS`, each field is instead an array over `Kind`.

    That array is float32 if the field's default is a float, and otherwise int32. Distances are world units,
    and times are game seconds.
    """

    unit_type: Any = 0
    """The game's id for it, which observations show."""

    alliance: Any = Alliance.NONE
    """Whose it is in the mini-games. In a scenario, a mover belongs to the side whose rows it is in."""

    health: Any = 0.0
    """Its full hit points."""

    armor: Any = 0.0
    """What is taken off the damage of each attack on it."""

    radius: Any = 0.0
    """The radius of its body, for pushing and for ranges."""

    drawn_radius: Any = 0.0
    """The radius of its disc in the feature layers."""

    sight: Any = 0.0
    """How far it sees, from its centre."""

    speed: Any = 0.0
    """Its top speed, in world units a second."""

    range: Any = 0.0
    """How far its attack reaches, between the edges of the two bodies."""

    damage: Any = 0.0
    """The hit points that an attack takes, before armor."""

    cooldown: Any = 0.0
    """The time from one attack to the next."""

    windup: Any = 0.0
    """The time from the start of an attack until it lands, or until its missile leaves."""

    scan: Any = 0.0
    """How far off it finds a target by itself, between edges."""

    regeneration: Any = 0.0
    """The hit points that it regains each second."""

    blast: Any = 0.0
    """The hit points that it loses to a baneling's blast, after armor."""

    minerals: Any = 0
    """Its price in minerals."""

    vespene: Any = 0
    """Its price in vespene."""

    build_time: Any = 0
    """The time to train or to build it."""

    supply: Any = 0.0
    """The supply that it uses."""

    provides: Any = 0
    """The supply that it provides once it is finished."""

    width: Any = 0
    """The width of its footprint in cells. Only buildings and resources have one."""

    height: Any = 0
    """The height of its footprint in cells."""

    trains: Any = Kind.NONE
    """The kind of unit that it trains."""


def _mover(unit_type: int, alliance: Alliance, health: int, speed: float, **rest: Any) -> Stats:
    rest = {
        "radius": 0.375,
        "drawn_radius": 0.375,
        "sight": 8,
        "scan": 5,
        "windup": 0.167,
        "blast": 35,
        **rest,
    }
    return Stats(unit_type, alliance, health, speed=speed, **rest)


def _zerg(unit_type: int, health: int, speed: float, **rest: Any) -> Stats:
    return _mover(unit_type, Alliance.ENEMY, health, speed, regeneration=0.2734, **rest)


def _building(unit_type: int, health: int, size: int, drawn: float, **rest: Any) -> Stats:
    rest = {"sight": 9, "blast": 80, **rest}
    return Stats(unit_type, Alliance.SELF, health, 1, size / 2, drawn, width=size, height=size, **rest)


_TOWN_HALL: dict[str, Any] = {"sight": 11, "provides": 15, "trains": Kind.SCV}
# fmt: off
_STATS = {
    Kind.NONE: Stats(),
    Kind.MARINE: _mover(48, Alliance.SELF, 45, 2.25, sight=9, range=5, damage=6, cooldown=0.8608, windup=0.05,
                        scan=5.5, minerals=50, supply=1, build_time=25),
    Kind.SCV: _mover(45, Alliance.SELF, 45, 2.8125, range=0.1, damage=5, cooldown=1.5, minerals=50, supply=1,
                     build_time=17),
    Kind.MULE: _mover(268, Alliance.SELF, 60, 2.8125),
    Kind.ZERGLING: _zerg(105, 35, 2.9531, range=0.1, damage=5, cooldown=0.696, minerals=25, supply=0.5),
    Kind.BANELING: _zerg(9, 30, 2.5, range=0.25, windup=0, blast=20, minerals=50, vespene=25, supply=0.5),
    Kind.ROACH: _zerg(110, 145, 2.25, armor=1, radius=0.5, drawn_radius=0.5, sight=9, range=4, damage=16,
                      cooldown=2, blast=19, minerals=75, vespene=25, supply=2),
    Kind.COMMAND_CENTER: _building(18, 1500, 5, 2.75, minerals=400, build_time=100, **_TOWN_HALL),
    Kind.ORBITAL_COMMAND: _building(132, 1500, 5, 2.75, minerals=550, build_time=100, **_TOWN_HALL),
    Kind.SUPPLY_DEPOT: _building(19, 400, 2, 1.25, minerals=100, build_time=30, provides=8),
    Kind.REFINERY: _building(20, 500, 3, 1.5, minerals=75, build_time=30),
    Kind.BARRACKS: _building(21, 1000, 3, 1.8125, minerals=150, build_time=65, trains=Kind.MARINE),
    Kind.ENGINEERING_BAY: _building(22, 850, 3, 1.8125, minerals=125, build_time=35),
    Kind.MINERAL_FIELD: Stats(341, Alliance.NEUTRAL, 10000, 10, 0.75, 1.125, width=2, height=1),
    Kind.VESPENE_GEYSER: Stats(342, Alliance.NEUTRAL, 10000, 10, 1.5, 1.5, width=3, height=3),
    Kind.BEACON: Stats(317, Alliance.NEUTRAL, 25, drawn_radius=1.875),
    Kind.SHARD: Stats(1680, Alliance.NEUTRAL, 10, drawn_radius=0.5),
}
# fmt: on

STATS = Stats._make(
    np.array(column, np.float32 if isinstance(blank, float) else np.int32)
    for column, blank in zip(zip(*_STATS.values(), strict=True), Stats(), strict=True)
)
"""Every statistic as an array over `Kind`, as in `STATS.health[Kind.MARINE]`."""
