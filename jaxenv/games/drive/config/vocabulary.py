"""The choices that the options offer, and the kinds of things in a scene."""

from enum import IntEnum
from typing import Literal, TypeAlias

Dynamics: TypeAlias = Literal["classic", "jerk"]
Control: TypeAlias = Literal["vehicles", "agents", "wosac", "sdc"]
Uncontrolled: TypeAlias = Literal["original", "replay", "react", "absent"]
GoalBehavior: TypeAlias = Literal["respawn", "new_goal", "stop", "remove"]
ContactBehavior: TypeAlias = Literal["ignore", "stop", "remove"]
Rules: TypeAlias = Literal["sound", "original"]
Physics: TypeAlias = Literal["sound", "original"]
Observation: TypeAlias = Literal["flat", "parts"]

REWARDS = ("goal", "goal_post_respawn", "collision", "offroad", "progress", "red_light")
"""The names of the options `reward_NAME`, in the order in which a car observes them."""


class ObjectType(IntEnum):
    """What a logged object is. All kinds are boxes, and move alike when they are controlled."""

    OTHER = 0
    VEHICLE = 1
    PEDESTRIAN = 2
    CYCLIST = 3


class RoadType(IntEnum):
    """What a polyline of the map stands for."""

    LANE = 0
    """The centre line of a lane."""

    LINE = 1
    """A painted line, which is observed and has no other effect."""

    EDGE = 2
    """The edge of the road. A car that straddles it is off-road."""

    FEATURE = 3
    """A crosswalk, a stop sign and the like, which are not simulated."""


class Role(IntEnum):
    """What moves an object of a level."""

    CONTROLLED = 0
    """A player drives it."""

    REPLAYED = 1
    """It follows its log."""

    STATIC = 2
    """It stays where it starts."""

    ABSENT = 3
    """The entry is padding."""

    REACTING = 4
    """It follows its log's route, and brakes for what the log did not foresee."""


class LightState(IntEnum):
    """What a traffic light shows, as Waymo numbers it."""

    UNKNOWN = 0
    ARROW_STOP = 1
    ARROW_CAUTION = 2
    ARROW_GO = 3
    STOP = 4
    CAUTION = 5
    GO = 6
    FLASHING_STOP = 7
    FLASHING_CAUTION = 8


class Colour(IntEnum):
    """What a LightState means to a driver. Both flashing states let a car pass, and so count as amber."""

    NONE = 0
    """The entry is padding."""

    UNKNOWN = 1
    RED = 2
    AMBER = 3
    GREEN = 4


class Contact(IntEnum):
    """What a player touches on a step. A collision takes precedence over being off-road."""

    NONE = 0
    COLLISION = 1
    OFFROAD = 2
