"""Observations as a network's inputs."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.environment import Environment
from jaxenv.core.specs import Box, Categorical, PyTree, Spec, is_packed

_SMALL = 10


def features(env: Environment, specs: PyTree, obs: PyTree, dtype: Any) -> list[jax.Array]:
    """Each leaf of an observation as floats of the order of 1. Zero stays zero, so padding stays blank."""
    amounts = env.expand_observation(obs) if is_packed(specs) else jax.tree.map(_scaled, specs, obs)
    return [leaf.astype(dtype) for leaf in jax.tree.leaves(amounts)]


def _scaled(spec: Spec, value: jax.Array) -> jax.Array:
    if isinstance(spec, Categorical):
        return spec.one_hot(value)
    if isinstance(spec, Box) and spec.typical is not None:
        return jnp.clip(value / spec.typical, -_SMALL, _SMALL)
    if np.all(spec.low >= -_SMALL) and np.all(spec.high <= _SMALL):
        return value
    value = value.astype(jnp.float32)
    if spec.dtype == np.uint8 and len(spec.shape) >= 3:
        return value / 255
    return jnp.sign(value) * jnp.log1p(jnp.abs(value))
