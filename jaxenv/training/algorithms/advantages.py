"""Generalised advantage estimation (Schulman et al., 2016), for players who end at different times."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp


class Outcomes(NamedTuple):
    """One slot's rollout. Every field is `[step, row]`, and a row is one player for each episode."""

    active: jax.Array  # bool; the row acted on this step
    value: jax.Array  # float32; of the observation that it acted on
    reward: jax.Array  # float32
    ticks: jax.Array  # int32; that the step played
    terminated: jax.Array  # bool
    truncated: jax.Array  # bool
    slot_ended: jax.Array  # bool; the next observation belongs to a new episode
    final_value: jax.Array  # float32; where the slot ended, of the real final observation
    team: jax.Array  # int32


def advantages(
    outcomes: Outcomes, last_value: jax.Array, discount: float, gae_lambda: float, team_return: bool = False
) -> jax.Array:
    """`float32[step, row]`, and zero where a row is inactive. `last_value[row]` follows the last step.

    A truncation is bootstrapped and a termination is not. With `team_return`, a player who is terminated goes
    on to earn the mean of what its surviving teammates earn.
    """

    def step_back(later: tuple[jax.Array, jax.Array], now: Outcomes) -> Any:
        next_value, next_advantage = later
        next_value = jnp.where(now.slot_ended, now.final_value, next_value)
        future = next_value + jnp.where(now.truncated, 0, gae_lambda * next_advantage)
        survives = now.active & ~now.terminated
        legacy = _mean_of_teammates(future, survives, now.team) if team_return else 0
        future = jnp.where(survives, future, legacy)
        advantage = now.reward + jnp.float32(discount) ** now.ticks * future - now.value
        advantage = jnp.where(now.active, advantage, 0)
        return (now.value, advantage), advantage

    return jax.lax.scan(step_back, (last_value, jnp.zeros_like(last_value)), outcomes, reverse=True)[1]


def _mean_of_teammates(values: jax.Array, counted: jax.Array, team: jax.Array) -> jax.Array:
    mates = counted & (team[:, None] == team)
    return jnp.where(mates, values, 0).sum(axis=1) / jnp.maximum(mates.sum(axis=1), 1)
