"""What the checks share: comparisons that raise an AssertionError which names the fault."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.specs import PyTree

SLOTS = 4  # of every batch that is checked
TOLERANCE = 1e-4  # floats may round differently in programs that are compiled separately


def require(condition: Any, message: str) -> None:
    if not np.all(condition):
        raise AssertionError(message)


def require_equal(first: PyTree, second: PyTree, message: str, tolerance: float = 0) -> None:
    for (path, a), b in zip(jax.tree.leaves_with_path(first), jax.tree.leaves(second), strict=True):
        same = (
            np.allclose(a, b, tolerance, tolerance)
            if jnp.issubdtype(a.dtype, jnp.floating)
            else np.array_equal(a, b)
        )
        require(same, f"{message}; the difference is in {jax.tree_util.keystr(path) or 'the array'}")


def require_same_types(found: PyTree, expected: PyTree, what: str) -> None:
    found, expected = _types(found), _types(expected)
    for path in sorted(found.keys() | expected.keys()):
        require(
            found.get(path) == expected.get(path),
            f"{what}: {path} is {found.get(path)}, not {expected.get(path)}",
        )


def require_in_range(spec_tree: PyTree, values: PyTree, what: str) -> None:
    for (path, spec), value in zip(
        jax.tree.leaves_with_path(spec_tree), jax.tree.leaves(values), strict=True
    ):
        require(
            spec.in_range(np.asarray(value)), f"{what}{jax.tree_util.keystr(path)} is NaN or outside {spec}"
        )


def _types(tree: PyTree) -> dict[str, Any]:
    return {
        jax.tree_util.keystr(path): (leaf.shape, leaf.dtype, leaf.weak_type)
        for path, leaf in jax.tree.leaves_with_path(tree)
    }
