"""Scores for prioritised level replay: an episode's mean absolute advantage goes to its own level."""

from typing import NamedTuple

import jax
import jax.numpy as jnp


class Surprise(NamedTuple):
    """Of each slot's episode so far, which may have begun in an earlier rollout."""

    total: jax.Array  # float32[env]
    steps: jax.Array  # float32[env]


def score_levels(
    scores: jax.Array,
    so_far: Surprise,
    advantage: jax.Array,
    active: jax.Array,
    ended: jax.Array,
    level: jax.Array,
) -> tuple[jax.Array, Surprise]:
    """New `scores[level]` for the levels on which episodes ended, from `[step, env, row]` advantages."""

    def add(so_far: Surprise, step: tuple[Surprise, jax.Array]) -> tuple[Surprise, jax.Array]:
        (total, count), ended = jax.tree.map(jnp.add, so_far, step[0]), step[1]
        return Surprise(jnp.where(ended, 0, total), jnp.where(ended, 0, count)), total / jnp.maximum(count, 1)

    def by_level(values: jax.Array) -> jax.Array:
        return jax.ops.segment_sum(jnp.where(ended, values, 0).ravel(), level.ravel(), len(scores))

    steps = Surprise(jnp.abs(advantage).sum(axis=2, where=active), active.sum(axis=2, dtype=jnp.float32))
    so_far, means = jax.lax.scan(add, so_far, (steps, ended))
    episodes = by_level(jnp.ones_like(means))
    return jnp.where(episodes > 0, by_level(means) / jnp.maximum(episodes, 1), scores), so_far
