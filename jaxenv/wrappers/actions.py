"""Wrappers that change what the caller's actions are, or which of them is played."""

import abc
from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from jaxenv.core import actions
from jaxenv.core.environment import Environment
from jaxenv.core.inner_actions import checked_action
from jaxenv.core.params import Params
from jaxenv.core.specs import PyTree
from jaxenv.core.state import State
from jaxenv.core.timestep import Feedback
from jaxenv.kit import require_number, trees
from jaxenv.wrappers.base import StatefulWrapper, Wrapper, WrapperState


@dataclass(frozen=True)
class ActionWrapper(Wrapper):
    """Gives the caller other actions. A subclass gives `action_spec` and `convert`.

    Its mask allows everything, unless the subclass also gives `action_mask`. The game's bots still play the
    game's own actions.
    """

    for_callers_only: ClassVar[bool] = True

    # The wrapped environment's own would describe the wrong actions.
    action_mask = Environment.action_mask
    action_mask_spec = Environment.action_mask_spec
    expand_mask = Environment.expand_mask
    mirror = Environment.mirror
    sanitize_action = Environment.sanitize_action

    @property
    @abc.abstractmethod
    def action_spec(self) -> PyTree:
        """One player's action, as the caller gives it."""

    @abc.abstractmethod
    def convert(self, action: PyTree, state: Any) -> PyTree:
        """The wrapped environment's action, `[player, ...]`.

        Args:
            action: The caller's, `[player, ...]`. One that was out of range is already the spec's no-op.
            state: The game's own state, before the step.
        """

    def transition(
        self, key: jax.Array, state: State, action: PyTree, params: Params | None = None
    ) -> tuple[Any, Feedback]:
        converted = self.convert(action, self.unwrap(state))
        try:
            converted = checked_action(self.env, converted)  # a wrong shape might broadcast
        except (ValueError, TypeError) as error:
            raise type(error)(f"{type(self).__name__}.convert gave a wrong action: {error}") from None
        return super().transition(key, state, converted, params)


class StickyState(WrapperState):
    """The state of StickyActions."""

    last_action: PyTree
    """What was played on the last step, with leaves `[player, ...]`."""

    has_acted: jax.Array
    """`bool[]`; false until the episode's first step."""


@dataclass(frozen=True)
class StickyActions(StatefulWrapper):
    """With `probability`, drawn for each of the caller's players, the action last played is played again.

    An episode's first action never sticks.
    """

    probability: float = 0.25
    """The chance, from 0 to 1, that a player's action sticks on a step."""

    for_callers_only: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("probability", self.probability, 0, 1)

    def start(self, key: jax.Array, level: Any, params: Params | None = None) -> StickyState:
        noop = actions.noop_action(self.action_spec, self.num_players)
        inner = super().start(key, level, params)
        return StickyState.around(inner, last_action=noop, has_acted=jnp.bool_(False))

    def transition(
        self, key: jax.Array, state: StickyState, action: PyTree, params: Params | None = None
    ) -> tuple[StickyState, Feedback]:
        if jax.tree.structure(action) != jax.tree.structure(state.last_action):  # type: ignore[operator]
            raise ValueError("StickyActions can repeat only an action in action_spec, not an inner action")
        game_key, stick_key = jax.random.split(key)
        draws = jax.random.uniform(stick_key, (self.num_players,), jnp.float32)
        is_callers = ~state.done & ~state.scripted
        sticks = state.has_acted & (draws < self.probability) & is_callers

        clean, is_invalid = actions.sanitize(self.action_spec, action, state.done)
        # The game gets the action unchecked, because it may turn less than all of a bad one into the no-op.
        given = jax.tree.map(lambda spec, leaf: actions.narrowed(leaf, spec.dtype), self.action_spec, action)
        played = trees.select(sticks, state.last_action, given)
        remembered = trees.select(sticks, state.last_action, clean)

        after, feedback = super().transition(game_key, state, played, params)
        was_hidden = sticks & is_invalid  # the game never saw that action
        is_invalid = feedback.info["invalid_action"] | was_hidden
        after = after.replace(last_action=remembered, has_acted=jnp.bool_(True))
        return after, feedback.with_info(invalid_action=is_invalid)
