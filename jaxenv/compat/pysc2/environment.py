"""What the environment and its mock share."""

import abc
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple, Self, TypeAlias

from jaxenv.compat.pysc2 import actions, features
from jaxenv.compat.pysc2.actions import FunctionCall
from jaxenv.compat.pysc2.formats import AgentInterfaceFormat
from jaxenv.compat.pysc2.named_array import NamedDict

AgentAction: TypeAlias = FunctionCall | list[FunctionCall]
"""What one agent does on a step: a call, or a list of calls in order. PySC2's own class will do."""


class StepType(IntEnum):
    """Where in its episode a TimeStep lies."""

    FIRST = 0
    MID = 1
    LAST = 2


class TimeStep(NamedTuple):
    """What one agent gets from a reset or a step."""

    step_type: StepType
    """Whether it is the episode's first, its last, or one between."""

    reward: float
    """The change in the score, and 0 on the first step."""

    discount: float
    """The weight of later rewards. It is 0 on the first step, and when the map ends the episode."""

    observation: NamedDict
    """The entries of `observation_spec`, by key or as attributes."""

    def first(self) -> bool:
        """Whether it opens an episode."""
        return self.step_type == StepType.FIRST

    def mid(self) -> bool:
        """Whether it neither opens nor ends an episode."""
        return self.step_type == StepType.MID

    def last(self) -> bool:
        """Whether it ends an episode."""
        return self.step_type == StepType.LAST


class Base(abc.ABC):
    """An environment with PySC2's interface. As a context manager, it closes on exit.

    Args:
        formats: What each agent observes, and how it acts.
        raw_sizes: For each agent, the map's width and height in the raw resolution.
    """

    def __init__(self, formats: Sequence[AgentInterfaceFormat], raw_sizes: Sequence[tuple[int, int]]) -> None:
        self._formats = formats
        self._raw_sizes = raw_sizes

    @abc.abstractmethod
    def reset(self) -> Sequence[TimeStep]:
        """Start an episode, and give each agent's first TimeStep."""

    @abc.abstractmethod
    def step(self, actions: Sequence[AgentAction], step_mul: int | None = None) -> Sequence[TimeStep]:
        """Play one of `actions` for each agent, and then `step_mul` game loops."""

    def observation_spec(self) -> tuple[NamedDict, ...]:
        """For each agent, the shape of each entry of its observation. A 0 is a length that varies."""
        return tuple(map(features.observation_spec, self._formats))

    def action_spec(self) -> tuple[actions.ValidActions, ...]:
        """For each agent, its functions and the sizes of their arguments."""
        return tuple(map(features.action_spec, self._formats, self._raw_sizes))

    def close(self) -> None:  # noqa: B027
        """The mock holds nothing to release."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _require_one_for_each_agent(self, actions: Sequence[object]) -> None:
        if len(actions) != len(self._formats):
            raise ValueError(f"Expected {len(self._formats)} actions, received {len(actions)}.")
