"""Finding the batch's state, and the like, within any trainer's state."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax

from jaxenv.core.batch import BatchState
from jaxenv.core.specs import PyTree
from jaxenv.wrappers.normalizers import NormalizerState

T = TypeVar("T")
IsPart = Callable[[Any], bool]


def is_batch_state(node: Any) -> bool:
    """Whether it is the state of the Batch itself."""
    return isinstance(node, BatchState)


def has_observation_moments(node: Any) -> bool:
    """Whether it is the state of a NormalizeObservation."""
    return isinstance(node, NormalizerState) and node.returns is None


def parts_of(state: PyTree, is_part: IsPart) -> list[Any]:
    """The outermost nodes of that kind."""
    return [node for node in jax.tree.leaves(state, is_leaf=is_part) if is_part(node)]


def with_parts_changed(state: T, is_part: IsPart, change: Callable[[Any], Any]) -> T:
    """`state` with `change` applied to those nodes."""
    return jax.tree.map(lambda node: change(node) if is_part(node) else node, state, is_leaf=is_part)


def batch_state_in(state: PyTree) -> BatchState:
    """The state of the Batch itself, inside any wrappers."""
    (found,) = parts_of(state, is_batch_state)
    return found
