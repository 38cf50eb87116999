"""The bases of wrappers that sit inside a Batch, and so may keep state for the length of an episode."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, ClassVar, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxenv.core import episodes
from jaxenv.core.environment import Environment
from jaxenv.core.overrides import COMPOSED
from jaxenv.core.specs import PyTree
from jaxenv.core.state import State
from jaxenv.core.timestep import Feedback
from jaxenv.kit import params_or_default, set_options, trees

W = TypeVar("W", bound="Wrapper")

_STATE_ARGUMENTS = {"state", "states", "before"}


class WrapperState(State):
    """The state of a StatefulWrapper. Subclass it to add fields, and make the first one with `around`."""

    inner: Any
    """The wrapped environment's state, whose `level`, `steps`, `done` and `scripted` this one repeats."""

    @classmethod
    def around(cls, inner: State, **own: Any) -> Self:
        """A state that holds `inner`, with the subclass's fields as keywords."""
        return cls(
            inner, level=inner.level, steps=inner.steps, done=inner.done, scripted=inner.scripted, **own
        )

    def with_inner(self, inner: State) -> Self:
        """This state after the wrapped one has moved on."""
        return self.replace(inner=inner, steps=inner.steps, done=inner.done)

    def picture(self) -> np.ndarray | None:
        return self.inner.picture()


def replace_throughout(state: State, **bookkeeping: jax.Array) -> Any:
    """A state with some of the core's fields changed, in it and in every state that it wraps."""
    if isinstance(state, WrapperState):
        state = state.replace(inner=replace_throughout(state.inner, **bookkeeping))
    return state.replace(**bookkeeping)


def _forwards_the_rest(cls: type[W]) -> type[W]:
    """Pass on to the wrapped environment each member of Environment that `cls` does not define."""
    for name, member in vars(Environment).items():
        is_forwardable = not name.startswith("_") and name not in COMPOSED
        if not is_forwardable or name in vars(cls):
            continue
        if inspect.isfunction(member):
            setattr(cls, name, _forwarded_method(member))
        else:
            setattr(cls, name, property(attrgetter(f"_wrapped.{name}")))
    return cls


def _forwarded_method(method: Callable[..., Any]) -> Callable[..., Any]:
    """The wrapped environment's method, called with its own states and with the default params filled in."""
    parameters = list(inspect.signature(method).parameters.values())[1:]
    positional = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]

    def forward(self: "Wrapper", *args: Any, **keywords: Any) -> Any:
        given = dict(zip(positional, args, strict=False)) | keywords
        for name in _STATE_ARGUMENTS & given.keys():
            given[name] = self.inner(given[name])
        if "params" in positional:
            given["params"] = params_or_default(self, given.get("params"))
        # By position, because the game may have other names for its arguments.
        leading = [given.pop(name) for name in positional]
        return getattr(self._wrapped, method.__name__)(*leading, **given)

    forward.__name__, forward.__doc__ = method.__name__, method.__doc__
    return forward


