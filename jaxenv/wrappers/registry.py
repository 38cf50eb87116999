"""Wrappers by the names that a config's `[[wrappers]]` gives them."""

from collections.abc import Callable
from typing import Any

from jaxenv.core.named import Registry
from jaxenv.wrappers.actions import StickyActions
from jaxenv.wrappers.frame_stack import FrameStack
from jaxenv.wrappers.normalizers import NormalizeObservation, NormalizeReward
from jaxenv.wrappers.observations import AgentIndicator, Cast, Expand, Flatten, Grayscale, Rescale, Resize
from jaxenv.wrappers.rewards import ClipReward, TeamReward, ZeroSumReward

# These wrap a Batch, and the others an Environment.
NORMALIZERS = {"normalize_observation": NormalizeObservation, "normalize_reward": NormalizeReward}

WRAPPERS = Registry(
    "wrapper",
    "wrapper",
    {
        "agent_indicator": AgentIndicator,
        "cast": Cast,
        "clip_reward": ClipReward,
        "expand": Expand,
        "flatten": Flatten,
        "frame_stack": FrameStack,
        "grayscale": Grayscale,
        "rescale": Rescale,
        "resize": Resize,
        "sticky_actions": StickyActions,
        "team_reward": TeamReward,
        "zero_sum_reward": ZeroSumReward,
        **NORMALIZERS,
    },
)


def register_wrapper(name: str, factory: Callable[..., Any]) -> None:
    """Add a wrapper that a config can name in `[[wrappers]]`.

    Args:
        name: Small letters, digits and `_`.
        factory: Usually the wrapper's class. It takes an Environment and the table's other keys, and
            returns a Wrapper round that environment.
    """
    WRAPPERS.add(name, factory)
