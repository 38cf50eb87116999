"""Scores for prioritised level replay: an episode's mean absolute advantage goes to its own level."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.core.samplers import with_mean_scores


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

    steps = Surprise(jnp.abs(advantage).sum(axis=2, where=active), active.sum(axis=2, dtype=jnp.float32))
    so_far, means = jax.lax.scan(add, so_far, (steps, ended))
    return with_mean_scores(scores, level.ravel(), means.ravel(), ended.ravel()), so_far
