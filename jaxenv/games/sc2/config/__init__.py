"""Units, their statistics and the constants of the rules. Distances are world units, and y points up."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

LOOPS_PER_SECOND = 16
MAP_SIZE = 64


class Alliance(IntEnum):
    """The values of `player_relative`."""

    NONE = 0
    SELF = 1
    ALLY = 2
    NEUTRAL = 3
    ENEMY = 4


class Kind(IntEnum):
    """What a slot of the state holds. Observations show its `STATS.unit_type` instead."""

    NONE = 0
    MARINE = 1
    SCV = 2
    MULE = 3
    ZERGLING = 4
    BANELING = 5
    ROACH = 6
    COMMAND_CENTER = 7
    ORBITAL_COMMAND = 8
    SUPPLY_DEPOT = 9
    REFINERY = 10
    BARRACKS = 11
    ENGINEERING_BAY = 12
    MINERAL_FIELD = 13
    VESPENE_GEYSER = 14
    BEACON = 15
    SHARD = 16


class Verb(IntEnum):
    """What an order tells a unit to do."""

    IDLE = 0
    MOVE = 1
    ATTACK = 2
    PATROL = 3
    HOLD = 4
    GATHER = 5
    RETURN = 6
    BUILD = 7


class Result(IntEnum):
    """What became of a command, by the protocol's codes for `action_result`."""

    SUCCESS = 1
    NOT_SUPPORTED = 2
    ERROR = 3
    QUEUE_IS_FULL = 7
    NOT_ENOUGH_MINERALS = 9
    CANT_BUILD_LOCATION_INVALID = 44
    MUST_TARGET_RESOURCES = 89
    ORDER_QUEUE_IS_FULL = 203


class Stats(NamedTuple):
    """Times are in game seconds, and ranges between edges."""

    unit_type: Any = 0
    alliance: Any = Alliance.NONE
    health: Any = 0.0
    armor: Any = 0.0
    radius: Any = 0.0
    drawn_radius: Any = 0.0
    sight: Any = 0.0
    speed: Any = 0.0
    range: Any = 0.0
    damage: Any = 0.0
    cooldown: Any = 0.0
    windup: Any = 0.0
    scan: Any = 0.0  # how far off it finds a target by itself
    regeneration: Any = 0.0
    minerals: Any = 0
    vespene: Any = 0
    build_time: Any = 0
    supply: Any = 0
    provides: Any = 0
    width: Any = 0  # of its footprint, in cells
    height: Any = 0
    trains: Any = Kind.NONE


def _mover(unit_type: int, alliance: Alliance, health: int, speed: float, **rest: Any) -> Stats:
    rest = {"radius": 0.375, "drawn_radius": 0.375, "sight": 8, "scan": 5, "windup": 0.167, **rest}
    return Stats(unit_type, alliance, health, speed=speed, **rest)


def _zerg(unit_type: int, health: int, speed: float, **rest: Any) -> Stats:
    return _mover(unit_type, Alliance.ENEMY, health, speed, regeneration=0.2734, **rest)


def _building(unit_type: int, health: int, size: int, drawn: float, **rest: Any) -> Stats:
    rest = {"sight": 9, **rest}
    return Stats(unit_type, Alliance.SELF, health, 1, size / 2, drawn, width=size, height=size, **rest)


_TOWN_HALL: Any = {"sight": 11, "provides": 15, "trains": Kind.SCV}
# fmt: off
_STATS = {
    Kind.NONE: Stats(),
    Kind.MARINE: _mover(48, Alliance.SELF, 45, 2.25, sight=9, range=5, damage=6, cooldown=0.8608, windup=0.05,
                        scan=5.5, minerals=50, supply=1, build_time=25),
    Kind.SCV: _mover(45, Alliance.SELF, 45, 2.8125, range=0.1, damage=5, cooldown=1.5, minerals=50, supply=1,
                     build_time=17),
    Kind.MULE: _mover(268, Alliance.SELF, 60, 2.8125),
    Kind.ZERGLING: _zerg(105, 35, 2.9531, range=0.1, damage=5, cooldown=0.696, minerals=25),
    Kind.BANELING: _zerg(9, 30, 2.5, range=0.25, windup=0, minerals=50, vespene=25),
    Kind.ROACH: _zerg(110, 145, 2.25, armor=1, radius=0.5, drawn_radius=0.5, sight=9, range=4, damage=16,
                      cooldown=2, minerals=75, vespene=25),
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
# Each field is an array over Kind.
STATS = Stats._make(
    np.array(column, np.float32 if isinstance(blank, float) else np.int32)
    for column, blank in zip(zip(*_STATS.values(), strict=True), Stats(), strict=True)
)

BEACON_REACH = 1.25
SHARD_REACH = 1.875
SHARD_FADE_LOOPS = 6
SHARD_MINERALS = 100

COOLDOWN_JITTER = (-1, 2)  # loops
CALL_FOR_HELP = 4
LEASH = 21
MISSILE_SPEED = 18.75  # the roach's
BLAST_RADIUS = 2.2  # between centres
BLAST_DAMAGE = 35  # against light units, which marines are
LEAST_DAMAGE = 0.5

STARTING_MINERALS = 50
FIELD_MINERALS = 1500
GEYSER_VESPENE = 2000
WORKER_ACCELERATION = 2.5
MINING_LOOPS, MINERAL_LOAD, PAUSE_LOOPS = 45, 5, 8
DRAWING_LOOPS, VESPENE_LOAD = 32, 4
FIELD_SEARCH = 10
RESOURCE_CLEARANCE = 2.8  # between the footprints of a command centre and a resource
QUEUE_LENGTH = 5
MAX_SUPPLY = 200
FIRST_HEALTH = 0.1  # of a building, when work on it begins
REFUND = 0.75

ORBITAL_MINERALS, ORBITAL_LOOPS = 150, 35 * LOOPS_PER_SECOND
MULE_ENERGY, MAX_ENERGY, ENERGY_PER_SECOND = 50, 200, 0.5625
MULE_LOOPS, MULE_MINING_LOOPS, MULE_LOAD = 90 * LOOPS_PER_SECOND, 91, 25

# No source gives these. They are tuned against the measurements and scores in docs/sc2.md.
SIDESTEP = 2.0  # how far a walking unit steps aside, for each unit of a push from the front
LARGEST_PUSH = 0.25  # in a loop
CROWD_SPACING = 0.75  # between zerglings and banelings that are created on one spot
WORKER_BRAKING = 2.5  # per second squared
WORK_REACH = 0.4  # from the edge of what a worker mines, builds or delivers to
PATIENCE_LOOPS = 20  # a worker waits this long for a field rather than walk to a free one
