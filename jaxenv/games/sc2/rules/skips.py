"""Leaving out a stage of the rules on the many game loops on which no slot needs it."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jaxenv.games.sc2.state import SC2State
from jaxenv.kit import on_accelerator, repeat_while, trees


def if_any_slot(
    is_needed: jax.Array, stage: Callable[[SC2State], SC2State], state: SC2State, *inputs: Any
) -> SC2State:
    """`stage(state)`, which must change nothing unless it `is_needed`. A CPU skips it if no slot needs it.

    Unlike `rarely`, it gathers no slots, which for a whole state would cost as much as a cheap stage does.

    Args:
        is_needed: `bool[]`.
        stage: From a state to the next.
        state: The state before it.
        inputs: The other arrays that the stage reads.
    """
    if on_accelerator():
        return stage(state)

    # A loop of at most one turn works in place, where a `cond` would copy the state.
    def once(carry: tuple[jax.Array, SC2State]) -> tuple[jax.Array, SC2State]:
        is_due, state = carry
        return jnp.zeros_like(is_due), stage(state)

    first = trees.strongly_typed((is_needed, state))
    return repeat_while(lambda carry: carry[0], once, first, *inputs)[1]
