"""Showing the last few observations at once."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.environment import Mirror
from jaxenv.core.params import Params
from jaxenv.core.specs import Box, Discrete, MultiDiscrete, PyTree, Spec
from jaxenv.core.state import State
from jaxenv.core.timestep import Feedback
from jaxenv.kit import params_or_default, require_bool, require_choice, require_int, set_options, trees
from jaxenv.wrappers.base import StatefulWrapper, WrapperState
from jaxenv.wrappers.observations import require_unpacked


class FrameStackState(WrapperState):
    """The state of FrameStack."""

    frames: tuple[PyTree, ...]
    """The last `num_frames` observations of the wrapped environment, oldest first."""


@dataclass(frozen=True)
class FrameStack(StatefulWrapper):
    """The last `num_frames` observations, oldest first, on a new first axis."""

    num_frames: int = 4
    """How many observations are shown, from 1 to 128."""

    _: KW_ONLY
    concatenate: bool = False
    """Whether a Box's frames lie side by side on its last axis instead, as in SuperSuit."""

    padding: str = "first"
    """What lies before an episode's start: copies of its "first" frame, or "zeros"."""

    def __post_init__(self) -> None:
        super().__post_init__()
        set_options(self, num_frames=require_int("num_frames", self.num_frames, 1, 128))
        require_choice("padding", self.padding, ("first", "zeros"))
        if require_bool("concatenate", self.concatenate):
            require_unpacked(self.env, self)

    @property
    def lazy_start(self) -> bool:  # type: ignore[override]
        return True  # a start now builds an observation

    @property
    def mirror(self) -> Mirror | None:
        return None if self.concatenate else self.env.mirror

    @property
    def observation_spec(self) -> PyTree:
        return jax.tree.map(self._stacked_spec, self.env.observation_spec)

    def start(self, key: jax.Array, level: Any, params: Params | None = None) -> FrameStackState:
        inner = super().start(key, level, params)
        frame = self._frame(inner, params)
        before = frame if self.padding == "first" else trees.zeros_like(frame)
        earlier = (before,) * (self.num_frames - 1)
        return FrameStackState.around(inner, frames=(*earlier, frame))

    def transition(
        self, key: jax.Array, state: FrameStackState, action: PyTree, params: Params | None = None
    ) -> tuple[FrameStackState, Feedback]:
        after, feedback = super().transition(key, state, action, params)
        newest = self._frame(after.inner, params)
        return after.replace(frames=(*state.frames[1:], newest)), feedback

    def observe(self, state: FrameStackState, params: Params | None = None) -> PyTree:
        return jax.tree.map(self._stacked, self.env.observation_spec, *state.frames)

    def observe_batch(self, states: FrameStackState, params: Params) -> PyTree:
        def stacked(spec: Spec, *frames: jax.Array) -> jax.Array:
            if not spec.shared:  # a state is [env, player, ...], and an observation [player, env, ...]
                frames = tuple(frame.swapaxes(0, 1) for frame in frames)
            return self._stacked(spec, *frames)

        return jax.tree.map(stacked, self.env.observation_spec, *states.frames)

    def _stacked(self, spec: Spec, *frames: jax.Array) -> jax.Array:
        """Selects between flat frames, which XLA does in one fast pass. Its concatenation takes several."""
        leading = frames[0].shape[: frames[0].ndim - len(spec.shape)]
        # The entries of one frame that stay together in the result.
        block = spec.shape[-1] if self._concatenates(spec) else math.prod(spec.shape)
        stack, *later = (frame.reshape(*leading, -1, 1, block) for frame in frames)
        places = np.arange(self.num_frames)[:, None]
        for place, frame in enumerate(later, 1):
            stack = jnp.where(places == place, frame, stack)
        return stack.reshape(*leading, *self._stacked_spec(spec).shape)

    def _frame(self, inner: State, params: Params | None) -> PyTree:
        return trees.strongly_typed(self.env.observe(inner, params_or_default(self, params)))

    def _concatenates(self, spec: Spec) -> bool:
        return self.concatenate and isinstance(spec, Box) and bool(spec.shape)

    def _stacked_spec(self, spec: Spec) -> Spec:
        if isinstance(spec, Discrete):
            return Discrete(spec.n, (self.num_frames, *spec.shape), shared=spec.shared)
        if isinstance(spec, MultiDiscrete):
            return MultiDiscrete(spec.sizes, (self.num_frames, *spec.grid), shared=spec.shared)
        low, high = spec.low, spec.high
        shape = (self.num_frames, *spec.shape)
        if self.padding == "zeros":
            low, high = np.minimum(low, 0), np.maximum(high, 0)
        if self._concatenates(spec):
            shape = (*spec.shape[:-1], self.num_frames * spec.shape[-1])
            low, high = self._side_by_side(low), self._side_by_side(high)
        return Box(low, high, shape, spec.dtype, shared=spec.shared, packed=spec.packed)

    def _side_by_side(self, bound: np.ndarray) -> np.ndarray:
        """A bound for concatenated frames. One that is the same along the last axis still broadcasts."""
        varies = bound.ndim > 0 and bound.shape[-1] > 1
        return np.tile(bound, self.num_frames) if varies else bound
