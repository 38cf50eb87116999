"""Scripted pistons."""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp

from jaxenv import Policy, StateView
from jaxenv.games.pistonball.config import piston_centres
from jaxenv.specs import PyTree


def _as_action(move: jax.Array, continuous: bool) -> jax.Array:
    """The action for a move of -1 (down), 0 or 1 (up)."""
    return move[None].astype(jnp.float32) if continuous else (move + 1).astype(jnp.int32)


@dataclass(frozen=True)
class Scripted(Policy):
    """Rises if it stands to the right of the ball, and otherwise sinks."""

    continuous: bool
    """The game's option, which says what form an action has."""

    views_state: ClassVar[bool] = True

    @jax.named_scope("scripted_bot")
    def act(
        self, params: PyTree, memory: PyTree, key: jax.Array, view: StateView
    ) -> tuple[jax.Array, PyTree]:
        centre = jnp.asarray(piston_centres(len(view.state.pistons)))[view.player]
        return _as_action(jnp.where(centre > view.state.ball.x, 1, -1), self.continuous), memory


@dataclass(frozen=True)
class Still(Policy):
    """Never moves."""

    continuous: bool
    """The game's option, which says what form an action has."""

    views_state: ClassVar[bool] = True  # so that no observation is built for it

    def act(
        self, params: PyTree, memory: PyTree, key: jax.Array, view: StateView
    ) -> tuple[jax.Array, PyTree]:
        return _as_action(jnp.int32(0), self.continuous), memory
