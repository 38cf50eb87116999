"""The screen, at any choice of its rows and columns.

Each shape crosses a column in one run of rows. So its geometry is worked out once for each column, and a
pixel costs one comparison for each shape.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.pistonball.config import (
    BALL_RADIUS,
    PISTON_WIDTH,
    SCREEN_HEIGHT,
    WALL,
    Observation,
    screen_width,
)
from jaxenv.games.pistonball.state import Ball, PistonballState
from jaxenv.kit import GRAY_WEIGHTS, CodeOwner, draws, jit_with_env, materialize

_DARK = (58, 64, 65)
_SLATE = (68, 76, 77)
_WHITE = (255, 255, 255)
_BLUE = (65, 159, 221)
_OUTER_RIM = (167, 186, 186)
_INNER_RIM = (135, 150, 150)

_DRAWN_RADIUS_SQUARED = 1585  # the best fit to the original's midpoint circle
_MARK_LENGTH = BALL_RADIUS - 1  # of the line that shows how the ball has turned
_MARK_HALF_WIDTH = 1.5
_FOOT = 515  # the row on which rods end


class _Shape(NamedTuple):
    """A shape's first and last row in each column. Where the last is above the first, it is absent."""

    top: jax.Array | np.ndarray
    bottom: jax.Array | np.ndarray
    color: tuple[int, int, int]


@jax.named_scope("draw")
def draw(state: PistonballState, rows: np.ndarray, columns: np.ndarray, channels: Observation) -> jax.Array:
    """Some of the screen's pixels, as `uint8[..., row, column, channel]`.

    Args:
        state: What to draw.
        rows: `int[row]`, the screen's rows to draw.
        columns: `int[..., column]`, its columns. Leading axes give several pictures.
        channels: "pixels" for three channels, and "gray" or "blue" for one.
    """
    shapes = [*_ball(state.ball, columns), *_pistons(state.pistons, columns)]
    backdrop = _in_channels(_backdrop(rows, columns, len(state.pistons)), channels)
    depth = backdrop.shape[-1]

    # With channels folded into columns, the innermost loop is long enough for vector instructions.
    def folded(values: jax.Array | np.ndarray) -> jax.Array:
        return jnp.repeat(values.astype(jnp.int16), depth, axis=-1)[..., None, :]

    # Once for each column, and not again for each pixel.
    runs = materialize([(folded(shape.top), folded(shape.bottom)) for shape in shapes])
    image: jax.Array | np.ndarray = backdrop.reshape(*backdrop.shape[:-2], -1)
    y = rows.astype(np.int16)[:, None]
    for shape, (top, bottom) in zip(shapes, runs, strict=True):
        color = np.tile(_in_channels(np.array(shape.color), channels), columns.shape[-1])
        image = jnp.where((y >= top) & (y <= bottom), color, image)
    image = materialize(image) if depth > 1 else image  # or the reshape would unfold them again
    return jnp.reshape(image, (*image.shape[:-1], -1, depth))


@draws(PistonballState)
def render(state: PistonballState, owner: CodeOwner | None = None) -> np.ndarray:
    """The whole screen. The code that draws it is kept for as long as `owner` is."""
    return np.array(_whole_screen(owner, state))


@jit_with_env(static_argnums=0)
def _whole_screen(_owner: CodeOwner | None, state: PistonballState) -> jax.Array:
    return draw(state, np.arange(SCREEN_HEIGHT), np.arange(screen_width(len(state.pistons))), "pixels")


def _in_channels(rgb: np.ndarray, channels: Observation) -> np.ndarray:
    if channels == "gray":
        rgb = np.round(rgb @ GRAY_WEIGHTS)[..., None]
    return (rgb[..., 2:] if channels == "blue" else rgb).astype(np.uint8)


def _from_edge(columns: np.ndarray, n_pistons: int) -> np.ndarray:
    """How far each column is from the nearer edge of its piston; far below zero in a wall."""
    piston, offset = np.divmod(columns - WALL, PISTON_WIDTH)
    inside = (piston >= 0) & (piston < n_pistons)
    return np.where(inside, np.minimum(offset, PISTON_WIDTH - 1 - offset), -SCREEN_HEIGHT).astype(np.float32)


