"""`check_env`: proves that a game keeps the contract that Batch, the wrappers and the adapters rely on."""

import dataclasses
import pickle
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core import keys, layout, specs, trees
from jaxenv.core.batch import Batch, BatchState
from jaxenv.core.environment import Environment
from jaxenv.core.final import final_observation
from jaxenv.core.specs import Categorical, PyTree, Spec
from jaxenv.core.timestep import TimeStep
from jaxenv.wrappers.normalizers import Normalizer

__all__ = ["check_env"]

_SLOTS = 4
_TOLERANCE = 1e-4  # floats may round differently in programs that are compiled separately


def check_env(env: Environment | Batch | Normalizer, *, max_steps: int = 12, seed: int = 0) -> None:
    """Raise an AssertionError that says what is wrong, if `env` breaks the contract.

    It plays several episodes of random legal actions, alone and in a Batch, each cut to `max_steps`. Given a
    normaliser, it checks the game, and then the normaliser beside its bare Batch.
    """
    outer, env = env, env if isinstance(env, Environment) else env.env
    key, limit = jax.random.key(seed), min(max_steps, env.max_steps)
    _check_definition(env)
    params = env.params.replace(max_steps=limit)
    for x64 in (False, True):
        with jax.enable_x64(x64):
            _check_types(env, key, params, f"with x64 {'on' if x64 else 'off'}")
    for episode in range(2):
        _check_episode(env, jax.random.fold_in(key, episode), params, limit)
    _check_bad_actions(env, key, params)
    _check_batch(env, key, params, limit)
    if isinstance(outer, Normalizer):
        _check_normalizer(outer, key, params, limit)
    if type(env.unwrapped).render is not Environment.render:
        frame = env.render(env.reset(key, params=params)[0])
        _require(
            frame.dtype == np.uint8 and frame.ndim == 3 and frame.shape[2] == 3,
            "render must give uint8[H, W, 3]",
        )


def _require(condition: Any, message: str) -> None:
    if not np.all(condition):
        raise AssertionError(message)


def _require_equal(first: PyTree, second: PyTree, message: str, tolerance: float = 0) -> None:
    for (path, a), b in zip(jax.tree.leaves_with_path(first), jax.tree.leaves(second), strict=True):
        same = (
            np.allclose(a, b, tolerance, tolerance)
            if jnp.issubdtype(a.dtype, jnp.floating)
            else np.array_equal(a, b)
        )
        _require(same, f"{message}; the difference is in {jax.tree_util.keystr(path) or 'the array'}")


def _check_definition(env: Environment) -> None:
    try:
        copy = pickle.loads(pickle.dumps(env))  # only bytes that were just made here
        equal = copy == env and hash(copy) == hash(env)
    except (TypeError, AttributeError, pickle.PicklingError) as error:
        raise AssertionError(f"An environment must be hashable and picklable: {error}") from error
    _require(equal, "An environment must equal its copy, so its fields must compare by value")
    for field in dataclasses.fields(env):
        _require(field.compare, f"The field {field.name} must count in comparisons, by which jit finds code")
    _require(isinstance(env.version, int), "version must be an integer")
    _require(len(env.teams) == env.num_players, "teams must have one entry for each player")
    for name in ("observation_spec", "action_spec", "action_mask_spec", "global_observation_spec"):
        for spec in jax.tree.leaves(getattr(env, name)):
            _require(isinstance(spec, Spec), f"{name} must be a spec or a dict of specs, but holds {spec!r}")
    _require([not spec.shared for spec in jax.tree.leaves(env.action_spec)], "An action cannot be shared")


def _types(tree: PyTree) -> dict[str, Any]:
    return {
        jax.tree_util.keystr(path): (leaf.shape, leaf.dtype, leaf.weak_type)
        for path, leaf in jax.tree.leaves_with_path(tree)
    }


def _require_same_types(found: PyTree, expected: PyTree, what: str) -> None:
    found, expected = _types(found), _types(expected)
    for path in sorted(found.keys() | expected.keys()):
        _require(
            found.get(path) == expected.get(path),
            f"{what}: {path} is {found.get(path)}, not {expected.get(path)}",
        )


