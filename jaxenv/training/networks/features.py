"""Observations as a network's inputs."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.environment import Environment
from jaxenv.core.specs import Box, Categorical, PyTree, Spec, is_packed

_SMALL = 10


def features(env: Environment, specs: PyTree, obs: PyTree, dtype: Any, normalized: bool = False) -> PyTree:
    """Each leaf of an observation as floats of the order of 1. Zero stays zero, so padding stays blank.

    Args:
        env: It expands a packed observation.
        specs: Of `obs`.
        obs: One player's observation, or the global one.
        dtype: Of the result.
        normalized: Whether a normaliser has already scaled every Box.
    """

    def scaled(spec: Spec, value: jax.Array) -> jax.Array:
        if isinstance(spec, Categorical):
            return spec.one_hot(value)
        return value if normalized else _scaled_amounts(spec, value)

    amounts = env.expand_observation(obs) if is_packed(specs) else jax.tree.map(scaled, specs, obs)
    return jax.tree.map(lambda leaf: leaf.astype(dtype), amounts)


def _scaled_amounts(spec: Spec, value: jax.Array) -> jax.Array:
    if isinstance(spec, Box) and spec.typical is not None:
        return jnp.clip(value / spec.typical, -_SMALL, _SMALL)
    if np.all(spec.low >= -_SMALL) and np.all(spec.high <= _SMALL):
        return value
    value = value.astype(jnp.float32)
    is_image = spec.dtype == np.uint8 and len(spec.shape) >= 3
    return value / 255 if is_image else jnp.sign(value) * jnp.log1p(jnp.abs(value))
