"""Distances and searches over short lists of units."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.games.sc2.scenarios import Area

FAR = 1e4
_INDEX_BITS = 1023


def length(dx: Any, dy: Any) -> jax.Array:
    return jnp.sqrt(dx * dx + dy * dy)


def clamped(area: Area, x: Any, y: Any) -> tuple[jax.Array, jax.Array]:
    return jnp.clip(x, area.left, area.right), jnp.clip(y, area.bottom, area.top)


def least(cost: jax.Array, axis: int = 0) -> tuple[jax.Array, jax.Array]:
    """Where the least of some costs is, and that cost to four digits. None may be negative.

    The index rides in the low bits of the cost, as one `min` is several times faster than an `argmin`.
    """
    index = lax.broadcasted_iota(jnp.int32, cost.shape, axis)
    best = (lax.bitcast_convert_type(cost.astype(jnp.float32), jnp.int32) & ~_INDEX_BITS | index).min(axis)
    return best & _INDEX_BITS, lax.bitcast_convert_type(best & ~_INDEX_BITS, jnp.float32)


def only_least(allowed: jax.Array, cost: Any = 0.0) -> jax.Array:
    """`allowed`, less all but the first entry of least cost."""
    return allowed & (np.arange(len(allowed)) == least(jnp.where(allowed, cost, FAR))[0])
