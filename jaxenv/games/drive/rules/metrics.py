"""PufferDrive's metrics of an episode, for each agent."""

import jax
import jax.numpy as jnp

from jaxenv.games.drive.config.vocabulary import Contact, GoalBehavior, Rules
from jaxenv.games.drive.rules.goals import Arrival
from jaxenv.games.drive.state import DriveState, Record


def blank_record(players: int) -> Record:
    """The record at the start of an episode."""
    counts = jnp.zeros(players, jnp.int32)
    values = jnp.zeros(players, jnp.float32)
    return Record(
        goals_reached=counts,
        collision_steps=counts,
        offroad_steps=counts,
        aligned_steps=counts,
        blemished=jnp.zeros(players, bool),
        speed_at_goal=values,
        logged_return=values,
    )


def recorded(
    state: DriveState, arrival: Arrival, reward: jax.Array, behavior: GoalBehavior, rules: Rules
) -> Record:
    """The record after a step. `state` is as the contact phase left it."""
    old = state.record
    collided = state.contact == Contact.COLLISION
    offroad = state.contact == Contact.OFFROAD
    if rules == "sound":
        is_on_its_way = (old.goals_reached == 0) | (behavior == "new_goal")
        blemished = old.blemished | ((collided | offroad) & is_on_its_way)
    elif behavior == "respawn":  # the original forgets every contact at a respawn
        blemished = (old.blemished | collided | offroad) & ~arrival.arrived
    else:  # and otherwise overlooks being off-road
        blemished = old.blemished | collided
    return Record(
        goals_reached=old.goals_reached + arrival.counts,
        collision_steps=old.collision_steps + collided,
        offroad_steps=old.offroad_steps + offroad,
        aligned_steps=old.aligned_steps * (rules == "sound") + state.lane_aligned,
        blemished=blemished,
        speed_at_goal=jnp.where(arrival.arrived, abs(state.speed), old.speed_at_goal),
        logged_return=jnp.where(arrival.replaces, 0, old.logged_return) + reward,
    )


@jax.named_scope("metrics")
def metrics(record: Record, steps: jax.Array, behavior: GoalBehavior, rules: Rules) -> dict[str, jax.Array]:
    """The metrics by name, each as `float32[player]`, for an episode that ends after `steps`."""
    reached = record.goals_reached
    sampled = 1 + reached * (behavior == "new_goal")
    # In tenths, so that a share that equals the threshold never exceeds it by rounding.
    threshold = jnp.where(sampled == 2, 5, jnp.where(sampled <= 4, 8, 9))
    collided = record.collision_steps > 0
    offroad = record.offroad_steps > 0
    values = {
        "score": (10 * reached > threshold * sampled) & ~record.blemished,
        "completion_rate": reached / sampled,
        "dnf_rate": ~collided & ~offroad & (reached < sampled),
        "collision_rate": collided,
        "offroad_rate": offroad,
        "collisions_per_agent": record.collision_steps,
        "offroad_per_agent": record.offroad_steps,
        "goals_reached_this_episode": reached,
        "goals_sampled_this_episode": sampled,
        "speed_at_goal": record.speed_at_goal,
        "lane_alignment_rate": record.aligned_steps / (steps if rules == "sound" else 1),
        "episode_return": record.logged_return,
        "episode_length": jnp.broadcast_to(steps, reached.shape),
    }
    return {name: value.astype(jnp.float32) for name, value in values.items()}
