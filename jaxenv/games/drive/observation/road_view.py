"""The road segments that an agent sees: those of a square spiral of cells round its own, in that order."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.drive.config.constants import VIEW_RADIUS
from jaxenv.games.drive.levels.pool import Cell, RoadPool
from jaxenv.games.drive.levels.roads import Way
from jaxenv.kit import materialize, materialize_on_cpu, take


class _Run(NamedTuple):
    """A straight run of the spiral, in cells from the agent's own."""

    way: Way
    line: int  # the row that it lies on, or the column if it runs north or south
    low: int  # its lowest place on that line
    high: int  # and its highest


def _ring(radius: int) -> list[_Run]:
    """The four sides of one turn of the spiral."""
    return [
        _Run(Way.NORTH, radius, 1 - radius, radius),
        _Run(Way.WEST, radius, -radius, radius - 1),
        _Run(Way.SOUTH, -radius, -radius, radius - 1),
        _Run(Way.EAST, -radius, 1 - radius, radius),
    ]


_RUNS = [_Run(Way.EAST, 0, 0, 0), *(run for radius in range(1, VIEW_RADIUS + 1) for run in _ring(radius))]
_WAY, _LINE, _LOW, _HIGH = np.array(_RUNS, np.int32).T[..., None]  # each is [run, 1]


def seen_segments(pool: RoadPool, scene: jax.Array, x: jax.Array, y: jax.Array, count: int) -> jax.Array:
    """The first `count` segments that are seen from each point. `scene`, `x` and `y` are `[point]`.

    The result is `[point, count]`, and indexes the `rows` of the point's scene. Where no more are seen, it is
    0, which is a row of zeros.
    """
    dtype = pool.tables.near.dtype
    own = Cell.of(pool, scene, x, y), take(pool.first.starts, scene), take(pool.roads.num_segments, scene)
    # Once for each point, and not again for each of its runs.
    cell, first_start, num_segments = materialize(own)

    # Each run is one range of its Way's list. These arrays are [run, point].
    is_upright = np.isin(_WAY, (Way.NORTH, Way.SOUTH))
    is_backward = np.isin(_WAY, (Way.WEST, Way.SOUTH))
    line = jnp.where(is_upright, cell.column, cell.row) + _LINE
    num_lines = jnp.where(is_upright, cell.columns, cell.rows)
    along = jnp.where(is_upright, cell.row, cell.column)
    length = jnp.where(is_upright, cell.rows, cell.columns)
    length = jnp.where((line >= 0) & (line < num_lines), length, 0)
    # In `starts`, the counts column by column follow those row by row.
    base = first_start + is_upright * (cell.columns * cell.rows + 1) + line * length
    bounds = materialize_on_cpu([base + jnp.clip(along + offset, 0, length) for offset in (_LOW, _HIGH + 1)])
    first, last = materialize([take(pool.tables.starts, bound) for bound in bounds])
    start = 1 + _WAY * num_segments + jnp.where(is_backward, num_segments - last, first)
    lengths = last - first
    start, lengths = materialize_on_cpu((start.astype(dtype), lengths.astype(dtype)))
    return _joined_ranges(start, lengths, count)


def _joined_ranges(start: jax.Array, lengths: jax.Array, count: int) -> jax.Array:
    """`[point, count]`: the indices of ranges that are given as `[run, point]`, in turn, and then zeros."""
    entry: np.ndarray = np.arange(count, dtype=start.dtype)
    shift = so_far = jnp.zeros((start.shape[1], 1), start.dtype)
    for run in range(len(start)):  # unrolled, so that it compiles to one pass over each point's entries
        shift = jnp.where(entry >= so_far, start[run, :, None] - so_far, shift)
        so_far += lengths[run, :, None]
    return jnp.where(entry < so_far, entry + shift, 0)
