"""What a step pays."""

import jax
import jax.numpy as jnp

from jaxenv.games.drive.config.vocabulary import Contact, Dynamics
from jaxenv.games.drive.rules.goals import Arrival
from jaxenv.games.drive.state import DriveParams, DriveState

_ACCELERATION_COST = 0.0002  # for each m/s², under the classic dynamics only


@jax.named_scope("reward")
def step_reward(
    before: DriveState,
    moved: DriveState,
    contact: jax.Array,
    arrival: Arrival,
    params: DriveParams,
    dynamics: Dynamics,
) -> jax.Array:
    """Each player's reward, as `float32[player]`.

    Args:
        before: The state at the start of the step.
        moved: The state after the movement, before a contact has stopped or removed anything.
        contact: `int8[player]`, the Contact that was found there.
        arrival: Who has arrived, and what that pays.
        params: The sizes of the rewards.
        dynamics: The model by which the cars moved.
    """
    acceleration = (
        jnp.hypot(moved.motion.vx - before.motion.vx, moved.motion.vy - before.motion.vy) / params.dt
    )
    progress = jnp.where(before.respawned, 0, before.to_goal - moved.to_goal)
    reward = (
        -_ACCELERATION_COST * acceleration * (dynamics == "classic")
        + params.reward_progress * progress
        + jnp.where(contact == Contact.COLLISION, params.reward_collision, 0)
        + jnp.where(contact == Contact.OFFROAD, params.reward_offroad, 0)
    )
    return jnp.where(arrival.replaces, 0, reward) + arrival.reward
