"""The returns that a critic predicts: which reward each sums, and how their advantages are mixed."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.timestep import TimeStep
from jaxenv.kit import unknown
from jaxenv.training.algorithms.advantages import Outcomes, advantages
from jaxenv.training.config import PPOConfig, ValueHeadConfig
from jaxenv.training.schedules import value_at

_GAMES_OWN = "reward"


@dataclass(frozen=True)
class ValueHeads:
    """The heads of a config. Arrays here have the head as their last axis."""

    config: PPOConfig

    @property
    def heads(self) -> tuple[ValueHeadConfig, ...]:
        """At least one."""
        return self.config.value_heads or (ValueHeadConfig(),)

    def rewards(self, ts: TimeStep) -> jax.Array:
        """`float32[player, env, head]`, scaled. It raises if the TimeStep lacks what a head names."""
        return jnp.stack([self._reward(head, ts) for head in self.heads], axis=-1)

    @jax.named_scope("advantages")
    def advantages(self, outcomes: Outcomes, last_value: jax.Array) -> jax.Array:
        """`float32[step, env, row, head]`, for a rollout whose last position is worth `last_value`."""
        of_heads = []
        for index, head in enumerate(self.heads):
            with_heads = {name: getattr(outcomes, name) for name in ("value", "reward", "final_value")}
            own = outcomes._replace(**{name: each[..., index] for name, each in with_heads.items()})
            of_slot = partial(
                advantages,
                discount=self._setting(head, "discount"),
                gae_lambda=self._setting(head, "gae_lambda"),
                team_return=self.config.team_return,
            )
            of_heads.append(jax.vmap(of_slot, (1, 0), 1)(own, last_value[..., index]))
        return jnp.stack(of_heads, axis=-1)

    def mixed(self, advantage: jax.Array, steps: jax.Array) -> jax.Array:
        """The heads' advantages summed, with the weights that they have after that many steps."""
        return (advantage * jnp.stack([value_at(head.weight, steps) for head in self.heads])).sum(axis=-1)

    def _setting(self, head: ValueHeadConfig, name: str) -> Any:
        return getattr(self.config, name) if getattr(head, name) is None else getattr(head, name)

    def _reward(self, head: ValueHeadConfig, ts: TimeStep) -> jax.Array:
        arrays = {name: each for name, each in ts.info.items() if hasattr(each, "shape")}
        # A skip discounts the game's reward within a step, and only by the run's own discount.
        has_runs_discount = self._setting(head, "discount") == self.config.discount
        arrays[_GAMES_OWN] = ts.info.get("discounted_reward", ts.reward) if has_runs_discount else ts.reward
        if head.reward not in arrays:
            raise ValueError(unknown("reward of a value head", head.reward, arrays))
        amounts = arrays[head.reward].astype(jnp.float32)
        if amounts.shape[2:] != ((len(head.mix),) if head.mix else ()):
            raise ValueError(
                f"The value head for {head.reward!r} has {len(head.mix)} weights in its mix, and that has "
                f"the shape {amounts.shape[2:]} for each player"
            )
        if head.mix:
            amounts = (amounts * np.array(head.mix, np.float32)).sum(axis=-1)
        scale = self._setting(head, "reward_scale") if head.reward == _GAMES_OWN else head.reward_scale or 1.0
        return jnp.broadcast_to(scale * amounts, ts.reward.shape)
