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
from jaxenv.games.drive.config import CELL
from jaxenv.games.drive.levels import Level
from jaxenv.games.drive.levels.roads import Capacity, Roads, Tables, padded
from jaxenv.kit import take
from jaxenv.levels import MOST_ENTRIES


class PackedScenes(LevelPool):
    """A pool whose roads' tables are not padded, and not in `stacked`. `get` still gives a padded Level."""

    tables: Tables  # each scene's after another's
    first: Tables  # int32[level]; where each scene's begin
    capacity: Capacity = struct.field(pytree_node=False)

    @classmethod
    def pack(cls, levels: Iterable[Level], capacity: Capacity) -> Self:
        """`levels` are not padded."""
        levels = list(levels)
        tables, first = [], []
        for length, *parts in zip(capacity.lengths, *(level.roads.tables for level in levels), strict=True):
            starts = np.cumsum([0, *map(len, parts)])
            if (starts[-1] + length) * math.prod(parts[0].shape[1:]) > MOST_ENTRIES:
                raise ValueError(f"{len(levels):,} scenes are too many for one pool; give a pool_size")
            tables.append(np.concatenate([*parts[:-1], padded(parts[-1], length)]))
            first.append(starts[:-1].astype(np.int32))
        stacked = LevelPool.of([_with_tables(level, None) for level in levels]).stacked
        return cls(stacked, Tables(*tables), Tables(*first), capacity)

    def get(self, level_id: Any) -> Level:
        def own(table: jax.Array, first: jax.Array, length: int) -> jax.Array:
            start, end = take(first, level_id), take(jnp.append(first[1:], len(table)), level_id)
            is_own = start + np.arange(length, dtype=np.int32) < end
            return jnp.where(is_own, lax.dynamic_slice_in_dim(table, start, length).T, 0).T

        tables = Tables(*map(own, self.tables, self.first, self.capacity.lengths))
        return _with_tables(super().get(level_id), tables)

    def overwrite(self, level_id: jax.Array | int, level: Any) -> NoReturn:
        raise ValueError("This pool is packed. Give the game a pool_size, so that any scene fits any entry.")


def _with_tables(level: Level, tables: Any) -> Level:
    return level._replace(roads=level.roads._replace(tables=tables))


class RoadPool(struct.PyTreeNode):
    """The roads of a packed pool or a padded one, as the rules read either."""

    roads: Roads  # leaves are [scene, ...], without the tables
    tables: Tables  # of all scenes
    first: Tables  # int32[scene]
    most_lane_points: int = struct.field(pytree_node=False)

    @classmethod
    def of(cls, pool: LevelPool) -> Self:
        roads = pool.stacked.roads
        if isinstance(pool, PackedScenes):
            return cls(roads, pool.tables, pool.first, pool.capacity.lane_points)
        tables = jax.tree.map(lambda table: lax.collapse(table, 0, 2), roads.tables)
        first = jax.tree.map(
            lambda table: table.shape[1] * jnp.arange(len(table), dtype=jnp.int32), roads.tables
        )
        return cls(roads._replace(tables=None), tables, first, roads.tables.lane_points.shape[1])


class Cell(NamedTuple):
    """Where some points lie. Each field is `int32[point]`, and outside the grid it has no columns or rows."""

    column: jax.Array
    row: jax.Array
    columns: jax.Array
    rows: jax.Array

    @classmethod
    def of(cls, pool: RoadPool, scene: jax.Array, x: jax.Array, y: jax.Array) -> Self:
        (left, bottom), (columns, rows) = take(pool.roads.origin, scene).T, take(pool.roads.shape, scene).T
        # The cast truncates toward zero, so the cell below the first is taken for the first.
        column, row = ((x - left) / CELL).astype(jnp.int32), ((y - bottom) / CELL).astype(jnp.int32)
        inside = (column >= 0) & (column < columns) & (row >= 0) & (row < rows)
        return cls(*(jnp.where(inside, value, 0) for value in (column, row, columns, rows)))
