"""How an episode starts."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.games.pistonball.config import BALL_RADIUS, LOWEST, STROKE, WALL, screen_width

START_HEIGHTS = 8  # strokes above the lowest
X_SPREAD, Y_SPREAD, MOST_SPIN = 30, 15, 6 * math.pi


class Level(NamedTuple):
    """Where everything stands at first. Without one, an episode draws its own."""

    x: Any  # float32[]; the ball's centre
    y: Any  # float32[]
    spin: Any  # float32[]
    pistons: Any  # float32[piston]; each head's y


def level_from(strokes: Any, x_offset: Any, y_offset: Any, spin: Any) -> Level:
    """The level that some random draws stand for. `strokes` is each piston's height above its lowest."""
    x = screen_width(len(strokes)) - WALL - BALL_RADIUS - X_SPREAD + x_offset
    values = jnp.maximum(x, WALL + BALL_RADIUS + 1), 410 + y_offset, spin, LOWEST - STROKE * strokes
    return Level(*(jnp.asarray(value, jnp.float32) for value in values))


def random_level(key: jax.Array, n_pistons: int, random_drop: bool, random_rotate: bool) -> Level:
    draws = jax.random.uniform(key, (3 + n_pistons,), jnp.float32)
    return level_from(
        strokes=jnp.floor(draws[3:] * START_HEIGHTS),
        x_offset=random_drop * (jnp.floor(draws[0] * (2 * X_SPREAD + 1)) - X_SPREAD),
        y_offset=random_drop * (jnp.floor(draws[1] * (2 * Y_SPREAD + 1)) - Y_SPREAD),
        spin=random_rotate * MOST_SPIN * (2 * draws[2] - 1),
    )
