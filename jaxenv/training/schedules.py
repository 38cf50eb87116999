"""Numbers that change as a run goes on."""

import itertools
from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

Schedule: TypeAlias = float | tuple[tuple[int, Any], ...]
"""A number, or `(step, value)` points that straight lines join. It is level before and after them."""

MAX_POINTS = 1000

_FORM = "a schedule is a list of [step, value] pairs, such as [[0, 0.01], [1_000_000, 0.001]]"


def checked_points(points: Any, checked_value: Callable[[Any], Any]) -> tuple[tuple[int, Any], ...]:
    """The points of a schedule as tuples, or a ValueError that says what is wrong with them."""
    if not 1 <= len(points) <= MAX_POINTS:
        raise ValueError(f"a schedule needs from 1 to {MAX_POINTS:,} points, not {len(points):,}")
    for point in points:
        if not isinstance(point, list | tuple) or len(point) != 2:
            raise ValueError(f"{_FORM}, and {point!r} is not such a pair")
    steps = [_checked_step(step) for step, _ in points]
    for earlier, later in itertools.pairwise(steps):
        if later <= earlier:
            raise ValueError(f"a schedule's steps must rise, and {later:,} follows {earlier:,}")
    return tuple(zip(steps, (checked_value(value) for _, value in points), strict=True))


def values_of(schedule: Schedule) -> list[Any]:
    """The value at each point."""
    return [value for _, value in schedule] if isinstance(schedule, tuple) else [schedule]


def value_at(schedule: Schedule, steps: jax.Array | float) -> jax.Array:
    """A schedule's value after that many steps, as float32. It works inside `jit`.

    Args:
        schedule: A number, or `(step, value)` points. Each value is a number, or an array of one shape.
        steps: Summed over slots, as `ppo.total_steps` is.
    """
    if not isinstance(schedule, tuple):
        return jnp.float32(schedule)
    places = np.array([step for step, _ in schedule], np.float32)
    values = np.array(values_of(schedule), np.float32)
    columns = values.reshape(len(values), -1).T
    between = jax.vmap(jnp.interp, (None, None, 0))(jnp.asarray(steps, jnp.float32), places, columns)
    return between.reshape(values.shape[1:])


def _checked_step(step: Any) -> int:
    is_number = isinstance(step, int | float) and not isinstance(step, bool)
    if not (is_number and 0 <= step <= 2**62 and step % 1 == 0):
        raise ValueError(f"{_FORM}, and {step!r} is not a whole number of steps")
    return int(step)
