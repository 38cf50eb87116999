"""The road segments that an agent sees: those of a square spiral of cells round its own, in that order."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.drive.config import VIEW_RADIUS
from jaxenv.games.drive.levels.pool import Cell, RoadPool
from jaxenv.games.drive.levels.roads import Way
from jaxenv.kit import materialize, take


def _ring(r: int) -> list[tuple[int, int, int, int]]:
    return [
        (Way.NORTH, r, 1 - r, r),
        (Way.WEST, r, -r, r - 1),
        (Way.SOUTH, -r, -r, r - 1),
        (Way.EAST, -r, 1 - r, r),
    ]


# The spiral's straight runs, as offsets: each one's row or column, and its lowest and highest place on that.
_RUNS = [(Way.EAST, 0, 0, 0), *(run for r in range(1, VIEW_RADIUS + 1) for run in _ring(r))]
_WAY, _LINE, _LOW, _HIGH = np.array(_RUNS, np.int32).T[..., None]


def seen_segments(pool: RoadPool, scene: jax.Array, x: jax.Array, y: jax.Array, count: int) -> jax.Array:
    """`[point, count]`, into the `rows` of each point's scene. Where no more are seen, it is 0."""
    own = Cell.of(pool, scene, x, y), take(pool.first.starts, scene), take(pool.roads.num_segments, scene)
    (cell, table, segments), dtype = materialize(own), pool.tables.near.dtype
    upright, backward = _WAY >= Way.NORTH, _WAY % 2 == 1
    line = jnp.where(upright, cell.column, cell.row) + _LINE
    num_lines = jnp.where(upright, cell.columns, cell.rows)
    along, length = jnp.where(upright, cell.row, cell.column), jnp.where(upright, cell.rows, cell.columns)
    length = jnp.where((line >= 0) & (line < num_lines), length, 0)
    base = table + upright * (cell.columns * cell.rows + 1) + line * length
    bounds = materialize([base + jnp.clip(along + offset, 0, length) for offset in (_LOW, _HIGH + 1)])
    first, last = materialize([take(pool.tables.starts, bound) for bound in bounds])
    start = 1 + _WAY * segments + jnp.where(backward, segments - last, first)
    start, lengths = materialize((start.astype(dtype), (last - first).astype(dtype)))

    # Unrolled, so that it compiles to one pass over each point's entries.
    entry: np.ndarray = np.arange(count, dtype=dtype)
    shift = so_far = jnp.zeros((len(scene), 1), dtype)
    for run in range(len(_RUNS)):
        shift = jnp.where(entry >= so_far, start[run, :, None] - so_far, shift)
        so_far += lengths[run, :, None]
    return jnp.where(entry < so_far, entry + shift, 0)
