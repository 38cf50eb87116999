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
"""The `count` of a generator that has a level for every int32 id."""


MOST_ENTRIES = 2**31 - 1
"""The most entries that one array of a pool may have, because it is indexed by int32."""


class LevelPool(struct.PyTreeNode):
    """Levels of one shape, stacked, and stored once however many slots play them."""

    stacked: PyTree
    """The levels, as one tree whose leaves are `[level, ...]`."""

    @classmethod
    def of(cls, levels: Sequence[PyTree]) -> Self:
        """The pool of these `levels`, which are trees of arrays with equal shapes."""
        if not len(levels):
            raise ValueError("A pool needs at least one level")
        for level in levels:
            _require_same_shapes(levels[0], level)
        return cls(jax.tree.map(lambda *leaves: np.stack(leaves), *levels))

    @property
    def count(self) -> int:
        """The number of levels."""
        lengths = {np.shape(leaf)[:1] for leaf in jax.tree.leaves(self.stacked)}
        if len(lengths) != 1 or lengths == {()}:
            raise ValueError(
                "A LevelPool's leaves must all be [level, ...]; make one with LevelPool.of(levels)"
            )
        return int(lengths.pop()[0])

    def get(self, level_id: jax.Array | int) -> PyTree:
        """The level at `level_id`, which is `int32[]`. An id out of range gives the first or the last."""
        return jax.tree.map(lambda leaf: jnp.take(leaf, level_id, axis=0, mode="clip"), self.stacked)

    def overwrite(self, level_id: jax.Array | int, level: PyTree) -> Self:
        """A pool with `level` at `level_id`. No slot may be on that entry: see `Batch.levels_in_use`."""
        _require_same_shapes(jax.eval_shape(self.get, 0), level)
        level_id = checked_ids(level_id, self.count)
        stacked = jax.tree.map(lambda old, new: jnp.asarray(old).at[level_id].set(new), self.stacked, level)
        return self.replace(stacked=stacked)


class LevelGenerator(struct.PyTreeNode):
    """Levels made on demand by `generate(key)`. An id is a seed, so it always gives the same level."""

    generate: Callable[[jax.Array], PyTree] = struct.field(pytree_node=False)
    """A pure JAX function from a random key to a level."""

    count: int = struct.field(pytree_node=False, default=ENDLESS)
    """The number of levels, whose ids count from 0."""

    seed: jax.Array | int = 0
    """`uint32[]`; another seed gives another set of levels."""

    def get(self, level_id: jax.Array | int) -> PyTree:
        """The level with `level_id`, which is `int32[]`."""
        key = jax.random.key(self.seed, impl="threefry2x32")
        return self.generate(jax.random.fold_in(key, level_id))


@dataclass(frozen=True)
class LevelStore:
    """A data set that is read on the host, one level at a time. It may be far larger than its pool."""

    count: int
    """The number of levels in the data set."""

    pool_size: int
    """How many of them are on the device at once."""

    load: Callable[[int], PyTree]
    """From an index to its level, with NumPy leaves of the same shapes for every index."""

    def pool(self) -> LevelPool:
        """A pool of the first `pool_size` levels, with NumPy leaves."""
        model = self.load(0)
        largest_leaf = max(np.size(leaf) for leaf in jax.tree.leaves(model))
        if self.pool_size * largest_leaf > MOST_ENTRIES:
            raise ValueError(f"{self.pool_size:,} levels are too many for one pool; give a smaller pool_size")
        stacked = jax.tree.map(lambda leaf: np.empty((self.pool_size, *leaf.shape), leaf.dtype), model)
        for index in range(self.pool_size):
            level = self.load(index) if index else model
            for target, leaf in zip(jax.tree.leaves(stacked), jax.tree.leaves(level), strict=True):
                target[index] = leaf
        return LevelPool(stacked)


Levels: TypeAlias = LevelPool | LevelGenerator
"""What `params.levels` holds, in a game that has levels."""


def count_levels(levels: Levels | None) -> int:
    """The number of levels in a pool or a generator. A game without levels counts as having one."""
    return 1 if levels is None else levels.count


def checked_ids(level_ids: Any, count: int) -> jax.Array:
    """Level ids as int32. One out of range raises, or is clamped if it is traced and so cannot be read.

    Args:
        level_ids: An integer, or an array of them with any shape.
        count: The number of levels.
    """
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


def id_for_each_slot(level_ids: Any, count: int, num_slots: int) -> jax.Array:
    """`checked_ids` as `int32[slot]`, from one id for all slots or one for each."""
    ids = checked_ids(level_ids, count)
    if ids.shape not in ((), (num_slots,)):
        raise ValueError(f"level_ids must be one id or {num_slots} of them, not shape {ids.shape}")
    return jnp.broadcast_to(ids, num_slots)


def _require_same_shapes(model: PyTree, level: PyTree) -> None:
    expected = [np.shape(leaf) for leaf in jax.tree.leaves(model)]
    found = [np.shape(leaf) for leaf in jax.tree.leaves(level)]
    if expected != found:
        raise ValueError(f"The levels of a pool need equal shapes, so pad them: {found} is not {expected}")
