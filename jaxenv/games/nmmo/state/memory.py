"""A hint on which arrays to store. It changes no value."""

from typing import Any

from jaxenv.core.code_paths import on_accelerator
from jaxenv.core.grids import materialize


def materialize_on_cpu(tree: Any) -> Any:
    """For what is large and cheap to compute, which an accelerator would rather repeat than store."""
    return tree if on_accelerator() else materialize(tree)
