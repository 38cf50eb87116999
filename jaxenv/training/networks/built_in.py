"""The built-in networks, which differ in their encoders. They keep the same contract as a user's own."""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxenv.core.specs import Categorical, PyTree, Spec
from jaxenv.training.config import NetworkConfig
from jaxenv.training.networks.contract import ForUnits, NetworkInput, NetworkOutput, Normal
from jaxenv.training.networks.encoders import CNN, Encoder, GridEncoder, SetEncoder, dense

BUILT_IN_KINDS = ("mlp", "cnn", "set", "grid")

_ENCODERS = {"mlp": Encoder, "cnn": CNN, "set": SetEncoder}
_NEARLY_UNIFORM = 1e-4  # the gain of an output layer


def board_leaf(action_spec: PyTree) -> int | None:
    """The first leaf of the action that has a choice for each cell of a board."""
    on_board = (
        isinstance(spec, Categorical) and len(spec.grid) == 2 for spec in jax.tree.leaves(action_spec)
    )
    return next((index for index, found in enumerate(on_board) if found), None)


class ActorCritic(nn.Module):
    """An encoder, perhaps a recurrent cell, and dense heads for each leaf of the action and for the value."""

    config: NetworkConfig

    @nn.nowrap
    def initial_memory(self) -> PyTree:
        zeros = jnp.zeros(self.config.width, jnp.float32)
        return {"none": None, "gru": zeros, "lstm": (zeros, zeros)}[self.config.memory]

    @nn.compact
    def __call__(self, inputs: NetworkInput) -> NetworkOutput:
        dtype = inputs.dtype
        specs = jax.tree.leaves(inputs.action_spec)
        structure: Any = jax.tree.structure(inputs.action_spec)
        cells = structure.flatten_up_to(inputs.cells)
        board = board_leaf(inputs.action_spec) if self.config.kind == "grid" else None
        board_shape = () if board is None else specs[board].grid

        units = None if board is None else cells[board]
        summary, surroundings = self._encode("observation", inputs.obs, board_shape, units, dtype)
        memory = inputs.memory
        if memory is not None:
            cell = nn.GRUCell if self.config.memory == "gru" else nn.OptimizedLSTMCell
            memory, recalled = cell(self.config.width, dtype=dtype, name="memory")(memory, summary)
            summary = summary + recalled.astype(dtype)

        heads = [
            self._head(
                f"action_{index}", spec, summary, cells[index], surroundings if index == board else None
            )
            for index, spec in enumerate(specs)
        ]
        if inputs.global_obs is not None:
            with_seat = inputs.global_obs, jax.nn.one_hot(inputs.seat, inputs.num_players, dtype=dtype)
            global_summary, _ = self._encode("global", with_seat, board_shape, None, dtype)
            summary = jnp.concatenate([summary, global_summary])
        value = dense(inputs.num_values, jnp.float32, _NEARLY_UNIFORM, "value")(
            self._hidden("value", summary)
        )
        return NetworkOutput(jax.tree.unflatten(structure, heads), value, memory)

    def _encode(
        self, name: str, obs: PyTree, board_shape: tuple[int, ...], cells: jax.Array | None, dtype: Any
    ) -> tuple[jax.Array, jax.Array | None]:
        """A summary as `[width]`, and on a board the surroundings of `cells` as `[unit, feature]`."""
        leaves = jax.tree.leaves(obs)
        if self.config.kind == "grid":
            encoded, surroundings = GridEncoder(self.config, dtype, board_shape, name=name)(leaves, cells)
        else:
            encoded = _ENCODERS[self.config.kind](self.config, dtype, name=name)(leaves)
            surroundings = None
        return nn.relu(dense(self.config.width, dtype, name=f"{name}_summary")(encoded)), surroundings

    def _hidden(self, name: str, hidden: jax.Array) -> jax.Array:
        """The dense layers after the first."""
        for layer in range(1, self.config.depth):
            hidden = nn.relu(dense(self.config.width, hidden.dtype, name=f"{name}_{layer}")(hidden))
        return hidden

    def _head(
        self, name: str, spec: Spec, summary: jax.Array, cells: Any, surroundings: jax.Array | None
    ) -> Normal | ForUnits:
        dtype, width = summary.dtype, self.config.width
        if not isinstance(spec, Categorical):
            size = math.prod(spec.shape)
            mean = dense(size, dtype, _NEARLY_UNIFORM, name)(self._hidden(name, summary))
            log_std = self.param(f"{name}_log_std", nn.initializers.constant(-0.5), (size,), jnp.float32)
            return Normal(mean.reshape(spec.shape), log_std.reshape(spec.shape))
        hidden = summary[None]
        if spec.grid:
            if surroundings is None:
                own = self._embed_cells(f"{name}_cell", math.prod(spec.grid), cells, dtype)
            else:
                own = dense(width, dtype, name=f"{name}_unit")(surroundings)
            hidden = nn.relu(own + dense(width, dtype, 0.5, f"{name}_context")(summary))
        return ForUnits(dense(sum(spec.sizes), dtype, _NEARLY_UNIFORM, name)(self._hidden(name, hidden)))

    def _embed_cells(self, name: str, num_cells: int, cells: jax.Array, dtype: Any) -> jax.Array:
        """`[unit, width]`, without a lookup, whose gradient a GPU would add up in no fixed order."""
        table = nn.Embed(num_cells, self.config.width, name=name).embedding.astype(dtype)
        if len(cells) == num_cells:  # then all are there, in order
            return table
        return jax.nn.one_hot(cells, num_cells, dtype=dtype) @ table
