"""Our specs as Gymnasium spaces."""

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
