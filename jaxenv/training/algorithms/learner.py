"""The epochs of an update, as each device runs them on its own slots.

A sample is a sequence of one row's steps: one step, or `sequence_steps` with a memory. Each slot deals its
samples into the minibatches, so a minibatch is the same on any number of devices. Its gradient is summed over
chunks of the samples that hold an active step, so players who are out cost no time.
"""

import math
from collections.abc import Callable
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
from jaxenv.training.algorithms.collector import Collector, Rollout
from jaxenv.training.config import PPOConfig
from jaxenv.training.networks.agent import AgentInput, Decision, Review

_CPU_CHUNK, _ACCELERATOR_CHUNK = 256, 16_384

LOSS = "loss"  # among what an Objective gives, the one that is minimised


class Samples(NamedTuple):
    """Leaves are `[step, sequence, ...]`."""

    inputs: AgentInput
    decisions: Decision
    labels: list[jax.Array] | None  # a teacher's
    advantage: jax.Array  # float32; normalised
    target: jax.Array  # float32[..., head]; for the value
    active: jax.Array  # bool


class Optimized(NamedTuple):
    """What a gradient step changes."""

    weights: PyTree
    optimizer: PyTree


class Lesson(NamedTuple):
    """What one update learns from."""

    rollout: Rollout
    advantage: jax.Array  # float32[step, env, row]; of all heads together
    target: jax.Array  # float32[step, env, row, head]


# From the present weights' Review of some samples, and the steps played so far, to named `[step, sequence]`.
Objective = Callable[[Review, Samples, jax.Array], dict[str, jax.Array]]


class _Span(NamedTuple):
    """A minibatch, as places in the order of the sequences."""

    start: jax.Array  # int32[]
    end: jax.Array  # int32[]


class _Sums(NamedTuple):
    """Over the active steps of some samples."""

    gradient: PyTree
    losses: dict[str, jax.Array]
    num_steps: jax.Array  # float32[]


