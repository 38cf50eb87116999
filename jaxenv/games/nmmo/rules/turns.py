"""Actions that the original plays one after another, played in a few parallel rounds with the same result."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.games.nmmo.config import NOBODY
from jaxenv.kit import on_accelerator, put, repeat_while, take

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


def in_rounds(
    more: Callable[[T], jax.Array], play: Callable[[T], T], carry: T, *inputs: Any, at_once: int
) -> T:
    """`repeat_while`. An accelerator waits for the host at each test, so it tests every `at_once` rounds."""

    def several(carry: T) -> T:
        return lax.fori_loop(0, at_once, lambda _, each: play(each), carry)

    return repeat_while(more, several if on_accelerator() and at_once > 1 else play, carry, *inputs)


def in_turn(
    wants: jax.Array,
    turn: Any,
    target: jax.Array,
    play: Callable[[T, Round], tuple[T, Any]],
    carry: T,
    origin: jax.Array | None = None,
    things: int | None = None,
    at_once: int = 1,
) -> T:
    """Play each action once no earlier one that touches its actor or its target is left.

    `play` also says which of the actions that wait could still succeed. With `origin`, the actions touch two
    of so many `things` in place of two actors. `at_once` is that of `in_rounds`.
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

    return in_rounds(lambda both: both[0].any(), next_round, (wants, carry), turn, target, at_once=at_once)[1]
