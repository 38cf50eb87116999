"""Wrappers that stay inside `jit`. The normalisers wrap a Batch, and the others an Environment."""

from jaxenv.wrappers.actions import ActionWrapper, StickyActions
from jaxenv.wrappers.frame_stack import FrameStack
from jaxenv.wrappers.normalizers import Moments, NormalizeObservation, NormalizeReward
from jaxenv.wrappers.observations import (
    AgentIndicator,
    Cast,
    Expand,
    Flatten,
    Grayscale,
    ObservationWrapper,
    Rescale,
    Resize,
)
from jaxenv.wrappers.rewards import ClipReward, RewardWrapper, TeamReward, ZeroSumReward

__all__ = [
    "ActionWrapper",
    "AgentIndicator",
    "Cast",
    "ClipReward",
    "Expand",
    "Flatten",
    "FrameStack",
    "Grayscale",
    "Moments",
    "NormalizeObservation",
    "NormalizeReward",
    "ObservationWrapper",
    "Rescale",
    "Resize",
    "RewardWrapper",
    "StickyActions",
    "TeamReward",
    "ZeroSumReward",
]
