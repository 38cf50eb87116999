"""Passing a data set that is larger than memory through a pool."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import Any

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

    Pass `params` to every call of the batch, and call `refresh` between steps or rollouts. `share` of the
    pool is being retired at any time. With another stream's `held`, it goes on from there.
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
        self.batch, self._store = batch, store
        self._retiring = np.clip(
            round(require_number("share", share, 0, 1) * store.pool_size), 1, store.pool_size - 1
        )
        # Each entry's level, counting on past the end of the data set.
        self.held = np.array(range(store.pool_size) if held is None else held)
        # Its own, and not the batch's, because the pool is overwritten in place.
        self.params = SlotSharding(batch.devices).replicate(fresh_params(batch.env))
        for entry in np.flatnonzero(self.held != np.arange(store.pool_size)):
            self._load(entry, self.held[entry])

    def refresh(self, state: BatchState) -> BatchState:
        """Replace each retired entry that no slot is on any more, and retire the oldest others.

        It changes `params`, and the old ones cannot be used again. No running episode's level is touched.
        """
        sampler = state.sampler
        weights, in_use = map(np.array, self._usage(self.batch, state))
        for entry in np.flatnonzero((weights == 0) & ~in_use).tolist():
            self._load(entry, self.held.max() + 1)
            weights[entry] = 1
            if isinstance(sampler, PrioritizedState):
                sampler = sampler.forget(entry)
        weights[np.argsort(self.held, kind="stable")[: self._retiring]] = 0
        sampler = sampler.replace(weights=weights)
        placed = jax.tree.map(lambda new, old: jax.device_put(new, old.sharding), sampler, state.sampler)
        return state.replace(sampler=placed)

    @staticmethod
    @jit_with_env(static_argnums=0)
    def _usage(batch: Batch, state: BatchState) -> tuple[jax.Array, jax.Array]:
        usage = state.sampler.weights, batch.levels_in_use(state)
        return SlotSharding(batch.devices).constrain(usage, lambda _: None)  # so that every host can read it

    def _load(self, entry: Any, level: Any) -> None:
        loaded = self._store.load(int(level) % self._store.count)
        levels = _overwrite(self.params.levels, np.int32(entry), loaded)
        self.params, self.held[entry] = dataclasses.replace(self.params, levels=levels), level


@partial(jax.jit, donate_argnums=0)
def _overwrite(pool: LevelPool, entry: jax.Array, level: PyTree) -> LevelPool:
    return pool.overwrite(entry, level)
