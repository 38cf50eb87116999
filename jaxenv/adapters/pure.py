"""What the adapters to other JAX libraries share."""

from types import ModuleType
from typing import Any, TypeAlias

import jax
import numpy as np

from jaxenv.core.environment import Environment
from jaxenv.core.params import Params
from jaxenv.core.specs import Discrete, MultiDiscrete, PyTree, Spec
from jaxenv.core.state import State
from jaxenv.kit import rarely

JaxSpace: TypeAlias = Any
"""A space of gymnax or JaxMARL, which ship no types."""


def restarted_if(ended: jax.Array, env: Environment, key: jax.Array, state: State, params: Params) -> State:
    """A new episode's state if `ended`, a `bool[]`, and otherwise `state`.

    Under the caller's `vmap`, only the slots that end pay for it.
    """

    def restart(_: State, key: jax.Array, params: Params) -> State:
        first_state, _timestep = env.reset(key, params=params)
        return first_state

    return rarely(ended, restart, state, key, params)


def to_jax_space(spec: PyTree, spaces: ModuleType) -> JaxSpace:
    """A spec in the classes of gymnax's or JaxMARL's `spaces`. What has no class there is an integer Box."""
    if isinstance(spec, dict):
        return spaces.Dict({name: to_jax_space(part, spaces) for name, part in spec.items()})
    if not isinstance(spec, Spec):
        return spaces.Tuple([to_jax_space(part, spaces) for part in spec])
    if isinstance(spec, Discrete) and not spec.shape:
        return spaces.Discrete(spec.n)
    has_multi_discrete = hasattr(spaces, "MultiDiscrete")
    if has_multi_discrete and isinstance(spec, MultiDiscrete) and not spec.grid:
        return spaces.MultiDiscrete(spec.sizes)
    low = np.broadcast_to(spec.low, spec.shape) if spec.low.ndim else spec.low
    high = np.broadcast_to(spec.high, spec.shape) if spec.high.ndim else spec.high
    return spaces.Box(low, high, spec.shape, spec.dtype)
