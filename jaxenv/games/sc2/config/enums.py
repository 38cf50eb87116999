"""The names of sides, units, orders and results."""

from enum import IntEnum


class Alliance(IntEnum):
    """The values of `player_relative`."""

    NONE = 0
    SELF = 1
    ALLY = 2
    NEUTRAL = 3
    ENEMY = 4


class Kind(IntEnum):
    """What a row of the state's units holds. Observations show its `STATS.unit_type` instead."""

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


ARMY = frozenset({Kind.MARINE, Kind.ZERGLING, Kind.BANELING, Kind.ROACH})  # whom `select_army` takes
FIGHTERS = ARMY | {Kind.SCV}  # all that have a weapon
BUILDINGS = frozenset(Kind(kind) for kind in range(Kind.COMMAND_CENTER, Kind.ENGINEERING_BAY + 1))
RESOURCES = frozenset({Kind.MINERAL_FIELD, Kind.VESPENE_GEYSER})
PICKUPS = frozenset({Kind.BEACON, Kind.SHARD})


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
