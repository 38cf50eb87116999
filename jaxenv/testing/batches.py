"""The checks of a Batch against episodes played alone, and of a normaliser against its bare Batch."""

from functools import partial
from typing import Any

import jax
import numpy as np

from jaxenv.core import keys, layout, specs
from jaxenv.core.batch import Batch, BatchState
from jaxenv.core.environment import Environment
from jaxenv.core.final import final_observation
from jaxenv.core.last_obs import Observed, reads_last_obs
from jaxenv.core.params import Params
from jaxenv.core.specs import PyTree
from jaxenv.core.state import State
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

_IMPURE = "A slot must play as it does alone, so the game's methods must be pure"
_EPISODES_OVER_LAST_OBS = 4  # in each slot at least, so that one level follows another in many ways


def check_batch(env: Environment, key: jax.Array, params: Params, limit: int) -> None:
    """Each slot must play and observe as an episode does alone. `limit` is the `max_steps` of `params`."""
    batch = Batch(env, SLOTS)
    state, ts = batch.reset(key, params=params)
    observe = jax.jit(lambda game, params: (env.observe(game, params), env.action_mask(game, params)))
    for step in range(2 * limit):
        if step < SLOTS:  # so that the slots end on different steps
            state, ts = _check_reset_where(batch, state, ts, np.arange(SLOTS) == step, params)
        action = batch.sample_action(jax.random.fold_in(key, step), ts)
        before = state
        state, ts = batch.step(state, action, on_end=final_observation, params=params)
        ended = np.asarray(ts.done.all(axis=0))
        require(ts.first == ended, "A slot must restart exactly when all its players are done")
        require((state.game.steps == 0) == ended, "A restarted slot must be at step 0, and no other")
        require(ts.info["episode_length"] == before.episode_length + 1, "episode_length must count calls")
        for slot, (alone_state, alone) in enumerate(_step_alone(env, before, action, params)):
            game = trees.index(state.game, slot)
            of_slot = np.s_[:, slot]
            require_equal(trees.index(_results(ts), of_slot), _results(alone), _IMPURE, TOLERANCE)

            final = _obs_of(env, ts.info["final"], slot)
            expected_final = alone.obs if ended[slot] else trees.zeros_like(alone.obs)
            require_equal(final, expected_final, "on_end must get the final observation", TOLERANCE)
            if not ended[slot]:
                require_equal(game, alone_state, _IMPURE, TOLERANCE)

            shown = _obs_of(env, ts.obs, slot), trees.index(ts.action_mask, of_slot)
            require_equal(shown, observe(game, params), "A batch must observe as one episode does", TOLERANCE)
    _check_observe_players(env, state, ts, params)


def _check_observe_players(env: Environment, state: BatchState, ts: TimeStep, params: Params) -> None:
    player, slot = np.indices((env.num_players, SLOTS), np.int32).reshape(2, -1)[:, ::-1]
    expected = jax.tree.map(
        lambda spec, leaf: leaf[slot] if spec.shared else leaf[player, slot], env.observation_spec, ts.obs
    )
    rows = jax.jit(env.observe_players)(state.game, params, player, slot)
    require_equal(rows, expected, "observe_players must give those rows of observe_batch", TOLERANCE)


def _results(ts: TimeStep) -> dict[str, jax.Array]:
    return {"reward": ts.reward, "terminated": ts.terminated, "truncated": ts.truncated, "done": ts.done}


