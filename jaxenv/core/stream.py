"""Passing a data set that is larger than memory through a pool."""

import dataclasses
from collections.abc import Sequence
from functools import partial

import jax
import numpy as np

from jaxenv.core.batch import Batch, BatchState
from jaxenv.core.episodes import fresh_params
from jaxenv.core.levels import LevelPool
from jaxenv.core.samplers import Prioritized, PrioritizedState, Weighted
from jaxenv.core.sharding import SlotSharding
from jaxenv.core.specs import PyTree
from jaxenv.kit import jit_with_env, require_number


class LevelStream:
    """Keeps replacing a pool's entries with the next levels of the game's data set, round and round.

    Pass `params` to every call of the batch, and call `refresh` between steps or rollouts.

    Args:
        batch: Its game must have a `level_store`, and its sampler must be Weighted or Prioritized.
        share: The part of the pool, from 0 to 1, that is being retired at any time.
        held: Another stream's `held`, from which this one goes on.
    """

    def __init__(self, batch: Batch, share: float = 0.25, *, held: Sequence[int] | None = None) -> None:
        store = batch.env.level_store
        if store is None:
            raise ValueError(f"{type(batch.env.unwrapped).__name__} has no data set to stream")
        if not isinstance(batch.sampler, Weighted | Prioritized):
            raise ValueError(
                "A stream retires levels by their weight, so its sampler must be Weighted or Prioritized"
            )
        if not 2 <= store.pool_size < store.count:
            raise ValueError(f"A stream needs a pool_size from 2 to {store.count - 1}, not {store.pool_size}")
        if held is not None and np.shape(held) != (store.pool_size,):
            raise ValueError(f"held must have the pool's shape, ({store.pool_size},), not {np.shape(held)}")
        share = require_number("share", share, 0, 1)
        self._store = store
        self._retiring = np.clip(round(share * store.pool_size), 1, store.pool_size - 1)

        self.batch = batch
        """The batch that plays the levels."""

        self.held = np.array(range(store.pool_size) if held is None else held)
        """`int[entry]`; the level in each entry of the pool, counting on past the end of the data set."""

        self.params = SlotSharding(batch.devices).replicate(fresh_params(batch.env))
        """The params with the present pool. They are a copy, since the pool is overwritten in place."""

        for entry in np.flatnonzero(self.held != np.arange(store.pool_size)):
            self._load(entry, self.held[entry])

    def refresh(self, state: BatchState) -> BatchState:
        """Replace each retired entry that no slot is on any more, and retire the oldest others.

        It changes `params`, and the old ones cannot be used again. No running episode's level is touched.

        Args:
            state: The batch's latest.

        Returns:
            The state to go on from, whose sampler draws no retired entry.
        """
        sampler = state.sampler
        weights, in_use = map(np.array, self._usage(self.batch, state))
        is_retired = weights == 0
        for entry in np.flatnonzero(is_retired & ~in_use).tolist():
            self._load(entry, self.held.max() + 1)
            weights[entry] = 1
            if isinstance(sampler, PrioritizedState):
                sampler = sampler.forget(entry)
        oldest_first = np.argsort(self.held, kind="stable")
        weights[oldest_first[: self._retiring]] = 0
        sampler = sampler.replace(weights=weights)
        placed = jax.tree.map(lambda new, old: jax.device_put(new, old.sharding), sampler, state.sampler)
        return state.replace(sampler=placed)

    @staticmethod
    @jit_with_env(static_argnums=0)
    def _usage(batch: Batch, state: BatchState) -> tuple[jax.Array, jax.Array]:
        usage = state.sampler.weights, batch.levels_in_use(state)
        return SlotSharding(batch.devices).constrain(usage, lambda _: None)  # so that every host can read it

    def _load(self, entry: int | np.integer, level: int) -> None:
        loaded = self._store.load(int(level) % self._store.count)
        levels = _overwrite(self.params.levels, np.int32(entry), loaded)
        self.params = dataclasses.replace(self.params, levels=levels)
        self.held[entry] = level


@partial(jax.jit, donate_argnums=0)
def _overwrite(pool: LevelPool, entry: jax.Array, level: PyTree) -> LevelPool:
    return pool.overwrite(entry, level)
