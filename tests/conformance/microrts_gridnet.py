"""MicroRTS-Py's small GridNet in flax, loaded from its PyTorch weights."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn

import jaxenv
from jaxenv.games.microrts.config.units import ACTION_SIZES


class GridNet(nn.Module):
    @nn.compact
    def __call__(self, planes):
        features = planes.astype(jnp.float32)
        for name, channels in (("encoder.1", 32), ("encoder.4", 64)):
            features = nn.Conv(channels, (3, 3), padding=1, name=name)(features)
            features = nn.relu(nn.max_pool(features, (3, 3), (2, 2), ((1, 1), (1, 1))))

        def upsample(name, channels):
            return nn.ConvTranspose(
                channels, (3, 3), (2, 2), ((1, 2), (1, 2)), transpose_kernel=True, name=name
            )

        logits = upsample("actor.2", 78)(nn.relu(upsample("actor.0", 32)(features)))
        flat = jnp.moveaxis(features, -1, -3).reshape(*features.shape[:-3], -1)
        value = nn.Dense(1, name="critic.3")(nn.relu(nn.Dense(128, name="critic.1")(flat)))
        return logits, value[..., 0]


def load_weights(path):
    with np.load(path) as file:
        layers = {name.removesuffix(".weight") for name in file if name.endswith(".weight")}
        kernels = {name: file[f"{name}.weight"] for name in layers}
        kernels = {
            name: each.transpose(2, 3, 1, 0) if each.ndim == 4 else each.T for name, each in kernels.items()
        }
        return {"params": {name: {"kernel": kernels[name], "bias": file[f"{name}.bias"]} for name in layers}}


@dataclass(frozen=True)
class GridNetPolicy(jaxenv.Policy):
    path: str

    @property
    def params(self):
        return load_weights(self.path)

    def act(self, params, memory, key, view):
        logits = jaxenv.masked_logits(GridNet().apply(params, view.obs)[0], view.action_mask, ACTION_SIZES)
        parts = jnp.split(
            logits + jax.random.gumbel(key, logits.shape), np.cumsum(ACTION_SIZES)[:-1], axis=-1
        )
        return jnp.stack([part.argmax(axis=-1) for part in parts], axis=-1), memory
