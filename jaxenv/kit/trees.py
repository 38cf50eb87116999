"""Small operations on pytrees whose leaves share a leading axis."""

from typing import Any, TypeVar

import jax
import jax.numpy as jnp

T = TypeVar("T")


def select(condition: jax.Array, if_true: T, if_false: T) -> T:
    """`jnp.where` on every leaf, with `condition` lined up with the leading axes.

    Args:
        condition: `bool[]`, or such as `bool[env]` for leaves that are `[env, ...]`.
        if_true: The tree whose entries are taken where it holds.
        if_false: A tree of the same structure, for the others.
    """

    def where(a: jax.Array, b: jax.Array) -> jax.Array:
        trailing = range(condition.ndim, max(jnp.ndim(a), jnp.ndim(b)))
        return jnp.where(jnp.expand_dims(condition, tuple(trailing)), a, b)

    return jax.tree.map(where, if_true, if_false)


def index(tree: T, position: Any) -> T:
    """`leaf[position]` for every leaf. So an integer takes one row, and None adds a leading axis."""
    return jax.tree.map(lambda leaf: leaf[position], tree)


def strongly_typed(tree: T) -> T:
    """Every leaf as an array without a weak type, so that a loop's carry keeps its type."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.asarray(leaf).dtype), tree)


def zeros_like(tree: T) -> T:
    """Zeros with the shapes and dtypes of a tree of arrays or of `jax.ShapeDtypeStruct`."""
    return jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), tree)
