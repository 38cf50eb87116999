"""How speed is measured: steady state, from all stages of an episode, without choosing actions."""

import dataclasses
import math
import time
from collections.abc import Callable
from statistics import median
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.batch import Batch, BatchState
from jaxenv.core.environment import Environment
from jaxenv.core.params import Params
from jaxenv.core.specs import PyTree
from jaxenv.core.timestep import TimeStep
from jaxenv.kit import jit_with_env, materialize, trees

T = TypeVar("T")

_SOURCE_GAMES = 64  # the most that are played to find positions
_LONGEST_WARM_UP = 5000  # steps
_UNTIMED_STEPS = 5


class Measurement(NamedTuple):
    """The speed of one batch."""

    steps_per_second: float
    """Of whole games, in all slots. It is the median of `runs`."""

    agent_steps_per_second: float
    """Of active players only."""

    runs: list[float]
    """Each run's game steps a second."""

    episodes_ended: int
    """During the timed steps."""

    compile_seconds: float
    """To trace and compile the step."""

    memory_bytes: int
    """The arguments, results and scratch space of the compiled step, on all devices."""

    reset_cost: float | None
    """What auto-reset adds to a step, as a share of the step without it, if that was measured."""


class Positions(NamedTuple):
    """States from all stages of some episodes, on the host."""

    game: Any
    """The environment's State, with leaves `[position, ...]`."""

    episode_length: jax.Array | np.ndarray
    """`int32[position]`; the steps that led to each."""


class _Play(NamedTuple):
    """A batch between two timed steps. The next step writes over all of these."""

    state: BatchState
    timestep: TimeStep
    action: PyTree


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
    positions: Positions | None = None,
) -> Measurement:
    """Time a batch's step under random legal actions.

    Args:
        batch: What is timed.
        key: A random key.
        steps: The steps of each run.
        runs: How many runs the median is taken over.
        with_reset_cost: Whether to time the step without its restarts too.
        with_last_obs: Whether each step is given the last observation to write over.
        positions: From `spread_positions`, so that batches of several sizes share their warm-up.
    """
    reset_key, warm_up_key, action_key = jax.random.split(key, 3)
    if positions is None:
        positions = spread_positions(batch.env, warm_up_key, batch.num_envs)
    play = _first_play(batch, reset_key, action_key, positions)
    started = time.perf_counter()
    step = _step_in_place.lower(batch, with_last_obs, *play, batch.params).compile()
    compile_seconds = time.perf_counter() - started

    def timed_step(index: int, play: _Play) -> tuple[_Play, float]:
        action = _sample_in_place(batch, play.action, jax.random.fold_in(action_key, index), play.timestep)
        (state, ts), seconds = timed(step, play.state, play.timestep, action, batch.params)
        return _Play(state, ts, action), seconds

    for index in range(_UNTIMED_STEPS):
        play, _ = timed_step(index, play)
    seconds = np.zeros(steps * runs)
    agent_steps = episodes_ended = 0
    for index in range(steps * runs):
        agent_steps += int(np.sum(jax.device_get(play.timestep.active)))
        play, seconds[index] = timed_step(_UNTIMED_STEPS + index, play)
        episodes_ended += int(np.all(jax.device_get(play.timestep.done), axis=0).sum())

    run_seconds = seconds.reshape(runs, steps).sum(axis=1)
    rates = (steps * batch.num_envs / run_seconds).tolist()
    agents_per_game = agent_steps / (steps * runs * batch.num_envs)
    reset_cost = (
        _reset_cost(batch, with_last_obs, action_key, play, steps * runs) if with_reset_cost else None
    )
    return Measurement(
        steps_per_second=median(rates),
        agent_steps_per_second=median(rates) * agents_per_game,
        runs=rates,
        episodes_ended=episodes_ended,
        compile_seconds=compile_seconds,
        memory_bytes=_bytes_on_one_device(step) * len(batch.devices or [None]),
        reset_cost=reset_cost,
    )


def _first_play(batch: Batch, reset_key: jax.Array, action_key: jax.Array, positions: Positions) -> _Play:
    state, ts = start_from(batch, reset_key, positions)
    return _Play(state, ts, batch.sample_action(action_key, ts))


