"""Wrappers that change rewards. A Batch's `episode_return` then sums the changed ones."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.specs import PyTree
from jaxenv.core.timestep import Feedback, TimeStep
from jaxenv.kit import require_choice, require_number
from jaxenv.wrappers.base import Wrapper

Rewarded = TypeVar("Rewarded", Feedback, TimeStep)


@dataclass(frozen=True)
class RewardWrapper(Wrapper):
    """A subclass gives `convert`, or `reward` to see more. Players who were already out still get zero."""

    def __post_init__(self) -> None:
        super().__post_init__()
        has_convert = type(self).convert is not RewardWrapper.convert
        has_reward = type(self).reward is not RewardWrapper.reward
        if not (has_convert or has_reward):
            raise TypeError(f"{type(self).__name__} must override convert or reward")

    def convert(self, reward: jax.Array, playing: jax.Array) -> jax.Array:
        """From and to `float32[player]`. `playing` is who was in the episode before this step."""
        return reward

    def reward(self, before: Any, after: Any, feedback: Feedback, params: Any) -> jax.Array:
        """The new reward, as `float32[player]`.

        Args:
            before: The game's own state before the step.
            after: The same after it, and before any restart.
            feedback: The wrapped environment's reward, flags and `info`.
            params: The environment's.
        """
        return self.convert(feedback.reward, ~before.done)

    def transition(
        self, key: jax.Array, state: Any, action: PyTree, params: Any = None
    ) -> tuple[Any, Feedback]:
        after, feedback = super().transition(key, state, action, params)

        def changed(reward: jax.Array) -> jax.Array:
            new = self.reward(self.unwrap(state), self.unwrap(after), feedback.replace(reward=reward), params)
            return jnp.where(state.done, 0, new).astype(jnp.float32)

        return after, map_rewards(changed, feedback)


def map_rewards(function: Callable[[jax.Array], jax.Array], step: Rewarded) -> Rewarded:
    """A Feedback or a TimeStep with its reward changed, and the discounted one that a skip may report."""
    info = dict(step.info)
    if "discounted_reward" in info:
        info["discounted_reward"] = function(info["discounted_reward"])
    return step.replace(reward=function(step.reward), info=info)


@dataclass(frozen=True)
class ClipReward(RewardWrapper):
    """Keeps each player's reward for a step from `low` to `high`."""

    low: float = -1.0
    """The least reward."""

    high: float = 1.0
    """The greatest reward."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.low <= self.high:
            raise ValueError(f"low must be at most high, unlike {self.low} and {self.high}")

    def convert(self, reward: jax.Array, playing: jax.Array) -> jax.Array:
        return jnp.clip(reward, self.low, self.high)


@dataclass(frozen=True)
class TeamReward(RewardWrapper):
    """Shares each player's reward with its teammates who are in play."""

    weight: float = 1.0
    """The part, from 0 to 1, that comes from the team. The rest is the player's own reward."""

    _: KW_ONLY
    reduce: str = "mean"
    """Whether the team's reward is the "mean" or the "sum" of its players'."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("weight", self.weight, 0, 1)
        require_choice("reduce", self.reduce, ("mean", "sum"))

    def convert(self, reward: jax.Array, playing: jax.Array) -> jax.Array:
        same_team = np.equal.outer(self.teams, self.teams)  # [player, other]
        teammates = same_team & playing
        shared = jnp.where(teammates, reward, 0).sum(axis=1)
        if self.reduce == "mean":
            shared = shared / jnp.maximum(teammates.sum(axis=1), 1)
        return self.weight * shared + (1 - self.weight) * reward


@dataclass(frozen=True)
class ZeroSumReward(RewardWrapper):
    """Each player's reward, less the mean of the other teams' players who are in play.

    A shaped reward then pays only for a lead, so that nothing is gained by drawing a game out.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(set(self.teams)) < 2:
            raise ValueError(
                f"ZeroSumReward needs two or more teams, and {type(self.unwrapped).__name__} has one"
            )

    def convert(self, reward: jax.Array, playing: jax.Array) -> jax.Array:
        rivals = np.not_equal.outer(self.teams, self.teams) & playing
        return reward - jnp.where(rivals, reward, 0).sum(axis=1) / jnp.maximum(rivals.sum(axis=1), 1)
