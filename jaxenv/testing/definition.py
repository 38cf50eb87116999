"""The checks that play nothing: of a game's fields, and of the types that its methods give."""

import dataclasses
import pickle
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core import sampling, specs
from jaxenv.core.batch import Batch
from jaxenv.core.environment import Environment
from jaxenv.core.params import Params
from jaxenv.core.specs import PyTree, Spec
from jaxenv.kit import trees
from jaxenv.kit.compiled import shared_options, stand_in
from jaxenv.testing.assertions import SLOTS, require, require_same_types


def check_definition(env: Environment) -> None:
    """An environment must compare by value, as `jit` needs, and describe itself with specs."""
    try:
        copy = pickle.loads(pickle.dumps(env))  # only bytes that were just made here
        equal = copy == env and hash(copy) == hash(env)
    except (TypeError, AttributeError, pickle.PicklingError) as error:
        raise AssertionError(f"An environment must be hashable and picklable: {error}") from error
    require(equal, "An environment must equal its copy, so its fields must compare by value")
    for field in dataclasses.fields(env):
        require(field.compare, f"The field {field.name} must count in comparisons, by which jit finds code")
    require(isinstance(env.version, int), "version must be an integer")
    require(len(env.teams) == env.num_players, "teams must have one entry for each player")
    for name in ("observation_spec", "action_spec", "action_mask_spec", "global_observation_spec"):
        for spec in jax.tree.leaves(getattr(env, name)):
            require(isinstance(spec, Spec), f"{name} must be a spec or a dict of specs, but holds {spec!r}")
    require([not spec.shared for spec in jax.tree.leaves(env.action_spec)], "An action cannot be shared")


def check_params_options(game: Environment, key: jax.Array, params: Params) -> None:
    """Traces the game without the options that it claims to read only through `params`."""
    names = shared_options(game)
    if not names:
        return
    blanked = stand_in(game)
    for name in names:
        require(name in vars(game), f"params_options names {name}, which is not an option")
        object.__setattr__(blanked, name, _Unread(name))

    def play(params: Params) -> Any:
        state = blanked.begin(key, 0, params)
        action = sampling.sample(blanked, key, blanked.action_mask(state, params))
        state, feedback = blanked.advance(key, state, action, params)
        return feedback, blanked.observe(state, params), blanked.global_observation(state, params)

    try:
        jax.eval_shape(play, params)
    except Exception as error:  # what an unusable value raises depends on what was done with it
        raise AssertionError(f"params_options must be read only through params: {error}") from error


class _Unread:
    """A value that nothing can be done with."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"the option {self.name}"

    def _refuse(self, *_: Any) -> Any:
        raise TypeError(f"the code reads {self}")

    __bool__ = __eq__ = __index__ = __float__ = _refuse
    __hash__ = object.__hash__


def check_types(env: Environment, key: jax.Array, params: Params, when: str) -> None:
    """Each method must give the shapes and dtypes that it promises. `when` ends the error's message."""
    players = env.num_players
    state = jax.eval_shape(env.begin, key, np.int32(0), params)

    def require_matches(method: Callable[..., PyTree], spec: PyTree) -> None:
        found = jax.eval_shape(lambda *args: trees.strongly_typed(method(*args)), state, params)
        expected = specs.abstract(spec, players)
        require_same_types(found, expected, f"{method.__name__} must match its spec {when}")

    require_matches(env.observe, env.observation_spec)
    require_matches(env.action_mask, env.action_mask_spec)
    require_matches(env.global_observation, env.global_observation_spec)

    action = specs.abstract(env.action_spec, players)
    after, feedback = jax.eval_shape(env.advance, key, state, action, params)
    require_same_types(after, state, f"transition must keep the state's types {when}")
    for path, leaf in jax.tree.leaves_with_path(feedback.info):
        is_scalar_or_per_player = leaf.ndim == 0 or leaf.shape[0] == players
        require(
            is_scalar_or_per_player, f"info{jax.tree_util.keystr(path)} must be a scalar or [player, ...]"
        )
    for leaf in jax.tree.leaves(state):
        is_key = jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
        require(not is_key, "A state must not hold a key; it is an argument")
    _check_batch_types(Batch(env, SLOTS), key, params, when)


def _check_batch_types(batch: Batch, key: jax.Array, params: Params, when: str) -> None:
    state, ts = jax.eval_shape(lambda key, params: batch.reset(key, params=params), key, params)
    action = jax.eval_shape(batch.sample_action, key, ts)
    expected = specs.abstract(batch.env.action_spec, batch.env.num_players, batch.num_envs)
    require_same_types(action, expected, f"sample_action must match its spec {when}")

    stepped = jax.eval_shape(
        lambda state, action, params: batch.step(state, action, params=params), state, action, params
    )
    require_same_types(stepped, (state, ts), f"A batch's step must return the types of its reset {when}")
