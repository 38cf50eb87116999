"""How speed is measured: steady state, from all stages of an episode, without choosing actions."""

import dataclasses
import time
from statistics import median
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.batch import Batch, BatchState
from jaxenv.core.environment import Environment
from jaxenv.kit import jit_with_env, materialize, trees

_SOURCE_GAMES = 64
_LONGEST_WARM_UP = 5000
_UNTIMED_STEPS = 5


class Measurement(NamedTuple):
    steps_per_second: float  # of whole games; the median of `runs`
    agent_steps_per_second: float  # of active players only
    runs: list[float]
    episodes_ended: int
    compile_seconds: float
    memory_bytes: int  # arguments, results and scratch of the compiled step, on all devices
    reset_cost: float | None  # what auto-reset adds to a step, as a share


@dataclasses.dataclass(frozen=True)
class _NeverRestarts(Batch):
    """A step less its restarts. `auto_reset=False` would not do, because freezing has a cost of its own."""

    def _restart(self, state: BatchState, *_: Any) -> BatchState:  # type: ignore[override]
        # A restart also keeps XLA from recomputing the state for each reader, which is no cost of its own.
        return state.replace(game=self._sharding.map(materialize, 0, 0)(state.game))


def measure(
    batch: Batch,
    key: jax.Array,
    steps: int,
    runs: int,
    *,
    with_reset_cost: bool = False,
    with_last_obs: bool = True,
    positions: Any = None,
) -> Measurement:
    """`positions`, from `spread_positions`, lets batches of several sizes share their warm-up."""
    reset_key, warm_up_key, action_key = jax.random.split(key, 3)
    positions = positions or spread_positions(batch.env, warm_up_key, batch.num_envs)
    state, ts = start_from(batch, reset_key, positions)
    action = batch.sample_action(action_key, ts)
    started = time.perf_counter()
    step = _step_in_place.lower(batch, with_last_obs, state, ts, action, batch.params).compile()
    compile_seconds = time.perf_counter() - started

    def play(index: int, state: BatchState, ts: Any, action: Any) -> tuple[Any, ...]:
        action = _sample_in_place(batch, action, jax.random.fold_in(action_key, index), ts)
        (state, ts), seconds = _timed(step, state, ts, action, batch.params)
        return state, ts, action, seconds

    for index in range(_UNTIMED_STEPS):
        state, ts, action, _ = play(index, state, ts, action)
    seconds, agents, ended = np.zeros(steps * runs), 0, 0
    for index in range(steps * runs):
        agents += int(np.sum(jax.device_get(ts.active)))
        state, ts, action, seconds[index] = play(_UNTIMED_STEPS + index, state, ts, action)
        ended += int(np.all(jax.device_get(ts.done), axis=0).sum())

    rates = (steps * batch.num_envs / np.reshape(seconds, (runs, steps)).sum(axis=1)).tolist()
    agents_per_game = agents / (steps * runs * batch.num_envs)
    memory: Any = step.memory_analysis()
    per_device = memory.argument_size_in_bytes + memory.output_size_in_bytes + memory.temp_size_in_bytes
    memory_bytes = (per_device - memory.alias_size_in_bytes) * len(batch.devices or [None])
    reset_cost = None
    if with_reset_cost:
        reset_cost = _reset_cost(batch, with_last_obs, action_key, state, ts, action, steps * runs)
    return Measurement(
        median(rates),
        median(rates) * agents_per_game,
        rates,
        ended,
        compile_seconds,
        memory_bytes,
        reset_cost,
    )


def _reset_cost(
    batch: Batch, with_last_obs: bool, key: jax.Array, state: BatchState, ts: Any, action: Any, steps: int
) -> float:
    """Times each step of the same games with and without restarts, taking turns at going first."""
    batches = (
        batch,
        _NeverRestarts(**{field.name: getattr(batch, field.name) for field in dataclasses.fields(batch)}),
    )
    results = [(state, ts), jax.tree.map(jnp.copy, (state, ts))]
    seconds = np.zeros((1 + steps, 2, 2))
    for index, first in np.ndindex(seconds.shape[:2]):
        state, ts = results[0]
        action = _sample_in_place(batch, action, jax.random.fold_in(key, 2 * index + first), ts)
        states = jax.block_until_ready(jax.tree.map(jnp.copy, (state, state)))
        for which in (first, 1 - first):
            arguments = batches[which], with_last_obs, states[which], results[which][1], action, batch.params
            results[which], seconds[index, first, which] = _timed(_step_in_place, *arguments)
    with_restarts, without = seconds[1:].sum(axis=1).T
    return float(np.median(with_restarts / without)) - 1


def _timed(function: Any, *args: Any) -> tuple[Any, float]:
    jax.block_until_ready(args)
    started = time.perf_counter()
    return jax.block_until_ready(function(*args)), time.perf_counter() - started


# The previous results are donated, so that each call writes over them as a step inside `scan` does.
@jit_with_env(static_argnums=(0, 1), donate_argnums=(2, 3), keep_unused=True)
def _step_in_place(
    batch: Batch, with_last_obs: bool, state: BatchState, previous: Any, action: Any, params: Any
) -> Any:
    return batch.step(state, action, last_obs=previous.obs if with_last_obs else None, params=params)


@jit_with_env(static_argnums=0, donate_argnums=1, keep_unused=True)
def _sample_in_place(batch: Batch, _previous: Any, key: jax.Array, ts: Any) -> Any:
    return batch.sample_action(key, ts)


def spread_positions(env: Environment, key: jax.Array, count: int) -> tuple[Any, Any]:
    """Positions and their episodes' lengths so far, from all stages of a few random games."""
    source = Batch(env, min(max(count // 4, 1), _SOURCE_GAMES))
    steps = min(env.max_steps, _LONGEST_WARM_UP)
    per_step = -(-count // steps)

    @jax.jit
    def play(key: jax.Array, params: Any) -> Any:
        def step(carry: Any, index: jax.Array) -> Any:
            state, ts = carry
            games = (index * per_step + jnp.arange(per_step)) % source.num_envs
            kept = trees.index((state.game, state.episode_length), games)
            return source.step(
                state, source.sample_action(jax.random.fold_in(key, index), ts), params=params
            ), kept

        return jax.lax.scan(step, source.reset(key, params=params), jnp.arange(steps))[1]

    chosen = np.random.default_rng(0).permutation(steps * per_step)[:count]
    return trees.index(jax.device_get(play(key, source.params)), np.divmod(chosen, per_step))


def start_from(batch: Batch, key: jax.Array, positions: Any) -> tuple[BatchState, Any]:
    """A reset, with `positions` in its slots. The TimeStep is the reset's, so the first step is a warm-up."""
    state, ts = batch.reset(key)
    game, lengths = jax.tree.map(
        lambda new, old: jax.device_put(new, old.sharding),
        trees.index(positions, np.arange(batch.num_envs) % len(positions[1])),
        (state.game, state.episode_length),
    )
    return jax.tree.map(jnp.copy, (state.replace(game=game, episode_length=lengths), ts))
