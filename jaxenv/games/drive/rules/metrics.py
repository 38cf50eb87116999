"""The metrics of an episode for each agent: PufferDrive's, and those that compare it with the logs."""

import jax
import jax.numpy as jnp

from jaxenv.games.drive.config.vocabulary import Contact, GoalBehavior, Rules
from jaxenv.games.drive.levels.level import Level
from jaxenv.games.drive.rules.goals import Arrival
from jaxenv.games.drive.state import BesideLog, DriveState, Record


def blank_record(players: int, with_logs: bool) -> Record:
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
        beside_log=BesideLog(counts, counts, values, values) if with_logs else None,
    )


def beside_the_log(moved: DriveState, runs_red_light: jax.Array, levels: Level) -> Record:
    """The record with its `beside_log` after a step. `levels` has leaves `[level, ...]`."""
    old, cars = moved.record.beside_log, moved.cars
    assert old is not None
    step = jnp.minimum(moved.steps + 1, levels.poses.shape[1] - 1)
    x, y = levels.poses[moved.level, step, :2, : len(cars.x)]
    is_compared = levels.logged[moved.level, step, : len(cars.x)] & moved.driving & ~moved.respawned
    displacement = jnp.sqrt((cars.x - x) ** 2 + (cars.y - y) ** 2)
    new = BesideLog(
        red_lights=old.red_lights + runs_red_light,
        compared_steps=old.compared_steps + is_compared,
        total_displacement=old.total_displacement + jnp.where(is_compared, displacement, 0),
        last_displacement=jnp.where(is_compared, displacement, old.last_displacement),
    )
    return moved.record._replace(beside_log=new)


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
    return old._replace(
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
    if (beside := record.beside_log) is not None:
        values |= {
            "red_light_rate": beside.red_lights > 0,
            "red_lights_per_agent": beside.red_lights,
            "average_displacement_error": beside.total_displacement / jnp.maximum(beside.compared_steps, 1),
            "final_displacement_error": beside.last_displacement,
        }
    return {name: value.astype(jnp.float32) for name, value in values.items()}
