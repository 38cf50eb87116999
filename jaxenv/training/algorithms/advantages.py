"""Generalised advantage estimation (Schulman et al., 2016), for players who end at different times."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.rollout import Transition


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


class _Later(NamedTuple):
    """Of the step after the one that is being worked out."""

    value: jax.Array  # float32[row]
    advantage: jax.Array  # float32[row]


def estimate_advantages(
    steps: Transition,
    values: jax.Array,
    last_value: jax.Array,
    discount: float = 0.99,
    gae_lambda: float = 0.95,
    *,
    teams: Sequence[int] | None = None,
) -> jax.Array:
    """The generalised advantage of each step of `Batch.rollout`, and zero where a player was not active.

    A truncation is bootstrapped and a termination is not. Add `values` to get the critic's targets.

    Args:
        steps: They need `active`, `reward`, `terminated`, `truncated`, `done` and `info`. The rollout's
            `on_end` must give each player's value, so that it is `info["final"]`.
        values: `float32[step, player, env]`. Of the observations that were acted on.
        last_value: `float32[player, env]`. Of the observation after the last step.
        discount: For each tick. Under a skip, `info["ticks"]` says how many a step played.
        gae_lambda: For each step.
        teams: Each player's, if a terminated player's return should run on as its teammates'.

    Returns:
        `float32[step, player, env]`.
    """
    shape = steps.reward.shape
    if "final" not in steps.info:
        raise ValueError("estimate_advantages needs the final values: give the rollout an on_end for them")
    given = {"values": values, 'info["final"]': steps.info["final"], "last_value": last_value}
    for name, wanted in zip(given, (shape, shape, shape[1:]), strict=True):
        if getattr(given[name], "shape", None) != wanted:
            raise ValueError(f"{name} must have shape {wanted}, not {jax.tree.map(jnp.shape, given[name])}")
    ticks = steps.info["ticks"][:, None] if "ticks" in steps.info else 1
    team = np.array(teams or range(shape[1]), np.int32)
    outcomes = Outcomes(
        active=steps.active,
        value=values,
        reward=steps.reward,
        ticks=jnp.broadcast_to(ticks, shape),
        terminated=steps.terminated,
        truncated=steps.truncated,
        slot_ended=jnp.broadcast_to(steps.done.all(axis=1, keepdims=True), shape),
        final_value=steps.info["final"],
        team=jnp.broadcast_to(team[:, None], shape),
    )
    of_slot = partial(advantages, discount=discount, gae_lambda=gae_lambda, team_return=teams is not None)
    return jax.vmap(of_slot, (2, 1), 2)(outcomes, last_value)


def advantages(
    outcomes: Outcomes, last_value: jax.Array, discount: float, gae_lambda: float, team_return: bool = False
) -> jax.Array:
    """`float32[step, row]`, and zero where a row is inactive. `last_value[row]` follows the last step.

    A truncation is bootstrapped and a termination is not. With `team_return`, a player who is terminated goes
    on to earn the mean of what its surviving teammates earn.
    """

    def step_back(later: _Later, now: Outcomes) -> tuple[_Later, jax.Array]:
        next_value = jnp.where(now.slot_ended, now.final_value, later.value)
        future = next_value + jnp.where(now.truncated, 0, gae_lambda * later.advantage)
        survives = now.active & ~now.terminated
        legacy = _mean_of_teammates(future, survives, now.team) if team_return else 0
        future = jnp.where(survives, future, legacy)
        advantage = now.reward + jnp.float32(discount) ** now.ticks * future - now.value
        advantage = jnp.where(now.active, advantage, 0)
        return _Later(now.value, advantage), advantage

    return jax.lax.scan(step_back, _Later(last_value, jnp.zeros_like(last_value)), outcomes, reverse=True)[1]


def _mean_of_teammates(values: jax.Array, counted: jax.Array, team: jax.Array) -> jax.Array:
    mates = counted & (team[:, None] == team)
    return jnp.where(mates, values, 0).sum(axis=1) / jnp.maximum(mates.sum(axis=1), 1)
