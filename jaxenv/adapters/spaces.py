"""Our specs as Gymnasium spaces."""

import itertools
from typing import Any

import jax
import numpy as np
from gymnasium import spaces

from jaxenv.core.specs import Categorical, PyTree, Spec


def to_space(spec: PyTree) -> spaces.Space[Any]:
    """The Gymnasium space of a spec, or of a dict or tuple of specs."""
    if isinstance(spec, dict):
        return spaces.Dict({name: to_space(part) for name, part in spec.items()})
    if not isinstance(spec, Spec):
        return spaces.Tuple([to_space(part) for part in spec])
    low = np.broadcast_to(spec.low, spec.shape)
    high = np.broadcast_to(spec.high, spec.shape)
    if isinstance(spec, Categorical):
        return spaces.MultiDiscrete(high + 1) if spec.shape else spaces.Discrete(int(high) + 1)
    return spaces.Box(np.array(low), np.array(high), spec.shape, spec.dtype.type)


def in_space_dtypes(specs: PyTree, values: PyTree) -> PyTree:
    """`values`, with any leading axes, in the dtypes of the specs' spaces. Discrete spaces are int64."""

    def converted(spec: Spec, leaf: np.ndarray) -> np.ndarray:
        return leaf.astype(np.int64) if isinstance(spec, Categorical) else leaf

    return jax.tree.map(converted, specs, values)


def element_of_space(specs: PyTree, rows: PyTree, row: int) -> PyTree:
    """One `row` of `rows`, whose leaves are `[row, ...]`, as an element of the specs' space."""

    def element(spec: Spec, leaf: np.ndarray) -> np.ndarray:
        # A Discrete holds scalars. A Box holds arrays, even of no axes, which the ellipsis keeps.
        return leaf[row] if isinstance(spec, Categorical) else leaf[row, ...]

    return in_space_dtypes(specs, jax.tree.map(element, specs, rows))


def as_sampling_mask(spec: PyTree, mask: PyTree) -> PyTree:
    """One row's mask as `Space.sample` takes it: nested tuples, with an array for each component."""
    if not isinstance(spec, Spec):
        parts = spec.items() if isinstance(spec, dict) else enumerate(spec)
        masks = {name: as_sampling_mask(part, mask.get(name, {})) for name, part in parts}
        return masks if isinstance(spec, dict) else tuple(masks.values())
    if not isinstance(spec, Categorical):
        return None
    edges = [0, *itertools.accumulate(spec.sizes)]
    columns = [slice(start, stop) for start, stop in itertools.pairwise(edges)]
    has_components = spec.high.ndim > 0

    def nested(mask: np.ndarray) -> PyTree:
        if mask.ndim > 1:
            return tuple(map(nested, mask))
        return tuple(mask[part] for part in columns) if has_components else mask

    return nested(mask)