def _backdrop(rows: np.ndarray, columns: np.ndarray, n_pistons: int) -> np.ndarray:
    """What never moves, as `[..., row, column, 3]`. Where all rows are alike, there is just one."""
    alike = rows.min() >= WALL and rows.max() < _FOOT
    y = (rows[:1] if alike else rows)[:, None]
    x = columns[..., None, :]
    margin = np.minimum(np.minimum(x, screen_width(n_pistons) - 1 - x), np.minimum(y, SCREEN_HEIGHT - 1 - y))
    is_foot = (y >= _FOOT) & (_from_edge(x, n_pistons) > 5)
    layer = np.select([margin < WALL // 2, margin < WALL, is_foot], [0, 1, 2], 3)
    return np.array([_DARK, _SLATE, _OUTER_RIM, _WHITE], np.uint8)[layer]


def _ball(ball: Ball, columns: np.ndarray) -> list[_Shape]:
    """The disc, and the mark on it."""
    dx = columns.astype(np.float32) - jnp.floor(ball.x)
    y = jnp.floor(ball.y)
    half = jnp.round(jnp.sqrt(jnp.maximum(_DRAWN_RADIUS_SQUARED - (dx + 0.5) ** 2, 0)))
    end_x = jnp.floor(_MARK_LENGTH * jnp.cos(ball.angle))
    end_y = jnp.floor(_MARK_LENGTH * jnp.sin(ball.angle))
    top, bottom = _mark(dx, end_x, end_y)
    return [_Shape(y - half, y + half - 1, _BLUE), _Shape(y + top, y + bottom, _DARK)]


def _mark(dx: jax.Array | np.ndarray, end_x: jax.Array, end_y: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The first and last row in each column of a line from the ball's centre, all relative to that.

    The line is thickened across whichever axis it runs along less.
    """
    is_steep = jnp.abs(end_y) >= jnp.abs(end_x)
    # The edges are fractions with this denominator, and often whole. The eighth keeps every device's
    # division from falling just short of one.
    run = jnp.maximum(jnp.abs(end_x), 0.25)
    middle = dx * jnp.where(end_x < 0, -end_y, end_y) + 0.125
    half = _MARK_HALF_WIDTH * jnp.where(is_steep, jnp.abs(end_y), run)
    top, bottom = jnp.floor((middle - half) / run) + 1, jnp.floor((middle + half) / run)
    beyond = (dx < jnp.minimum(end_x, 0)) | (dx > jnp.maximum(end_x, 0))
    top = jnp.where(is_steep, jnp.maximum(top, jnp.minimum(end_y, 0)), jnp.where(beyond, jnp.inf, top))
    bottom = jnp.where(is_steep, jnp.minimum(bottom, jnp.maximum(end_y, 0)), bottom)
    return jnp.clip(top, -SCREEN_HEIGHT, SCREEN_HEIGHT), jnp.clip(bottom, -SCREEN_HEIGHT, SCREEN_HEIGHT)


def _pistons(pistons: jax.Array, columns: np.ndarray) -> list[_Shape]:
    """The heads, as three bands with bevelled ends, one inside another, and the rods."""
    y = jnp.floor(pistons)[np.clip((columns - WALL) // PISTON_WIDTH, 0, len(pistons) - 1)]
    from_edge = _from_edge(columns, len(pistons))

    def band(half_height: int, inset: int, color: tuple[int, int, int]) -> _Shape:
        above, below = (np.minimum(half_height, from_edge - inset + extra) for extra in (1, 0))
        return _Shape(y - above, y + below, color)

    rod = _Shape(y + 6, np.where(from_edge >= 11, _FOOT - 1, 0), _BLUE)
    return [band(5, 0, _OUTER_RIM), band(4, 2, _INNER_RIM), band(2, 7, _SLATE), rod]
