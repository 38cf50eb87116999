"""What a network is given, and what it must give back. It works on one player's step, without batch axes."""

from typing import Any, NamedTuple

import jax
from flax import struct

from jaxenv.core.specs import PyTree


class NetworkInput(struct.PyTreeNode):
    """The one argument of a network's `__call__`."""

    obs: PyTree
    """The player's observation, with the structure of its spec. Each leaf is in `dtype`, and of the order
    of 1: a packed one is expanded, a discrete one is one-hot, and large amounts are scaled."""

    memory: PyTree
    """What the network returned on the last step, or its `initial_memory()` when an episode begins. It is
    None for a network without that method."""

    seat: jax.Array
    """`int32[]`. Which player this is."""

    global_obs: PyTree
    """With `network.central_critic`, the game's `global_observation` in the form of `obs`, and otherwise
    None. Only the value may depend on it."""

    cells: PyTree
    """For each discrete leaf of the action, `int32[unit]`: the places, in its flattened grid, that get an
    order on this step. Only a network that returns `ForUnits` needs them."""

    action_spec: PyTree = struct.field(pytree_node=False)
    """One player's action. A discrete leaf's `mask_shape` is the shape of its logits."""

    num_players: int = struct.field(pytree_node=False)
    """The game's."""

    num_values: int = struct.field(pytree_node=False)
    """How many value heads there are."""

    dtype: Any = struct.field(pytree_node=False)
    """The run's precision, for the `dtype` of Flax's layers."""


class ForUnits(NamedTuple):
    """Logits for only the `cells` of the input, which on a large board is far cheaper than for all."""

    logits: jax.Array
    """`[unit, column]`, with a row for each of those cells."""


class Normal(NamedTuple):
    """The distribution of a continuous action. Where that has bounds, -1 and 1 stand for them."""

    mean: jax.Array
    """In the shape of the action."""

    log_std: jax.Array
    """The logarithm of the standard deviation, which broadcasts to that shape."""


class NetworkOutput(NamedTuple):
    """What a network's `__call__` returns."""

    action: PyTree
    """With the structure of `action_spec`: a Normal for each Box, and logits in the shape of its mask, or
    `ForUnits`, for each discrete leaf. The mask is applied afterwards."""

    value: jax.Array
    """`[num_values]`. With one head it may be a scalar."""

    memory: PyTree = None
    """For the next step, in the shapes of `initial_memory()`."""
