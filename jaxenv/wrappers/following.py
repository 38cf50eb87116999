"""Letting a policy play through wrappers of its own, in a game that is played without them.

A policy that was trained on stacked frames or on other actions needs them wherever it is seated. So its
wrappers are built again round a stand-in, which plays nothing. It notes the action that reaches it, and
answers with what really happened.
"""

import copy
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import jax

from jaxenv.core.environment import Environment
from jaxenv.core.episodes import no_feedback
from jaxenv.core.specs import PyTree
from jaxenv.core.timestep import Feedback
from jaxenv.kit import set_options, trees
from jaxenv.wrappers.base import Wrapper, WrapperState, wrappers_of


@dataclass(frozen=True)
class Follower:
    """Keeps the state of a policy's own wrappers in step with an episode that is played without them."""

    wrapped: Environment
    """The game as the policy plays it."""

    played: Environment
    """The game as it is really played. Its innermost wrappers may be the same as those of `wrapped`."""

    def first_memory(self, key: jax.Array, played_state: Any, params: Any) -> PyTree:
        """What the policy's own wrappers keep at the start of an episode."""
        common_state = self._common_state(played_state)
        wrappers = self._round(_StandIn(self._common, common_state))
        state = wrappers.begin(key, common_state.level, params, common_state.scripted)
        return self._with_innermost(state, None)

    def state_of(self, memory: PyTree, played_state: Any) -> Any:
        """The state of `wrapped`."""
        return self._with_innermost(memory, self._common_state(played_state))

    def played_action(
        self, key: jax.Array, memory: PyTree, played_state: Any, action: Any, params: Any
    ) -> Any:
        """What the policy's own wrappers make of an `action` in their form. Both are `[player, ...]`."""
        common_state = self._common_state(played_state)
        stand_in = _StandIn(self._common, common_state, no_feedback(self._common, common_state, params))
        self._round(stand_in).advance(key, self.state_of(memory, played_state), action, params)
        if len(stand_in.actions) != 1:
            names = ", ".join(type(wrapper).__name__ for wrapper in self._own_wrappers)
            raise ValueError(f"A policy's wrappers must play one step for each of theirs, unlike {names}")
        return stand_in.actions[0]

    def next_memory(
        self,
        key: jax.Array,
        memory: PyTree,
        before: Any,
        action: Any,
        after: Any,
        feedback: Feedback,
        params: Any,
    ) -> PyTree:
        """What the policy's own wrappers keep after a step.

        Args:
            key: The one that `played_action` had, so that they draw alike.
            memory: What they kept before.
            before: The state of `played` before the step.
            action: The one that `played_action` had.
            after: The state of `played` after the step.
            feedback: What that step reported.
            params: The environment's.
        """
        wrappers = self._round(_StandIn(self._common, self._common_state(after), feedback))
        state, _ = wrappers.advance(key, self.state_of(memory, before), action, params)
        return trees.strongly_typed(self._with_innermost(state, None))

    @property
    def _num_common(self) -> int:
        """How many wrappers, from the game outward, the two have alike."""
        count = 0
        played = [each for each in wrappers_of(self.played) if not getattr(each, "plays_alike", False)]
        for own, other in zip(reversed(list(wrappers_of(self.wrapped))), reversed(played), strict=False):
            if _settings(own) != _settings(other):
                break
            count += 1
        return count

    @property
    def _own_wrappers(self) -> list[Wrapper]:
        wrappers = list(wrappers_of(self.wrapped))
        return wrappers[: len(wrappers) - self._num_common]

    @property
    def _common(self) -> Environment:
        return self._own_wrappers[-1].env if self._own_wrappers else self.wrapped

    def _common_state(self, played_state: Any) -> Any:
        while _depth(played_state) > sum(map(keeps_state, wrappers_of(self._common))):
            played_state = played_state.inner
        return played_state

    def _round(self, env: Environment) -> Environment:
        return rewrapped(env, self._own_wrappers)

    def _with_innermost(self, state: Any, common_state: Any) -> Any:
        """`state` with another state of the common part, or with None so that the game is not kept twice."""

        def replaced(state: Any, depth: int) -> Any:
            return state.replace(inner=replaced(state.inner, depth - 1)) if depth else common_state

        return replaced(state, sum(map(keeps_state, self._own_wrappers)))


def rewrapped(env: Environment, wrappers: Sequence[Wrapper]) -> Environment:
    """`env` inside copies of `wrappers`, which are listed from the outermost."""
    for wrapper in reversed(wrappers):
        inner, env = env, copy.copy(wrapper)
        set_options(env, env=inner, max_steps=inner.max_steps)
    return env


def _settings(wrapper: Wrapper) -> list[Any]:
    """What tells a wrapper from another, whatever the two wrap."""
    names = [each.name for each in dataclasses.fields(wrapper) if each.name not in ("env", "max_steps")]
    return [type(wrapper), *(getattr(wrapper, name) for name in names)]


def keeps_state(wrapper: Wrapper) -> bool:
    """Whether its state lies round that of what it wraps."""
    return type(wrapper).inner is not Wrapper.inner


def _depth(state: Any) -> int:
    return 1 + _depth(state.inner) if isinstance(state, WrapperState) else 0


@dataclass(frozen=True, eq=False)
class _StandIn(Wrapper):
    """Answers with a given state and feedback, and notes each action that it is asked to play."""

    state: Any
    feedback: Feedback | None = None
    actions: list[Any] = field(default_factory=list)

    def begin(self, key: jax.Array, level: Any, params: Any = None, scripted: Any = False) -> Any:
        return self.state

    def advance(self, key: jax.Array, state: Any, action: Any, params: Any = None) -> tuple[Any, Any]:
        self.actions.append(action)
        return self.state, self.feedback