@_forwards_the_rest
@dataclass(frozen=True)
class Wrapper(Environment):
    """Behaves as `env` does, except in the members that a subclass overrides.

    Override `start`, `transition`, `observe` or any other member of Environment, and call `super()` for what
    the wrapped environment gives. The core settles the flags and rewards that your `transition` returns, so
    it may also end a player's episode.
    """

    env: Environment
    """The wrapped environment."""

    max_steps: int = field(init=False, default=1)
    """It is that of `env`."""

    params_options: ClassVar[tuple[str, ...]] = ("max_steps",)
    """The options that reach compiled code only through `params`, so that their values share that code."""

    for_callers_only: ClassVar[bool] = False
    """Whether it changes how or when the caller acts. The game's bots are then seated inside it."""

    def __post_init__(self) -> None:
        if not isinstance(self.env, Environment):
            raise TypeError(
                f"{type(self).__name__} wraps an Environment, as from jaxenv.make, not {self.env!r}"
            )
        set_options(self, max_steps=self.env.max_steps)
        super().__post_init__()

    def inner(self, state: Any) -> Any:
        """The state of `env` within this wrapper's state. They are the same unless the wrapper keeps one."""
        return state

    @property
    def _wrapped(self) -> Environment:
        """What is really played, which is `env` in every wrapper but Opponents."""
        return self.env

    @property
    def num_players(self) -> int:
        return self.env.num_players

    @property
    def observation_spec(self) -> PyTree:
        return self.env.observation_spec

    @property
    def action_spec(self) -> PyTree:
        return self.env.action_spec

    def start(self, key: jax.Array, level: Any, params: Any = None) -> Any:
        """The wrapped environment's first state. `level` is an id or a level itself, to be passed on."""
        return self._wrapped.begin(key, 0 if level is None else level, params_or_default(self, params))

    def transition(
        self, key: jax.Array, state: Any, action: PyTree, params: Any = None
    ) -> tuple[Any, Feedback]:
        """One step of the wrapped environment, with its step limit and its checks of the action."""
        return self._wrapped.advance(key, state, action, params_or_default(self, params))

    def observe(self, state: Any, params: Any = None) -> PyTree:
        return self._wrapped.observe(self.inner(state), params_or_default(self, params))

    def sanitize_action(self, state: Any, action: PyTree) -> tuple[Any, jax.Array]:
        """It passes the action on as it is, because the wrapped environment checks it."""
        return action, jnp.zeros(self.num_players, bool)

    def begin(self, key: jax.Array, level: Any, params: Any = None, scripted: ArrayLike = False) -> Any:
        params = params_or_default(self, params)
        if type(self).start is Wrapper.start:
            return self._wrapped.begin(key, level, params, scripted)
        state = self.start(key, level, params)
        if isinstance(self.unwrap(state), WrapperState):
            raise TypeError(f"{type(self).__name__} keeps a state, so it must subclass StatefulWrapper")
        state = replace_throughout(state, done=state.done, scripted=state.scripted | scripted)
        return trees.strongly_typed(state)

    def advance(self, key: jax.Array, state: Any, action: PyTree, params: Any = None) -> tuple[Any, Feedback]:
        params = params_or_default(self, params)
        has_own_transition = type(self).transition is not Wrapper.transition
        has_own_checks = type(self).sanitize_action is not Wrapper.sanitize_action
        if not (has_own_transition or has_own_checks):  # the wrapped environment has settled everything
            return self.transition(key, state, action, params)
        action, is_invalid = self.sanitize_action(state, action)
        after, feedback = self.transition(key, state, action, params)
        feedback = episodes.settled(self, feedback, state.done, is_invalid)
        done = state.done | feedback.terminated | feedback.truncated
        after = replace_throughout(after, steps=self.unwrap(after).steps, done=done)
        return trees.strongly_typed((after, feedback))


@dataclass(frozen=True)
class StatefulWrapper(Wrapper):
    """A wrapper that keeps a state of its own for the length of an episode.

    Its `start` returns `YourState.around(super().start(...), ...)`, where `YourState` is a WrapperState.
    Every other method gets that state, and `super()` takes it too.
    """

    def inner(self, state: WrapperState) -> Any:
        return state.inner

    def unwrap(self, state: Any) -> Any:
        """The game's own state. One that is that already stays as it is."""
        return super().unwrap(state) if isinstance(state, WrapperState) else state

    def transition(
        self, key: jax.Array, state: Any, action: PyTree, params: Any = None
    ) -> tuple[Any, Feedback]:
        """One step of the wrapped environment. The wrapper's own fields stay as they were."""
        inner, feedback = super().transition(key, state.inner, action, params)
        return state.with_inner(inner), feedback


def wrappers_of(env: Environment) -> Iterator[Wrapper]:
    """The wrappers round a game, from the outermost to the innermost."""
    while isinstance(env, Wrapper):
        yield env
        env = env.env


def find_wrapper(env: Environment, kind: type[W]) -> W | None:
    """The outermost wrapper of that kind."""
    return next((each for each in wrappers_of(env) if isinstance(each, kind)), None)
