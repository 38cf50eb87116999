"""Scenes on the device. Their roads differ widely in size, so a pool packs them end to end if it can."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, NoReturn, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import lax

from jaxenv import LevelPool
from jaxenv.games.drive.config.constants import CELL
from jaxenv.games.drive.levels.level import Level
from jaxenv.games.drive.levels.roads import Capacity, Roads, Tables, padded
from jaxenv.games.drive.state import DriveParams
from jaxenv.kit import take
from jaxenv.levels import MOST_ENTRIES


def scene_pool(params: DriveParams) -> LevelPool:
    """`params.levels`, which in this game is always a pool, since scenes are made on the host."""
    assert isinstance(params.levels, LevelPool), "Drive's params.levels must be a LevelPool"
    return params.levels


class PackedScenes(LevelPool):
    """A pool whose roads' tables are not padded, and not in `stacked`. `get` still gives a padded Level."""

    tables: Tables[jax.Array]
    """Every scene's tables, end to end. The last scene's are padded, so that `get` can slice any."""

    first: Tables[jax.Array]
    """`int32[level]` for each table: where each scene's part of it begins."""

    capacity: Capacity = struct.field(pytree_node=False)
    """The sizes to which `get` pads a scene's roads."""

    @classmethod
    def pack(cls, levels: Iterable[Level], capacity: Capacity) -> Self:
        """A pool of levels whose roads are not padded."""
        levels = list(levels)
        tables, first = [], []
        for length, *parts in zip(capacity.lengths, *(level.roads.tables for level in levels), strict=True):
            starts = np.cumsum([0, *map(len, parts)])
            if (starts[-1] + length) * math.prod(parts[0].shape[1:]) > MOST_ENTRIES:
                raise ValueError(f"{len(levels):,} scenes are too many for one pool; give a pool_size")
            tables.append(np.concatenate([*parts[:-1], padded(parts[-1], length)]))
            first.append(starts[:-1].astype(np.int32))
        stacked = LevelPool.of([_with_tables(level, None) for level in levels]).stacked
        return cls(stacked, Tables._make(tables), Tables._make(first), capacity)

    def get(self, level_id: jax.Array | int) -> Level:
        entry = jnp.asarray(level_id)

        def own(table: jax.Array, first: jax.Array, length: int) -> jax.Array:
            start = take(first, entry)
            end = take(jnp.append(first[1:], len(table)), entry)
            is_own = start + np.arange(length, dtype=np.int32) < end
            return jnp.where(is_own, lax.dynamic_slice_in_dim(table, start, length).T, 0).T

        tables = Tables(*map(own, self.tables, self.first, self.capacity.lengths))
        return _with_tables(super().get(level_id), tables)

    def overwrite(self, level_id: jax.Array | int, level: Level) -> NoReturn:
        raise ValueError("This pool is packed. Give the game a pool_size, so that any scene fits any entry.")


def _with_tables(level: Level, tables: Any) -> Level:
    """The level with other Tables, or with None in their place."""
    return level._replace(roads=level.roads._replace(tables=tables))


class RoadPool(struct.PyTreeNode):
    """The roads of a packed pool or a padded one, as the rules read either."""

    roads: Roads
    """Every scene's Roads without their tables. The leaves are `[scene, ...]`."""

    tables: Tables[jax.Array]
    """The tables of all scenes, end to end."""

    first: Tables[jax.Array]
    """`int32[scene]` for each table: where each scene's part of it begins."""

    most_lane_points: int = struct.field(pytree_node=False)
    """The most lane points that a scene of the pool can have."""

    @classmethod
    def of(cls, pool: LevelPool) -> Self:
        """The roads of either kind of pool."""
        roads = pool.stacked.roads
        if isinstance(pool, PackedScenes):
            return cls(roads, pool.tables, pool.first, pool.capacity.lane_points)
        tables = jax.tree.map(lambda table: lax.collapse(table, 0, 2), roads.tables)
        first = jax.tree.map(
            lambda table: table.shape[1] * jnp.arange(len(table), dtype=jnp.int32), roads.tables
        )
        return cls(roads._replace(tables=None), tables, first, roads.tables.lane_points.shape[1])


class Cell(NamedTuple):
    """Where some points lie in their scenes' grids. Each field is `int32[point]`, and 0 outside the grid."""

    column: jax.Array
    """The cell's index along x."""

    row: jax.Array
    """The cell's index along y."""

    columns: jax.Array
    """How many columns the grid has."""

    rows: jax.Array
    """How many rows the grid has."""

    @classmethod
    def of(cls, pool: RoadPool, scene: jax.Array, x: jax.Array, y: jax.Array) -> Self:
        """The cells of some points. `scene`, `x` and `y` are `[point]`."""
        left, bottom = take(pool.roads.origin, scene).T
        columns, rows = take(pool.roads.shape, scene).T
        # The cast truncates toward zero, so the cell below the first is taken for the first.
        column = ((x - left) / CELL).astype(jnp.int32)
        row = ((y - bottom) / CELL).astype(jnp.int32)
        inside = (column >= 0) & (column < columns) & (row >= 0) & (row < rows)
        return cls(*(jnp.where(inside, value, 0) for value in (column, row, columns, rows)))

    @classmethod
    def listing_lines(cls, pool: RoadPool, scene: jax.Array, x: jax.Array, y: jax.Array) -> Self:
        """As `of`, in the grid by which sound physics lists lines. Outside it, the nearest cell serves."""
        shift = take(pool.roads.near_shift, scene)
        last = take(pool.roads.shape, scene).T - 1
        place = (jnp.stack([x, y]) - take(pool.roads.origin, scene).T) / CELL
        return cls(*(jnp.clip(place, 0, last).astype(jnp.int32) >> shift), *((last >> shift) + 1))
