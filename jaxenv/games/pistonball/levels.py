"""How an episode starts."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxenv.games.pistonball.config import BALL_RADIUS, LOWEST, STROKE, WALL, screen_width

START_HEIGHTS = 8  # strokes above the lowest
X_SPREAD, Y_SPREAD = 30, 15  # the ball is dropped up to so many pixels to either side of its usual place
MOST_SPIN = 6 * math.pi

_USUAL_Y = 410


class Level(NamedTuple):
    """Where everything stands at first. Without one, an episode draws its own."""

    x: ArrayLike
    """`float32[]`. The x of the ball's centre, in pixels from the screen's left edge."""

    y: ArrayLike
    """`float32[]`. The y of the ball's centre, in pixels from the screen's top."""

    spin: ArrayLike
    """`float32[]`. The ball's spin, in radians a second, clockwise on the screen."""

    pistons: ArrayLike | Sequence[float]
    """`float32[piston]`. The y of each head, from 427 at the highest to 491 at the lowest."""


def level_from(
    strokes: jax.Array | np.ndarray, x_offset: ArrayLike, y_offset: ArrayLike, spin: ArrayLike
) -> Level:
    """The level that some random draws stand for. `strokes` is each piston's height above its lowest."""
    x = screen_width(len(strokes)) - WALL - BALL_RADIUS - X_SPREAD + x_offset
    level = Level(
        x=jnp.maximum(x, WALL + BALL_RADIUS + 1),
        y=_USUAL_Y + y_offset,
        spin=spin,
        pistons=LOWEST - STROKE * strokes,
    )
    return Level(*(jnp.asarray(value, jnp.float32) for value in level))


def random_level(key: jax.Array, n_pistons: int, random_drop: bool, random_rotate: bool) -> Level:
    """A level from the original's distribution. The last two arguments are the game's options."""
    draws = jax.random.uniform(key, (3 + n_pistons,), jnp.float32)
    return level_from(
        strokes=jnp.floor(draws[3:] * START_HEIGHTS),
        x_offset=random_drop * (jnp.floor(draws[0] * (2 * X_SPREAD + 1)) - X_SPREAD),
        y_offset=random_drop * (jnp.floor(draws[1] * (2 * Y_SPREAD + 1)) - Y_SPREAD),
        spin=random_rotate * MOST_SPIN * (2 * draws[2] - 1),
    )