def _bytes_on_one_device(step: jax.stages.Compiled) -> int:
    memory: Any = step.memory_analysis()
    total = memory.argument_size_in_bytes + memory.output_size_in_bytes + memory.temp_size_in_bytes
    return total - memory.alias_size_in_bytes  # a result that is written over an argument counts once


def _reset_cost(batch: Batch, with_last_obs: bool, key: jax.Array, play: _Play, steps: int) -> float:
    """Times each step of the same games with and without restarts, taking turns at going first."""
    options = {field.name: getattr(batch, field.name) for field in dataclasses.fields(batch)}
    batches = (batch, _NeverRestarts(**options))
    state, action = play.state, play.action
    # The games go on from the real batch's results. Each batch writes over a TimeStep of its own.
    timesteps = [play.timestep, jax.tree.map(jnp.copy, play.timestep)]
    seconds = np.zeros((1 + steps, 2, 2))  # [step, which batch goes first, batch]
    for index, first in np.ndindex(seconds.shape[:2]):
        action = _sample_in_place(batch, action, jax.random.fold_in(key, 2 * index + first), timesteps[0])
        states = list(jax.block_until_ready(jax.tree.map(jnp.copy, (state, state))))
        for which in (first, 1 - first):
            arguments = batches[which], with_last_obs, states[which], timesteps[which], action, batch.params
            result, seconds[index, first, which] = timed(_step_in_place, *arguments)
            states[which], timesteps[which] = result
        state = states[0]
    with_restarts, without = seconds[1:].sum(axis=1).T  # the first step compiles
    return float(np.median(with_restarts / without)) - 1


def timed(function: Callable[..., T], *args: Any) -> tuple[T, float]:
    """The result of a call, and the seconds until it was ready."""
    jax.block_until_ready(args)
    started = time.perf_counter()
    result = jax.block_until_ready(function(*args))
    return result, time.perf_counter() - started


# The previous results are donated, so that each call writes over them as a step inside `scan` does.
@jit_with_env(static_argnums=(0, 1), donate_argnums=(2, 3), keep_unused=True)
def _step_in_place(
    batch: Batch, with_last_obs: bool, state: BatchState, previous: TimeStep, action: PyTree, params: Params
) -> tuple[BatchState, TimeStep]:
    return batch.step(state, action, last_obs=previous.obs if with_last_obs else None, params=params)


@jit_with_env(static_argnums=0, donate_argnums=1, keep_unused=True)
def _sample_in_place(batch: Batch, _previous: PyTree, key: jax.Array, ts: TimeStep) -> PyTree:
    return batch.sample_action(key, ts)


def spread_positions(env: Environment, key: jax.Array, count: int) -> Positions:
    """`count` positions, in a random order, from all stages of a few games of random play."""
    source = Batch(env, min(max(count // 4, 1), _SOURCE_GAMES))
    steps = min(env.max_steps, _LONGEST_WARM_UP)
    kept_per_step = math.ceil(count / steps)

    @jax.jit
    def play(key: jax.Array, params: Params) -> Positions:
        def step(carry: tuple[BatchState, TimeStep], index: jax.Array) -> tuple[Any, Positions]:
            state, ts = carry
            slots = (index * kept_per_step + jnp.arange(kept_per_step)) % source.num_envs
            kept = trees.index(Positions(state.game, state.episode_length), slots)
            action = source.sample_action(jax.random.fold_in(key, index), ts)
            return source.step(state, action, params=params), kept

        _, kept = jax.lax.scan(step, source.reset(key, params=params), jnp.arange(steps))
        return kept

    kept = jax.device_get(play(key, source.params))  # [step, kept_per_step, ...]
    chosen = np.random.default_rng(0).permutation(steps * kept_per_step)[:count]
    return trees.index(kept, np.divmod(chosen, kept_per_step))


def start_from(batch: Batch, key: jax.Array, positions: Positions) -> tuple[BatchState, TimeStep]:
    """A reset, with `positions` in its slots. The TimeStep is the reset's, so the first step is a warm-up."""
    state, ts = batch.reset(key)
    in_turn = np.arange(batch.num_envs) % len(positions.episode_length)
    placed = jax.tree.map(
        lambda new, old: jax.device_put(new, old.sharding),
        trees.index(positions, in_turn),
        Positions(state.game, state.episode_length),
    )
    state = state.replace(game=placed.game, episode_length=placed.episode_length)
    return jax.tree.map(jnp.copy, (state, ts))  # a step writes over these, so no two may share a buffer
