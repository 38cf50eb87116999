"""A run's whole state, to and from a checkpoint."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

import jax
from jax.experimental import multihost_utils

from jaxenv.core.sharding import SlotSharding
from jaxenv.training.checkpoints import Checkpoint, save_checkpoint
from jaxenv.training.config import Config
from jaxenv.training.loading import describe_game
from jaxenv.training.metrics import Totals
from jaxenv.training.ppo import PPO, TrainState


class Snapshot(NamedTuple):
    state: TrainState
    params: Any  # the batch's, which hold the weights of opponents from other runs
    totals: Totals


def first_snapshot(ppo: PPO, config: Config) -> Snapshot:
    return Snapshot(ppo.init(jax.random.key(config.seed)), ppo.batch.params, Totals())


def save_snapshot(snapshot: Snapshot, ppo: PPO, config: Config, run: Path) -> None:
    """Every process must call it, and the first one writes."""
    items = _items(snapshot.state, snapshot.params)
    if jax.process_count() > 1:
        items = multihost_utils.process_allgather(items, tiled=True)
    if jax.process_index() == 0:
        notes = {"game": describe_game(ppo.batch.env.unwrapped), "totals": snapshot.totals._asdict()}
        save_checkpoint(run, snapshot.totals.update, config, notes, items)


def load_snapshot(checkpoint: Checkpoint, ppo: PPO) -> Snapshot:
    params = ppo.batch.params
    templates = _items(jax.eval_shape(ppo.init, jax.random.key(0)), params)
    items = {name: checkpoint.read(name, template) for name, template in templates.items()}
    state = items["trainer"]["state"]._replace(weights=items["policy"])
    if params.opponents is not None:
        policies = SlotSharding(ppo.batch.devices).replicate(items["trainer"]["opponents"])
        params = dataclasses.replace(params, opponents=params.opponents.replace(policies=policies))
    return Snapshot(jax.device_put(state, ppo.shardings(state)), params, Totals(**checkpoint.notes["totals"]))


def _items(state: TrainState, params: Any) -> dict[str, Any]:
    opponents = None if params.opponents is None else params.opponents.policies
    return {
        "policy": state.weights,
        "trainer": {"state": state._replace(weights=None), "opponents": opponents},
    }
