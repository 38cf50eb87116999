"""Proximal policy optimisation (Schulman et al., 2017), for any game."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from jaxenv.training.algorithms.base import Metrics
from jaxenv.training.algorithms.learner import LOSS, Samples
from jaxenv.training.algorithms.on_policy import OnPolicy
from jaxenv.training.networks.agent import Review
from jaxenv.training.schedules import value_at, values_of


@dataclass(frozen=True)
class PPO(OnPolicy):
    """Trains every seat of `batch` that is not handed over. Its methods are pure, so `vmap` runs many seeds.

    With a `teacher`, its loss also pulls the policy towards the teacher's actions.
    """

    def __post_init__(self) -> None:
        if self.teacher is not None and any(values_of(self.teacher.share)):
            raise ValueError("PPO learns only from its own actions, so teacher.share must be 0")
        super().__post_init__()

    def objective(self, review: Review, samples: Samples, steps: jax.Array) -> Metrics:
        log_ratio = jnp.where(samples.active, review.log_prob - samples.decisions.log_prob, 0)
        ratio = jnp.exp(log_ratio)
        clipped_ratio = jnp.clip(ratio, 1 - self.config.clip, 1 + self.config.clip)
        policy_loss = -jnp.minimum(ratio * samples.advantage, clipped_ratio * samples.advantage)
        entropy_bonus = value_at(self.config.entropy_weight, steps) * review.entropy
        losses = self.critic_and_teacher_losses(review, samples, steps)
        return losses | {
            LOSS: losses[LOSS] + policy_loss - entropy_bonus,
            "policy_loss": policy_loss,
            "approximate_kl": ratio - 1 - log_ratio,
            "clipped_share": (ratio != clipped_ratio).astype(jnp.float32),
        }
