"""A game's levels as the host sees them, so that evaluation can keep them apart from those of training.

`LevelCatalog` serves any game. A game that builds its levels from its options has a `level_catalog` property,
which returns a subclass.
"""

import dataclasses
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxenv.core.environment import Environment
from jaxenv.core.levels import LevelGenerator, LevelPool, Levels, LevelStore, count_levels
from jaxenv.core.params import Params
from jaxenv.core.specs import PyTree
from jaxenv.kit import trees
from jaxenv.wrappers.base import Wrapper, find_wrapper

MOST_LISTED = 2**16
"""A generator with more levels than this counts as endless."""


_SAMPLED_LEVELS = 1024
_SAMPLED_STARTS = 32  # a game without levels is known by this many of its first states
_READ_AT_ONCE = 64


class NewLevels(NamedTuple):
    """Generated levels that lie beyond a game's own."""

    game: Environment
    """The game that has these levels and no others."""

    ids: np.ndarray
    """`int64[level]`; the number that each was generated from."""


@dataclass(frozen=True)
class LevelCatalog:
    """The levels of a pool, a store or a generator, numbered as in the whole data set."""

    game: Any
    """The environment whose levels these are."""

    sample: Any = None
    """The ids by which an endless generator is known, such as those that a run drew. By default its first."""

    options: ClassVar[tuple[str, ...]] = ()
    """The game's options that choose its levels, if they are known."""

    @property
    def has_levels(self) -> bool:
        """Whether the game has levels. Without them, it draws or builds each start itself."""
        return self.game.level_store is not None or self.game.params.levels is not None

    @property
    def is_generator(self) -> bool:
        """Whether the levels come from a LevelGenerator."""
        return self.game.level_store is None and isinstance(self.game.params.levels, LevelGenerator)

    @property
    def is_endless(self) -> bool:
        """Whether there are too many levels to go through them all."""
        return self.is_generator and self.count > MOST_LISTED

    @property
    def count(self) -> int:
        """The size of the data set, which may be larger than its pool."""
        store = self.game.level_store
        return count_levels(self.game.params.levels) if store is None else store.count

    def digests(self) -> list[bytes]:
        """A digest of each level's contents, or of a sample if the levels are endless or there are none."""
        if not self.has_levels:
            keys = jax.random.split(jax.random.key(0), _SAMPLED_STARTS)
            begin = jax.jit(jax.vmap(self.game.begin, in_axes=(0, None, None)))
            starts = begin(keys, 0, self.game.params)
            return [digest_of(start) for start in _unstacked(starts, _SAMPLED_STARTS)]
        ids = range(self.count)
        if self.is_endless:
            ids = range(_SAMPLED_LEVELS) if self.sample is None else self.sample
        return [self.digest(level) for level in self.read(ids)]

    def inventory(self) -> list[tuple[str, bytes]]:
        """A name and a digest for each level of a data set, by which a resumed run knows it unchanged."""
        store = self.game.level_store
        if store is not None:
            return [(f"level {index}", digest_of(store.load(index))) for index in range(store.count)]
        pool = self.game.make_params().levels
        if not isinstance(pool, LevelPool):
            return []
        levels = (trees.index(pool.stacked, index) for index in range(pool.count))
        return [(f"level {index}", digest_of(level)) for index, level in enumerate(levels)]

    @cached_property
    def digest_set(self) -> frozenset[bytes]:
        """`digests`, worked out once for all comparisons."""
        return frozenset(self.digests())

    def digest(self, level: PyTree) -> bytes:
        """Bytes that are equal for levels that are the same."""
        return digest_of(level)

    def shared_with(self, other: Self) -> np.ndarray:
        """`bool[level]`: whether `other` has that level too, under any id."""
        if self.is_endless and other.is_endless:  # the same ids show whether they are one generator
            other = dataclasses.replace(other, sample=self.sample)
        return np.array([digest in other.digest_set for digest in self.digests()])

    def same_as(self, other: Self) -> bool:
        """Whether `other` has these very levels, in this order."""
        if self.options:
            return all(getattr(self.game, name) == getattr(other.game, name) for name in self.options)
        return self.count == other.count and self.digests() == other.digests()

    def only(self, ids: Sequence[int]) -> Environment:
        """The game with these levels alone, numbered from 0. Its specs stay the same."""
        return OnlyLevels(self.game, tuple(ids))

    def padded_like(self, other: Self) -> Environment:
        """The game with its levels padded as those of `other` are, on which a policy has trained."""
        return self.game

    def generate(self, count: int, skip: int) -> NewLevels | None:
        """Up to `count` further levels of the same kind, after `skip` others; or None if none can be made."""
        if not self.is_generator:
            return None
        ids = self.count + skip + np.arange(count, dtype=np.int64)
        return NewLevels(self.only(ids.tolist()), ids)

    def read(self, ids: Sequence[int]) -> Iterator[PyTree]:
        """The levels with these ids, with NumPy leaves."""
        store = self.game.level_store
        if store is not None:
            yield from map(store.load, ids)
            return
        get = jax.jit(jax.vmap(lambda levels, level_id: levels.get(level_id), in_axes=(None, 0)))
        for start in range(0, len(ids), _READ_AT_ONCE):
            wanted = np.array(ids[start : start + _READ_AT_ONCE], np.uint32)
            padded = np.resize(wanted, _READ_AT_ONCE)  # so that a short last piece compiles nothing
            stacked = get(self.game.params.levels, padded)
            yield from _unstacked(stacked, len(wanted))


