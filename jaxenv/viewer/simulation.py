"""Playing a game from a replay's key and actions, which recording and playback must do alike."""

import dataclasses
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core import actions
from jaxenv.core.environment import Environment
from jaxenv.core.inner_actions import HasInnerActions, MixedAction
from jaxenv.core.levels import LevelPool
from jaxenv.core.specs import PyTree
from jaxenv.core.timestep import Feedback
from jaxenv.kit import jit_with_env, trees


class Moment(NamedTuple):
    """A replay after some number of steps."""

    state: Any
    returns: np.ndarray  # float32[player]
    outcome: np.ndarray  # int32[player]; +1, -1, or 0 for a draw or no result yet

    @classmethod
    def at_start(cls, state: Any) -> Self:
        return cls(state, np.zeros(state.done.shape, np.float32), np.zeros(state.done.shape, np.int32))

    def after(self, state: Any, feedback: Feedback) -> "Moment":
        """The next moment. A player keeps the first outcome that it gets."""
        outcome = np.where(self.outcome, self.outcome, feedback.info.get("outcome", 0))
        return Moment(state, self.returns + np.asarray(feedback.reward), outcome.astype(np.int32))


class Sparse(NamedTuple):
    """The non-zero entries of one leaf of the action, over a whole episode."""

    places: np.ndarray  # int64[entry]; ascending, into the flattened [step, ...]
    value: np.ndarray  # [entry]

    @classmethod
    def of_step(cls, leaf: jax.Array, step: int) -> Self:
        flat = np.ravel(jax.device_get(leaf))
        return cls(np.flatnonzero(flat) + step * flat.size, flat[flat != 0])

    def at_step(self, step: int, shape: jax.ShapeDtypeStruct) -> np.ndarray:
        flat = np.zeros(shape.size, shape.dtype)
        entries = slice(*np.searchsorted(self.places, [step * flat.size, (step + 1) * flat.size]))
        flat[self.places[entries] - step * flat.size] = self.value[entries]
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


def with_one_level(params: Any, level_id: Any = 0) -> Any:
    """`params` whose levels, if there are any, are a pool of just that one."""
    if params.levels is None:
        return params
    return dataclasses.replace(params, levels=LevelPool(trees.index(params.levels.get(level_id), None)))


@jit_with_env(static_argnums=0)
def begin(env: Environment, raw_key: Any, params: Any) -> Any:
    return env.begin(_key_at(raw_key, 0), 0, params, scripted=True)


@jit_with_env(static_argnums=0)
def advance(env: Environment, raw_key: Any, state: Any, action: Any, params: Any) -> tuple[Any, Feedback]:
    return env.advance_or_freeze(_key_at(raw_key, state.steps + 1), state, action, params)


def _key_at(raw_key: Any, step: Any) -> jax.Array:
    return jax.random.fold_in(jax.random.wrap_key_data(raw_key, impl="threefry2x32"), step)
