"""Checking actions on the host, where a bad one can raise before any state changes."""

from collections.abc import Callable, Collection, Mapping
from enum import Enum
from typing import Any

import jax
import numpy as np

from jaxenv.core.actions import sanitize
from jaxenv.core.environment import Environment
from jaxenv.core.specs import PyTree, Spec
from jaxenv.kit import jit_with_env, unknown


def require_names(actions: object, needed: Collection[str], known: Collection[str]) -> None:
    """Raise unless `actions` is a dict by agent that has all the `needed` agents, and only `known` ones."""
    if not isinstance(actions, Mapping):
        raise ValueError(f"actions must be a dict by agent, such as {next(iter(needed))!r}")
    if strangers := actions.keys() - set(known):
        raise ValueError(unknown("agent", strangers.pop(), known))
    if missing := [name for name in needed if name not in actions]:
        raise ValueError(f"actions lacks {missing}; it needs all of {list(needed)}")


def checked_rows(
    specs: PyTree, actions: PyTree, active: np.ndarray, name_row: Callable[[int], str], batched: bool = True
) -> PyTree:
    """The rows' actions, as arrays `[row, ...]` of the specs' dtypes. Continuous values are clipped.

    Args:
        specs: One player's action spec.
        actions: What the caller gave, with leaves `[row, ...]`.
        active: `bool[row]`. The other rows are not checked, and become the no-op.
        name_row: What an error calls the row with a given index.
        batched: If false, there is a single row, and `actions` lacks its axis.
    """
    prefix = "" if batched else f"{name_row(0)}: "

    def check(path: str, spec: PyTree, value: PyTree) -> PyTree:
        if isinstance(spec, Spec):
            if batched:
                values = _numbers(path, value, (*active.shape, *spec.shape))
            else:
                values = _numbers(prefix + path, value, spec.shape)[None]
            return _in_range(path, spec, values, active, name_row)

        names = spec.keys() if isinstance(spec, dict) else range(len(spec))
        given = _parts_by_name(value)
        if strangers := given.keys() - names:
            raise ValueError(prefix + unknown(f"part of {path}", strangers.pop(), names))
        if missing := [name for name in names if name not in given]:
            raise ValueError(f"{prefix}{path} lacks {missing}; it needs all of {list(names)}")
        parts = {name: check(f"{path}[{name!r}]", spec[name], given[name]) for name in names}
        return parts if isinstance(spec, dict) else type(spec)(parts.values())

    return check("action", specs, actions)


def checked_on_device(env: Environment, action: PyTree, active: np.ndarray) -> PyTree | None:
    """`checked_rows` for JAX arrays, of which only the verdict comes to the host.

    It gives None for anything else and for a bad action, for which `checked_rows` has the message.
    """
    specs = jax.tree.leaves(env.action_spec)
    structure: Any = jax.tree.structure(env.action_spec)
    leaves = jax.tree.leaves(action)

    def fits(spec: Spec, leaf: object) -> bool:
        shape = len(active), *spec.shape
        return isinstance(leaf, jax.Array) and leaf.shape == shape and leaf.dtype == spec.dtype

    if structure != jax.tree.structure(action) or not all(map(fits, specs, leaves)):
        return None
    action, is_bad = _sanitized(env, action, active)
    return None if is_bad else action


@jit_with_env(static_argnums=0)
def _sanitized(env: Environment, action: PyTree, active: jax.Array) -> tuple[PyTree, jax.Array]:
    action, invalid = sanitize(env.action_spec, action, ignored=~active)
    return action, (invalid & active).any()


def checked_leaf(spec: Spec, value: object, who: str, path: str) -> np.ndarray:
    """One player's `value` of one part of an action. Errors call the player `who`, and the part `path`."""
    one_row = _numbers(f"{who}: {path}", value, spec.shape)[None]
    return _in_range(path, spec, one_row, np.ones(1, bool), lambda _: who)[0]


def _parts_by_name(value: object) -> dict[Any, PyTree]:
    """The entries of a dict, or those of a sequence by position. Anything else has no parts."""
    if isinstance(value, dict):
        return value
    if isinstance(value, tuple | list):
        return dict(enumerate(value))
    return {}


def _numbers(path: str, value: object, shape: tuple[int, ...]) -> np.ndarray:
    """`value` as an array of numbers of that shape. An enum member stands for its value."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.tolist()
    if not isinstance(value, np.ndarray | jax.Array):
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
    path: str, spec: Spec, values: np.ndarray, active: np.ndarray, name_row: Callable[[int], str]
) -> np.ndarray:
    """`values`, which are `[row, ...]`, in the spec's dtype. It raises at the first that is not valid."""
    if not active.all():
        is_active = active.reshape(-1, *[1] * len(spec.shape))
        values = np.where(is_active, values, spec.noop)

    is_continuous = np.issubdtype(spec.dtype, np.floating)
    valid = np.isfinite(values) if is_continuous else spec.in_range(values)
    may_hold_fractions = values.dtype.kind not in "biu"  # neither bool, int nor unsigned int
    if may_hold_fractions and not is_continuous:
        valid &= values == np.floor(values)

    if not valid.all():
        row, *entry = np.argwhere(~valid)[0].tolist()
        low = np.broadcast_to(spec.low, spec.shape)[tuple(entry)]
        high = np.broadcast_to(spec.high, spec.shape)[tuple(entry)]
        expected = "a finite number" if is_continuous else "a whole number"
        raise ValueError(
            f"{name_row(row)}: {path}{entry or ''} is {values[(row, *entry)]}, but must be "
            f"{expected} from {low} to {high}"
        )
    if is_continuous:
        values = np.clip(values, spec.low, spec.high)
    return values.astype(spec.dtype)
