"""What the checks share: comparisons that raise an AssertionError which names the fault."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.specs import PyTree

SLOTS = 4
"""The `num_envs` of every batch that is checked."""

TOLERANCE = 1e-4
"""Both absolute and relative. Floats may round differently in programs that are compiled separately."""


def require(condition: Any, message: str) -> None:
    """Raise an AssertionError with `message`, unless every entry of `condition` holds."""
    if not np.all(condition):
        raise AssertionError(message)


def require_equal(first: PyTree, second: PyTree, message: str, tolerance: float = 0) -> None:
    """Raise `message`, with the first leaf in which two trees differ. Floats may differ by `tolerance`."""
    for (path, one), other in zip(jax.tree.leaves_with_path(first), jax.tree.leaves(second), strict=True):
        if jnp.issubdtype(one.dtype, jnp.floating):
            same = np.allclose(one, other, rtol=tolerance, atol=tolerance)
        else:
            same = np.array_equal(one, other)
        require(same, f"{message}; the difference is in {jax.tree_util.keystr(path) or 'the array'}")


def require_same_types(found: PyTree, expected: PyTree, what: str) -> None:
    """Raise, beginning with `what`, unless two trees have the same leaves, shapes, dtypes and weak types."""
    found, expected = _types(found), _types(expected)
    for path in sorted(found.keys() | expected.keys()):
        require(
            found.get(path) == expected.get(path),
            f"{what}: {path} is {found.get(path)}, not {expected.get(path)}",
        )


def require_in_range(spec_tree: PyTree, values: PyTree, what: str) -> None:
    """Raise unless every leaf of `values`, which is called `what`, lies within its spec's bounds."""
    specs = jax.tree.leaves_with_path(spec_tree)
    for (path, spec), value in zip(specs, jax.tree.leaves(values), strict=True):
        name = what + jax.tree_util.keystr(path)
        require(spec.in_range(np.asarray(value)), f"{name} is NaN or outside {spec}")


def _types(tree: PyTree) -> dict[str, Any]:
    return {
        jax.tree_util.keystr(path): (leaf.shape, leaf.dtype, leaf.weak_type)
        for path, leaf in jax.tree.leaves_with_path(tree)
    }
