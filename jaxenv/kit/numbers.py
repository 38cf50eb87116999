"""Checking a number or an array that is to take another's place, on the host or while tracing."""

import math
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.kit.errors import require_bool, require_int, require_number

Limits: TypeAlias = tuple[float, float]
"""The lowest and the highest value, both included."""


def checked_like(
    model: jax.Array | np.ndarray | np.generic, what: str, value: Any, limits: Limits | None
) -> jax.Array:
    """`value` with the dtype and shape of `model`, if that loses nothing and it is within `limits`.

    A traced value cannot be read, so it is clamped to those limits instead.

    Args:
        model: The array whose place `value` is to take.
        what: Its name, for the ValueError.
        value: A number, an array or a nested list.
        limits: The lowest and the highest value. With None, a float may also be infinite.
    """
    if not any(jnp.issubdtype(model.dtype, kind) for kind in (jnp.floating, jnp.integer, jnp.bool_)):
        return value  # such as a key
    array: Any = jnp.asarray(value) if is_traced(value) else _as_numpy(what, value)
    if array.shape != model.shape:
        raise ValueError(f"{what} must have shape {model.shape}, not {array.shape}")
    low, high = limits or (-math.inf, math.inf)
    if isinstance(array, jax.core.Tracer):
        return _clamped(what, array, model.dtype, low, high)
    may_be_infinite = limits is None and jnp.issubdtype(model.dtype, jnp.floating)
    for number in _deciding_entries(array):
        if not (may_be_infinite and number in (-math.inf, math.inf)):
            _require_fits(what, number, model.dtype, low, high)
    return jnp.asarray(array.astype(model.dtype))


def is_traced(value: object) -> bool:
    """Whether an array, or any entry of a list, is being traced and so cannot be read."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))


def _as_numpy(what: str, value: Any) -> np.ndarray:
    try:
        return np.asarray(value)
    except ValueError:
        raise ValueError(f"{what} must be an array, with rows of one length, not {value!r:.80}") from None


def _deciding_entries(array: np.ndarray) -> list[Any]:
    """As Python's values. If the extremes of an array of numbers pass, so do the rest; a NaN is both."""
    if array.size and array.dtype.kind in "iu":
        return [array.min().item(), array.max().item()]
    if array.size and jnp.issubdtype(array.dtype, jnp.floating):
        return [float(array.min()), float(array.max())]
    return array.ravel().tolist()


def _require_fits(what: str, number: Any, dtype: np.dtype, low: float, high: float) -> None:
    if dtype == np.bool_:
        require_bool(what, number)
    elif jnp.issubdtype(dtype, jnp.integer):
        require_int(what, number, *_integer_limits(dtype, low, high))
    else:
        magnitude = abs(require_number(what, number, low, high))
        if magnitude > float(jnp.finfo(dtype).max):
            raise ValueError(f"{what} must fit in {dtype}, unlike {number!r}")


def _integer_limits(dtype: np.dtype, low: float, high: float) -> tuple[int, int]:
    return int(max(low, jnp.iinfo(dtype).min)), int(min(high, jnp.iinfo(dtype).max))


def _clamped(what: str, array: jax.Array, dtype: np.dtype, low: float, high: float) -> jax.Array:
    if jnp.issubdtype(dtype, jnp.floating):
        array = array.astype(dtype)
        # Unlike `clip`, this keeps the whole gradient of a value that lies on a limit.
        return jnp.where(array < low, low, jnp.where(array > high, high, array))
    if jnp.issubdtype(array.dtype, jnp.floating):
        raise ValueError(f"{what} must be {dtype}, not {array.dtype}")
    if np.bool_ in (dtype, array.dtype):
        return array.astype(dtype)
    within_both_dtypes = _integer_limits(array.dtype, *_integer_limits(dtype, low, high))
    return jnp.clip(array, *within_both_dtypes).astype(dtype)
