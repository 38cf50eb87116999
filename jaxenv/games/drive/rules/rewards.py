"""What a step pays."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp

from jaxenv.games.drive.config.vocabulary import REWARDS, Contact, Dynamics
from jaxenv.games.drive.rules.goals import Arrival
from jaxenv.games.drive.state import DriveParams, DriveState

_ACCELERATION_COST = 0.0002  # for each m/s², under the classic dynamics only


def drawn_weights(key: jax.Array, params: DriveParams, players: int) -> dict[str, jax.Array] | None:
    """`float32[player]` for each of the `reward_ranges`, or None if there are none."""
    return {
        name: jax.random.uniform(jax.random.fold_in(key, REWARDS.index(name)), (players,), jnp.float32, *ends)
        for name, ends in params.reward_ranges.items()
    } or None


def all_weights(params: DriveParams, state: DriveState) -> dict[str, jax.Array]:
    """Every reward's size for each car, whether it was drawn or not. The state may have an env axis."""
    shared = {name: jnp.broadcast_to(getattr(params, f"reward_{name}"), state.done.shape) for name in REWARDS}
    return shared | (state.reward_weights or {})


def for_each_car(params: DriveParams, state: DriveState) -> DriveParams:
    """`params` in which the rewards that cars have drawn are `float32[player]`."""
    drawn: dict[str, Any] = {f"reward_{name}": own for name, own in (state.reward_weights or {}).items()}
    return dataclasses.replace(params, **drawn)


@jax.named_scope("reward")
def step_reward(
    before: DriveState,
    moved: DriveState,
    contact: jax.Array,
    arrival: Arrival,
    params: DriveParams,
    dynamics: Dynamics,
) -> jax.Array:
    """Each player's reward, as `float32[player]`. The arguments are those of `step_terms`."""
    reward = functools.reduce(jnp.add, step_terms(before, moved, contact, params, dynamics).values())
    return jnp.where(arrival.replaces, 0, reward) + arrival.reward


def step_terms(
    before: DriveState, moved: DriveState, contact: jax.Array, params: DriveParams, dynamics: Dynamics
) -> dict[str, jax.Array]:
    """The rewards that an arrival may replace, by name, each as `float32[player]`.

    Args:
        before: The state at the start of the step.
        moved: The state after the movement, before a contact has stopped or removed anything.
        contact: `int8[player]`, the Contact that was found there.
        params: The sizes of the rewards.
        dynamics: The model by which the cars moved.
    """
    acceleration = (
        jnp.hypot(moved.motion.vx - before.motion.vx, moved.motion.vy - before.motion.vy) / params.dt
    )
    progress = jnp.where(before.respawned, 0, before.to_goal - moved.to_goal)
    return {
        "acceleration": -_ACCELERATION_COST * acceleration * (dynamics == "classic"),
        "progress": params.reward_progress * progress,
        "collision": jnp.where(contact == Contact.COLLISION, params.reward_collision, 0),
        "offroad": jnp.where(contact == Contact.OFFROAD, params.reward_offroad, 0),
    }