def check_last_obs(env: Environment, key: jax.Array, params: Params, limit: int) -> None:
    """A rollout, which writes each observation over the last, against plain steps through auto-resets."""
    batch = Batch(env, SLOTS)
    state, ts = batch.reset(key, params=params)
    if not reads_last_obs(env, Observed(state.game, ts.obs), params):
        return

    def plain_step(state: BatchState, action: PyTree) -> tuple[BatchState, TimeStep]:
        # With the `on_end` of `check_batch`, so that its compiled step serves again.
        return batch.step(state, action, on_end=final_observation, params=params)

    start = (state, ts, 0)  # the last is the memory of `_replay`
    actions, expected = [], []
    for step in range(_EPISODES_OVER_LAST_OBS * limit):
        actions.append(batch.sample_action(jax.random.fold_in(key, step), ts))
        expected.append(ts.obs)
        state, ts = plain_step(state, actions[-1])

    recorded = jax.tree.map(lambda *leaves: np.stack(leaves), *actions)
    end, steps = batch.rollout(key, _replay, start, len(actions), weights=recorded, keep="obs", params=params)
    shown = jax.device_get(steps.obs)
    message = "reobserve_batch must give what observe_batch does, and so leave no stale row"
    for step, obs in enumerate(expected):
        require_equal(trees.index(shown, step), obs, f"{message}, but differs after step {step}", TOLERANCE)
    require_equal(end.timestep.obs, ts.obs, message, TOLERANCE)


def _replay(actions: PyTree, step: jax.Array, _key: jax.Array, _ts: TimeStep) -> tuple[PyTree, Any, None]:
    """The policy whose weights are recorded actions, and whose memory counts the steps."""
    return trees.index(actions, step), step + 1, None


def check_normalizer(outer: Normalizer, key: jax.Array, params: Params, limit: int) -> None:
    """A normaliser must keep to its spec, and leave the play as it is in its bare Batch."""
    bare = outer.unwrapped
    state, ts = outer.reset(key, params=params)
    bare_state, _ = bare.reset(key, params=params)
    stepped = jax.eval_shape(partial(outer.step, params=params), state, outer.sample_action(key, ts))
    require_same_types(
        stepped, _abstract((state, ts)), "A normaliser's step must return the types of its reset"
    )

    spec = outer.observation_spec
    expected = specs.abstract(spec, outer.env.num_players, outer.num_envs)
    for step in range(2 * limit):
        action = outer.sample_action(jax.random.fold_in(key, step), ts)
        state, ts = outer.step(state, action, on_end=final_observation, params=params)
        bare_state, bare_ts = bare.step(bare_state, action, on_end=final_observation, params=params)
        for name, obs in (("obs", ts.obs), ("The final observation", ts.info["final"])):
            require_same_types(_abstract(obs), expected, f"{name} must match its spec")
            require_in_range(spec, obs, name)
        require_equal(_play_of(ts), _play_of(bare_ts), "A normaliser must not change the play", TOLERANCE)
        require(np.sign(ts.reward) == np.sign(bare_ts.reward), "A normaliser must keep each reward's sign")


def _play_of(ts: TimeStep) -> dict[str, jax.Array]:
    return {"done": ts.done, "truncated": ts.truncated, "episode_return": ts.info["episode_return"]}


def _abstract(tree: PyTree) -> PyTree:
    return jax.eval_shape(lambda tree: tree, tree)


def _check_reset_where(
    batch: Batch, state: BatchState, ts: TimeStep, mask: np.ndarray, params: Params
) -> tuple[BatchState, TimeStep]:
    after, fresh = batch.reset_where(state, mask, params=params)
    kept = ~mask
    games = trees.index(after.game, kept), trees.index(state.game, kept)
    require_equal(*games, "reset_where changed another slot")
    for slot in np.flatnonzero(kept).tolist():
        observations = _obs_of(batch.env, fresh.obs, slot), _obs_of(batch.env, ts.obs, slot)
        require_equal(*observations, "reset_where changed another slot's observation", TOLERANCE)
    return after, fresh


def _step_alone(
    env: Environment, state: BatchState, action: PyTree, params: Params
) -> list[tuple[State, TimeStep]]:
    """Each slot's next step, played outside the batch with the key that the batch would use."""
    step_keys = keys.typed(keys.derive(state.key, state.episode_length).step)
    return [
        env.step(
            step_keys[slot],
            trees.index(state.game, slot),
            trees.index(action, np.s_[:, slot]),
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