def _check_types(env: Environment, key: jax.Array, params: Any, when: str) -> None:
    players = env.num_players
    state = jax.eval_shape(env.begin, key, np.int32(0), params)
    for method, spec in (
        (env.observe, env.observation_spec),
        (env.action_mask, env.action_mask_spec),
        (env.global_observation, env.global_observation_spec),
    ):
        found = jax.eval_shape(
            lambda *args, method=method: trees.strongly_typed(method(*args)), state, params
        )
        _require_same_types(
            found, specs.abstract(spec, players), f"{method.__name__} must match its spec {when}"
        )

    action = specs.abstract(env.action_spec, players)
    after, feedback = jax.eval_shape(env.advance, key, state, action, params)
    _require_same_types(after, state, f"transition must keep the state's types {when}")
    for path, leaf in jax.tree.leaves_with_path(feedback.info):
        _require(
            leaf.shape[:1] in ((), (players,)),
            f"info{jax.tree_util.keystr(path)} must be a scalar or [player, ...]",
        )
    for leaf in jax.tree.leaves(state):
        _require(
            not jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key),
            "A state must not hold a key; it is an argument",
        )

    batch = Batch(env, _SLOTS)
    first = jax.eval_shape(lambda key, params: batch.reset(key, params=params), key, params)
    action = jax.eval_shape(batch.sample_action, key, first[1])
    _require_same_types(
        action, specs.abstract(env.action_spec, players, _SLOTS), f"sample_action must match its spec {when}"
    )
    second = jax.eval_shape(lambda *args: batch.step(*args[:2], params=args[2]), first[0], action, params)
    _require_same_types(second, first, f"A batch's step must return the types of its reset {when}")


def _require_in_range(spec_tree: PyTree, values: PyTree, what: str) -> None:
    for (path, spec), value in zip(
        jax.tree.leaves_with_path(spec_tree), jax.tree.leaves(values), strict=True
    ):
        _require(
            spec.in_range(np.asarray(value)), f"{what}{jax.tree_util.keystr(path)} is NaN or outside {spec}"
        )


def _require_allowed(spec: Spec, action: Any, mask: Any) -> None:
    if isinstance(spec, Categorical):
        choices = np.reshape(action, (*mask.shape[:-1], -1))
        for index, part in enumerate(np.split(np.asarray(mask), np.cumsum(spec.sizes)[:-1], axis=-1)):
            allowed = np.take_along_axis(part, choices[..., index, None], axis=-1)[..., 0]
            _require(allowed | ~part.any(axis=-1), "sample_action chose a value that the mask forbids")


def _check_episode(env: Environment, key: jax.Array, params: Any, limit: int) -> None:
    state, ts = env.reset(key, params=params)
    _require(ts.first, "reset must set first")
    _require(~(ts.terminated | ts.truncated) & (ts.reward == 0), "reset must give no flag and no reward")
    _require(not ts.done.all(), "An episode must start with at least one player")
    global_observation = jax.jit(env.global_observation)
    while not ts.done.all():
        before, steps_before, key = ts, int(state.steps), jax.random.fold_in(key, 0)
        action = env.sample_action(jax.random.fold_in(key, 1), ts)
        _require_in_range(env.action_spec, action, "sample_action")
        jax.tree.map(_require_allowed, env.action_spec, action, env.expand_mask(ts.action_mask))
        state, ts = env.step(key, state, action, params=params)
        for seen in (before, ts):
            _require_in_range(env.observation_spec, seen.obs, "obs")
        _require_in_range(
            env.global_observation_spec, global_observation(state, params), "global_observation"
        )
        _require(
            steps_before < state.steps <= limit, f"steps must rise on each step, up to max_steps = {limit}"
        )
        _require(state.steps < limit or ts.done.all(), "Every player must be done at max_steps")
        _check_flags(before, ts)

    frozen, after = env.step(key, state, action, params=params)
    _require_equal(frozen, state, "A finished state must not change")
    _check_flags(ts, after)


def _check_flags(before: TimeStep, ts: TimeStep) -> None:
    _require(np.isfinite(ts.reward), "A reward is NaN or infinite")
    _require(~(ts.terminated & ts.truncated), "A player cannot be both terminated and truncated")
    _require(
        (ts.terminated | ts.truncated) == (ts.done & ~before.done),
        "A flag must mark just the step that ends a player",
    )
    _require(ts.done | ~before.done, "A player who is done must stay done")
    _require(~before.done | (ts.reward == 0), "A player who is out must get no reward")
    _require(~(ts.active & ts.done), "A player who is done must not be active")
    _require(~ts.first, "Only the observation that opens an episode is first")
    _require(~ts.info["invalid_action"], "A sampled action was flagged as invalid")
    if "outcome" in ts.info:
        _require(np.isin(ts.info["outcome"], (-1, 0, 1)), 'info["outcome"] must be -1, 0 or 1')


def _check_bad_actions(env: Environment, key: jax.Array, params: Any) -> None:
    state, ts = env.reset(key, params=params)
    legal = env.sample_action(key, ts)
    try:
        env.step(key, state, jax.tree.map(lambda leaf: leaf[..., None], legal), params=params)
    except ValueError:
        pass
    else:
        raise AssertionError("An action of the wrong shape must raise a ValueError")

    def with_value(player: int, value_of: Any) -> PyTree:
        return jax.tree.map(lambda spec, leaf: leaf.at[player].set(value_of(spec)), env.action_spec, legal)

    for player in np.flatnonzero(ts.active)[:1]:
        expected = env.step(key, state, with_value(player, lambda spec: spec.noop), params=params)
        for name, value_of in (("too large or NaN", _too_large), ("too small or infinite", _too_small)):
            after, bad = env.step(key, state, with_value(player, value_of), params=params)
            flagged = bad.info["invalid_action"] == (np.arange(env.num_players) == player)
            _require(flagged, f"An action that is {name} must set invalid_action, for its player alone")
            unflagged = bad.replace(info={**bad.info, "invalid_action": expected[1].info["invalid_action"]})
            _require_equal((after, unflagged), expected, f"An action that is {name} must act as the no-op")


