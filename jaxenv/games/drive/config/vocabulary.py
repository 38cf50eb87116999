"""The choices that the options offer, and the kinds of things in a scene."""

from enum import IntEnum
from typing import Literal, TypeAlias

Dynamics: TypeAlias = Literal["classic", "jerk"]
Control: TypeAlias = Literal["vehicles", "agents", "wosac", "sdc"]
Uncontrolled: TypeAlias = Literal["original", "replay", "absent"]
GoalBehavior: TypeAlias = Literal["respawn", "new_goal", "stop"]
ContactBehavior: TypeAlias = Literal["ignore", "stop", "remove"]
Rules: TypeAlias = Literal["sound", "original"]
Observation: TypeAlias = Literal["flat", "parts"]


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


class Contact(IntEnum):
    """What a player touches on a step. A collision takes precedence over being off-road."""

    NONE = 0
    COLLISION = 1
    OFFROAD = 2
