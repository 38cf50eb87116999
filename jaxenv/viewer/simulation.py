"""Playing a game from a replay's key and actions, which recording and playback must do alike."""

import dataclasses
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxenv.core import actions, keys
from jaxenv.core.environment import Environment
from jaxenv.core.inner_actions import HasInnerActions, MixedAction
from jaxenv.core.levels import LevelPool
from jaxenv.core.params import Params
from jaxenv.core.specs import PyTree
from jaxenv.core.state import State
from jaxenv.core.timestep import Feedback
from jaxenv.kit import jit_with_env, trees


class Moment(NamedTuple):
    """A replay after some number of steps."""

    state: Any
    """The game's own state."""

    returns: np.ndarray
    """`float32[player]`; the rewards so far."""

    outcome: np.ndarray
    """`int32[player]`; 1 for a win, -1 for a loss, and 0 for a draw or no result yet."""

    @classmethod
    def at_start(cls, state: State) -> Self:
        """The moment of an episode's first `state`, with no rewards and no outcome."""
        return cls(state, np.zeros(state.done.shape, np.float32), np.zeros(state.done.shape, np.int32))

    def after(self, state: State, feedback: Feedback) -> "Moment":
        """The moment after a tick that gave `state` and `feedback`. A player keeps its first outcome."""
        outcome = np.where(self.outcome, self.outcome, feedback.info.get("outcome", 0))
        return Moment(state, self.returns + np.asarray(feedback.reward), outcome.astype(np.int32))


class Sparse(NamedTuple):
    """The non-zero entries of one leaf of the action, over a whole episode."""

    places: np.ndarray
    """`int64[entry]`; ascending indices into the flattened `[step, player, ...]`."""

    value: np.ndarray
    """`[entry]`; the value at each of those."""

    @classmethod
    def of_step(cls, leaf: jax.Array, step: int) -> Self:
        """The entries of `leaf`, which is `[player, ...]`, as the action of that `step`."""
        flat = np.ravel(jax.device_get(leaf))
        return cls(np.flatnonzero(flat) + step * flat.size, flat[flat != 0])

    def at_step(self, step: int, shape: jax.ShapeDtypeStruct) -> np.ndarray:
        """The whole leaf of the action of that `step`, with this `shape` and dtype."""
        offset = step * shape.size
        first, end = np.searchsorted(self.places, [offset, offset + shape.size])
        flat = np.zeros(shape.size, shape.dtype)
        flat[self.places[first:end] - offset] = self.value[first:end]
        return flat.reshape(shape.shape)


def action_shapes(env: Environment, has_inner_actions: bool) -> PyTree:
    """The shapes and dtypes of what the game was given on one step."""

    def template() -> PyTree:
        action = actions.noop_action(env.action_spec, env.num_players)
        if not has_inner_actions:
            return action
        assert isinstance(env, HasInnerActions)
        inner = actions.noop_action(env.inner_action_spec, env.num_players)
        return env.join_actions(MixedAction(action, inner, jnp.zeros(env.num_players, bool)))

    return jax.eval_shape(template)


def with_one_level(params: Params, level_id: jax.Array | int = 0) -> Params:
    """`params` whose levels, if there are any, are a pool of just that one."""
    if params.levels is None:
        return params
    level = params.levels.get(level_id)
    return dataclasses.replace(params, levels=LevelPool(trees.index(level, None)))


@jit_with_env(static_argnums=0)
def begin(env: Environment, raw_key: jax.Array, params: Params) -> State:
    """The first state on the one level of `params`. `raw_key` is the replay's, `uint32[2]`."""
    return env.begin(key_at(raw_key, 0), 0, params, scripted=True)


@jit_with_env(static_argnums=0)
def advance(
    env: Environment, key: jax.Array, state: State, action: PyTree, params: Params
) -> tuple[State, Feedback]:
    """One tick."""
    return env.advance_or_freeze(key, state, action, params)


def key_at(raw_key: Any, step: ArrayLike) -> jax.Array:
    """The key of the start, at step 0, or of the tick that leads to that step."""
    return jax.random.fold_in(keys.typed(raw_key), step)
