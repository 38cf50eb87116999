"""The checks of one episode: its flags, its ranges, its limit, and what a bad action does."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.environment import Environment
from jaxenv.core.params import Params
from jaxenv.core.specs import Categorical, Spec
from jaxenv.core.timestep import TimeStep
from jaxenv.testing.assertions import require, require_equal, require_in_range


def check_episode(env: Environment, key: jax.Array, params: Params, limit: int) -> None:
    """One episode must keep to its specs and flags, and end by `limit`, the `max_steps` of `params`."""
    state, ts = env.reset(key, params=params)
    require(ts.first, "reset must set first")
    has_flag = ts.terminated | ts.truncated
    require(~has_flag & (ts.reward == 0), "reset must give no flag and no reward")
    require(not ts.done.all(), "An episode must start with at least one player")
    global_observation = jax.jit(env.global_observation)
    while not ts.done.all():
        before = ts
        steps_before = int(state.steps)
        key = jax.random.fold_in(key, 0)
        action = env.sample_action(jax.random.fold_in(key, 1), ts)
        require_in_range(env.action_spec, action, "sample_action")
        jax.tree.map(_require_allowed, env.action_spec, action, env.expand_mask(ts.action_mask))
        state, ts = env.step(key, state, action, params=params)
        for seen in (before, ts):
            require_in_range(env.observation_spec, seen.obs, "obs")
        require_in_range(env.global_observation_spec, global_observation(state, params), "global_observation")
        require(
            steps_before < state.steps <= limit, f"steps must rise on each step, up to max_steps = {limit}"
        )
        require(state.steps < limit or ts.done.all(), "Every player must be done at max_steps")
        _check_flags(before, ts)

    frozen, after = env.step(key, state, action, params=params)
    require_equal(frozen, state, "A finished state must not change")
    _check_flags(ts, after)


def _require_allowed(spec: Spec, action: jax.Array, mask: jax.Array) -> None:
    if not isinstance(spec, Categorical):
        return
    choices = np.reshape(action, (*mask.shape[:-1], -1))  # [player, ..., component]
    components = np.split(np.asarray(mask), np.cumsum(spec.sizes)[:-1], axis=-1)
    for index, part in enumerate(components):
        is_allowed = np.take_along_axis(part, choices[..., index, None], axis=-1)[..., 0]
        allows_nothing = ~part.any(axis=-1)
        require(is_allowed | allows_nothing, "sample_action chose a value that the mask forbids")


def _check_flags(before: TimeStep, ts: TimeStep) -> None:
    require(np.isfinite(ts.reward), "A reward is NaN or infinite")
    require(~(ts.terminated & ts.truncated), "A player cannot be both terminated and truncated")
    has_flag = ts.terminated | ts.truncated
    has_just_ended = ts.done & ~before.done
    require(has_flag == has_just_ended, "A flag must mark just the step that ends a player")
    require(ts.done | ~before.done, "A player who is done must stay done")
    require(~before.done | (ts.reward == 0), "A player who is out must get no reward")
    require(~(ts.active & ts.done), "A player who is done must not be active")
    require(~ts.first, "Only the observation that opens an episode is first")
    require(~ts.info["invalid_action"], "A sampled action was flagged as invalid")
    if "outcome" in ts.info:
        require(np.isin(ts.info["outcome"], (-1, 0, 1)), 'info["outcome"] must be -1, 0 or 1')


def check_bad_actions(env: Environment, key: jax.Array, params: Params) -> None:
    """An action of the wrong shape must raise, and one out of range must be a flagged no-op."""
    state, ts = env.reset(key, params=params)
    legal = env.sample_action(key, ts)
    try:
        env.step(key, state, jax.tree.map(lambda leaf: leaf[..., None], legal), params=params)
    except ValueError:
        pass
    else:
        raise AssertionError("An action of the wrong shape must raise a ValueError")

    if not ts.active.any():  # every seat is handed over
        return
    player = np.flatnonzero(ts.active)[0]

    def step_with(value_of: Callable[[Spec], Any]) -> tuple[Any, TimeStep]:
        action = jax.tree.map(lambda spec, leaf: leaf.at[player].set(value_of(spec)), env.action_spec, legal)
        return env.step(key, state, action, params=params)

    noop_state, noop_ts = step_with(lambda spec: spec.noop)
    for name, value_of in (("too large or NaN", _too_large), ("too small or infinite", _too_small)):
        bad_state, bad_ts = step_with(value_of)
        is_flagged_alone = bad_ts.info["invalid_action"] == (np.arange(env.num_players) == player)
        require(is_flagged_alone, f"An action that is {name} must set invalid_action, for its player alone")
        unflagged = bad_ts.replace(info={**bad_ts.info, "invalid_action": noop_ts.info["invalid_action"]})
        message = f"An action that is {name} must act as the no-op"
        require_equal((bad_state, unflagged), (noop_state, noop_ts), message)


def _too_large(spec: Spec) -> float | np.ndarray:
    return np.nan if jnp.issubdtype(spec.dtype, jnp.floating) else spec.high + 1


def _too_small(spec: Spec) -> float | np.ndarray:
    return -np.inf if jnp.issubdtype(spec.dtype, jnp.floating) else spec.low - 1
