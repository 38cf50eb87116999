"""A network of your own: a small U-Net, for any game in which units act on a board.

jaxenv train quick_start --import examples/own_network.py --network.kind unet --out runs/unet
jaxenv eval runs/unet --import examples/own_network.py --opponent random_biased
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxenv import training


class UNet(nn.Module):
    """It sees one player on one step, so no array has a batch axis. No weight depends on the board's size."""

    channels: int = 16  # `network.channels` sets it, because that key has the same name
    levels: int = 2  # how often the board is halved; `network.options.levels` sets it

    @nn.compact
    def __call__(self, inputs: training.NetworkInput) -> training.NetworkOutput:
        height, width, num_logits = inputs.action_spec.mask_shape

        def convolve(board: jax.Array, level: int, stride: int = 1) -> jax.Array:
            init = nn.initializers.he_normal()
            layer = nn.Conv(self.channels * 2**level, (3, 3), stride, dtype=inputs.dtype, kernel_init=init)
            return nn.relu(layer(board))

        def dense(features: jax.Array, size: int, gain: float = 2.0) -> jax.Array:
            init = nn.initializers.variance_scaling(gain, "fan_in", "normal")
            return nn.Dense(size, dtype=inputs.dtype, kernel_init=init)(features)

        # Whatever is not on the board, such as a stock of resources, is shown in every cell.
        planes = [
            leaf.reshape(height, width, -1)
            if leaf.shape[:2] == (height, width)
            else jnp.broadcast_to(leaf.ravel(), (height, width, leaf.size))
            for leaf in jax.tree.leaves(inputs.obs)
        ]
        board = nn.relu(dense(jnp.concatenate(planes, axis=-1), self.channels))

        skipped = []
        for level in range(self.levels):
            skipped.append(board)
            board = convolve(board, level + 1, stride=2)
        summary = nn.relu(dense(board.max(axis=(0, 1)), 64))

        for level, fine in reversed(list(enumerate(skipped))):
            coarse = dense(board, fine.shape[-1]).repeat(2, axis=0).repeat(2, axis=1)
            board = convolve(fine + coarse[: fine.shape[0], : fine.shape[1]], level + 1)

        # Small outputs make the first policy nearly uniform. The trainer applies the mask.
        logits = dense(board, num_logits, gain=1e-4)
        return training.NetworkOutput(action=logits, value=dense(summary, inputs.num_values, gain=1e-4))


training.register_network("unet", UNet)
