"""Checking a function's arguments on the host."""

from collections.abc import Sequence
from enum import Enum
from typing import Any

import numpy as np

from jaxenv.games.sc2.config.functions import Function, function_table
from jaxenv.games.sc2.rules.interface import CHOICES, Interface
from jaxenv.kit import unknown


class OutOfRangeError(ValueError, IndexError):
    """PySC2 raises the one or the other, depending on the argument."""


def function_named(name: object, raw: bool) -> Function:
    """The function of the feature interface, or the `raw` one, with this id, or this name in any case."""
    table = function_table(raw)
    if isinstance(name, str):
        by_name = {function.name.lower(): function for function in table}
        if name.strip().lower() not in by_name:
            message = unknown("function", name, [function.name for function in table])
            raise ValueError(f"Invalid function id: {name}. {message.partition(' Choose')[0]}")
        return by_name[name.strip().lower()]
    if isinstance(name, bool) or not isinstance(name, int | np.integer) or not 0 <= name < len(table):
        raise OutOfRangeError(f"Invalid function id: {name!r}. The ids run from 0 to {len(table) - 1}.")
    return table[name]


def numbers(function: Function, name: str, value: object) -> np.ndarray:
    """The `value` of the argument `name` as a flat array. It may hold names, and fractions are floored."""
    choices = CHOICES.get(name)

    def number(entry: object) -> object:
        if isinstance(entry, str) and isinstance(choices, tuple) and entry in choices:
            return choices.index(entry)
        return entry.value if isinstance(entry, Enum) else entry

    entries = np.asarray([number(entry) for entry in np.ravel(np.array(value, object))])
    if entries.dtype.kind not in "biuf" or not np.isfinite(entries).all():
        names = f", or one of {', '.join(choices)}" if isinstance(choices, tuple) else ""
        raise ValueError(f"Argument {name} of {_title(function)} must be numbers{names}, not {value!r:.80}")
    return np.floor(entries) if entries.dtype.kind == "f" else entries.astype(np.int64)


def require_available(function: Function, available: object) -> None:
    """Raise PySC2's error for a function that is not `available`."""
    if not available:
        raise ValueError(f"Function {_title(function)} is currently not available")


def require_count(function: Function, arguments: Any) -> None:
    """Raise PySC2's error unless there are as many `arguments` as the function takes."""
    if not hasattr(arguments, "__len__") or len(arguments) != len(function.arguments):
        raise ValueError(
            f"Wrong number of arguments for function: {_title(function)} takes "
            f"({', '.join(function.arguments)}), got: {arguments!r:.200}"
        )


def require_within(function: Function, name: str, values: Sequence[float], sizes: Sequence[int]) -> None:
    """Raise PySC2's error unless the argument `name` has one value for each of `sizes`, and below it."""
    got = f"{name} has sizes {list(sizes)!r:.40}, got: {values!r:.80}"
    if len(values) != len(sizes):
        raise ValueError(f"Wrong number of values for argument of {_title(function)}: {got}")
    if not all(0 <= value < size for value, size in zip(values, sizes, strict=True)):
        raise OutOfRangeError(f"Argument is out of range for {_title(function)}: {got}")


def packed(interface: Interface, function: Function, arguments: Any) -> Any:
    """One player's action for a function and its arguments. Raw units are named by rows of `raw_units`."""
    require_count(function, arguments)
    if function not in interface.functions:
        raise ValueError(f"{_title(function)} is not among this environment's functions")
    call = np.zeros(interface.call_spec.shape, np.int32)
    units = np.zeros(interface.scenario.size, np.int32)
    call[0] = interface.functions.index(function)
    for name, value in zip(function.arguments, arguments, strict=True):
        values = numbers(function, name, value)
        sizes = (len(units),) * len(values) if name == "unit_tags" else interface.sizes[name]
        require_within(function, name, values.tolist(), sizes)
        if name == "unit_tags":
            units[values.astype(int)] = 1
        else:
            call[interface.columns[name]] = values
    return {"call": call, "units": units} if isinstance(interface.spec, dict) else call


def _title(function: Function) -> str:
    return f"{function.id}/{function.name}"
