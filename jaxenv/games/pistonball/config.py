"""The game's measures, in pixels and seconds. x grows to the right, and y downward."""

from typing import Literal, TypeAlias

import numpy as np

Observation: TypeAlias = Literal["pixels", "gray", "blue", "vector"]

MAX_PISTONS = 1000

WALL = 40  # the margin round the play area
SCREEN_HEIGHT = 560
VIEW_SIZE = (457, 120)  # what one piston sees: from the ceiling down, and one column to each side

BALL_RADIUS = 40
PISTON_WIDTH = 40
HEAD_RADIUS = 5  # a piston's head is a segment with round ends
WALL_RADIUS = 1  # and so is a wall
HIGHEST, LOWEST = 427, 491  # a head's y
STROKE = 4  # of a full action

SUBSTEP_SECONDS = 0.05


def screen_width(n_pistons: int) -> int:
    """The width of the whole screen, walls included."""
    return 2 * WALL + PISTON_WIDTH * n_pistons


def piston_centres(n_pistons: int) -> np.ndarray:
    """`float32[piston]`: the x of each piston's middle."""
    return WALL + PISTON_WIDTH * (np.arange(n_pistons, dtype=np.float32) + 0.5)
