"""What the environment and its mock share."""

import abc
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple, Self

from jaxenv.compat.pysc2 import actions, features
from jaxenv.compat.pysc2.formats import AgentInterfaceFormat
from jaxenv.compat.pysc2.named_array import NamedDict


class StepType(IntEnum):
    FIRST = 0
    MID = 1
    LAST = 2


class TimeStep(NamedTuple):
    step_type: StepType
    reward: Any
    discount: Any
    observation: NamedDict

    def first(self) -> bool:
        return self.step_type == StepType.FIRST

    def mid(self) -> bool:
        return self.step_type == StepType.MID

    def last(self) -> bool:
        return self.step_type == StepType.LAST


class Base(abc.ABC):
    def __init__(self, formats: Sequence[AgentInterfaceFormat], raw_sizes: Sequence[tuple[int, int]]) -> None:
        self._formats, self._raw_sizes = formats, raw_sizes

    @abc.abstractmethod
    def reset(self) -> Sequence[TimeStep]: ...

    @abc.abstractmethod
    def step(self, actions: Sequence[Any], step_mul: int | None = None) -> Sequence[TimeStep]: ...

    def observation_spec(self) -> tuple[NamedDict, ...]:
        return tuple(map(features.observation_spec, self._formats))

    def action_spec(self) -> tuple[actions.ValidActions, ...]:
        return tuple(map(features.action_spec, self._formats, self._raw_sizes))

    def close(self) -> None:  # noqa: B027
        """The mock holds nothing to release."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _require_one_for_each_agent(self, actions: Sequence[Any]) -> None:
        if len(actions) != len(self._formats):
            raise ValueError(f"Expected {len(self._formats)} actions, received {len(actions)}.")
