"""Showing the last few observations at once."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.environment import Mirror
from jaxenv.core.specs import Box, Discrete, MultiDiscrete, PyTree, Spec
from jaxenv.core.timestep import Feedback
from jaxenv.kit import params_or_default, require_bool, require_choice, require_int, trees
from jaxenv.wrappers.base import StatefulWrapper, WrapperState
from jaxenv.wrappers.observations import require_unpacked


class FrameStackState(WrapperState):
    frames: tuple[PyTree, ...]  # observations, oldest first


@dataclass(frozen=True)
class FrameStack(StatefulWrapper):
    """The last `num_frames` observations, oldest first, on a new first axis.

    With `concatenate`, a Box's frames lie side by side on its last axis instead, as in SuperSuit. Before an
    episode's start lie copies of its first frame, or with `padding="zeros"` blank ones.
    """

    num_frames: int = 4
    _: KW_ONLY
    concatenate: bool = False
    padding: str = "first"

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "num_frames", require_int("num_frames", self.num_frames, 1, 128))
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

    def start(self, key: jax.Array, level: Any, params: Any = None) -> FrameStackState:
        inner = super().start(key, level, params)
        frame = self._frame(inner, params)
        before = frame if self.padding == "first" else trees.zeros_like(frame)
        return FrameStackState.around(inner, frames=(*[before] * (self.num_frames - 1), frame))

    def transition(
        self, key: jax.Array, state: FrameStackState, action: Any, params: Any = None
    ) -> tuple[FrameStackState, Feedback]:
        after, feedback = super().transition(key, state, action, params)
        return after.replace(frames=(*state.frames[1:], self._frame(after.inner, params))), feedback

    def observe(self, state: FrameStackState, params: Any = None) -> PyTree:
        return jax.tree.map(self._stacked, self.env.observation_spec, *state.frames)

    def observe_batch(self, states: FrameStackState, params: Any) -> PyTree:
        def stacked(spec: Spec, *frames: jax.Array) -> jax.Array:
            return self._stacked(spec, *(frame if spec.shared else frame.swapaxes(0, 1) for frame in frames))

        return jax.tree.map(stacked, self.env.observation_spec, *states.frames)

    def _stacked(self, spec: Spec, *frames: jax.Array) -> jax.Array:
        """Selects between flat frames, which XLA does in one fast pass. Its concatenation takes several."""
        leading = frames[0].shape[: frames[0].ndim - len(spec.shape)]
        run = spec.shape[-1] if self._concatenates(spec) else math.prod(spec.shape)
        stack, *later = (frame.reshape(*leading, -1, 1, run) for frame in frames)
        for place, frame in enumerate(later, 1):
            stack = jnp.where(np.arange(self.num_frames)[:, None] == place, frame, stack)
        return stack.reshape(*leading, *self._stacked_spec(spec).shape)

    def _frame(self, inner: Any, params: Any) -> PyTree:
        return trees.strongly_typed(self.env.observe(inner, params_or_default(self, params)))

    def _concatenates(self, spec: Spec) -> bool:
        return self.concatenate and isinstance(spec, Box) and bool(spec.shape)

    def _stacked_spec(self, spec: Spec) -> Spec:
        if isinstance(spec, Discrete):
            return Discrete(spec.n, (self.num_frames, *spec.shape), shared=spec.shared)
        if isinstance(spec, MultiDiscrete):
            return MultiDiscrete(spec.sizes, (self.num_frames, *spec.grid), shared=spec.shared)
        low, high, shape = spec.low, spec.high, (self.num_frames, *spec.shape)
        if self.padding == "zeros":
            low, high = np.minimum(low, 0), np.maximum(high, 0)
        if self._concatenates(spec):
            shape = (*spec.shape[:-1], self.num_frames * spec.shape[-1])
            low, high = (np.tile(b, self.num_frames) if b.shape[-1:] > (1,) else b for b in (low, high))
        return Box(low, high, shape, spec.dtype, shared=spec.shared, packed=spec.packed)