def _too_large(spec: Spec) -> Any:
    return np.nan if jnp.issubdtype(spec.dtype, jnp.floating) else spec.high + 1


def _too_small(spec: Spec) -> Any:
    return -np.inf if jnp.issubdtype(spec.dtype, jnp.floating) else spec.low - 1


def _check_batch(env: Environment, key: jax.Array, params: Any, limit: int) -> None:
    batch = Batch(env, _SLOTS)
    state, ts = batch.reset(key, params=params)
    observe = jax.jit(lambda game, params: (env.observe(game, params), env.action_mask(game, params)))
    for step in range(2 * limit):
        if step < _SLOTS:  # so that the slots end on different steps
            state, ts = _check_reset_where(batch, state, ts, np.arange(_SLOTS) == step, params)
        action = batch.sample_action(jax.random.fold_in(key, step), ts)
        before, (state, ts) = state, batch.step(state, action, on_end=final_observation, params=params)
        ended = np.asarray(ts.done.all(axis=0))
        _require(ts.first == ended, "A slot must restart exactly when all its players are done")
        _require((state.game.steps == 0) == ended, "A restarted slot must be at step 0, and no other")
        _require(ts.info["episode_length"] == before.episode_length + 1, "episode_length must count calls")
        for slot, (alone_state, alone) in enumerate(_step_alone(env, before, action, params)):
            flags = ts.reward[:, slot], ts.terminated[:, slot], ts.truncated[:, slot], ts.done[:, slot]
            message = "A slot must play as it does alone, so the game's methods must be pure"
            _require_equal(
                flags, (alone.reward, alone.terminated, alone.truncated, alone.done), message, _TOLERANCE
            )
            final = alone.obs if ended[slot] else trees.zeros_like(alone.obs)
            _require_equal(
                _obs_of(env, ts.info["final"], slot),
                final,
                "on_end must get the final observation",
                _TOLERANCE,
            )
            game = trees.index(state.game, slot)
            if not ended[slot]:
                _require_equal(game, alone_state, message, _TOLERANCE)
            shown = _obs_of(env, ts.obs, slot), trees.index(ts.action_mask, (slice(None), slot))
            _require_equal(
                shown, observe(game, params), "A batch must observe as one episode does", _TOLERANCE
            )


def _check_normalizer(outer: Normalizer, key: jax.Array, params: Any, limit: int) -> None:
    bare, spec = outer.unwrapped, outer.observation_spec
    first, plain = outer.reset(key, params=params), bare.reset(key, params=params)
    state, ts = first
    found = jax.eval_shape(
        lambda *args: outer.step(*args, params=params), state, outer.sample_action(key, ts)
    )
    _require_same_types(
        found, jax.eval_shape(lambda: first), "A normaliser's step must return the types of its reset"
    )
    expected = specs.abstract(spec, outer.env.num_players, outer.num_envs)
    for step in range(2 * limit):
        action = outer.sample_action(jax.random.fold_in(key, step), ts)
        state, ts = outer.step(state, action, on_end=final_observation, params=params)
        plain = bare.step(plain[0], action, on_end=final_observation, params=params)
        for name, obs in (("obs", ts.obs), ("The final observation", ts.info["final"])):
            _require_same_types(jax.eval_shape(lambda obs: obs, obs), expected, f"{name} must match its spec")
            _require_in_range(spec, obs, name)
        played = [(each.done, each.truncated, each.info["episode_return"]) for each in (ts, plain[1])]
        _require_equal(played[0], played[1], "A normaliser must not change the play", _TOLERANCE)
        _require(np.sign(ts.reward) == np.sign(plain[1].reward), "A normaliser must keep each reward's sign")


def _check_reset_where(
    batch: Batch, state: BatchState, ts: TimeStep, mask: np.ndarray, params: Any
) -> tuple[BatchState, TimeStep]:
    after, fresh = batch.reset_where(state, mask, params=params)
    _require_equal(
        trees.index(after.game, ~mask), trees.index(state.game, ~mask), "reset_where changed another slot"
    )
    for slot in np.flatnonzero(~mask).tolist():
        observations = _obs_of(batch.env, fresh.obs, slot), _obs_of(batch.env, ts.obs, slot)
        _require_equal(*observations, "reset_where changed another slot's observation", _TOLERANCE)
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
        for slot in range(_SLOTS)
    ]


def _obs_of(env: Environment, obs: PyTree, slot: int) -> PyTree:
    return jax.tree.map(
        lambda leaf, axis: np.asarray(leaf).take(slot, axis),
        obs,
        layout.env_axes_of_spec(env.observation_spec),
    )
