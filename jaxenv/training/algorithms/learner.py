"""PPO's loss (Schulman et al., 2017) and its epochs, as each device runs them on its own slots.

A sample is a sequence of one row's steps: one step, or `sequence_steps` with a memory. Each slot deals its
samples into the minibatches, so a minibatch is the same on any number of devices. Its gradient is summed over
chunks of the samples that hold an active step, so players who are out cost no time.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxenv.core import keys
from jaxenv.core.sharding import SlotSharding
from jaxenv.core.specs import PyTree
from jaxenv.kit import on_accelerator, trees
from jaxenv.training.algorithms.rollout import Collector, Rollout
from jaxenv.training.config import PPOConfig
from jaxenv.training.networks.agent import Decision, Sight

_CPU_CHUNK, _ACCELERATOR_CHUNK = 256, 16_384


class Samples(NamedTuple):
    """Leaves are `[step, sequence, ...]`."""

    sights: Sight
    decisions: Decision
    advantage: jax.Array  # float32; normalised
    target: jax.Array  # float32; for the value
    active: jax.Array  # bool


class Losses(NamedTuple):
    policy_loss: jax.Array
    value_loss: jax.Array
    entropy: jax.Array
    approximate_kl: jax.Array
    clipped_share: jax.Array


@dataclass(frozen=True)
class Learner:
    collector: Collector
    config: PPOConfig

    @property
    def optimizer(self) -> optax.GradientTransformation:
        """It gives the direction, and `learn` the length."""
        clip = optax.clip_by_global_norm(self.config.max_gradient_norm)
        return optax.chain(clip, optax.scale_by_adam(b2=0.99, eps=1e-6))

    @property
    def sequence_steps(self) -> int:
        return 1 if self.collector.agent.config.memory == "none" else self.config.sequence_steps

    def learn(
        self,
        weights: PyTree,
        optimizer_state: PyTree,
        learning_rate: jax.Array,
        raw_keys: jax.Array,
        rollout: Rollout,
        advantage: jax.Array,
    ) -> tuple[PyTree, PyTree, dict[str, jax.Array]]:
        """All epochs on one rollout, with a key for each slot. The figures are means over the minibatches."""
        active = rollout.outcomes.active
        target = advantage + rollout.outcomes.value
        mean, variance = self._moments(advantage, active)
        samples = Samples(
            rollout.sights,
            rollout.decisions,
            (advantage - mean) * jax.lax.rsqrt(variance + 1e-12),
            target,
            active,
        )

        def minibatch(carry: tuple[PyTree, PyTree], part: Any) -> Any:
            weights, optimizer_state = carry
            gradient, losses = self._gradient(weights, samples, rollout.memories, *part)
            direction, optimizer_state = self.optimizer.update(gradient, optimizer_state)
            weights = jax.tree.map(lambda old, change: old - learning_rate * change, weights, direction)
            return (weights, optimizer_state), {
                **losses._asdict(),
                "gradient_norm": optax.tree.norm(gradient),
            }

        def epoch(carry: tuple[PyTree, PyTree], number: jax.Array) -> Any:
            order, starts, ends = self._deal(raw_keys, number, active)
            return jax.lax.scan(lambda carry, span: minibatch(carry, (order, *span)), carry, (starts, ends))

        epochs = jnp.arange(self.config.epochs)
        (weights, optimizer_state), figures = jax.lax.scan(epoch, (weights, optimizer_state), epochs)
        explained = 1 - variance / jnp.maximum(self._moments(target, active)[1], 1e-12)
        return weights, optimizer_state, {**jax.tree.map(jnp.mean, figures), "explained_variance": explained}

    def loss(self, weights: PyTree, memory: PyTree, samples: Samples) -> tuple[jax.Array, Losses]:
        """Summed over the active steps of some sequences, each of which begins with its `memory`."""
        review = jax.vmap(self.collector.agent.review, (None, 0, 0, 0))

        def step(memory: PyTree, now: Samples) -> tuple[PyTree, Any]:
            # What an inactive player sees or remembers may be anything, and a NaN would reach the gradient.
            sights = now.sights
            if self.sequence_steps > 1:
                inputs = sights, memory
                sights, memory = trees.select(now.active, inputs, trees.zeros_like(inputs))
            memory, *scores = review(weights, memory, sights, now.decisions)
            return memory, scores

        log_prob, entropy, value = jax.lax.scan(step, memory, samples, unroll=self.sequence_steps == 1)[1]
        log_ratio = jnp.where(samples.active, log_prob - samples.decisions.log_prob, 0)
        ratio, clip = jnp.exp(log_ratio), self.config.clip
        each = Losses(
            policy_loss=-jnp.minimum(
                ratio * samples.advantage, jnp.clip(ratio, 1 - clip, 1 + clip) * samples.advantage
            ),
            value_loss=jnp.where(samples.active, value - samples.target, 0) ** 2 / 2,
            entropy=entropy,
            approximate_kl=ratio - 1 - log_ratio,
            clipped_share=(jnp.abs(ratio - 1) > clip).astype(jnp.float32),
        )
        sums = jax.tree.map(lambda losses: jnp.where(samples.active, losses, 0).sum(), each)
        total = sums.policy_loss + self.config.value_weight * sums.value_loss
        return total - self.config.entropy_weight * sums.entropy, sums

    def _sum_over_devices(self, tree: PyTree) -> PyTree:
        return SlotSharding(self.collector.batch.devices).total(tree)

    def _moments(self, values: jax.Array, active: jax.Array) -> tuple[jax.Array, jax.Array]:
        total, count = self._sum_over_devices((values.sum(where=active), active.sum(dtype=jnp.float32)))
        mean = total / jnp.maximum(count, 1)
        return mean, self._sum_over_devices(((values - mean) ** 2).sum(where=active)) / jnp.maximum(count, 1)

    def _deal(self, raw_keys: jax.Array, epoch: jax.Array, active: jax.Array) -> tuple[jax.Array, ...]:
        """The sequences in order of minibatch, and where in that order each minibatch starts and ends."""
        _, envs, rows = active.shape
        count, in_use = (
            self.config.minibatches,
            active.reshape(-1, self.sequence_steps, envs, rows).any(axis=1),
        )

        def deal_slot(raw_key: jax.Array) -> jax.Array:
            order_key, first_key = jax.random.split(jax.random.fold_in(keys.typed(raw_key), epoch))
            places = jax.random.permutation(order_key, len(in_use) * rows).reshape(-1, rows)
            return (places + jax.random.randint(first_key, (), 0, count)) % count

        minibatch = jnp.where(in_use, jax.vmap(deal_slot, out_axes=1)(raw_keys), count).ravel()
        sizes = jnp.bincount(minibatch, length=count + 1)[:count]
        return jnp.argsort(minibatch), sizes.cumsum() - sizes, sizes.cumsum()

    def _gradient(
        self, weights: PyTree, samples: Samples, memories: PyTree, order: jax.Array, start: Any, end: Any
    ) -> tuple[PyTree, Losses]:
        """Of the mean loss over `order[start:end]` on all devices."""
        default = _ACCELERATOR_CHUNK if on_accelerator() else _CPU_CHUNK
        chunk = max(1, (self.config.chunk_steps or default) // self.sequence_steps)
        chunk = min(chunk, -(-len(order) // self.config.minibatches))

        def of_chunk(start: jax.Array) -> tuple[PyTree, Losses, jax.Array]:
            places = start + np.arange(chunk, dtype=np.int32)
            memory, chosen = self._take(samples, memories, order[jnp.minimum(places, end - 1)])
            chosen = chosen._replace(active=chosen.active & (places < end))
            gradient, losses = jax.grad(self.loss, has_aux=True)(weights, memory, chosen)
            return gradient, losses, chosen.active.sum(dtype=jnp.float32)

        def add_chunk(carry: Any) -> Any:
            return carry[0] + chunk, jax.tree.map(jnp.add, carry[1], of_chunk(carry[0]))

        zero = jnp.float32(0)
        nothing = trees.zeros_like(weights), Losses(*[zero] * len(Losses._fields)), zero
        _, sums = jax.lax.while_loop(lambda carry: carry[0] < end, add_chunk, (start, nothing))
        gradient, losses, count = self._sum_over_devices(sums)
        return jax.tree.map(lambda total: total / jnp.maximum(count, 1), (gradient, losses))

    def _take(self, samples: Samples, memories: PyTree, sequences: jax.Array) -> tuple[PyTree, Samples]:
        _, envs, rows = samples.active.shape
        part, env, row = jnp.unravel_index(
            sequences, (len(samples.active) // self.sequence_steps, envs, rows)
        )
        step = part * self.sequence_steps + np.arange(self.sequence_steps)[:, None]
        sights = self.collector.sights_at(samples.sights, step, env, row)
        chosen = trees.index(samples._replace(sights=None), (step, env, row))  # type: ignore[arg-type]
        return trees.index(memories, (step[0], env, row)), chosen._replace(sights=sights)
