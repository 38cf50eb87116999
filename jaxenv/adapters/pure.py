"""What the adapters to other JAX libraries share."""

from typing import Any

import jax
import numpy as np

from jaxenv.core.environment import Environment
from jaxenv.core.specs import Discrete, MultiDiscrete, PyTree, Spec
from jaxenv.kit import rarely


def restarted_if(ended: jax.Array, env: Environment, key: jax.Array, state: Any, params: Any) -> Any:
    """A new episode's state, or else `state`. Under the caller's `vmap`, only slots that end pay for it."""
    return rarely(ended, lambda _, key, params: env.reset(key, params=params)[0], state, key, params)


def to_jax_space(spec: PyTree, spaces: Any) -> Any:
    """In the classes of gymnax's or JaxMARL's `spaces`. What it has no class for is an integer Box."""
    if isinstance(spec, dict):
        return spaces.Dict({name: to_jax_space(part, spaces) for name, part in spec.items()})
    if not isinstance(spec, Spec):
        return spaces.Tuple([to_jax_space(part, spaces) for part in spec])
    if isinstance(spec, Discrete) and not spec.shape:
        return spaces.Discrete(spec.n)
    if isinstance(spec, MultiDiscrete) and not spec.grid and hasattr(spaces, "MultiDiscrete"):
        return spaces.MultiDiscrete(spec.sizes)
    low, high = (
        np.broadcast_to(bound, spec.shape) if bound.ndim else bound for bound in (spec.low, spec.high)
    )
    return spaces.Box(low, high, spec.shape, spec.dtype)
