"""An action of several axes or parts as one vector, for libraries that take nothing else."""

import math

import jax
import numpy as np

from jaxenv.core.specs import Box, Categorical, MultiDiscrete, PyTree, Spec


def flat_spec(action_spec: PyTree, library: str) -> Spec:
    """A spec of at most one axis. A dict's parts lie side by side, in the order of their sorted keys."""
    if isinstance(action_spec, Categorical) and not action_spec.shape:
        return action_spec
    specs = jax.tree.leaves(action_spec)
    low = np.concatenate([np.broadcast_to(spec.low, spec.shape).ravel() for spec in specs])
    high = np.concatenate([np.broadcast_to(spec.high, spec.shape).ravel() for spec in specs])
    if all(isinstance(spec, Categorical) for spec in specs):
        return MultiDiscrete((high + 1).tolist())
    if len(specs) > 1:
        raise ValueError(f"{library} takes an action of several parts only if they are all discrete")
    return Box(low, high, low.shape, specs[0].dtype)


def unflattened(action_spec: PyTree, flat: np.ndarray | jax.Array) -> PyTree:
    """Actions `[row, entry]` in the form of `action_spec`, with leaves `[row, ...]`."""
    specs, structure = jax.tree.flatten(action_spec)
    ends = np.cumsum([math.prod(spec.shape) for spec in specs])
    parts = [
        flat[:, end - math.prod(spec.shape) : end].reshape(len(flat), *spec.shape)
        for spec, end in zip(specs, ends, strict=True)
    ]
    return jax.tree.unflatten(structure, parts)
