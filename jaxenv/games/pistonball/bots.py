"""Scripted pistons."""

from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from jaxenv import Policy, StateView
from jaxenv.games.pistonball.config import piston_centres


def _as_action(move: jax.Array, continuous: bool) -> jax.Array:
    return move[None].astype(jnp.float32) if continuous else (move + 1).astype(jnp.int32)


@dataclass(frozen=True)
class Scripted(Policy):
    """Rises if it stands to the right of the ball, and otherwise sinks."""

    continuous: bool

    views_state: ClassVar[bool] = True

    def act(self, params: Any, memory: Any, key: jax.Array, view: StateView) -> tuple[jax.Array, Any]:
        centre = jnp.asarray(piston_centres(len(view.state.pistons)))[view.player]
        return _as_action(jnp.where(centre > view.state.ball.x, 1, -1), self.continuous), memory


@dataclass(frozen=True)
class Still(Policy):
    continuous: bool

    views_state: ClassVar[bool] = True  # so that no observation is built for it

    def act(self, params: Any, memory: Any, key: jax.Array, view: StateView) -> tuple[jax.Array, Any]:
        return _as_action(jnp.int32(0), self.continuous), memory
