"""The base of wrappers that sit inside a Batch, and so may keep state for the length of an episode."""

from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

import jax
import numpy as np

from jaxenv.core.environment import Environment, Mirror
from jaxenv.core.levels import LevelStore
from jaxenv.core.params import Params
from jaxenv.core.policies import Policy
from jaxenv.core.specs import PyTree
from jaxenv.core.state import State
from jaxenv.core.timestep import Feedback


class WrapperState(State):
    """The wrapped state, with its bookkeeping repeated. A wrapper with state of its own subclasses this."""

    inner: Any

    @classmethod
    def around(cls, inner: State, **own: Any) -> Self:
        return cls(
            inner, level=inner.level, steps=inner.steps, done=inner.done, scripted=inner.scripted, **own
        )

    def picture(self) -> np.ndarray | None:
        return self.inner.picture()


@dataclass(frozen=True)
class Wrapper(Environment):
    """Behaves as `env` does. A subclass overrides `begin` and `advance`, and `inner` if it adds state."""

    env: Environment
    max_steps: int = field(init=False, default=1)

    def __post_init__(self) -> None:
        if not isinstance(self.env, Environment):
            raise TypeError(
                f"{type(self).__name__} wraps an Environment, as from jaxenv.make, not {self.env!r}"
            )
        object.__setattr__(self, "max_steps", self.env.max_steps)
        super().__post_init__()

    def inner(self, state: Any) -> Any:
        """The state of `env` within this wrapper's state."""
        return state

    @property
    def unwrapped(self) -> Environment:
        return self.env.unwrapped

    def unwrap(self, state: Any) -> Any:
        return self.env.unwrap(self.inner(state))

    @property
    def version(self) -> int:  # type: ignore[override]
        return self.env.version

    @property
    def lazy_start(self) -> bool:  # type: ignore[override]
        return self.env.lazy_start

    @property
    def num_players(self) -> int:
        return self.env.num_players

    @property
    def teams(self) -> tuple[int, ...]:
        return self.env.teams

    @property
    def observation_spec(self) -> PyTree:
        return self.env.observation_spec

    @property
    def action_spec(self) -> PyTree:
        return self.env.action_spec

    @property
    def action_mask_spec(self) -> PyTree:
        return self.env.action_mask_spec

    @property
    def global_observation_spec(self) -> PyTree:
        return self.env.global_observation_spec

    @property
    def bots(self) -> dict[str, Policy]:
        return self.env.bots

    @property
    def level_store(self) -> LevelStore | None:
        return self.env.level_store

    def make_params(self) -> Params:
        return self.env.make_params()

    def begin(self, key: jax.Array, level: Any, params: Any = None, scripted: Any = False) -> Any:
        return self.env.begin(key, level, self.params_or_default(params), scripted)

    def advance(self, key: jax.Array, state: Any, action: Any, params: Any = None) -> tuple[Any, Feedback]:
        return self.env.advance(key, state, action, self.params_or_default(params))

    def start(self, key: jax.Array, level: Any, params: Any = None) -> Any:
        return self.begin(key, 0 if level is None else level, params)

    def transition(self, key: jax.Array, state: Any, action: Any, params: Any = None) -> tuple[Any, Feedback]:
        return self.advance(key, state, action, params)

    def observe(self, state: Any, params: Any = None) -> PyTree:
        return self.env.observe(self.inner(state), self.params_or_default(params))

    def observe_batch(self, states: Any, params: Any) -> PyTree:
        if type(self).observe is not Wrapper.observe:
            return super().observe_batch(states, params)
        return self.env.observe_batch(self.inner(states), params)

    def reobserve_batch(self, states: Any, params: Any, before: Any, obs: PyTree) -> PyTree:
        if type(self).observe is not Wrapper.observe or type(self).observe_batch is not Wrapper.observe_batch:
            return self.observe_batch(states, params)
        return self.env.reobserve_batch(self.inner(states), params, self.inner(before), obs)

    def action_mask(self, state: Any, params: Any = None) -> PyTree:
        return self.env.action_mask(self.inner(state), self.params_or_default(params))

    def action_mask_batch(self, states: Any, params: Any) -> PyTree:
        if type(self).action_mask is not Wrapper.action_mask:
            return super().action_mask_batch(states, params)
        return self.env.action_mask_batch(self.inner(states), params)

    def global_observation(self, state: Any, params: Any = None) -> PyTree:
        return self.env.global_observation(self.inner(state), self.params_or_default(params))

    def empty_seats(self, state: Any) -> jax.Array | None:
        return self.env.empty_seats(self.inner(state))

    def needs_action(self, state: Any) -> jax.Array:
        return self.env.needs_action(self.inner(state))

    def has_choice(self, state: Any) -> jax.Array:
        return self.env.has_choice(self.inner(state))

    @property
    def mirror(self) -> Mirror | None:
        return self.env.mirror

    def checked_action(self, action: Any, *env_axes: int) -> Any:
        return self.env.checked_action(action, *env_axes)

    def sample_masked(self, key: jax.Array, action_mask: PyTree) -> PyTree:
        return self.env.sample_masked(key, action_mask)

    def sample_masked_batch(self, keys: jax.Array, action_mask: PyTree) -> PyTree:
        return self.env.sample_masked_batch(keys, action_mask)

    def expand_observation(self, obs: PyTree) -> PyTree:
        return self.env.expand_observation(obs)

    def expand_mask(self, action_mask: PyTree) -> PyTree:
        return self.env.expand_mask(action_mask)

    def render(self, state: Any, **options: Any) -> np.ndarray:
        return self.env.render(self.inner(state), **options)


W = TypeVar("W", bound=Wrapper)


def find_wrapper(env: Environment, kind: type[W]) -> W | None:
    """The outermost wrapper of that kind."""
    while isinstance(env, Wrapper):
        if isinstance(env, kind):
            return env
        env = env.env
    return None
