"""Wrappers that play several ticks of a game in one step."""

from dataclasses import dataclass, field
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
    `info` is that of the last tick. `info["ticks"]` counts them, as `max_steps` does. With a
    `discount` for each tick, `info["discounted_reward"]` is the sum as of the first tick.
    """

    max_ticks: int = 4
    discount: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "max_ticks", require_int("max_ticks", self.max_ticks, 1))
        if self.discount is not None and not 0 <= self.discount <= 1:
            raise ValueError(f"discount must be from 0 to 1, not {self.discount}")

    def interrupts(self, state: Any) -> jax.Array:
        """`bool[player]`: who would be asked again at this state of `env`, however few ticks have passed."""
        return jnp.zeros(self.num_players, bool)

    def _tick(self, key: jax.Array, state: Any, action: Any, params: Any, ticks: Any) -> tuple[Any, Feedback]:
        state, feedback = self.env.advance(jax.random.fold_in(key, ticks), state, action, params)
        if self.discount is None:
            return state, feedback
        discounted = feedback.reward * jnp.float32(self.discount) ** ticks
        return state, feedback.replace(info={**feedback.info, "discounted_reward": discounted})

    def advance(self, key: jax.Array, state: Any, action: Any, params: Any = None) -> tuple[Any, Feedback]:
        params = self.params_or_default(params)

        def tick(carry: Any, key: jax.Array, action: Any, params: Any) -> Any:
            state, so_far, ticks, _ = carry
            state, feedback = self._tick(key, state, action, params, ticks)
            asked = (self.interrupts(state) & ~state.done & ~state.scripted).any()
            goes_on = (ticks + 1 < self.max_ticks) & ~state.done.all() & ~asked
            return state, jax.tree.map(_accumulate, so_far, feedback), ticks + 1, goes_on

        def tick_where_needed(carry: Any) -> Any:
            return rarely(carry[-1], tick, carry, key, action, params, one_in=4, accelerator_one_in=1)

        nothing = trees.zeros_like(jax.eval_shape(self._tick, key, state, action, params, 0)[1])
        start = state, nothing, jnp.int32(0), jnp.bool_(True)
        after, feedback, *_ = repeat_while(lambda carry: carry[-1], tick_where_needed, start, key, action)
        return after, feedback.replace(info={**feedback.info, "ticks": after.steps - state.steps})


@dataclass(frozen=True)
class SkipToDecision(FrameSkip):
    """Plays on until one of the caller's seats has something to decide, for at most `max_ticks`.

    The slowest slot sets the length of a batch's step, which is why there is a limit. Put it outside
    Opponents, so that they play the ticks between. `skip_forced` also plays on while the mask allows nothing
    but the no-op.
    """

    max_ticks: int = 16
    skip_forced: bool = field(default=False, kw_only=True)

    def interrupts(self, state: Any) -> jax.Array:
        return self.has_choice(state) if self.skip_forced else self.needs_action(state)


def _accumulate(total: jax.Array, new: jax.Array) -> jax.Array:
    if new.dtype == bool:
        return total | new
    return total + new if jnp.issubdtype(new.dtype, jnp.floating) else new
