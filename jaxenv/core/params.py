"""The base of every game's parameters, and the checks that a changed one passes."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, ClassVar, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxenv.core.errors import require_bool, require_int, require_number, unknown
from jaxenv.core.levels import LevelGenerator, LevelPool, Levels
from jaxenv.core.specs import PyTree

_SET_BY_CORE: Any = None

Limits: TypeAlias = tuple[float, float]  # the lowest and the highest value


class Params(struct.PyTreeNode, kw_only=True):
    """What all episodes share and only read. A game may subclass it to add numbers that users tune."""

    max_steps: jax.Array = _SET_BY_CORE  # int32[]
    levels: Levels | None = None
    opponents: PyTree = None  # the weights of the policies that play scripted seats

    # Of each field that has them. A subclass adds to those of its base.
    limits: ClassVar[Mapping[str, Limits]] = {"max_steps": (1, math.inf)}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.limits = {**super(cls, cls).limits, **cls.limits}  # type: ignore[misc]
        cls.replace = _checked_replace  # type: ignore[method-assign, assignment]

    def checked(self, name: str, value: Any) -> Any:
        """A new value for a field, with that field's dtype and shape. Override it to check more."""
        if name == "levels" and not isinstance(value, LevelPool | LevelGenerator | None):
            raise TypeError(f"params.levels must be a LevelPool or a LevelGenerator, not {value!r:.80}")
        present = getattr(self, name)
        if not isinstance(present, jax.Array | np.ndarray | np.generic):
            return value
        return checked_like(present, f"params.{name}", value, self.limits.get(name))


def _checked_replace(params: Params, **changes: Any) -> Params:
    """A copy with some fields changed. They are checked as `make` checks options, and nothing recompiles."""
    names = [field.name for field in dataclasses.fields(params)]
    for name in changes:
        if name not in names:
            raise TypeError(unknown("parameter", name, names))
    return dataclasses.replace(params, **{name: params.checked(name, changes[name]) for name in changes})


# flax writes its own `replace` onto every class that it registers.
Params.replace = _checked_replace  # type: ignore[method-assign, assignment]


def checked_like(model: Any, what: str, value: Any, limits: Limits | None) -> jax.Array:
    """`value` with the dtype and shape of `model`, if that loses nothing and it is within `limits`.

    A traced value cannot be read, so it is clamped to those limits instead.
    """
    if not any(jnp.issubdtype(model.dtype, kind) for kind in (jnp.floating, jnp.integer, jnp.bool_)):
        return value  # such as a key
    array: Any = jnp.asarray(value) if is_traced(value) else _as_numpy(what, value)
    if array.shape != model.shape:
        raise ValueError(f"{what} must have shape {model.shape}, not {array.shape}")
    low, high = limits or (-math.inf, math.inf)
    if isinstance(array, jax.core.Tracer):
        return _clamped(what, array, model.dtype, low, high)
    for number in _deciding_entries(array):
        may_be_infinite = limits is None and jnp.issubdtype(model.dtype, jnp.floating)
        if not (may_be_infinite and number in (low, high)):
            _require_fits(what, number, model.dtype, low, high)
    return jnp.asarray(array.astype(model.dtype))


def is_traced(value: Any) -> bool:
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


def _require_fits(what: str, number: Any, dtype: Any, low: float, high: float) -> None:
    if dtype == np.bool_:
        require_bool(what, number)
    elif jnp.issubdtype(dtype, jnp.integer):
        require_int(what, number, *_integer_limits(dtype, low, high))
    elif abs(require_number(what, number, low, high)) > float(jnp.finfo(dtype).max):
        raise ValueError(f"{what} must fit in {dtype}, unlike {number!r}")


def _integer_limits(dtype: Any, low: float, high: float) -> tuple[int, int]:
    return int(max(low, jnp.iinfo(dtype).min)), int(min(high, jnp.iinfo(dtype).max))


def _clamped(what: str, array: Any, dtype: Any, low: float, high: float) -> jax.Array:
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
