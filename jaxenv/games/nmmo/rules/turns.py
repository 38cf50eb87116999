"""Actions that the original plays one after another, played in a few parallel rounds with the same result."""

from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.games.nmmo.config.constants import NOBODY
from jaxenv.games.nmmo.state.geometry import Ints
from jaxenv.kit import on_accelerator, put, repeat_while, take

T = TypeVar("T")

_NEVER = np.int32(2**31 - 1)


class Round(NamedTuple):
    """Actions of which no two touch the same thing."""

    acts: jax.Array
    """`bool[actor]`. The actor's action is played in this round."""

    target: jax.Array
    """`int32[actor]`. What each action is aimed at, whether or not it is played now."""

    def at_targets(self, done: jax.Array) -> jax.Array:
        """`int32[actor]`: who aimed one of the actions in `done` at each actor, or NOBODY."""
        actors = jnp.arange(len(done), dtype=jnp.int32)
        return put(jnp.full_like(actors, NOBODY), self.target, actors, done)


def in_rounds(
    more: Callable[[T], jax.Array], play: Callable[[T], T], carry: T, *inputs: Any, at_once: int
) -> T:
    """Apply `play` to `carry` while `more` holds. It must change nothing once `more` is false.

    Args:
      more: Whether another round is needed.
      play: One round.
      carry: What the rounds change.
      inputs: The arrays that the rounds read, as for `repeat_while`.
      at_once: The rounds between two tests on an accelerator, where each test waits for the host.
    """

    def several(carry: T) -> T:
        return lax.fori_loop(0, at_once, lambda _, each: play(each), carry)

    return repeat_while(more, several if on_accelerator() and at_once > 1 else play, carry, *inputs)


class _Queue(NamedTuple, Generic[T]):
    waiting: jax.Array  # bool[actor]; its action has yet to be played
    carry: T


def in_turn(
    wants: jax.Array,
    turn: Ints,
    target: jax.Array,
    play: Callable[[T, Round], tuple[T, jax.Array | bool]],
    carry: T,
    origin: jax.Array | None = None,
    num_objects: int | None = None,
    at_once: int = 1,
) -> T:
    """Play each action once no earlier one that touches its actor or its target is left.

    Args:
      wants: `bool[actor]`. The actor has an action.
      turn: `int32[actor]`. They all differ, and the lowest acts first.
      target: `int32[actor]`. The other actor that each action touches.
      play: It plays one Round on the carry, and also says which actions that wait could still succeed.
      carry: What the actions change.
      origin: `int32[actor]`. With it, an action touches the objects `origin` and `target`, such as two tiles,
        in place of two actors.
      num_objects: The number of those objects.
      at_once: As for `in_rounds`.

    Returns:
      The carry after all the actions.
    """

    def next_round(queue: _Queue[T]) -> _Queue[T]:
        own = jnp.where(queue.waiting, turn, _NEVER)
        # For each actor or object, the earliest turn that waits to touch it.
        earliest = own if origin is None else jnp.full(num_objects, _NEVER).at[origin].min(own)
        earliest = earliest.at[target].min(own, mode="drop", wrap_negative_indices=False)
        is_next_at_origin = (earliest if origin is None else earliest[origin]) == turn
        is_next_at_target = take(earliest, target) == turn
        acts = queue.waiting & is_next_at_origin & is_next_at_target
        carry, possible = play(queue.carry, Round(acts, target))
        return _Queue(queue.waiting & ~acts & possible, carry)

    def any_waits(queue: _Queue[T]) -> jax.Array:
        return queue.waiting.any()

    return in_rounds(any_waits, next_round, _Queue(wants, carry), turn, target, at_once=at_once).carry
