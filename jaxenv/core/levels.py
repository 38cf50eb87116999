"""Where levels come from. Both sources number their levels, so that any sampler works with either."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxenv.core.specs import PyTree

ENDLESS = 2**31 - 1

MOST_ENTRIES = 2**31 - 1  # of one array, which is indexed by int32


class LevelPool(struct.PyTreeNode):
    """Levels of one shape, stacked, and stored once however many slots play them."""

    stacked: PyTree  # leaves are [level, ...]

    @classmethod
    def of(cls, levels: Sequence[PyTree]) -> Self:
        if not len(levels):
            raise ValueError("A pool needs at least one level")
        for level in levels:
            _require_same_shapes(levels[0], level)
        return cls(jax.tree.map(lambda *leaves: np.stack(leaves), *levels))

    @property
    def count(self) -> int:
        return int(jax.tree.leaves(self.stacked)[0].shape[0])

    def get(self, level_id: jax.Array | int) -> PyTree:
        return jax.tree.map(lambda leaf: jnp.take(leaf, level_id, axis=0, mode="clip"), self.stacked)

    def overwrite(self, level_id: jax.Array | int, level: PyTree) -> Self:
        """A pool with one entry replaced. No slot may be on that entry: see `Batch.levels_in_use`."""
        _require_same_shapes(jax.eval_shape(self.get, 0), level)
        level_id = checked_ids(level_id, self.count)
        stacked = jax.tree.map(lambda old, new: jnp.asarray(old).at[level_id].set(new), self.stacked, level)
        return self.replace(stacked=stacked)


class LevelGenerator(struct.PyTreeNode):
    """Levels made on demand by `generate(key)`. An id is a seed, so it always gives the same level."""

    generate: Callable[[jax.Array], PyTree] = struct.field(pytree_node=False)
    count: int = struct.field(pytree_node=False, default=ENDLESS)
    seed: jax.Array | int = 0  # uint32[]; another seed gives another set of levels

    def get(self, level_id: jax.Array | int) -> PyTree:
        return self.generate(jax.random.fold_in(jax.random.key(self.seed, impl="threefry2x32"), level_id))


@dataclass(frozen=True)
class LevelStore:
    """A data set that is read on the host, one level at a time. It may be far larger than its pool."""

    count: int
    pool_size: int
    load: Callable[[int], PyTree]  # NumPy leaves, of the same shapes for every index

    def pool(self) -> LevelPool:
        """Of the first levels."""
        model = self.load(0)
        if self.pool_size * max(np.size(leaf) for leaf in jax.tree.leaves(model)) > MOST_ENTRIES:
            raise ValueError(f"{self.pool_size:,} levels are too many for one pool; give a smaller pool_size")
        stacked = jax.tree.map(lambda leaf: np.empty((self.pool_size, *leaf.shape), leaf.dtype), model)
        for index in range(self.pool_size):
            level = self.load(index) if index else model
            for target, leaf in zip(jax.tree.leaves(stacked), jax.tree.leaves(level), strict=True):
                target[index] = leaf
        return LevelPool(stacked)


Levels: TypeAlias = LevelPool | LevelGenerator


def count_levels(levels: Levels | None) -> int:
    """A game without levels counts as having one."""
    return 1 if levels is None else levels.count


def checked_ids(level_ids: Any, count: int) -> jax.Array:
    """Level ids as int32. One out of range raises, or is clamped if it is traced and so cannot be read."""
    traced = isinstance(level_ids, jax.core.Tracer)
    ids = level_ids if traced else np.asarray(level_ids)
    if not jnp.issubdtype(ids.dtype, jnp.integer):
        raise TypeError(f"A level id must be an integer, not {level_ids!r}")
    if traced:
        return jnp.clip(ids.astype(jnp.int32), 0, count - 1)
    outside = ids[(ids < 0) | (ids >= count)]
    if outside.size:
        raise ValueError(f"There is no level {outside[0]}: the ids are 0 to {count - 1}")
    return jnp.asarray(ids, jnp.int32)


def _require_same_shapes(model: PyTree, level: PyTree) -> None:
    expected, found = ([np.shape(leaf) for leaf in jax.tree.leaves(tree)] for tree in (model, level))
    if expected != found:
        raise ValueError(f"The levels of a pool need equal shapes, so pad them: {found} is not {expected}")
