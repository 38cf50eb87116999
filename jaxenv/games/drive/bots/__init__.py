"""Scripted drivers. Both steer along the car's own log, and differ in how they choose their speed."""

from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import Policy, StateView
from jaxenv.games.drive.config import Dynamics
from jaxenv.games.drive.rules import dynamics
from jaxenv.games.drive.state import Boxes, DriveState
from jaxenv.kit import trees

_LOOK_AHEAD = {"classic": 3, "jerk": 10}  # samples. Jerks take longer to have an effect.
_JERK_SECONDS = 0.15  # in which to reach the wanted acceleration

_HURRY, _LEAST_CRUISE = 1.25, 3.0
_BRAKING, _HEADWAY, _LEAST_GAP = 3.0, 0.5, 1.5


@dataclass(frozen=True)
class _Steering(Policy):
    dynamics: Dynamics
    continuous: bool

    views_state: ClassVar[bool] = True

    def _towards(self, view: StateView, target: jax.Array, acceleration: jax.Array) -> jax.Array:
        """The action that comes nearest to an acceleration, on an arc through a target."""
        state: DriveState = view.state
        car, motion, speed = trees.index((state.cars, state.motion, state.speed), view.player)
        ahead, left = car.local(target[0] - car.x, target[1] - car.y)
        # The extra square metre keeps a car straight when noise in the log is all that separates the two.
        squared = ahead * ahead + left * left
        if self.dynamics == "classic":
            # The car slips toward the target by half of tan(steering), besides turning.
            tan = 2 * left * car.length / (squared + ahead * car.length + jnp.where(ahead < 0, -1, 1) * 0.3)
            controls = dynamics.Controls(acceleration, jnp.arctan(tan))
        else:
            lateral = speed * speed * 2 * left / (squared + 1)
            controls = dynamics.Controls(
                (acceleration - motion.acceleration) / _JERK_SECONDS,
                (lateral - motion.lateral_acceleration) / view.params.dt,
            )
        return dynamics.nearest_action(self.dynamics, self.continuous, controls)


@dataclass(frozen=True)
class Logged(_Steering):
    """Does what the logged driver did: it aims at where that will be, and so makes up for any drift."""

    def act(self, params: Any, memory: Any, key: jax.Array, view: StateView) -> tuple[jax.Array, Any]:
        state, pool, dt = view.state, view.params.levels.stacked, view.params.dt
        car, speed = trees.index((state.cars, state.speed), view.player)
        log, logged = pool.poses[state.level, :, :2, view.player], pool.logged[state.level, :, view.player]
        last = len(logged) - 1 - logged[::-1].argmax()
        steps = jnp.clip(last - state.steps, 1, _LOOK_AHEAD[self.dynamics])
        target = log[jnp.minimum(state.steps + steps, last)]
        ahead, left = car.local(target[0] - car.x, target[1] - car.y)
        way = ahead + jnp.sign(ahead) * jnp.minimum(left * left / (2 * abs(ahead) + 1), abs(ahead))
        acceleration = 2 * (way - speed * steps * dt) / (steps * (steps + 1) * dt * dt)
        return self._towards(view, target, jnp.where(state.steps < last, acceleration, -speed / dt)), memory


@dataclass(frozen=True)
class Scripted(_Steering):
    """Takes the log's route at a pace of its own, and brakes for what is, or is about to be, in its way.

    To a new goal, which no log leads to, it drives straight.
    """

    def act(self, params: Any, memory: Any, key: jax.Array, view: StateView) -> tuple[jax.Array, Any]:
        state, pool, dt = view.state, view.params.levels.stacked, view.params.dt
        car, speed, goal = trees.index((state.cars, state.speed, state.goal.T), view.player)
        route = pool.poses[state.level, :, :2, view.player]
        distance = jnp.hypot(route[:, 0] - car.x, route[:, 1] - car.y)
        nearest, sample = distance.argmin(), np.arange(len(route))
        beyond = (sample > nearest) & (distance > 2 + abs(speed) * _LOOK_AHEAD[self.dynamics] * dt)
        follows_log = beyond.any() & (goal == pool.goal[state.level, :, view.player]).all()
        target = jnp.where(follows_log, route[beyond.argmax()], goal)

        paces = jnp.hypot(*jnp.diff(route, axis=0).T) / dt
        cruise = jnp.maximum(
            _HURRY * jnp.where(abs(sample[1:] - nearest - 5) <= 10, paces, 0).max(), _LEAST_CRUISE
        )
        slow_enough = jnp.sqrt((0.8 * view.params.goal_speed) ** 2 + _BRAKING * state.to_goal[view.player])
        wanted = jnp.minimum(jnp.minimum(cruise, slow_enough), _safe_speed(view, car, target))
        return self._towards(view, target, jnp.clip(2 * (wanted - speed), -5, 2.5)), memory


def _safe_speed(view: StateView, car: Boxes, target: jax.Array) -> jax.Array:
    """From which the car can still brake for every object in a corridor toward its target."""
    state: DriveState = view.state
    boxes, pool = state.boxes, view.params.levels.stacked
    bearing = jnp.arctan2(target[1] - car.y, target[0] - car.x)
    course = car._replace(cos=jnp.cos(bearing), sin=jnp.sin(bearing))
    step = jnp.minimum(state.steps + 1, pool.poses.shape[1] - 1)
    later = pool.poses[state.level, step, :2]
    replayed = pool.logged[state.level, step]
    velocity = jnp.where(
        state.widened(state.controlled),
        jnp.stack([state.widened(part) for part in state.motion[:2]]),
        jnp.where(replayed, later - jnp.stack([boxes.x, boxes.y]), 0) / view.params.dt,
    )
    ahead, aside = course.local(boxes.x - car.x, boxes.y - car.y)
    along, across = course.local(*velocity)
    cos, sin = (abs(part) for part in course.local(boxes.cos, boxes.sin))
    gap = ahead - (car.length + boxes.length * cos + boxes.width * sin) / 2
    corridor = (car.width + boxes.length * sin + boxes.width * cos) / 2 + 0.2

    # One that is crossing counts if it will be in the corridor when the car gets there, and is nearer to it.
    seconds = jnp.minimum(jnp.maximum(gap, 0) / jnp.maximum(state.speed[view.player] - along, 1), 3)
    crosses = (abs(aside + across * seconds) < corridor + abs(across) * 0.4) & (sin > 0.3)
    is_first = abs(aside) * state.speed[view.player] < (ahead + 1) * abs(across)
    in_the_way = ((abs(aside) < corridor) & (along > -1)) | (crosses & is_first)
    in_the_way &= (ahead > 0) & state.solid & ~state.respawned[view.player]
    room = jnp.maximum(gap - _LEAST_GAP - _HEADWAY * state.speed[view.player], 0)
    speeds = jnp.sqrt(jnp.maximum(along, 0) ** 2 * (gap > _LEAST_GAP) + 2 * _BRAKING * room)
    return jnp.where(in_the_way, speeds, jnp.inf).min()