def catalog_of(env: Environment) -> LevelCatalog:
    """The game's own catalog if it has one, and otherwise the general one."""
    own = getattr(env.unwrapped, "level_catalog", None)
    return LevelCatalog(env) if own is None or find_wrapper(env, OnlyLevels) else own


def with_only_levels(env: Environment, ids: Sequence[int]) -> Environment:
    """`env` with these levels alone, numbered from 0."""
    return with_game(env, catalog_of(env).only(ids))


def with_game(env: Environment, game: Environment) -> Environment:
    """A `game` that came from the catalog of `env`, inside any wrappers that the catalog left out."""
    if catalog_of(env).game is env:
        return game
    assert isinstance(env, Wrapper)
    return dataclasses.replace(env, env=with_game(env.env, game))


def digest_of(tree: PyTree) -> bytes:
    """The SHA-256 of the shapes and values of a tree's leaves."""
    digest = hashlib.sha256()
    for leaf in map(np.asarray, jax.tree.leaves(tree)):
        digest.update(repr(leaf.shape).encode())
        digest.update(leaf.tobytes())
    return digest.digest()


def _unstacked(stacked: PyTree, count: int) -> Iterator[PyTree]:
    """The first entries along the leading axis, on the host. Keys become their raw data."""

    def on_host(leaf: jax.Array) -> np.ndarray:
        is_key = jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
        return np.asarray(jax.random.key_data(leaf) if is_key else leaf)

    stacked = jax.tree.map(on_host, stacked)
    return (trees.index(stacked, index) for index in range(count))


@dataclass(frozen=True)
class OnlyLevels(Wrapper):
    """A game with some of its levels. A generator's ids may lie beyond its `count`, up to 2**32 - 1."""

    ids: tuple[int, ...] = dataclasses.field(repr=False)
    """The ids in `env` of the levels that are kept, in their new order."""

    plays_alike: ClassVar[bool] = True  # so a policy's own wrappers need not follow it

    @property
    def level_store(self) -> LevelStore | None:
        store = self.env.level_store
        if store is None:
            return None
        count = len(self.ids)
        return LevelStore(count, min(store.pool_size, count), lambda index: store.load(self.ids[index]))

    def make_params(self) -> Params:
        params = self.env.make_params()
        return dataclasses.replace(params, levels=self._chosen_from(params.levels))

    def _chosen_from(self, levels: Levels | None) -> Levels:
        if self.level_store is not None:
            return self.level_store.pool()
        if isinstance(levels, LevelGenerator):
            ids = np.array(self.ids, np.uint32)
            return _ChosenFromGenerator(levels.generate, len(ids), levels.seed, source=levels, ids=ids)
        assert isinstance(levels, LevelPool)
        return levels.replace(stacked=trees.index(levels.stacked, np.array(self.ids)))


class _ChosenFromGenerator(LevelGenerator):
    """Some of another generator's levels, numbered from 0."""

    source: Any = struct.field(default=None)  # a LevelGenerator
    ids: Any = struct.field(default=None)  # uint32[level]; each level's id in `source`

    def get(self, level_id: jax.Array | int) -> PyTree:
        return self.source.get(jnp.take(self.ids, level_id, mode="clip"))
