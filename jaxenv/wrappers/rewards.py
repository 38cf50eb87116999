"""Wrappers that change rewards. A Batch's `episode_return` then sums the changed ones."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.timestep import Feedback
from jaxenv.kit import require_choice, require_number
from jaxenv.wrappers.base import Wrapper


@dataclass(frozen=True)
class RewardWrapper(Wrapper):
    """A subclass gives `convert`, or `reward` to see more. Players who were already out still get zero."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if (type(self).convert, type(self).reward) == (RewardWrapper.convert, RewardWrapper.reward):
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

    def transition(self, key: jax.Array, state: Any, action: Any, params: Any = None) -> tuple[Any, Feedback]:
        after, feedback = super().transition(key, state, action, params)

        def changed(reward: jax.Array) -> jax.Array:
            new = self.reward(self.unwrap(state), self.unwrap(after), feedback.replace(reward=reward), params)
            return jnp.where(state.done, 0, new).astype(jnp.float32)

        return after, map_rewards(changed, feedback)


def map_rewards(function: Any, step: Any) -> Any:
    """A Feedback or a TimeStep with its reward changed, and the discounted one that a skip may report."""
    discounted = {name: function(step.info[name]) for name in step.info.keys() & {"discounted_reward"}}
    return step.replace(reward=function(step.reward), info={**step.info, **discounted})


@dataclass(frozen=True)
class ClipReward(RewardWrapper):
    low: float = -1.0
    high: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.low <= self.high:
            raise ValueError(f"low must be at most high, unlike {self.low} and {self.high}")

    def convert(self, reward: jax.Array, playing: jax.Array) -> jax.Array:
        return jnp.clip(reward, self.low, self.high)


@dataclass(frozen=True)
class TeamReward(RewardWrapper):
    """Each player gets the "mean" or "sum" over its teammates in play, with `weight`; the rest is its own."""

    weight: float = 1.0
    _: KW_ONLY
    reduce: str = "mean"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("weight", self.weight, 0, 1)
        require_choice("reduce", self.reduce, ("mean", "sum"))

    def convert(self, reward: jax.Array, playing: jax.Array) -> jax.Array:
        teammates = np.equal.outer(self.teams, self.teams) & playing
        shared = jnp.where(teammates, reward, 0).sum(axis=1)
        if self.reduce == "mean":
            shared = shared / jnp.maximum(teammates.sum(axis=1), 1)
        return self.weight * shared + (1 - self.weight) * reward
