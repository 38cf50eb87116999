"""The columns of an observation: their scales, their true bounds, and how large they usually are."""

from typing import NamedTuple

import numpy as np

from jaxenv import specs
from jaxenv.games.drive.config.constants import (
    CELL,
    MAX_SIZE,
    MAX_SPAN,
    MAX_SPEED,
    MIN_LENGTH,
    MOST_JERK_SPEED,
    MOST_STEERING,
    SHRINK,
    VIEW_RADIUS,
    WHEELBASE_SHARE,
)
from jaxenv.games.drive.config.vocabulary import RoadType

# Factors.
GOAL_SCALE = 0.005
PLACE_SCALE = 0.02

# Divisors.
SPEED_SCALE = 100
WIDTH_SCALE = 15
LENGTH_SCALE = 30
HALF_LENGTH_SCALE = 100

ROAD_WIDTH = 0.001  # every segment shows this, whatever its road
FARTHEST = 1000.0  # a scaled place is held to this, which is 50 km or more, so that it has a bound


class Column(NamedTuple):
    """The bounds of one column, after scaling."""

    low: float
    high: float
    typical: float
    """The usual size of its values, by which networks divide them."""


def _either_way(most: float, typical: float) -> Column:
    return Column(-1.001 * most, 1.001 * most, typical)  # with room for rounding


_FLAG = Column(0, 1, 1)
_DIRECTION = (_either_way(1, 1),) * 2  # a cosine and a sine
_SPEED = _either_way(MAX_SPEED / SPEED_SCALE, 0.08)
_SIZE = Column(0, MAX_SIZE / WIDTH_SCALE, 0.2), Column(0, MAX_SIZE / LENGTH_SCALE, 0.2)
_SHARPEST = np.tan(MOST_STEERING) / (WHEELBASE_SHARE * SHRINK * MIN_LENGTH)
_JERK = (  # the steering, and the accelerations along and across
    _either_way(MOST_STEERING / np.pi, 0.1),
    Column(-0.34, 0.63, 0.3),
    _either_way(MOST_JERK_SPEED**2 * _SHARPEST / 4, 0.5),
)
_GOAL = (_either_way(FARTHEST, 0.1),) * 2
_IN_SCENE = (_either_way(FARTHEST, 1),) * 2

EGO = {
    "classic": (*_GOAL, _SPEED, *_SIZE, _FLAG, _FLAG),
    "jerk": (*_GOAL, _SPEED, *_SIZE, _FLAG, *_JERK, _FLAG),
}
REWARD_WEIGHTS = tuple(_either_way(FARTHEST, typical) for typical in (1, 0.25, 0.5, 0.5, 0.03, 0.5))
PARTNER = (*(_either_way(1, 0.25),) * 2, *_SIZE, *_DIRECTION, _SPEED)
SEGMENT = (
    *(_either_way((VIEW_RADIUS + 2) * CELL * PLACE_SCALE * np.sqrt(2), 0.2),) * 2,
    Column(0, MAX_SPAN / HALF_LENGTH_SCALE, 0.08),
    Column(0, ROAD_WIDTH, 2 * ROAD_WIDTH),
    *_DIRECTION,
    Column(0, RoadType.EDGE, 1),
)
LIGHT = (*PARTNER[:2], _FLAG, _FLAG, *_DIRECTION, _FLAG)  # the flags are red, amber and green
OBJECT = (*_IN_SCENE, *PARTNER[2:], *_IN_SCENE, _FLAG, _FLAG, _FLAG)  # of the global observation


def spec_of(columns: tuple[Column, ...], dtype: np.dtype, *rows: int, shared: bool = False) -> specs.Box:
    """The spec of an array of shape `[*rows, column]`."""
    low, high, typical = np.array(columns).T
    return specs.Box(low, high, (*rows, len(columns)), dtype, shared=shared, typical=typical)
