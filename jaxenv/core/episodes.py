"""The bookkeeping of one episode, from which Environment composes its public methods."""

import dataclasses
from typing import TYPE_CHECKING, Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike, DTypeLike

from jaxenv.core import specs
from jaxenv.core.levels import LevelGenerator, checked_ids, count_levels
from jaxenv.core.params import Params
from jaxenv.core.pool_check import checksums_of, is_wrong_pool, require_own_pool
from jaxenv.core.specs import PyTree
from jaxenv.core.state import State
from jaxenv.core.timestep import Feedback, TimeStep
from jaxenv.kit import jit_with_env, trees
from jaxenv.kit.compiled import stand_in

if TYPE_CHECKING:
    from jaxenv.core.environment import Environment


def fresh_params(env: "Environment") -> Any:
    """The default parameters, made anew, for a caller that will overwrite their pool."""
    if env._traces_shared_code:
        raise TypeError(
            f"{type(env).__name__} shares its compiled code between values of its params_options, so "
            "that code must use the params that it is given, and not the default ones"
        )
    with jax.ensure_compile_time_eval():
        params = env.make_params()
        if isinstance(params.levels, LevelGenerator):
            # JAX keeps `generate`, which may be a method of the environment and must not keep it alive.
            params = dataclasses.replace(params, levels=stand_in(env).make_params().levels)
        return trees.strongly_typed(dataclasses.replace(params, max_steps=jnp.int32(env.max_steps)))


def is_level_id(level: object) -> bool:
    """Whether `level` is meant as an id, right or wrong, and not as a level itself."""
    is_scalar_array = getattr(level, "shape", None) == ()
    return is_scalar_array or isinstance(level, int | float | str | np.generic)


def begin(env: "Environment", key: jax.Array, level: Any, params: Params, scripted: ArrayLike) -> Any:
    """The game's `start`, with the fields that the core keeps."""
    level_id = jnp.int32(-1)  # for a level that is passed as data
    checksum = None
    if is_level_id(level):
        level_id = checked_ids(level, count_levels(params.levels))
        level = None if params.levels is None else params.levels.get(level_id)
        checksum = None if checksums_of(params.levels) is None else level.checksum
    state = env.start(key, level, params)
    if not isinstance(state, State):
        raise TypeError(f"start must return a subclass of jaxenv.State, not {type(state).__name__}")
    state = state.replace(
        level=level_id,
        level_checksum=checksum,
        steps=jnp.int32(0),
        done=per_player(env, False if state.done is None else state.done, bool),
        scripted=per_player(env, scripted, bool),
    )
    return trees.strongly_typed(state)


def advance(
    env: "Environment", key: jax.Array, state: State, action: PyTree, params: Params
) -> tuple[Any, Feedback]:
    """The game's `transition`, with a checked action, the step limit, and the fields that the core keeps."""
    require_own_pool(state, params.levels)
    action, is_invalid = env.sanitize_action(state, action)
    after, feedback = env.transition(key, state, action, params)
    steps = state.steps + 1
    feedback = feedback.replace(truncated=feedback.truncated | (steps >= params.max_steps))
    feedback = settled(env, feedback, state.done, is_invalid)
    if state.level_checksum is not None:
        feedback = feedback.with_info(wrong_pool=is_wrong_pool(state, params.levels))
    after = after.replace(
        level=state.level,
        level_checksum=state.level_checksum,
        steps=steps,
        done=state.done | feedback.terminated | feedback.truncated,
        scripted=state.scripted,
    )
    return trees.strongly_typed((after, feedback))


def settled(env: "Environment", feedback: Feedback, was_done: jax.Array, is_invalid: jax.Array) -> Feedback:
    """`feedback` for each player: nothing for one who was out, and at most one flag for any other.

    Args:
        env: The environment that gave it.
        feedback: From `transition`. Its reward and flags are scalars or `[player]`.
        was_done: `bool[player]`; who was out before the transition.
        is_invalid: `bool[player]`; whose action was replaced by the no-op.
    """
    # A column of flags would broadcast against the players, and make `done` a square.
    message = "A Feedback's terminated and truncated must each be a scalar or bool[player]."
    chex.assert_rank([feedback.terminated, feedback.truncated], {0, 1}, custom_message=message)
    playing = ~was_done
    terminated = playing & feedback.terminated
    feedback = feedback.replace(
        reward=jnp.where(playing, per_player(env, feedback.reward, jnp.float32), 0),
        terminated=terminated,
        truncated=playing & ~terminated & feedback.truncated,
    )
    is_invalid = is_invalid | feedback.info.get("invalid_action", False)
    return feedback.with_info(invalid_action=playing & is_invalid)


def per_player(env: "Environment", value: ArrayLike, dtype: DTypeLike) -> jax.Array:
    """One value for all players, or one for each, as `[player]`."""
    return jnp.broadcast_to(jnp.asarray(value, dtype), (env.num_players,))


def no_feedback(env: "Environment", state: State, params: Params) -> Feedback:
    """Zeros in the form of what `advance` reports. `state` may be abstract."""
    action = specs.abstract(env.action_spec, env.num_players)
    key = jax.eval_shape(jax.random.key, 0)
    _, feedback = jax.eval_shape(env.advance, key, state, action, params)
    return trees.zeros_like(feedback)


@jit_with_env(static_argnums=0)
def reset(env: "Environment", key: jax.Array, level: Any, params: Params) -> tuple[Any, TimeStep]:
    """The compiled part of `Environment.reset`."""
    level_key, start_key = jax.random.split(key)
    if level is None:
        level = jax.random.randint(level_key, (), 0, count_levels(params.levels), jnp.int32)
    state = env.begin(start_key, level, params)
    return state, _timestep(env, state, no_feedback(env, state, params), params, first=True)


@jit_with_env(static_argnums=0)
def step(
    env: "Environment", key: jax.Array, state: State, action: PyTree, params: Params
) -> tuple[Any, TimeStep]:
    """The compiled part of `Environment.step`."""
    state, feedback = env.advance_or_freeze(key, state, action, params)
    return state, _timestep(env, state, feedback, params, first=False)


def _timestep(env: "Environment", state: State, feedback: Feedback, params: Params, first: bool) -> TimeStep:
    return TimeStep(
        obs=trees.strongly_typed(env.observe(state, params)),
        action_mask=env.action_mask(state, params),
        reward=feedback.reward,
        terminated=jnp.asarray(feedback.terminated),
        truncated=jnp.asarray(feedback.truncated),
        done=state.done,
        active=~state.done & ~state.scripted,
        first=jnp.full(env.num_players, first),
        info=feedback.info,
    )
