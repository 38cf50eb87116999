"""The game's measures, in metres, seconds and radians. Headings run anticlockwise from +x."""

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
    OTHER = 0
    VEHICLE = 1
    PEDESTRIAN = 2
    CYCLIST = 3


class RoadType(IntEnum):
    LANE = 0  # its centre line
    LINE = 1
    EDGE = 2
    FEATURE = 3  # a crosswalk, a stop sign and the like, which are not simulated


class Role(IntEnum):
    CONTROLLED = 0
    REPLAYED = 1
    STATIC = 2
    ABSENT = 3


class Contact(IntEnum):
    NONE = 0
    COLLISION = 1
    OFFROAD = 2


SAMPLES, SAMPLE_SECONDS = 91, 0.1  # of a log
NOWHERE = -10_000.0  # both coordinates of what has left the scene
CELL, VIEW_RADIUS = 5.0, 10  # an agent sees the road of this many cells to each side
SHRINK = 0.7  # of each box up to the last controlled one in the file
WHEELBASE_SHARE = 0.6  # of the length, under the jerk dynamics
MOST_JERK_SPEED, MOST_STEERING = 20.0, 0.55

# Limits, far above real scenes. They bound the observation, and the work that a bad file can cause.
MAX_OBJECTS = 4096  # in a file
MAX_ROAD_POINTS = 1_000_000
MAX_COORDINATE = 1e7
MAX_SPAN = 5000.0  # of the roads and the valid positions, along each axis
MAX_SPEED = 1000.0
MIN_LENGTH, MAX_SIZE = 0.01, 150.0
MAX_SLOTS, MAX_ROAD_ROWS = 256, 4096  # of the options `max_objects` and `road_rows`
