"""Scores for prioritised level replay: an episode's mean absolute advantage goes to its own level."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.core.samplers import with_mean_scores


class EpisodeScores(NamedTuple):
    """The absolute advantages of each slot's episode so far, which may have begun in an earlier rollout."""

    total: jax.Array  # float32[env]
    steps: jax.Array  # float32[env]


def score_levels(
    scores: jax.Array,
    so_far: EpisodeScores,
    advantage: jax.Array,
    active: jax.Array,
    ended: jax.Array,
    level: jax.Array,
) -> tuple[jax.Array, EpisodeScores]:
    """New `scores[level]` for the levels on which episodes ended, from `[step, env, row]` advantages."""

    def add(so_far: EpisodeScores, step: tuple[EpisodeScores, jax.Array]) -> tuple[EpisodeScores, jax.Array]:
        of_step, has_ended = step
        sums = jax.tree.map(jnp.add, so_far, of_step)
        mean = sums.total / jnp.maximum(sums.steps, 1)
        return jax.tree.map(lambda each: jnp.where(has_ended, 0, each), sums), mean

    steps = EpisodeScores(jnp.abs(advantage).sum(axis=2, where=active), active.sum(axis=2, dtype=jnp.float32))
    so_far, means = jax.lax.scan(add, so_far, (steps, ended))
    return with_mean_scores(scores, level.ravel(), means.ravel(), ended.ravel()), so_far
