"""The checks of a Batch against episodes played alone, and of a normaliser against its bare Batch."""

from typing import Any

import jax
import numpy as np

from jaxenv.core import keys, layout, specs
from jaxenv.core.batch import Batch, BatchState
from jaxenv.core.environment import Environment
from jaxenv.core.final import final_observation
from jaxenv.core.last_obs import Observed, reads_last_obs
from jaxenv.core.specs import PyTree
from jaxenv.core.timestep import TimeStep
from jaxenv.kit import trees
from jaxenv.testing.assertions import (
    SLOTS,
    TOLERANCE,
    require,
    require_equal,
    require_in_range,
    require_same_types,
)
from jaxenv.wrappers.normalizers import Normalizer

_EPISODES_OVER_LAST_OBS = 4  # in each slot at least, so that one level follows another in many ways


def check_batch(env: Environment, key: jax.Array, params: Any, limit: int) -> None:
    batch = Batch(env, SLOTS)
    state, ts = batch.reset(key, params=params)
    observe = jax.jit(lambda game, params: (env.observe(game, params), env.action_mask(game, params)))
    for step in range(2 * limit):
        if step < SLOTS:  # so that the slots end on different steps
            state, ts = _check_reset_where(batch, state, ts, np.arange(SLOTS) == step, params)
        action = batch.sample_action(jax.random.fold_in(key, step), ts)
        before, (state, ts) = state, batch.step(state, action, on_end=final_observation, params=params)
        ended = np.asarray(ts.done.all(axis=0))
        require(ts.first == ended, "A slot must restart exactly when all its players are done")
        require((state.game.steps == 0) == ended, "A restarted slot must be at step 0, and no other")
        require(ts.info["episode_length"] == before.episode_length + 1, "episode_length must count calls")
        for slot, (alone_state, alone) in enumerate(_step_alone(env, before, action, params)):
            flags = ts.reward[:, slot], ts.terminated[:, slot], ts.truncated[:, slot], ts.done[:, slot]
            message = "A slot must play as it does alone, so the game's methods must be pure"
            require_equal(
                flags, (alone.reward, alone.terminated, alone.truncated, alone.done), message, TOLERANCE
            )
            final = alone.obs if ended[slot] else trees.zeros_like(alone.obs)
            require_equal(
                _obs_of(env, ts.info["final"], slot),
                final,
                "on_end must get the final observation",
                TOLERANCE,
            )
            game = trees.index(state.game, slot)
            if not ended[slot]:
                require_equal(game, alone_state, message, TOLERANCE)
            shown = _obs_of(env, ts.obs, slot), trees.index(ts.action_mask, (slice(None), slot))
            require_equal(shown, observe(game, params), "A batch must observe as one episode does", TOLERANCE)


def check_last_obs(env: Environment, key: jax.Array, params: Any, limit: int) -> None:
    """A rollout, which writes each observation over the last, against plain steps through auto-resets."""
    batch = Batch(env, SLOTS)
    state, ts = batch.reset(key, params=params)
    if not reads_last_obs(env, Observed(state.game, ts.obs), params):
        return

    def plain_step(state: BatchState, action: PyTree) -> tuple[BatchState, TimeStep]:
        # With the `on_end` of `check_batch`, so that its compiled step serves again.
        return batch.step(state, action, on_end=final_observation, params=params)

    start, actions, expected = (state, ts), [], []
    for step in range(_EPISODES_OVER_LAST_OBS * limit):
        actions.append(batch.sample_action(jax.random.fold_in(key, step), ts))
        expected.append(ts.obs)
        state, ts = plain_step(state, actions[-1])

    recorded = jax.tree.map(lambda *leaves: np.stack(leaves), *actions)
    end, steps = batch.rollout(
        key, _replay, (*start, 0), len(actions), weights=recorded, keep="obs", params=params
    )
    shown = jax.device_get(steps.obs)
    message = "reobserve_batch must give what observe_batch does, and so leave no stale row"
    for step, obs in enumerate(expected):
        require_equal(trees.index(shown, step), obs, f"{message}, but differs after step {step}", TOLERANCE)
    require_equal(end.timestep.obs, ts.obs, message, TOLERANCE)


def _replay(actions: PyTree, step: jax.Array, _key: jax.Array, _ts: TimeStep) -> tuple[PyTree, Any, None]:
    """The policy whose weights are recorded actions, and whose memory counts the steps."""
    return trees.index(actions, step), step + 1, None


def check_normalizer(outer: Normalizer, key: jax.Array, params: Any, limit: int) -> None:
    bare, spec = outer.unwrapped, outer.observation_spec
    first, plain = outer.reset(key, params=params), bare.reset(key, params=params)
    state, ts = first
    found = jax.eval_shape(
        lambda *args: outer.step(*args, params=params), state, outer.sample_action(key, ts)
    )
    require_same_types(
        found, jax.eval_shape(lambda: first), "A normaliser's step must return the types of its reset"
    )
    expected = specs.abstract(spec, outer.env.num_players, outer.num_envs)
    for step in range(2 * limit):
        action = outer.sample_action(jax.random.fold_in(key, step), ts)
        state, ts = outer.step(state, action, on_end=final_observation, params=params)
        plain = bare.step(plain[0], action, on_end=final_observation, params=params)
        for name, obs in (("obs", ts.obs), ("The final observation", ts.info["final"])):
            require_same_types(jax.eval_shape(lambda obs: obs, obs), expected, f"{name} must match its spec")
            require_in_range(spec, obs, name)
        played = [(each.done, each.truncated, each.info["episode_return"]) for each in (ts, plain[1])]
        require_equal(played[0], played[1], "A normaliser must not change the play", TOLERANCE)
        require(np.sign(ts.reward) == np.sign(plain[1].reward), "A normaliser must keep each reward's sign")


def _check_reset_where(
    batch: Batch, state: BatchState, ts: TimeStep, mask: np.ndarray, params: Any
) -> tuple[BatchState, TimeStep]:
    after, fresh = batch.reset_where(state, mask, params=params)
    require_equal(
        trees.index(after.game, ~mask), trees.index(state.game, ~mask), "reset_where changed another slot"
    )
    for slot in np.flatnonzero(~mask).tolist():
        observations = _obs_of(batch.env, fresh.obs, slot), _obs_of(batch.env, ts.obs, slot)
        require_equal(*observations, "reset_where changed another slot's observation", TOLERANCE)
    return after, fresh


def _step_alone(
    env: Environment, state: BatchState, action: PyTree, params: Any
) -> list[tuple[Any, TimeStep]]:
    step_keys = keys.typed(keys.derive(state.key, state.episode_length).step)
    return [
        env.step(
            step_keys[slot],
            trees.index(state.game, slot),
            trees.index(action, (slice(None), slot)),
            params=params,
        )
        for slot in range(SLOTS)
    ]


def _obs_of(env: Environment, obs: PyTree, slot: int) -> PyTree:
    return jax.tree.map(
        lambda leaf, axis: np.asarray(leaf).take(slot, axis),
        obs,
        layout.env_axes_of_spec(env.observation_spec),
    )
