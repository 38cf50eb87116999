"""The actor and the critic, for one player on one step. Callers add the other axes with `vmap`."""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxenv.core.specs import PyTree
from jaxenv.training.config import NetworkConfig
from jaxenv.training.networks.distributions import Choices, Distribution, Gaussian, Offer
from jaxenv.training.networks.encoders import CNN, Encoder, GridEncoder, SetEncoder, dense

_ENCODERS = {"mlp": Encoder, "cnn": CNN, "set": SetEncoder}
_NEARLY_UNIFORM = 1e-4


def blank_memory(config: NetworkConfig) -> PyTree:
    zeros = jnp.zeros(config.width, jnp.float32)
    return {"none": None, "gru": zeros, "lstm": (zeros, zeros)}[config.memory]


def board_leaf(distributions: tuple[Distribution, ...]) -> int | None:
    """The first leaf of the action that has a choice for each cell of a board."""
    on_board = (isinstance(each, Choices) and len(each.spec.grid) == 2 for each in distributions)
    return next((index for index, found in enumerate(on_board) if found), None)


class ActorCritic(nn.Module):
    config: NetworkConfig
    distributions: tuple[Distribution, ...]
    dtype: Any

    @nn.compact
    def __call__(
        self,
        memory: PyTree,
        inputs: list[jax.Array],
        offers: list[Offer | None] | None,
        global_inputs: list[jax.Array] | None,
    ) -> tuple[PyTree, list[jax.Array], jax.Array | None]:
        """The next memory, the outputs for each leaf of the action, and the value.

        Without `offers` there are no outputs, and a central critic gives no value without `global_inputs`.
        """
        leaf = board_leaf(self.distributions) if self.config.kind == "grid" else None
        board_offer = None if offers is None or leaf is None else offers[leaf]
        summary, surroundings = self._encode("observation", inputs, board_offer)
        if memory is not None:
            cell = nn.GRUCell if self.config.memory == "gru" else nn.OptimizedLSTMCell
            memory, recalled = cell(self.config.width, dtype=self.dtype, name="memory")(memory, summary)
            memory = jax.tree.map(lambda leaf: leaf.astype(jnp.float32), memory)
            summary = summary + recalled.astype(self.dtype)
        outputs = [
            self._head(f"action_{index}", each, summary, offer, surroundings if index == leaf else None)
            for index, (each, offer) in enumerate(zip(self.distributions, offers or (), strict=False))
        ]
        if self.config.central_critic:
            if global_inputs is None:
                return memory, outputs, None
            summary = jnp.concatenate([summary, self._encode("global", global_inputs, None)[0]])
        hidden = self._hidden("value", summary, first_layer=1)
        return memory, outputs, dense(1, jnp.float32, _NEARLY_UNIFORM, "value")(hidden)[0]

    def _encode(self, name: str, inputs: list[jax.Array], offer: Offer | None) -> tuple[jax.Array, Any]:
        if self.config.kind == "grid":
            board: Any = self.distributions[board_leaf(self.distributions) or 0].spec
            encoder = GridEncoder(self.config, self.dtype, board.grid, name=name)
            encoded, surroundings = encoder(inputs, None if offer is None else offer.cells)
        else:
            encoded = _ENCODERS[self.config.kind](self.config, self.dtype, name=name)(inputs)
            surroundings = None
        return nn.relu(dense(self.config.width, self.dtype, name=f"{name}_summary")(encoded)), surroundings

    def _hidden(self, name: str, hidden: jax.Array, first_layer: int) -> jax.Array:
        for layer in range(first_layer, self.config.depth):
            hidden = nn.relu(dense(self.config.width, self.dtype, name=f"{name}_{layer}")(hidden))
        return hidden

    def _head(
        self, name: str, distribution: Distribution, summary: jax.Array, offer: Any, surroundings: Any
    ) -> jax.Array:
        output = dense(distribution.num_outputs, self.dtype, _NEARLY_UNIFORM, name)
        if isinstance(distribution, Gaussian):
            mean = output(self._hidden(name, summary, first_layer=1)).astype(jnp.float32)
            log_std = self.param(f"{name}_log_std", nn.initializers.constant(-0.5), mean.shape, jnp.float32)
            return jnp.stack([mean, log_std])
        hidden, width = summary[None], self.config.width
        if distribution.spec.grid:
            if surroundings is None:
                own = self._embed_cells(f"{name}_cell", math.prod(distribution.spec.grid), offer.cells)
            else:
                own = dense(width, self.dtype, name=f"{name}_unit")(surroundings)
            hidden = nn.relu(own + dense(width, self.dtype, 0.5, f"{name}_context")(summary))
        return output(self._hidden(name, hidden, first_layer=1)).astype(jnp.float32)

    def _embed_cells(self, name: str, num_cells: int, cells: jax.Array) -> jax.Array:
        """`[unit, width]`, without a lookup, whose gradient a GPU would add up in no fixed order."""
        table = nn.Embed(num_cells, self.config.width, name=name).embedding.astype(self.dtype)
        if len(cells) == num_cells:  # then all are offered, in order
            return table
        return jax.nn.one_hot(cells, num_cells, dtype=self.dtype) @ table
