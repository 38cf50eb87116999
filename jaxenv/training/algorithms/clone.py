"""Behaviour cloning, on states that the learner reaches as in DAgger (Ross et al., 2011), or the teacher."""

from dataclasses import dataclass

import jax

from jaxenv.training.algorithms.base import Metrics
from jaxenv.training.algorithms.learner import Samples
from jaxenv.training.algorithms.on_policy import OnPolicy
from jaxenv.training.networks.agent import Review


@dataclass(frozen=True)
class Clone(OnPolicy):
    """Learns to act as its `teacher` does, from labels that are made on the device as it plays.

    The critic learns the returns of what is played, so PPO can go on from these weights.
    """

    def __post_init__(self) -> None:
        if self.teacher is None:
            raise ValueError("Cloning needs a teacher: set teacher.policy to a bot's name or a run's folder")
        super().__post_init__()

    def objective(self, review: Review, samples: Samples, steps: jax.Array) -> Metrics:
        return self.critic_and_teacher_losses(review, samples, steps)
