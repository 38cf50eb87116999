"""The kinds of value that a config's keys take."""

from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    TypeAdapter,
)

from jaxenv.core.named import hashable
from jaxenv.training.schedules import Schedule, checked_points


class Table(BaseModel):
    """One table of a config file."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    def __hash__(self) -> int:
        """Tables are static arguments of `jit`, and pydantic cannot hash one that holds a dict."""
        return hash(self.model_dump_json())


def folded(value: Any) -> Any:
    """A word without its spaces and capitals."""
    return value.strip().lower() if isinstance(value, str) else value


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _as_tuple(value: Any) -> Any:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


WHOLE = BeforeValidator(_whole)  # so that 1e6 is a number of steps
FOLDED = BeforeValidator(folded)
LISTED = BeforeValidator(_as_tuple)  # so that one entry needs no brackets

Name: TypeAlias = Annotated[str, FOLDED]
Count: TypeAlias = Annotated[int, Field(ge=1, le=2**24), WHOLE]
Size: TypeAlias = Annotated[int, Field(ge=1, le=2**14), WHOLE]
Few: TypeAlias = Annotated[int, Field(ge=0, le=64), WHOLE]
Steps: TypeAlias = Annotated[int, Field(ge=1, le=2**62), WHOLE]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]
Weight: TypeAlias = Annotated[float, Field(ge=0)]
Positive: TypeAlias = Annotated[float, Field(gt=0)]


def _checker(kind: Any) -> Callable[[Any], Any]:
    return TypeAdapter(kind, config=ConfigDict(strict=True, allow_inf_nan=False)).validate_python


def _scheduled(number: Any, at_a_point: Any) -> PlainValidator:
    """Accepts a value of the type `number`, or a schedule whose values have the type `at_a_point`."""
    checked_number, checked_value = _checker(number), _checker(at_a_point)

    def checked(given: Any) -> Schedule:
        is_schedule = isinstance(given, list | tuple)
        return checked_points(given, checked_value) if is_schedule else checked_number(given)

    return PlainValidator(checked)


def _checked_array(value: Any) -> Any:
    entries = np.array(value, dtype=object).ravel()
    if not all(isinstance(entry, int | float) and np.isfinite(float(entry)) for entry in entries):
        raise ValueError(f"{value!r:.80} is not a finite number, or an array of them")
    return hashable(value)


def _checked_param(given: Any) -> Schedule:
    """A value that is not a schedule becomes one with a single point."""
    is_schedule = isinstance(given, list | tuple) and any(isinstance(each, list | tuple) for each in given)
    return checked_points(given if is_schedule else [(0, given)], _checked_array)


_AS_IT_IS = PlainSerializer(lambda value: value)

ScheduledWeight: TypeAlias = Annotated[Schedule, _scheduled(Weight, Weight), _AS_IT_IS]
ScheduledShare: TypeAlias = Annotated[Schedule, _scheduled(Share, Share), _AS_IT_IS]
ScheduledRate: TypeAlias = Annotated[Schedule, _scheduled(Positive, Weight), _AS_IT_IS]
ScheduledParam: TypeAlias = Annotated[Schedule, PlainValidator(_checked_param), _AS_IT_IS]
