"""A run's whole state, to and from a checkpoint."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils

from jaxenv.core.pool_check import checksums_of
from jaxenv.core.sharding import SlotSharding
from jaxenv.core.specs import PyTree
from jaxenv.core.stream import LevelStream
from jaxenv.training.algorithms.base import BaseTrainer
from jaxenv.training.algorithms.state_parts import is_batch_state, with_parts_changed
from jaxenv.training.config import Config
from jaxenv.training.networks.policy import MOMENTS
from jaxenv.training.runs.checkpoints import Checkpoint
from jaxenv.training.runs.loading import streams
from jaxenv.training.runs.metrics import Totals
from jaxenv.training.runs.repeatability import compiled
from jaxenv.wrappers.base import WrapperState
from jaxenv.wrappers.batch_wrapper import bare_batch


class Snapshot(NamedTuple):
    """Where a run stands."""

    state: Any  # the trainer's
    params: Any  # the batch's, which hold the weights of opponents from other runs
    totals: Totals
    stream: LevelStream | None  # where the pool holds only a part of the data set

    def refreshed(self) -> "Snapshot":
        """With the stream's next levels. This snapshot's `params` cannot be used again."""
        if self.stream is None:
            return self
        state = with_parts_changed(self.state, is_batch_state, self.stream.refresh)
        params = dataclasses.replace(self.params, levels=self.stream.params.levels)
        return self._replace(state=state, params=params)


def first_snapshot(trainer: BaseTrainer, config: Config) -> Snapshot:
    """That of a new run."""
    params, stream = _params_and_stream(trainer, None)
    begin = compiled(BaseTrainer.begin, trainer, config.run.repeatable)
    state = begin(jax.random.key(config.seed), params, trainer.first_weights, trainer.teacher_weights)
    return Snapshot(state, params, Totals(), stream)


def checkpoint_items(snapshot: Snapshot, trainer: BaseTrainer) -> dict[str, PyTree]:
    """What a checkpoint stores of a snapshot. Every process must call it."""
    items = _items(trainer, snapshot.state, snapshot.params)
    if jax.process_count() > 1:
        items = multihost_utils.process_allgather(items, tiled=True)
    return items | ({"stream": {"held": snapshot.stream.held}} if snapshot.stream else {})


def load_snapshot(checkpoint: Checkpoint, trainer: BaseTrainer) -> Snapshot:
    """The snapshot that a checkpoint holds, on the trainer's devices."""
    params, stream = _params_and_stream(trainer, checkpoint)
    shapes = jax.eval_shape(trainer.init, jax.random.key(0), params)
    templates = jax.eval_shape(lambda state, params: _items(trainer, state, params), shapes, params)
    items = {name: checkpoint.read(name, template) for name, template in templates.items()}
    weights = {name: each for name, each in items["policy"].items() if name != MOMENTS}
    state = items["trainer"]["state"]._replace(weights=weights)
    state = _with_level_checksums(state, checksums_of(params.levels))
    state = jax.tree.map(lambda shape, leaf: _as_key(shape, leaf) if _is_key(shape) else leaf, shapes, state)
    if params.opponents is not None:
        policies = SlotSharding(trainer.devices).replicate(items["trainer"]["opponents"])
        params = dataclasses.replace(params, opponents=params.opponents.replace(policies=policies))
    totals = Totals(**checkpoint.notes["totals"])
    return Snapshot(jax.device_put(state, trainer.shardings(state)), params, totals, stream)


def _params_and_stream(trainer: BaseTrainer, checkpoint: Checkpoint | None) -> tuple[Any, LevelStream | None]:
    batch = bare_batch(trainer.batch)
    store = batch.env.level_store
    if store is None or not streams(batch.env):
        return batch.params, None
    template = {"held": np.zeros(store.pool_size, np.int64)}
    held = checkpoint.read("stream", template)["held"] if checkpoint else None
    stream = LevelStream(batch, held=held)
    return stream.params, stream


def _with_level_checksums(state: Any, checksums: Any) -> Any:
    """`state` with each slot's checksum from the pool's, or with none.

    They are not stored, because another machine may round a scene's sines otherwise.
    """

    def marked(game: Any) -> Any:
        if isinstance(game, WrapperState):
            return game.replace(inner=marked(game.inner))
        return game.replace(level_checksum=None if checksums is None else np.asarray(checksums)[game.level])

    return with_parts_changed(state, is_batch_state, lambda batch: batch.replace(game=marked(batch.game)))


def _is_key(leaf: Any) -> bool:
    return bool(jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key))


def _as_key(like: jax.ShapeDtypeStruct, raw: np.ndarray) -> jax.Array:
    return jax.random.wrap_key_data(jnp.asarray(raw), impl=jax.random.key_impl(jnp.zeros((), like.dtype)))


def _items(trainer: BaseTrainer, state: Any, params: Any) -> dict[str, Any]:
    opponents = None if params.opponents is None else params.opponents.policies
    stored = _with_level_checksums(state, None)._replace(weights=None)
    stored = jax.tree.map(lambda leaf: jax.random.key_data(leaf) if _is_key(leaf) else leaf, stored)
    return {"policy": trainer.policy_weights(state), "trainer": {"state": stored, "opponents": opponents}}
