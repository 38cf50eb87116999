"""Wrappers that play several ticks of a game in one step."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from jaxenv.core import trees
from jaxenv.core.errors import require_int
from jaxenv.core.slots import rarely, repeat_while
from jaxenv.core.timestep import Feedback
from jaxenv.core.wrapper import Wrapper


@dataclass(frozen=True)
class FrameSkip(Wrapper):
    """Repeats each action for `max_ticks` ticks, or until the episode ends.

    Rewards and the float leaves of `info` are summed, flags hold if they did on any tick, and the rest of
    `info` is that of the last tick. `info["ticks"]` counts them, as `max_steps` does.
    """

    max_ticks: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "max_ticks", require_int("max_ticks", self.max_ticks, 1))

    def _stops(self, state: Any) -> jax.Array:
        return state.done.all()

    def advance(self, key: jax.Array, state: Any, action: Any, params: Any = None) -> tuple[Any, Feedback]:
        params = self.params_or_default(params)

        def tick(carry: Any, key: jax.Array, action: Any, params: Any) -> Any:
            state, so_far, ticks, _ = carry
            state, feedback = self.env.advance(jax.random.fold_in(key, ticks), state, action, params)
            goes_on = (ticks + 1 < self.max_ticks) & ~self._stops(state)
            return state, jax.tree.map(_accumulate, so_far, feedback), ticks + 1, goes_on

        def tick_where_needed(carry: Any) -> Any:
            return rarely(carry[-1], tick, carry, key, action, params, one_in=4)

        nothing = trees.zeros_like(jax.eval_shape(self.env.advance, key, state, action, params)[1])
        start = state, nothing, jnp.int32(0), jnp.bool_(True)
        after, feedback, *_ = repeat_while(lambda carry: carry[-1], tick_where_needed, start, key, action)
        return after, feedback.replace(info={**feedback.info, "ticks": after.steps - state.steps})


@dataclass(frozen=True)
class SkipToDecision(FrameSkip):
    """Plays on until one of the caller's seats has something to decide, for at most `max_ticks`.

    The slowest slot sets the length of a batch's step, which is why there is a limit. Put it outside
    Opponents, so that they play the ticks between.
    """

    max_ticks: int = 16

    def _stops(self, state: Any) -> jax.Array:
        return state.done.all() | (self.needs_action(state) & ~state.done & ~state.scripted).any()


def _accumulate(total: jax.Array, new: jax.Array) -> jax.Array:
    if new.dtype == bool:
        return total | new
    return total + new if jnp.issubdtype(new.dtype, jnp.floating) else new
