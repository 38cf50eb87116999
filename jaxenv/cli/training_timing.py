"""Where the time of an update goes, measured from a run's latest checkpoint."""

import time
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxenv.kit import jit_with_env
from jaxenv.training.algorithms.on_policy import OnPolicy, TrainState


class TrainingMeasurement(NamedTuple):
    """The speed of training, and how an update's time is shared."""

    steps_per_second: float
    ticks_per_second: float
    environment_share: float  # of an update: the game, opponents, skipping and auto-reset
    acting_share: float  # the rest of the rollout
    learning_share: float


def measure_training(ppo: OnPolicy, state: TrainState, params: Any, runs: int) -> TrainingMeasurement:
    """Times an update, its rollout alone, and the same steps from recorded actions with no network."""
    seconds = np.zeros((1 + runs, 3))
    ticks = np.zeros(1 + runs)
    for run in range(1 + runs):
        key = jax.random.key(run)
        game_params = ppo.game_params(state, params)
        actions = jax.block_until_ready(_record_actions(ppo, state, key, game_params))
        calls = (
            partial(_replay, ppo, state, actions, game_params),
            partial(_collect, ppo, state, key, game_params),
            partial(ppo.update, state, params),
        )
        for index, call in enumerate(calls):
            started = time.perf_counter()
            result = jax.block_until_ready(call())
            seconds[run, index] = time.perf_counter() - started
        state, metrics = result  # of the update, which is called last
        ticks[run] = metrics["ticks"]
    environment, rollout, update = np.median(seconds[1:], axis=0).tolist()  # the first run compiles
    shares = np.diff([0, environment, rollout, update]) / update
    return TrainingMeasurement(ppo.steps_per_update / update, ticks[1:].mean() / update, *shares.tolist())


@jit_with_env(static_argnums=0)
def _collect(ppo: OnPolicy, state: TrainState, key: jax.Array, params: Any) -> Any:
    return ppo.collector.collect(ppo.actors(state), state.position, key, ppo.config.rollout_steps, params)


@jit_with_env(static_argnums=0)
def _record_actions(ppo: OnPolicy, state: TrainState, key: jax.Array, params: Any) -> Any:
    def step(position: Any, key: jax.Array) -> Any:
        played = ppo.collector.step(ppo.actors(state), position, key, params)
        return played.position, played.action

    return jax.lax.scan(step, state.position, jax.random.split(key, ppo.config.rollout_steps))[1]


@jit_with_env(static_argnums=0)
def _replay(ppo: OnPolicy, state: TrainState, actions: Any, params: Any) -> Any:
    def step(position: Any, action: Any) -> Any:
        batch, ts = ppo.batch.step(position.batch, action, params=params)
        # Each step's observation and mask are returned, or XLA would leave out what nobody reads.
        return position._replace(batch=batch, obs=ts.obs), ts.replace(obs=position.obs)

    return ppo.collector.scan(step, state.position, actions, params)
