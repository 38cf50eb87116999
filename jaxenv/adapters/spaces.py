"""Our specs as Gymnasium spaces."""

import itertools
from typing import Any

import jax
import numpy as np
from gymnasium import spaces

from jaxenv.core.specs import Categorical, PyTree, Spec


def to_space(spec: PyTree) -> spaces.Space[Any]:
    if isinstance(spec, dict):
        return spaces.Dict({name: to_space(part) for name, part in spec.items()})
    if not isinstance(spec, Spec):
        return spaces.Tuple([to_space(part) for part in spec])
    low, high = (np.broadcast_to(bound, spec.shape) for bound in (spec.low, spec.high))
    if isinstance(spec, Categorical):
        return spaces.MultiDiscrete(high + 1) if spec.shape else spaces.Discrete(int(high) + 1)
    return spaces.Box(np.array(low), np.array(high), spec.shape, spec.dtype.type)


def in_space_dtypes(specs: PyTree, values: PyTree) -> PyTree:
    """Gymnasium's discrete spaces are int64."""
    return jax.tree.map(
        lambda spec, leaf: leaf.astype(np.int64) if isinstance(spec, Categorical) else leaf, specs, values
    )


def element_of_space(specs: PyTree, rows: PyTree, row: int) -> PyTree:
    """One of `rows`. A Box holds arrays, even of no axes, and a Discrete holds scalars."""
    own = jax.tree.map(
        lambda spec, leaf: leaf[row] if isinstance(spec, Categorical) else leaf[row, ...], specs, rows
    )
    return in_space_dtypes(specs, own)


def as_sampling_mask(spec: PyTree, mask: PyTree) -> Any:
    """One row's mask as `Space.sample` takes it: nested tuples, with an array for each component."""
    if not isinstance(spec, Spec):
        parts = spec.items() if isinstance(spec, dict) else enumerate(spec)
        masks = {name: as_sampling_mask(part, mask.get(name, {})) for name, part in parts}
        return masks if isinstance(spec, dict) else tuple(masks.values())
    if not isinstance(spec, Categorical):
        return None
    columns = list(itertools.starmap(slice, itertools.pairwise([0, *itertools.accumulate(spec.sizes)])))

    def nested(mask: np.ndarray) -> Any:
        if mask.ndim > 1:
            return tuple(map(nested, mask))
        return tuple(mask[part] for part in columns) if spec.high.ndim else mask

    return nested(mask)
