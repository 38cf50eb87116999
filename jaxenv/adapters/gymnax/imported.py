"""A gymnax environment as one of our games."""

import uuid
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import gymnax
import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import environment, spaces

from jaxenv.core import specs
from jaxenv.core.environment import Environment
from jaxenv.core.params import Params
from jaxenv.core.specs import PyTree
from jaxenv.core.state import State
from jaxenv.core.timestep import Feedback
from jaxenv.kit import require_choice, trees


class GymnaxState(State):
    inner: Any  # gymnax's state
    obs: PyTree  # kept, because it may be random or depend on the action


class GymnaxParams(Params):
    inner: Any  # gymnax's parameters; `max_steps` overrides their `max_steps_in_episode`


@dataclass(frozen=True)
class _Source:
    """gymnax's objects compare by identity, and a game must equal its copies."""

    token: str
    env: Any = field(compare=False, repr=False)
    params: Any = field(compare=False, repr=False)


@dataclass(frozen=True, init=False)
class FromGymnax(Environment):
    """A game for one player, from a gymnax id or environment, and optionally its parameters.

    Observations keep their real shapes and dtypes and have no bounds, because gymnax's spaces often differ
    from what it returns. Of its `info`, the scalars are kept.
    """

    source: _Source

    num_players = 1

    def __init__(self, env: Any, params: Any = None, *, max_steps: int | None = None) -> None:
        token = env if isinstance(env, str) and params is None else uuid.uuid4().hex
        if isinstance(env, str):
            require_choice("gymnax environment", env, gymnax.registered_envs)
            env = gymnax.make(env)[0]
        params = env.default_params if params is None else params
        object.__setattr__(self, "source", _Source(token, env, params))
        object.__setattr__(
            self, "max_steps", int(params.max_steps_in_episode) if max_steps is None else max_steps
        )
        self.__post_init__()

    @cached_property
    def observation_spec(self) -> PyTree:
        with jax.enable_x64(False):
            obs = jax.eval_shape(lambda: self.source.env.reset(jax.random.key(0), self.source.params)[0])
        return jax.tree.map(_unbounded, obs)

    @cached_property
    def action_spec(self) -> PyTree:
        with jax.ensure_compile_time_eval():
            return _to_spec(self.source.env.action_space(self.source.params))

    def make_params(self) -> GymnaxParams:
        with jax.enable_x64(False):
            return GymnaxParams(trees.strongly_typed(self.source.params))

    def start(self, key: jax.Array, level: None, params: GymnaxParams) -> GymnaxState:
        obs, inner = self.source.env.reset(key, _inner_params(params))
        return GymnaxState(inner, self._in_spec(obs))

    def transition(
        self, key: jax.Array, state: GymnaxState, action: PyTree, params: GymnaxParams
    ) -> tuple[GymnaxState, Feedback]:
        env, inner_params = self.source.env, _inner_params(params)
        arguments = key, state.inner, trees.index(action, 0), inner_params
        if getattr(type(env), "step", None) is environment.Environment.step:  # which resets on every call
            obs, inner, reward, terminated, info = env.step_env(*arguments)
            truncated = env.is_truncated(inner, inner_params)
        else:
            _, inner, reward, terminated, truncated, info = env.step(*arguments)
            obs = info["final_observation"]
        inner = jax.tree.map(lambda old, new: jnp.asarray(new, old.dtype), state.inner, inner)
        figures = {
            name: value
            for name, value in info.items()
            if name not in ("terminated", "truncated", "final_observation")
            and getattr(value, "shape", None) == ()
        }
        feedback = Feedback(jnp.reshape(reward, ()), jnp.any(terminated), jnp.any(truncated), figures)
        return GymnaxState(inner, self._in_spec(obs)), feedback

    def observe(self, state: GymnaxState, params: Any = None) -> PyTree:
        return trees.index(state.obs, None)

    def _in_spec(self, obs: PyTree) -> PyTree:
        return jax.tree.map(lambda spec, leaf: jnp.asarray(leaf, spec.dtype), self.observation_spec, obs)


def _inner_params(params: GymnaxParams) -> Any:
    return params.inner.replace(max_steps_in_episode=params.max_steps)


def _unbounded(leaf: jax.ShapeDtypeStruct) -> specs.Box:
    if leaf.dtype == bool:
        return specs.Box(False, True, leaf.shape, bool)
    if jnp.issubdtype(leaf.dtype, jnp.integer):
        return specs.Box(np.iinfo(leaf.dtype).min, np.iinfo(leaf.dtype).max, leaf.shape, leaf.dtype)
    return specs.Box(-np.inf, np.inf, leaf.shape, leaf.dtype)


def _to_spec(space: Any) -> PyTree:
    if isinstance(space, spaces.Discrete):
        return specs.Discrete(int(space.n))
    if isinstance(space, spaces.Box):
        return specs.Box(space.low, space.high, np.atleast_1d(space.shape).tolist(), space.dtype)
    if isinstance(space, spaces.Dict):
        return {name: _to_spec(part) for name, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map(_to_spec, space.spaces))
    raise TypeError(f"An action space must be one of gymnax's own, not a {type(space).__name__}")
