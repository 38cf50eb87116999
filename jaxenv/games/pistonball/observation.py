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
    Observation,
    piston_centres,
    screen_width,
)
from jaxenv.games.pistonball.render import draw
from jaxenv.games.pistonball.state import PistonballState
from jaxenv.kit import nearest_pixels

VECTOR_SIZE = 10
BALL_FEATURES = 5  # its place, its height, its two speeds and its spin
VECTOR_LIMIT = 10.0  # every value is clipped to this

_TRAVEL = LOWEST - HIGHEST  # of a piston
_TYPICAL_SPEED = 100


def strips(state: PistonballState, size: tuple[int, int], channels: Observation) -> jax.Array:
    """`uint8[piston, height, width, channel]`: each piston's column of the screen, and one to each side."""
    rows, columns = map(nearest_pixels, VIEW_SIZE, size)
    lefts = PISTON_WIDTH * np.arange(len(state.pistons))
    return draw(state, WALL + rows, lefts[:, None] + columns, channels)


def screen_size(n_pistons: int, size: tuple[int, int]) -> tuple[int, int]:
    """The height and width of the whole screen, at the scale of strips of that size."""
    return SCREEN_HEIGHT * size[0] // VIEW_SIZE[0], screen_width(n_pistons) * size[1] // VIEW_SIZE[1]


def screen(state: PistonballState, size: tuple[int, int], channels: Observation) -> jax.Array:
    """`uint8[height, width, channel]`: the whole screen, at the scale of strips of that size."""
    n_pistons = len(state.pistons)
    height, width = screen_size(n_pistons, size)
    rows = nearest_pixels(SCREEN_HEIGHT, height)
    columns = nearest_pixels(screen_width(n_pistons), width)
    return draw(state, rows, columns, channels)


def vectors(state: PistonballState) -> jax.Array:
    """`float32[piston, 10]`. Unlike a strip, it tells of the ball wherever that is."""
    heights = _heights(state)
    with_walls = jnp.pad(heights, 1, constant_values=1)
    centres = piston_centres(len(state.pistons))
    width = PISTON_WIDTH * len(centres)
    dx = state.ball.x - centres
    columns = [
        with_walls[:-2],  # the left neighbour
        heights,
        with_walls[2:],
        (centres - WALL) / width,
        dx / width,
        jnp.tanh(dx / BALL_RADIUS),  # which resolves the offset at close range
        jnp.broadcast_to(_ball(state)[1:], (len(centres), BALL_FEATURES - 1)),
    ]
    return jnp.clip(jnp.column_stack(columns), -VECTOR_LIMIT, VECTOR_LIMIT)


def global_vector(state: PistonballState) -> jax.Array:
    """`float32[5 + piston]`: the ball's features, and then every piston's height."""
    return jnp.clip(jnp.concatenate([_ball(state), _heights(state)]), -VECTOR_LIMIT, VECTOR_LIMIT)


def _heights(state: PistonballState) -> jax.Array:
    """`float32[piston]`, from 0 at the lowest to 1 at the highest."""
    return (LOWEST - state.pistons) / _TRAVEL


def _ball(state: PistonballState) -> jax.Array:
    """`float32[BALL_FEATURES]`, each of the order of 1."""
    ball = state.ball
    place = (ball.x - WALL) / (PISTON_WIDTH * len(state.pistons))
    height = (LOWEST - HEAD_RADIUS - BALL_RADIUS - ball.y) / _TRAVEL
    speeds = (speed / _TYPICAL_SPEED for speed in (ball.vx, ball.vy, ball.spin * BALL_RADIUS))
    return jnp.stack([place, height, *speeds])
