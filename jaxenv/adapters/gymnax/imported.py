"""A gymnax environment as one of our games."""

import uuid
from dataclasses import dataclass, field
from functools import cached_property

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
from jaxenv.kit import require_choice, set_options, trees

_ENDING_INFO = ("terminated", "truncated", "final_observation")  # the core reports these in its own way


class GymnaxState(State):
    """One episode of a gymnax environment."""

    inner: environment.EnvState
    """gymnax's state."""

    obs: PyTree
    """The latest observation, without a player axis. It is kept, as it may be random or follow the action."""


class GymnaxParams(Params):
    """The parameters of a gymnax environment."""

    inner: environment.EnvParams
    """gymnax's parameters. `max_steps` overrides their `max_steps_in_episode`."""


@dataclass(frozen=True)
class _Source:
    """gymnax's objects compare by identity, and a game must equal its copies."""

    token: str
    env: environment.Environment = field(compare=False, repr=False)
    params: environment.EnvParams = field(compare=False, repr=False)


@dataclass(frozen=True, init=False)
class FromGymnax(Environment[GymnaxState, GymnaxParams]):
    """A gymnax environment as a game for one player.

    Observations keep their real shapes and dtypes and have no bounds, because gymnax's spaces often differ
    from what it returns. Of its `info`, the scalars are kept.

    Args:
        env: A gymnax id or environment.
        params: Its parameters. By default they are its `default_params`.
        max_steps: The ticks after which an episode is truncated. By default `params` says.
    """

    source: _Source
    """The gymnax environment and its parameters."""

    num_players = 1
    """A gymnax environment has one agent."""

    def __init__(
        self,
        env: environment.Environment | str,
        params: environment.EnvParams | None = None,
        *,
        max_steps: int | None = None,
    ) -> None:
        id_says_all = isinstance(env, str) and params is None
        token = str(env) if id_says_all else uuid.uuid4().hex
        if isinstance(env, str):
            require_choice("gymnax environment", env, gymnax.registered_envs)
            gymnax_env, _ = gymnax.make(env)
        else:
            gymnax_env = env
        if params is None:
            params = gymnax_env.default_params
        if max_steps is None:
            max_steps = int(params.max_steps_in_episode)
        set_options(self, source=_Source(token, gymnax_env, params), max_steps=max_steps)
        self.__post_init__()

    @cached_property
    def observation_spec(self) -> PyTree:
        """Unbounded Boxes, in the shapes and dtypes that the environment really returns."""
        with jax.enable_x64(False):
            obs = jax.eval_shape(lambda: self.source.env.reset(jax.random.key(0), self.source.params)[0])
        return jax.tree.map(_unbounded, obs)

    @cached_property
    def action_spec(self) -> PyTree:
        """gymnax's action space, as a spec."""
        with jax.ensure_compile_time_eval():
            return _to_spec(self.source.env.action_space(self.source.params))

    def make_params(self) -> GymnaxParams:
        """gymnax's parameters, as arrays."""
        with jax.enable_x64(False):
            return GymnaxParams(trees.strongly_typed(self.source.params))

    def start(self, key: jax.Array, level: None, params: GymnaxParams) -> GymnaxState:
        """The state that gymnax's `reset` gives. There are no levels."""
        obs, inner = self.source.env.reset(key, _inner_params(params))
        return GymnaxState(inner, self._in_spec(obs))

    def transition(
        self, key: jax.Array, state: GymnaxState, action: PyTree, params: GymnaxParams
    ) -> tuple[GymnaxState, Feedback]:
        """One of gymnax's steps, with an `action` whose leaves are `[1, ...]`."""
        env = self.source.env
        inner_params = _inner_params(params)
        action = trees.index(action, 0)
        has_plain_step = getattr(type(env), "step", None) is environment.Environment.step
        if has_plain_step:  # it would compute a reset on every call, so go round it
            obs, inner, reward, terminated, info = env.step_env(key, state.inner, action, inner_params)
            truncated = env.is_truncated(inner, inner_params)
        else:
            _, inner, reward, terminated, truncated, info = env.step(key, state.inner, action, inner_params)
            obs = info["final_observation"]

        # A state is a loop's carry, so it must keep its dtypes.
        inner = jax.tree.map(lambda old, new: jnp.asarray(new, old.dtype), state.inner, inner)
        scalars = {name: value for name, value in info.items() if getattr(value, "shape", None) == ()}
        feedback = Feedback(
            reward=jnp.reshape(reward, ()),
            terminated=jnp.any(terminated),
            truncated=jnp.any(truncated),
            info={name: value for name, value in scalars.items() if name not in _ENDING_INFO},
        )
        return GymnaxState(inner, self._in_spec(obs)), feedback

    def observe(self, state: GymnaxState, params: GymnaxParams | None = None) -> PyTree:
        """The observation that `state` keeps, as `[1, ...]`."""
        return trees.index(state.obs, None)

    def _in_spec(self, obs: PyTree) -> PyTree:
        return jax.tree.map(lambda spec, leaf: jnp.asarray(leaf, spec.dtype), self.observation_spec, obs)


def _inner_params(params: GymnaxParams) -> environment.EnvParams:
    return params.inner.replace(max_steps_in_episode=params.max_steps)


def _unbounded(leaf: jax.ShapeDtypeStruct) -> specs.Box:
    if leaf.dtype == bool:
        return specs.Box(False, True, leaf.shape, bool)
    if jnp.issubdtype(leaf.dtype, jnp.integer):
        return specs.Box(np.iinfo(leaf.dtype).min, np.iinfo(leaf.dtype).max, leaf.shape, leaf.dtype)
    return specs.Box(-np.inf, np.inf, leaf.shape, leaf.dtype)


def _to_spec(space: spaces.Space) -> PyTree:
    if isinstance(space, spaces.Discrete):
        return specs.Discrete(int(space.n))
    if isinstance(space, spaces.Box):
        return specs.Box(space.low, space.high, np.atleast_1d(space.shape).tolist(), space.dtype)
    if isinstance(space, spaces.Dict):
        return {name: _to_spec(part) for name, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map(_to_spec, space.spaces))
    raise TypeError(f"An action space must be one of gymnax's own, not a {type(space).__name__}")
