"""Checking actions on the host, where a bad one can raise before any state changes."""

from collections.abc import Callable, Collection, Mapping
from enum import Enum
from typing import Any

import jax
import numpy as np

from jaxenv.core.specs import PyTree, Spec
from jaxenv.kit import unknown


def require_names(actions: Any, needed: Collection[str], known: Collection[str]) -> None:
    """For a dict of actions by agent."""
    if not isinstance(actions, Mapping):
        raise ValueError(f"actions must be a dict by agent, such as {next(iter(needed))!r}")
    for name in actions.keys() - set(known):
        raise ValueError(unknown("agent", name, known))
    if missing := [name for name in needed if name not in actions]:
        raise ValueError(f"actions lacks {missing}; it needs all of {list(needed)}")


def checked_rows(
    specs: PyTree, actions: Any, counts: np.ndarray, name_row: Callable[[int], str], batched: bool = True
) -> PyTree:
    """One action for each row, as arrays of the specs' dtypes.

    Rows for which `counts` is false are not checked and become the no-op. Unless `batched`, `actions` is that
    of a single row, without its axis.
    """
    whose = "" if batched else f"{name_row(0)}: "

    def check(path: str, spec: PyTree, value: Any) -> PyTree:
        if isinstance(spec, Spec):
            values = _numbers(whose + path, value, (*counts.shape * batched, *spec.shape))
            return _in_range(path, spec, values if batched else values[None], counts, name_row)
        names = spec.keys() if isinstance(spec, dict) else range(len(spec))
        given = (
            value
            if isinstance(value, dict)
            else dict(enumerate(value))
            if isinstance(value, tuple | list)
            else {}
        )
        for name in given.keys() - names:
            raise ValueError(whose + unknown(f"part of {path}", name, names))
        if missing := [name for name in names if name not in given]:
            raise ValueError(f"{whose}{path} lacks {missing}; it needs all of {list(names)}")
        parts = {name: check(f"{path}[{name!r}]", spec[name], given[name]) for name in names}
        return parts if isinstance(spec, dict) else type(spec)(parts.values())

    return check("action", specs, actions)


def checked_leaf(spec: Spec, value: Any, who: str, path: str) -> np.ndarray:
    """One player's value of one part of an action."""
    return _in_range(
        path, spec, _numbers(f"{who}: {path}", value, spec.shape)[None], np.ones(1, bool), lambda _: who
    )[0]


def _numbers(path: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    if not isinstance(value, np.ndarray | jax.Array) or value.dtype == object:
        value = value.tolist() if isinstance(value, np.ndarray) else value
        value = jax.tree.map(lambda entry: entry.value if isinstance(entry, Enum) else entry, value)
    try:
        values = np.asarray(value)
    except ValueError:
        raise ValueError(f"{path} must have shape {shape}, but its rows differ in length") from None
    if values.shape != shape:
        raise ValueError(f"{path} must have shape {shape}, not {values.shape}")
    if not np.can_cast(values.dtype, np.float64):
        raise ValueError(f"{path} must hold numbers, not {value!r:.80}")
    return values


def _in_range(
    path: str, spec: Spec, values: np.ndarray, counts: np.ndarray, name_row: Callable[[int], str]
) -> np.ndarray:
    if not counts.all():
        values = np.where(counts.reshape(-1, *[1] * len(spec.shape)), values, spec.noop)
    continuous = np.issubdtype(spec.dtype, np.floating)
    valid = np.isfinite(values) if continuous else spec.in_range(values)
    if not continuous and values.dtype.kind not in "biu":
        valid &= values == np.floor(values)
    if not valid.all():
        row, *entry = np.argwhere(~valid)[0].tolist()
        low, high = (np.broadcast_to(bound, spec.shape)[tuple(entry)] for bound in (spec.low, spec.high))
        raise ValueError(
            f"{name_row(row)}: {path}{entry or ''} is {values[(row, *entry)]}, but must be "
            f"{'a finite number' if continuous else 'a whole number'} from {low} to {high}"
        )
    return (np.clip(values, spec.low, spec.high) if continuous else values).astype(spec.dtype)
