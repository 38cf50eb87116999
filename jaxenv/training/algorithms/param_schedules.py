"""Numbers in a game's `params` that follow a schedule."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.kit import unknown
from jaxenv.training.schedules import Schedule, value_at, values_of

_MOST_LOGGED = 16  # entries of one array


@dataclass(frozen=True)
class ParamSchedules:
    """A schedule for each of some names, such as "reward_weight" or "opponents.weights"."""

    schedules: tuple[tuple[str, Schedule], ...] = ()

    @classmethod
    def of(cls, schedules: Mapping[str, Schedule], params: Any) -> Self:
        """It raises a ValueError unless `params` can take every point of each."""
        for name, schedule in schedules.items():
            try:
                for value in values_of(schedule):
                    _replaced(params, name, lambda present, value=value: _as_given(present, value))
            except (ValueError, TypeError) as error:
                raise ValueError(f"The schedule for params.{name} does not fit: {error}") from None
        return cls(tuple(schedules.items()))

    def applied(self, params: Any, steps: jax.Array) -> Any:
        """`params` after that many steps. An integer or a flag takes the value that is nearest."""
        for name, schedule in self.schedules:
            value = value_at(schedule, steps)
            params = _replaced(params, name, lambda present, value=value: _rounded_for(present, value))
        return params

    def as_metrics(self, params: Any) -> dict[str, jax.Array]:
        """What `applied` has set, as `params/NAME`, or for a short array `params/NAME/INDEX`."""
        metrics = {}
        for name, _ in self.schedules:
            value = attrgetter(name)(params).astype(jnp.float32)
            if not value.shape:
                metrics[f"params/{name}"] = value
            elif value.size <= _MOST_LOGGED:
                metrics |= {f"params/{name}/{index}": entry for index, entry in enumerate(value.ravel())}
        return metrics


def _replaced(holder: Any, name: str, new_value: Any) -> Any:
    """`holder` with `new_value(present)` under a dotted name, by its own `replace`, which checks it."""
    first, _, rest = name.partition(".")
    is_dataclass = dataclasses.is_dataclass(holder)
    names = (
        [each.name for each in dataclasses.fields(holder)] if is_dataclass else getattr(holder, "_fields", ())
    )
    if first not in names:
        raise ValueError(unknown("parameter", first, names))
    present = getattr(holder, first)
    if not rest and not isinstance(present, jax.Array | np.ndarray):
        raise ValueError(f"{first} is not a number or an array")
    value = _replaced(present, rest, new_value) if rest else new_value(present)
    return (holder.replace if is_dataclass else holder._replace)(**{first: value})


def _as_given(present: jax.Array, value: Any) -> Any:
    if np.shape(value) != present.shape:
        raise ValueError(f"each value needs shape {present.shape}, unlike {value!r}")
    is_whole = jnp.issubdtype(present.dtype, jnp.integer) and not np.any(np.mod(value, 1))
    return np.asarray(value).astype(np.int64) if is_whole else value


def _rounded_for(present: jax.Array, value: jax.Array) -> jax.Array:
    is_float = jnp.issubdtype(present.dtype, jnp.floating)
    return (value if is_float else jnp.round(value)).astype(present.dtype)
