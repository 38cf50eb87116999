"""Wrappers that play several ticks of a game in one step."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.core.params import Params
from jaxenv.core.specs import PyTree
from jaxenv.core.state import State
from jaxenv.core.timestep import Feedback
from jaxenv.kit import (
    materialize_on_cpu,
    params_or_default,
    rarely,
    repeat_while,
    require_int,
    set_options,
    trees,
)
from jaxenv.wrappers.base import Wrapper


class _Progress(NamedTuple):
    """How far a step has got."""

    state: State
    feedback: Feedback  # of its ticks so far
    ticks: jax.Array  # int32[]
    goes_on: jax.Array  # bool[]


@dataclass(frozen=True)
class FrameSkip(Wrapper):
    """Repeats each action for `max_ticks` ticks, or until the episode ends.

    Rewards are summed, and `info` is joined as the game's Feedback says. `info["ticks"]` counts the ticks, as
    `max_steps` does.
    """

    max_ticks: int = 4
    """The most ticks of one step."""

    discount: float | None = field(default=None, kw_only=True)
    """For each tick. With it, `info["discounted_reward"]` is the sum as of the first tick."""

    for_callers_only: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        set_options(self, max_ticks=require_int("max_ticks", self.max_ticks, 1))
        if self.discount is not None and not 0 <= self.discount <= 1:
            raise ValueError(f"discount must be from 0 to 1, not {self.discount}")

    def interrupts(self, state: Any) -> jax.Array:
        """`bool[player]`: who would be asked again at this state of `env`, however few ticks have passed."""
        return jnp.zeros(self.num_players, bool)

    def transition(
        self, key: jax.Array, state: State, action: PyTree, params: Params | None = None
    ) -> tuple[Any, Feedback]:
        params = params_or_default(self, params)

        def tick(so_far: _Progress, key: jax.Array, action: PyTree, params: Params) -> _Progress:
            state, feedback = self._tick(key, so_far.state, action, params, so_far.ticks)
            ticks = so_far.ticks + 1
            is_callers = ~state.done & ~state.scripted
            caller_is_asked = (self.interrupts(state) & is_callers).any()
            has_ticks_left = ticks < self.max_ticks
            is_over = state.done.all()
            goes_on = has_ticks_left & ~is_over & ~caller_is_asked
            return _Progress(state, so_far.feedback.followed_by(feedback), ticks, goes_on)

        def tick_where_needed(so_far: _Progress) -> _Progress:
            return rarely(so_far.goes_on, tick, so_far, key, action, params, one_in=4, accelerator_one_in=1)

        action = materialize_on_cpu(action)  # or it would be transposed again on every tick
        _, feedback_shapes = jax.eval_shape(self._tick, key, state, action, params, 0)
        start = _Progress(
            state, trees.zeros_like(feedback_shapes), ticks=jnp.int32(0), goes_on=jnp.bool_(True)
        )
        end = repeat_while(lambda so_far: so_far.goes_on, tick_where_needed, start, key, action)
        return end.state, end.feedback.with_info(ticks=end.state.steps - state.steps)

    def _tick(
        self, key: jax.Array, state: State, action: PyTree, params: Params, ticks: jax.Array | int
    ) -> tuple[Any, Feedback]:
        state, feedback = self.env.advance(jax.random.fold_in(key, ticks), state, action, params)
        if self.discount is None:
            return state, feedback
        discounted = feedback.reward * jnp.float32(self.discount) ** ticks
        return state, feedback.with_info(discounted_reward=discounted)


@dataclass(frozen=True)
class SkipToDecision(FrameSkip):
    """Plays on until one of the caller's seats has something to decide, for at most `max_ticks`.

    The slowest slot sets the length of a batch's step, which is why there is a limit.
    """

    max_ticks: int = 16
    """The most ticks of one step."""

    skip_forced: bool = field(default=False, kw_only=True)
    """Whether it also plays on while the mask allows nothing but the no-op."""

    def interrupts(self, state: Any) -> jax.Array:
        return self.has_choice(state) if self.skip_forced else self.needs_action(state)
