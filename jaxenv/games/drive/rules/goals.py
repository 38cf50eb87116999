"""Arriving at a goal: the reward, and the respawn, new goal, stop or removal that follows."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.drive.config.vocabulary import GoalBehavior, Physics, Rules
from jaxenv.games.drive.levels.level import Level
from jaxenv.games.drive.levels.pool import RoadPool, scene_pool
from jaxenv.games.drive.state import Boxes, DriveParams, DriveState
from jaxenv.kit import across_slots, chunk_for, take, trees, update_slots

_CPU_CHUNK = 16


class Arrival(NamedTuple):
    """Who has reached a goal on this step, and what that pays."""

    arrived: jax.Array
    """`bool[player]`. The car is near enough and slow enough, and its goal is not spent."""

    counts: jax.Array
    """`bool[player]`. The arrival counts as a goal reached, which a ghost's does not."""

    reward: jax.Array
    """`float32[player]`. It is zero for those who have not arrived."""

    replaces: jax.Array
    """`bool[player]`. The reward takes the place of the step's other rewards."""


class _GoalRequests(NamedTuple):
    """What the search for new goals needs to know of each player."""

    scene: jax.Array  # int32[player]
    cars: Boxes
    distance: jax.Array  # float32[player]; how far off the new goal should be
    arrived: jax.Array  # bool[player]; it needs a new goal
    goal: jax.Array  # float32[player, 2]; its goal unless the search finds one


def arrival(state: DriveState, params: DriveParams, behavior: GoalBehavior, rules: Rules) -> Arrival:
    """The arrivals in a state as the contact phase left it."""
    is_near = state.to_goal < params.goal_radius
    is_slow = abs(state.speed) <= params.goal_speed
    may_arrive = ~state.goal_spent & state.driving
    arrived = is_near & is_slow & may_arrive
    counts = arrived & ~state.respawned
    reward = jnp.where(counts, params.reward_goal, jnp.where(arrived, params.reward_goal_post_respawn, 0))
    goals_replace_rewards = rules == "original" and behavior != "new_goal"
    return Arrival(arrived, counts, reward, replaces=counts & goals_replace_rewards)


def respawn(state: DriveState, start: DriveState, arrived: jax.Array) -> DriveState:
    """The cars that have `arrived` go back to their `start`, as ghosts. A ghost's arrival spends its goal."""
    return state.replace(
        boxes=trees.select(state.widened(arrived), start.boxes, state.boxes),
        motion=trees.select(arrived, start.motion, state.motion),
        lane_aligned=state.lane_aligned & ~arrived,
        stopped=state.stopped & ~arrived,
        respawned=state.respawned | arrived,
        goal_spent=state.goal_spent | (arrived & state.respawned),
    )


def stop(state: DriveState, arrived: jax.Array, rules: Rules) -> DriveState:
    """The cars that have `arrived` stop. Under the original's rules they arrive again on every later step."""
    newly_spent = arrived & (rules == "sound")
    return state.stopping(arrived).replace(goal_spent=state.goal_spent | newly_spent)


def remove(state: DriveState, arrived: jax.Array) -> DriveState:
    """The cars that have `arrived` leave the scene."""
    leaves = state.widened(arrived)
    return state.replace(present=state.present & ~leaves, removed=state.removed | leaves)


def give_new_goals(
    state: DriveState, level: Level, params: DriveParams, arrived: jax.Array, physics: Physics
) -> DriveState:
    """Each car that has `arrived` gets the lane point ahead whose distance is nearest to the target.

    With no lane ahead it gets another agent's first goal, or its own place if it is the only agent.
    """
    cars = state.cars
    num_controlled = state.controlled.sum()
    own = (
        np.arange(len(arrived), dtype=np.int32) if physics == "sound" else level.object_index[: len(arrived)]
    )
    anothers_goal = level.goal[:, (own + 1) % num_controlled]
    fallback = jnp.where(num_controlled > 1, anothers_goal, jnp.stack([cars.x, cars.y]))
    requests = _GoalRequests(
        scene=jnp.broadcast_to(state.level, arrived.shape),
        cars=cars,
        distance=jnp.broadcast_to(params.goal_target_distance, arrived.shape),
        arrived=arrived,
        goal=jnp.where(arrived, fallback, state.goal).T,
    )
    return state.replace(goal=across_slots(_on_lanes_ahead, requests, RoadPool.of(scene_pool(params))).T)


def _on_lanes_ahead(requests: _GoalRequests, pool: RoadPool) -> jax.Array:
    """The goals as `float32[slot, player, 2]`, for the requests of all slots."""
    agents: _GoalRequests = jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 2), requests)

    def choose(fallback: jax.Array, chosen: jax.Array) -> jax.Array:
        car: Boxes = trees.index(agents.cars, (chosen, None))
        scene = agents.scene[chosen]
        first = pool.first.lane_points[scene, None]
        count = jnp.asarray(pool.roads.num_lane_points)[scene, None]
        index = np.arange(pool.most_lane_points, dtype=np.int32)
        points = take(pool.tables.lane_points, first + index)
        dx, dy = points[..., 0] - car.x, points[..., 1] - car.y
        ahead, _ = car.local(dx, dy)
        is_ahead = (index < count) & (ahead > 0)
        miss = jnp.where(is_ahead, abs(jnp.sqrt(dx * dx + dy * dy) - agents.distance[chosen, None]), jnp.inf)
        point = take(pool.tables.lane_points, first[:, 0] + miss.argmin(axis=1))
        return jnp.where(is_ahead.any(axis=1, keepdims=True), point, fallback)

    chunk = chunk_for(len(agents.scene), _CPU_CHUNK, one_in=64)
    return update_slots(agents.arrived, choose, agents.goal, chunk).reshape(requests.goal.shape)
