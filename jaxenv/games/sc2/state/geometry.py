"""Distances and searches over short lists of units."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.games.sc2.config.scenarios import Area
from jaxenv.kit import any_slot, materialize, on_accelerator, varying_like

FAR = 1e4
_INDEX_BITS = 1023
_CHUNK = 8


def length(dx: Any, dy: Any) -> jax.Array:
    return jnp.sqrt(dx * dx + dy * dy)


def clamped(area: Area, x: Any, y: Any) -> tuple[jax.Array, jax.Array]:
    return jnp.clip(x, area.left, area.right), jnp.clip(y, area.bottom, area.top)


def least(cost: jax.Array, axis: int = 0) -> tuple[jax.Array, jax.Array]:
    """Where the least of some costs is, and that cost to four digits. None may be negative."""
    return _unranked(_ranked(cost, lax.broadcasted_iota(jnp.int32, cost.shape, axis)).min(axis))


def cheapest(cost: Callable[..., jax.Array], used: jax.Array, *fields: jax.Array) -> jax.Array:
    """For each mover, the `used` row of least `cost(*fields)`, which maps `[row, 1]` to `[row, mover]`."""

    def of_rows(used: jax.Array, index: jax.Array, *fields: jax.Array) -> jax.Array:
        return _ranked(jnp.where(used, cost(*fields), FAR), index)

    rows = jnp.arange(len(used), dtype=jnp.int32)
    return _unranked(over_rows(of_rows, jnp.minimum, np.iinfo(np.int32).max, used, rows, *fields))[0]


def over_rows(
    pairs: Callable[..., Any], combine: Callable[..., jax.Array], identity: int, used: jax.Array, *fields: Any
) -> Any:
    """Combines the rows of `pairs(used, *fields)`, which gets `[row, 1]` and gives arrays of `[row, mover]`.

    Capacities are mostly empty, so a CPU goes by chunks and stops after the last row that is `used`.
    """
    columns = [jnp.pad(field, (0, -len(used) % _CHUNK))[:, None] for field in (used, *fields)]
    if on_accelerator():
        return jax.tree.map(
            lambda each: lax.reduce(each, np.array(identity, each.dtype), combine, (0,)), pairs(*columns)
        )

    def chunk_at(start: Any, size: int = _CHUNK) -> Any:
        rows = pairs(*materialize([lax.dynamic_slice_in_dim(column, start, size) for column in columns]))
        return jax.tree.map(lambda each: functools.reduce(combine, each), rows)

    if len(used) <= _CHUNK:
        return chunk_at(0, len(used))
    end = jnp.where(used, np.arange(1, len(used) + 1, dtype=np.int32), 0).max()
    blank = jax.tree.map(lambda each: jnp.full(each.shape, identity, each.dtype), jax.eval_shape(chunk_at, 0))
    return lax.while_loop(
        lambda carry: any_slot(carry[0] < end),
        lambda carry: (carry[0] + _CHUNK, jax.tree.map(combine, carry[1], chunk_at(carry[0]))),
        (jnp.int32(0), varying_like(blank, used, fields)),
    )[1]


def _ranked(cost: jax.Array, index: jax.Array) -> jax.Array:
    """The index rides in the low bits of the cost, as one `min` is several times faster than an `argmin`."""
    return lax.bitcast_convert_type(cost.astype(jnp.float32), jnp.int32) & ~_INDEX_BITS | index


def _unranked(rank: jax.Array) -> tuple[jax.Array, jax.Array]:
    return rank & _INDEX_BITS, lax.bitcast_convert_type(rank & ~_INDEX_BITS, jnp.float32)


def only_least(allowed: jax.Array, cost: Any = 0.0) -> jax.Array:
    """`allowed`, less all but the first entry of least cost."""
    return allowed & (np.arange(len(allowed)) == least(jnp.where(allowed, cost, FAR))[0])