@dataclass(frozen=True)
class Learner:
    """Minimises an objective over a rollout, with Adam."""

    collector: Collector
    config: PPOConfig
    objective: Objective

    @property
    def optimizer(self) -> optax.GradientTransformation:
        """It gives the direction, and `learn` the length."""
        clip = optax.clip_by_global_norm(self.config.max_gradient_norm)
        return optax.chain(clip, optax.scale_by_adam(b2=0.99, eps=1e-6))

    @property
    def sequence_steps(self) -> int:
        """Of one sample."""
        has_memory = jax.tree.leaves(jax.eval_shape(self.collector.agent.initial_memory))
        return self.config.sequence_steps if has_memory else 1

    @jax.named_scope("learn")
    def learn(
        self,
        start: Optimized,
        learning_rate: jax.Array,
        steps: jax.Array,
        raw_keys: jax.Array,
        lesson: Lesson,
    ) -> tuple[Optimized, dict[str, jax.Array]]:
        """All epochs on one rollout, and the means of their losses.

        Args:
            start: The weights and the optimiser's state.
            learning_rate: `float32[]`.
            steps: `float32[]`. How many the run has played, for the objective's schedules.
            raw_keys: `uint32[env, 2]`. They deal each slot's samples.
            lesson: The rollout, and what was estimated from it.
        """
        rollout, active = lesson.rollout, lesson.rollout.outcomes.active
        mean, variance = self._moments(lesson.advantage, active)
        advantage = (lesson.advantage - mean) * jax.lax.rsqrt(variance + 1e-12)
        samples = Samples(rollout.inputs, rollout.decisions, rollout.labels, advantage, lesson.target, active)

        def epoch(start: Optimized, number: jax.Array) -> tuple[Optimized, dict[str, jax.Array]]:
            order, spans = self._deal(raw_keys, number, active)

            def minibatch(before: Optimized, span: _Span) -> tuple[Optimized, dict[str, jax.Array]]:
                means = self._gradient(before.weights, samples, rollout.memories, order, span, steps)
                direction, optimizer = self.optimizer.update(means.gradient, before.optimizer)
                weights = jax.tree.map(
                    lambda old, step: old - learning_rate * step, before.weights, direction
                )
                norm = optax.tree.norm(means.gradient)
                return Optimized(weights, optimizer), means.losses | {"gradient_norm": norm}

            return jax.lax.scan(minibatch, start, spans)

        end, losses = jax.lax.scan(epoch, start, jnp.arange(self.config.epochs))
        explained = self._explained_variance(rollout.outcomes.value[..., 0], lesson.target[..., 0], active)
        return end, jax.tree.map(jnp.mean, losses) | {"explained_variance": explained}

    def loss(
        self, weights: PyTree, memory: PyTree, samples: Samples, steps: jax.Array
    ) -> tuple[jax.Array, dict[str, jax.Array]]:
        """Summed over the active steps of some sequences, each of which begins with its `memory`."""
        review_rows = jax.vmap(self.collector.agent.review, (None, 0, 0, 0, 0))
        is_recurrent = self.sequence_steps > 1

        def step(memory: PyTree, now: Samples) -> tuple[PyTree, Review]:
            # What an inactive player sees or remembers may be anything, and a NaN would reach the gradient.
            given = memory, now.inputs
            if is_recurrent:
                given = trees.select(now.active, given, trees.zeros_like(given))
            review = review_rows(weights, *given, now.decisions, now.labels)
            return review.memory, review._replace(memory=None)

        _, reviews = jax.lax.scan(step, memory, samples, unroll=not is_recurrent)
        of_each_step = self.objective(reviews, samples, steps)
        sums = jax.tree.map(lambda losses: jnp.where(samples.active, losses, 0).sum(), of_each_step)
        return sums.pop(LOSS), sums

    def _sum_over_devices(self, tree: PyTree) -> PyTree:
        return SlotSharding(self.collector.batch.devices).total(tree)

    def _moments(self, values: jax.Array, active: jax.Array) -> tuple[jax.Array, jax.Array]:
        total, count = self._sum_over_devices((values.sum(where=active), active.sum(dtype=jnp.float32)))
        mean = total / jnp.maximum(count, 1)
        return mean, self._sum_over_devices(((values - mean) ** 2).sum(where=active)) / jnp.maximum(count, 1)

    def _explained_variance(self, value: jax.Array, target: jax.Array, active: jax.Array) -> jax.Array:
        _, of_errors = self._moments(target - value, active)
        _, of_targets = self._moments(target, active)
        return 1 - of_errors / jnp.maximum(of_targets, 1e-12)

    def _deal(self, raw_keys: jax.Array, epoch: jax.Array, active: jax.Array) -> tuple[jax.Array, _Span]:
        """The sequences in order of minibatch, and each minibatch's span of that order."""
        _, envs, rows = active.shape
        count = self.config.minibatches
        in_use = active.reshape(-1, self.sequence_steps, envs, rows).any(axis=1)

        def deal_slot(raw_key: jax.Array, slot: jax.Array) -> jax.Array:
            per_slot = len(in_use) * rows
            places = jax.random.permutation(jax.random.fold_in(keys.typed(raw_key), epoch), per_slot)
            # Each slot goes on where the last one stopped, so that the minibatches are equal in size.
            return (places.reshape(-1, rows) + slot * (per_slot % count)) % count

        slots = SlotSharding(self.collector.batch.devices).slot_numbers(envs)
        minibatch = jnp.where(in_use, jax.vmap(deal_slot, out_axes=1)(raw_keys, slots), count).ravel()
        sizes = jnp.bincount(minibatch, length=count + 1)[:count]
        return jnp.argsort(minibatch), _Span(sizes.cumsum() - sizes, sizes.cumsum())

    def _gradient(
        self, weights: PyTree, samples: Samples, memories: PyTree, order: jax.Array, span: _Span, steps: Any
    ) -> _Sums:
        """The means over one minibatch, on all devices."""
        chunk = self._chunk_size(len(order))

        def of_chunk(number: jax.Array) -> _Sums:
            places = span.start + number * chunk + np.arange(chunk, dtype=np.int32)
            memory, chosen = self._take(samples, memories, order[jnp.minimum(places, span.end - 1)])
            chosen = chosen._replace(active=chosen.active & (places < span.end))
            gradient, losses = jax.grad(self.loss, has_aux=True)(weights, memory, chosen, steps)
            return _Sums(gradient, losses, chosen.active.sum(dtype=jnp.float32))

        of_chunk = jax.jit(of_chunk)  # so that it is traced once, for its shapes and for the loop
        nothing = trees.zeros_like(jax.eval_shape(of_chunk, span.start))
        num_chunks = -((span.start - span.end) // chunk)
        sums = jax.lax.fori_loop(
            jnp.zeros_like(num_chunks),
            num_chunks,
            lambda i, sums: jax.tree.map(jnp.add, sums, of_chunk(i)),
            nothing,
        )
        sums = self._sum_over_devices(sums)
        return jax.tree.map(lambda total: total / jnp.maximum(sums.num_steps, 1), sums)

    def _chunk_size(self, sequences: int) -> int:
        """How many of a device's `sequences` pass through the network at once."""
        default = _ACCELERATOR_CHUNK if on_accelerator() else _CPU_CHUNK
        most = max(1, (self.config.chunk_steps or default) // self.sequence_steps)
        return min(most, math.ceil(sequences / self.config.minibatches))

    def _take(self, samples: Samples, memories: PyTree, sequences: jax.Array) -> tuple[PyTree, Samples]:
        num_steps, envs, rows = samples.active.shape
        part, env, row = jnp.unravel_index(sequences, (num_steps // self.sequence_steps, envs, rows))
        step = part * self.sequence_steps + np.arange(self.sequence_steps)[:, None]
        inputs = self.collector.inputs_at(samples.inputs, step, env, row)
        chosen = trees.index(samples._replace(inputs=None), (step, env, row))  # type: ignore[arg-type]
        return trees.index(memories, (step[0], env, row)), chosen._replace(inputs=inputs)
