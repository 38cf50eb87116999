"""Repeating actions at random."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from jaxenv.core import actions, trees
from jaxenv.core.errors import require_number
from jaxenv.core.specs import PyTree
from jaxenv.core.timestep import Feedback
from jaxenv.core.wrapper import Wrapper, WrapperState


class StickyState(WrapperState):
    last_action: PyTree  # [player, ...]; what was played
    has_acted: jax.Array  # bool[]


@dataclass(frozen=True)
class StickyActions(Wrapper):
    """With `probability`, drawn for each player, the action last played is played again.

    An episode's first action never sticks. Outside Opponents it affects only the caller's seats.
    """

    probability: float = 0.25

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("probability", self.probability, 0, 1)

    def inner(self, state: StickyState) -> Any:
        return state.inner

    def begin(self, key: jax.Array, level: Any, params: Any = None, scripted: Any = False) -> StickyState:
        noop = actions.noop_action(self.action_spec, self.num_players)
        inner = super().begin(key, level, params, scripted)
        return StickyState.around(inner, last_action=noop, has_acted=jnp.bool_(False))

    def advance(
        self, key: jax.Array, state: StickyState, action: Any, params: Any = None
    ) -> tuple[StickyState, Feedback]:
        if len({jax.tree.structure(each) for each in (action, state.last_action)}) > 1:
            raise ValueError("StickyActions cannot repeat a bot's inner action; put it outside Opponents")
        game_key, stick_key = jax.random.split(key)
        draws = jax.random.uniform(stick_key, (self.num_players,), jnp.float32)
        sticks = state.has_acted & (draws < self.probability) & ~state.done & ~state.scripted
        clean, invalid = actions.sanitize(self.action_spec, action, state.done)
        # The game gets the action unchecked, because it may turn less than all of a bad one into the no-op.
        given = jax.tree.map(lambda spec, leaf: actions.narrowed(leaf, spec.dtype), self.action_spec, action)
        played, remembered = (trees.select(sticks, state.last_action, each) for each in (given, clean))
        inner, feedback = super().advance(game_key, state.inner, played, params)
        info = {**feedback.info, "invalid_action": feedback.info["invalid_action"] | sticks & invalid}
        after = StickyState.around(inner, last_action=remembered, has_acted=jnp.bool_(True))
        return after, feedback.replace(info=info)
