"""What the pistons see: a strip of the screen, or a short vector."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.pistonball.config import (
    BALL_RADIUS,
    HEAD_RADIUS,
    HIGHEST,
    LOWEST,
    PISTON_WIDTH,
    SCREEN_HEIGHT,
    VIEW_SIZE,
    WALL,
    piston_centres,
    screen_width,
)
from jaxenv.games.pistonball.render import draw
from jaxenv.games.pistonball.state import PistonballState
from jaxenv.kit import nearest_pixels

VECTOR_SIZE, BALL_FIGURES, VECTOR_LIMIT = 10, 5, 10.0

_TRAVEL, _TYPICAL_SPEED = LOWEST - HIGHEST, 100


def strips(state: PistonballState, size: tuple[int, int], channels: str) -> jax.Array:
    """`uint8[piston, height, width, channel]`."""
    rows, columns = map(nearest_pixels, VIEW_SIZE, size)
    lefts = PISTON_WIDTH * np.arange(len(state.pistons))
    return draw(state, WALL + rows, lefts[:, None] + columns, channels)


def screen_size(n_pistons: int, size: tuple[int, int]) -> tuple[int, int]:
    """Of the whole screen, at the scale of strips of that size."""
    return SCREEN_HEIGHT * size[0] // VIEW_SIZE[0], screen_width(n_pistons) * size[1] // VIEW_SIZE[1]


def screen(state: PistonballState, size: tuple[int, int], channels: str) -> jax.Array:
    n_pistons = len(state.pistons)
    rows, columns = map(
        nearest_pixels, (SCREEN_HEIGHT, screen_width(n_pistons)), screen_size(n_pistons, size)
    )
    return draw(state, rows, columns, channels)


def vectors(state: PistonballState) -> jax.Array:
    """`float32[piston, 10]`. Unlike a strip, it tells of the ball wherever that is."""
    heights, centres = _heights(state), piston_centres(len(state.pistons))
    beside, width = jnp.pad(heights, 1, constant_values=1), PISTON_WIDTH * len(centres)
    dx = state.ball.x - centres
    own = beside[:-2], heights, beside[2:], (centres - WALL) / width, dx / width, jnp.tanh(dx / BALL_RADIUS)
    ball = jnp.broadcast_to(_ball(state)[1:], (len(centres), BALL_FIGURES - 1))
    return jnp.clip(jnp.column_stack([*own, ball]), -VECTOR_LIMIT, VECTOR_LIMIT)


def global_vector(state: PistonballState) -> jax.Array:
    return jnp.clip(jnp.concatenate([_ball(state), _heights(state)]), -VECTOR_LIMIT, VECTOR_LIMIT)


def _heights(state: PistonballState) -> jax.Array:
    return (LOWEST - state.pistons) / _TRAVEL


def _ball(state: PistonballState) -> jax.Array:
    ball = state.ball
    place = (ball.x - WALL) / (PISTON_WIDTH * len(state.pistons))
    height = (LOWEST - HEAD_RADIUS - BALL_RADIUS - ball.y) / _TRAVEL
    speeds = (speed / _TYPICAL_SPEED for speed in (ball.vx, ball.vy, ball.spin * BALL_RADIUS))
    return jnp.stack([place, height, *speeds])
