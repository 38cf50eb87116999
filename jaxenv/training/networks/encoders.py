"""Encoders turn the leaves of one player's observation into a vector. Leaves that one has no use for are
flattened and passed on.
"""

import math
from functools import reduce
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.kit import materialize_on_cpu
from jaxenv.training.config import NetworkConfig

_LARGEST_LAST_SIDE = 6


def dense(size: int, dtype: Any, gain: float = 2.0, name: str | None = None) -> nn.Dense:
    """The default gain keeps the scale of activations through a ReLU."""
    init = nn.initializers.variance_scaling(gain, "fan_in", "normal")
    return nn.Dense(size, dtype=dtype, kernel_init=init, name=name)


def flattened(leaves: list[jax.Array]) -> jax.Array:
    return jnp.concatenate([leaf.ravel() for leaf in leaves])


@jax.custom_jvp
def _computed_once(planes: jax.Array) -> jax.Array:
    """`planes`, which each reader would otherwise unpack again. Unlike `materialize`, it has a gradient."""
    return materialize_on_cpu(planes)


_computed_once.defjvps(lambda tangent, _result, _planes: tangent)


class Encoder(nn.Module):
    """Flattens everything. It is all that an MLP needs, and the base of the others."""

    config: NetworkConfig
    dtype: Any

    def __call__(self, leaves: list[jax.Array]) -> jax.Array:
        return flattened(leaves)


class CNN(Encoder):
    """Strided convolutions on each leaf of `[..., height, width, channel]`, until its sides are short."""

    @nn.compact
    def __call__(self, leaves: list[jax.Array]) -> jax.Array:
        return flattened([self._convolve(leaf) if leaf.ndim >= 3 else leaf for leaf in leaves])

    def _convolve(self, image: jax.Array) -> jax.Array:
        height, width = image.shape[-3:-1]
        image = jnp.moveaxis(image, (-3, -2), (0, 1)).reshape(height, width, -1)
        halvings = max(1, math.ceil(math.log2(max(height, width) / _LARGEST_LAST_SIDE)))
        for layer in range(halvings):
            channels, init = self.config.channels * min(2**layer, 4), nn.initializers.he_normal()
            image = nn.relu(nn.Conv(channels, (3, 3), 2, dtype=self.dtype, kernel_init=init)(image))
        return image


class SetEncoder(Encoder):
    """Each leaf of `[..., row, feature]` is a set, whose order means nothing. A row of zeros is padding."""

    @nn.compact
    def __call__(self, leaves: list[jax.Array]) -> jax.Array:
        return flattened([self._pool(leaf) if leaf.ndim >= 2 else leaf for leaf in leaves])

    def _pool(self, rows: jax.Array) -> jax.Array:
        rows = rows.reshape(-1, rows.shape[-1])
        present = (rows != 0).any(axis=1, keepdims=True)
        for _ in range(2):
            rows = nn.relu(dense(self.config.channels, self.dtype)(rows))
        rows = jnp.where(present, rows, 0)
        return jnp.stack([rows.max(axis=0), rows.sum(axis=0) / jnp.maximum(present.sum(), 1)])


class GridEncoder(nn.Module):
    """For a board on which units act. No weight depends on its size, so one network plays any map.

    The board is summarised by merging cells and pooling each quarter. Each acting unit also gets the cells
    round it, and what lies further off in each of the four directions. Both are read from the input, so that
    no gradient has to be scattered back over the board.
    """

    config: NetworkConfig
    dtype: Any
    shape: tuple[int, ...]

    @nn.compact
    def __call__(
        self, leaves: list[jax.Array], cells: jax.Array | None = None
    ) -> tuple[jax.Array, jax.Array | None]:
        """The summary, and `[unit, feature]` for `cells`."""
        others = [leaf for leaf in leaves if leaf.shape[:2] != self.shape]
        planes = [leaf.reshape(*self.shape, -1) for leaf in leaves if leaf.shape[:2] == self.shape]
        if not planes:
            return flattened(others), None
        inputs = _computed_once(jnp.concatenate(planes, axis=-1))
        embed = dense(self.config.channels, self.dtype)
        board = nn.relu(embed(inputs))
        for block in range(self.config.blocks):
            board = self._residual(board, dilation=2 ** (block % 3))
        summary = flattened([self._quarters(board), *others])
        if cells is None:
            return summary, None
        y, x = jnp.divmod(cells, self.shape[1])
        parts = [nn.relu(embed(self._patches(inputs, y, x))), self._far_view(inputs, y, x)]
        if self.config.blocks:
            # No cell is offered twice, so the gradient needs no atomic sums.
            parts.append(board.at[y, x].get(unique_indices=True))
        return summary, jnp.concatenate([part.reshape(len(cells), -1) for part in parts], axis=1)

    def _residual(self, board: jax.Array, dilation: int) -> jax.Array:
        def convolve(board: jax.Array, gain: float) -> jax.Array:
            init = nn.initializers.variance_scaling(gain, "fan_in", "normal")
            options: Any = {"kernel_dilation": dilation, "dtype": self.dtype, "kernel_init": init}
            return nn.Conv(self.config.channels, (3, 3), **options)(board)

        return nn.relu(board + convolve(nn.relu(convolve(board, 2)), 1 / self.config.blocks))

    def _quarters(self, board: jax.Array) -> jax.Array:
        board = jnp.pad(board, [(0, -side % 8) for side in self.shape] + [(0, 0)])
        for size in (self.config.width // 4, self.config.width // 2):
            height, width, _ = board.shape
            squares = board.reshape(height // 2, 2, width // 2, -1).swapaxes(1, 2)
            board = nn.relu(dense(max(size, 1), self.dtype)(squares.reshape(height // 2, width // 2, -1)))
        height, width, _ = board.shape
        # Slices, because a CPU is slow to reduce axes that are not the last.
        rows = reduce(jnp.maximum, jnp.unstack(board.reshape(2, height // 2, 2, width // 2, -1), axis=1))
        return reduce(jnp.maximum, jnp.unstack(rows, axis=2))

    def _patches(self, inputs: jax.Array, y: jax.Array, x: jax.Array) -> jax.Array:
        radius = self.config.view_radius
        steps = np.arange(-radius, radius + 1)
        y, x = y[:, None, None] + steps[:, None], x[:, None, None] + steps
        return inputs.at[y, x].get(mode="fill", fill_value=0, wrap_negative_indices=False)

    def _far_view(self, inputs: jax.Array, y: jax.Array, x: jax.Array) -> jax.Array:
        """Each plane summed over each side of a unit, with weights that fall with distance."""
        rows, columns = np.indices(self.shape).reshape(2, 1, -1)
        dy, dx = rows - y[:, None], columns - x[:, None]
        sides = nn.relu(jnp.stack([-dy, dx, dy, -dx], axis=1))
        weights = sides / jnp.maximum(jnp.abs(dy) + jnp.abs(dx), 1)[:, None] ** 2
        sums = weights.astype(self.dtype) @ inputs.reshape(-1, inputs.shape[-1])
        # What fills the board must not drown a lone unit.
        return jnp.tanh(2 * sums)
