"""PufferDrive's trained policy, for classic dynamics and discrete actions, as a Policy."""

from dataclasses import dataclass
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import jaxenv


def forward(weights, memory, obs):
    """One agent's logits, value and next memory."""

    def linear(name, x):
        return (
            jnp.dot(x, weights[f"policy.{name}.weight"].T, precision="highest")
            + weights[f"policy.{name}.bias"]
        )

    def encode(name, rows):
        x = jax.nn.standardize(linear(f"{name}.0", rows), epsilon=1e-5)
        return linear(f"{name}.2", x * weights[f"policy.{name}.1.weight"] + weights[f"policy.{name}.1.bias"])

    ego, partners, road = jnp.split(obs.reshape(-1, 7), [1, 32])
    road = jnp.concatenate([road[:, :6], jax.nn.one_hot(road[:, 6].astype(jnp.int32), 7)], axis=1)
    sets = {"ego_encoder": ego, "road_encoder": road, "partner_encoder": partners}
    x = jnp.concatenate([encode(name, rows).max(axis=0) for name, rows in sets.items()])
    x = jax.nn.relu(linear("shared_embedding.1", jax.nn.gelu(x, approximate=False)))
    hidden, cell = memory
    gates = sum(
        jnp.dot(weights[f"lstm.weight_{name}_l0"], value, precision="highest")
        + weights[f"lstm.bias_{name}_l0"]
        for name, value in (("ih", x), ("hh", hidden))
    )
    entering, forgetting, candidate, leaving = jnp.split(gates, 4)
    cell = jax.nn.sigmoid(forgetting) * cell + jax.nn.sigmoid(entering) * jnp.tanh(candidate)
    hidden = jax.nn.sigmoid(leaving) * jnp.tanh(cell)
    return linear("actor", hidden), linear("value_fn", hidden)[0], (hidden, cell)


@dataclass(frozen=True)
class PufferPolicy(jaxenv.Policy):
    path: Path
    samples: bool

    @property
    def params(self):
        return dict(np.load(self.path))

    def init(self, key):
        return jnp.zeros(256), jnp.zeros(256)

    def act(self, params, memory, key, view):
        logits, _, memory = forward(params, memory, view.obs)
        return (jax.random.categorical(key, logits) if self.samples else logits.argmax()).astype(
            jnp.int32
        ), memory
