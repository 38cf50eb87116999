"""Actions that the original plays one after another, played in a few parallel rounds with the same result."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.grids import put, take
from jaxenv.core.slots import repeat_while
from jaxenv.games.nmmo.config import NOBODY

T = TypeVar("T")

_NEVER = np.int32(2**31 - 1)


class Round(NamedTuple):
    """Actions of which no two touch the same thing."""

    acts: jax.Array  # bool[actor]
    target: jax.Array  # int32[actor]

    def at_targets(self, done: jax.Array) -> jax.Array:
        """`int32[actor]`: who aimed one of the actions in `done` at each actor, or NOBODY."""
        actors = jnp.arange(len(done), dtype=jnp.int32)
        return put(jnp.full_like(actors, NOBODY), self.target, actors, done)


def in_turn(
    wants: jax.Array,
    turn: Any,
    target: jax.Array,
    play: Callable[[T, Round], tuple[T, Any]],
    carry: T,
    origin: jax.Array | None = None,
    things: int | None = None,
) -> T:
    """Play each action once no earlier one that touches its actor or its target is left.

    `play` also says which of the actions that wait could still succeed. With `origin`, the actions touch two
    of so many `things` in place of two actors.
    """

    def next_round(waiting_and_carry: tuple[jax.Array, T]) -> tuple[jax.Array, T]:
        waiting, carry = waiting_and_carry
        own = jnp.where(waiting, turn, _NEVER)
        first = own if origin is None else jnp.full(things, _NEVER).at[origin].min(own)
        first = first.at[target].min(own, mode="drop", wrap_negative_indices=False)
        acts = (
            waiting & ((first if origin is None else first[origin]) == turn) & (take(first, target) == turn)
        )
        carry, possible = play(carry, Round(acts, target))
        return waiting & ~acts & possible, carry

    return repeat_while(lambda both: both[0].any(), next_round, (wants, carry), turn, target)[1]
