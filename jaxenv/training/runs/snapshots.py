"""A run's whole state, to and from a checkpoint."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxenv.core.pool_check import checksums_of
from jaxenv.core.sharding import SlotSharding
from jaxenv.core.stream import LevelStream
from jaxenv.training.algorithms.ppo import PPO, TrainState
from jaxenv.training.config import Config
from jaxenv.training.runs.checkpoints import Checkpoint, save_checkpoint
from jaxenv.training.runs.loading import describe_game, streams
from jaxenv.training.runs.metrics import Totals
from jaxenv.training.runs.processes import failing_together, is_first_process
from jaxenv.training.runs.repeatability import compiled
from jaxenv.wrappers.base import WrapperState


class Snapshot(NamedTuple):
    state: TrainState
    params: Any  # the batch's, which hold the weights of opponents from other runs
    totals: Totals
    stream: LevelStream | None  # where the pool holds only a part of the data set

    def refreshed(self) -> "Snapshot":
        """With the stream's next levels. This snapshot's `params` cannot be used again."""
        if self.stream is None:
            return self
        position = self.state.position._replace(batch=self.stream.refresh(self.state.position.batch))
        params = dataclasses.replace(self.params, levels=self.stream.params.levels)
        return self._replace(state=self.state._replace(position=position), params=params)


def first_snapshot(ppo: PPO, config: Config) -> Snapshot:
    params, stream = _params_and_stream(ppo, None)
    init = compiled(PPO.init, ppo, config.run.repeatable)
    return Snapshot(init(jax.random.key(config.seed), params), params, Totals(), stream)


def save_snapshot(snapshot: Snapshot, ppo: PPO, config: Config, run: Path, notes: dict[str, Any]) -> None:
    """Every process must call it, and the first one writes. `notes` are added to the checkpoint's own."""
    items = _items(snapshot.state, snapshot.params)
    if jax.process_count() > 1:
        items = multihost_utils.process_allgather(items, tiled=True)
    with failing_together():
        if is_first_process():
            own_notes = {"game": describe_game(ppo.batch.env.unwrapped), "totals": snapshot.totals._asdict()}
            if snapshot.stream:
                items["stream"] = {"held": snapshot.stream.held}
            save_checkpoint(run, snapshot.totals.update, config, own_notes | notes, items)


def load_snapshot(checkpoint: Checkpoint, ppo: PPO) -> Snapshot:
    params, stream = _params_and_stream(ppo, checkpoint)
    templates = _items(jax.eval_shape(ppo.init, jax.random.key(0), params), params)
    items = {name: checkpoint.read(name, template) for name, template in templates.items()}
    state = items["trainer"]["state"]._replace(weights=items["policy"])
    state = _with_level_checksums(state, checksums_of(params.levels))
    if params.opponents is not None:
        policies = SlotSharding(ppo.batch.devices).replicate(items["trainer"]["opponents"])
        params = dataclasses.replace(params, opponents=params.opponents.replace(policies=policies))
    totals = Totals(**checkpoint.notes["totals"])
    return Snapshot(jax.device_put(state, ppo.shardings(state)), params, totals, stream)


def _params_and_stream(ppo: PPO, checkpoint: Checkpoint | None) -> tuple[Any, LevelStream | None]:
    store = ppo.batch.env.level_store
    if store is None or not streams(ppo.batch.env):
        return ppo.batch.params, None
    template = {"held": np.zeros(store.pool_size, np.int64)}
    held = checkpoint.read("stream", template)["held"] if checkpoint else None
    stream = LevelStream(ppo.batch, held=held)
    return stream.params, stream


def _with_level_checksums(state: TrainState, checksums: Any) -> TrainState:
    """`state` with each slot's checksum from the pool's, or with none.

    They are not stored, because another machine may round a scene's sines otherwise.
    """

    def marked(game: Any) -> Any:
        if isinstance(game, WrapperState):
            return game.replace(inner=marked(game.inner))
        return game.replace(level_checksum=None if checksums is None else np.asarray(checksums)[game.level])

    batch = state.position.batch
    return state._replace(position=state.position._replace(batch=batch.replace(game=marked(batch.game))))


def _items(state: TrainState, params: Any) -> dict[str, Any]:
    opponents = None if params.opponents is None else params.opponents.policies
    state = _with_level_checksums(state, None)
    return {
        "policy": state.weights,
        "trainer": {"state": state._replace(weights=None), "opponents": opponents},
    }
