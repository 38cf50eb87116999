"""Distances and searches over short lists of units."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike

from jaxenv.games.sc2.config.layout import Area
from jaxenv.kit import any_slot, materialize, on_accelerator, varying_like

FAR = 1e4  # more than any distance on a map, or its square
_INDEX_MASK = 1023  # the low bits of a rank, which are enough for any row
_CHUNK = 8  # the rows that a CPU takes in one turn


class Least(NamedTuple):
    """The outcome of a search for the least cost."""

    where: jax.Array
    """`int32`. The index of the least cost, or of the first among equals."""

    cost: jax.Array
    """`float32`. That cost, to four digits."""


class _Sweep(NamedTuple):
    """The carry of the loop over chunks of rows."""

    start: jax.Array  # the first row of the next chunk
    total: Any  # the rows so far, combined


def length(dx: jax.Array, dy: jax.Array) -> jax.Array:
    """The length of each vector."""
    return jnp.sqrt(dx * dx + dy * dy)


def clamped(area: Area, x: ArrayLike, y: ArrayLike) -> tuple[jax.Array, jax.Array]:
    """The x and y of the point of `area` that is nearest to each point."""
    return jnp.clip(x, area.left, area.right), jnp.clip(y, area.bottom, area.top)


def least(cost: jax.Array, axis: int = 0) -> Least:
    """The least of some costs along an axis. None may be negative."""
    index = lax.broadcasted_iota(jnp.int32, cost.shape, axis)
    return _unranked(_ranked(cost, index).min(axis))


def cheapest(cost: Callable[..., jax.Array], used: jax.Array, *fields: jax.Array) -> jax.Array:
    """For each mover, the `used` row of least `cost(*fields)`, which maps `[row, 1]` to `[row, mover]`."""

    def of_rows(used: jax.Array, index: jax.Array, *fields: jax.Array) -> jax.Array:
        return _ranked(jnp.where(used, cost(*fields), FAR), index)

    rows = jnp.arange(len(used), dtype=jnp.int32)
    rank = over_rows(of_rows, jnp.minimum, np.iinfo(np.int32).max, used, rows, *fields)
    return _unranked(rank).where


def over_rows(
    pairs: Callable[..., Any],
    combine: Callable[..., jax.Array],
    identity: int,
    used: jax.Array,
    *fields: jax.Array,
) -> Any:
    """For each mover, combine what it has with every row, such as the pushes from all its neighbours.

    Capacities are mostly empty, so a CPU goes by chunks and stops after the last row that is `used`.

    Args:
        pairs: Maps `used` and the `fields`, each as `[row, 1]`, to a tree of `[row, mover]` arrays. A row
            that is not used must not change the outcome.
        combine: Joins two rows, as `jnp.add` does.
        identity: The value that `combine` ignores.
        used: `bool[row]`. The rows that matter.
        fields: Arrays of `[row]`.

    Returns:
        The tree that `pairs` gives, with leaves of `[mover]`.
    """
    columns = [jnp.pad(field, (0, -len(used) % _CHUNK))[:, None] for field in (used, *fields)]
    if on_accelerator():
        return jax.tree.map(
            lambda each: lax.reduce(each, np.array(identity, each.dtype), combine, (0,)), pairs(*columns)
        )

    def chunk_at(start: ArrayLike, size: int = _CHUNK) -> Any:
        # Sliced once, and not again for each pair.
        rows = pairs(*materialize([lax.dynamic_slice_in_dim(column, start, size) for column in columns]))
        return jax.tree.map(lambda each: functools.reduce(combine, each), rows)

    if len(used) <= _CHUNK:
        return chunk_at(0, len(used))
    end = jnp.where(used, np.arange(1, len(used) + 1, dtype=np.int32), 0).max()
    blank = jax.tree.map(lambda each: jnp.full(each.shape, identity, each.dtype), jax.eval_shape(chunk_at, 0))

    def has_more(sweep: _Sweep) -> jax.Array:
        return any_slot(sweep.start < end)

    def add_chunk(sweep: _Sweep) -> _Sweep:
        return _Sweep(sweep.start + _CHUNK, jax.tree.map(combine, sweep.total, chunk_at(sweep.start)))

    return lax.while_loop(has_more, add_chunk, _Sweep(jnp.int32(0), varying_like(blank, used, fields))).total


def only_least(allowed: jax.Array, cost: ArrayLike = 0.0) -> jax.Array:
    """`allowed`, a `bool[row]`, less all but its first entry of least cost."""
    return allowed & (np.arange(len(allowed)) == least(jnp.where(allowed, cost, FAR)).where)


def _ranked(cost: jax.Array, index: jax.Array) -> jax.Array:
    """A cost and its index in one int32, as one `min` is several times faster than an `argmin`.

    The bits of floats that are not negative sort as the floats do, and the index replaces the lowest ten.
    """
    bits = lax.bitcast_convert_type(cost.astype(jnp.float32), jnp.int32)
    return (bits & ~_INDEX_MASK) | index


def _unranked(rank: jax.Array) -> Least:
    return Least(where=rank & _INDEX_MASK, cost=lax.bitcast_convert_type(rank & ~_INDEX_MASK, jnp.float32))
