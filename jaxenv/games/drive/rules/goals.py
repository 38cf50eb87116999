"""Arriving at a goal: the reward, and the respawn, new goal or stop that follows."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.drive.config import GoalBehavior, Rules
from jaxenv.games.drive.levels import Level
from jaxenv.games.drive.levels.pool import RoadPool
from jaxenv.games.drive.state import Boxes, DriveParams, DriveState
from jaxenv.kit import across_slots, chunk_for, take, trees, update_slots

_CPU_CHUNK = 16


class Arrival(NamedTuple):
    """Each field is `[player]`."""

    arrived: jax.Array  # bool
    counts: jax.Array  # bool; as a goal reached
    reward: jax.Array  # float32
    replaces: jax.Array  # bool; it takes the place of the step's other rewards


def arrival(state: DriveState, params: DriveParams, behavior: GoalBehavior, rules: Rules) -> Arrival:
    arrived = (state.to_goal < params.goal_radius) & (abs(state.speed) <= params.goal_speed)
    arrived &= ~state.goal_spent & state.driving
    counts = arrived & ~state.respawned
    reward = jnp.where(counts, params.reward_goal, jnp.where(arrived, params.reward_goal_post_respawn, 0))
    return Arrival(arrived, counts, reward, counts & (rules == "original" and behavior != "new_goal"))


def respawn(state: DriveState, start: DriveState, arrived: jax.Array) -> DriveState:
    return state.replace(
        boxes=trees.select(state.widened(arrived), start.boxes, state.boxes),
        motion=trees.select(arrived, start.motion, state.motion),
        lane_aligned=state.lane_aligned & ~arrived,
        stopped=state.stopped & ~arrived,
        respawned=state.respawned | arrived,
        goal_spent=state.goal_spent | arrived & state.respawned,
    )


def give_new_goals(state: DriveState, level: Level, params: Any, arrived: jax.Array) -> DriveState:
    """The lane point ahead whose distance is nearest to the target, or else another agent's first goal."""
    cars, controlled = state.cars, state.controlled.sum()
    anothers = level.goal[:, (level.object_index[: len(arrived)] + 1) % controlled]
    fallback = jnp.where(controlled > 1, anothers, jnp.stack([cars.x, cars.y]))
    target = jnp.broadcast_to(params.goal_target_distance, arrived.shape)
    own = (
        jnp.broadcast_to(state.level, arrived.shape),
        cars,
        target,
        arrived,
        jnp.where(arrived, fallback, state.goal).T,
    )
    return state.replace(goal=across_slots(_on_lanes_ahead, own, RoadPool.of(params.levels)).T)


def _on_lanes_ahead(own: Any, pool: RoadPool) -> jax.Array:
    scene, cars, target, arrived, goal = jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 2), own)

    def choose(fallback: jax.Array, chosen: jax.Array) -> jax.Array:
        car: Boxes = trees.index(cars, (chosen, None))
        first, count = trees.index(
            (pool.first.lane_points, pool.roads.num_lane_points), (scene[chosen], None)
        )
        index = np.arange(pool.most_lane_points, dtype=np.int32)
        points = take(pool.tables.lane_points, first + index)
        dx, dy = points[..., 0] - car.x, points[..., 1] - car.y
        is_ahead = (index < count) & (car.local(dx, dy)[0] > 0)
        miss = jnp.where(is_ahead, abs(jnp.sqrt(dx * dx + dy * dy) - target[chosen, None]), jnp.inf)
        point = take(pool.tables.lane_points, first[:, 0] + miss.argmin(axis=1))
        return jnp.where(is_ahead.any(axis=1, keepdims=True), point, fallback)

    chunk = chunk_for(len(scene), _CPU_CHUNK, one_in=64)
    return update_slots(arrived, choose, goal, chunk).reshape(own[-1].shape)
