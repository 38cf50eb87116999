"""Scripted drivers. Both steer along the car's own log, and differ in how they choose their speed."""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import Policy, StateView
from jaxenv.games.drive.config.vocabulary import Dynamics, Physics
from jaxenv.games.drive.levels.level import Level
from jaxenv.games.drive.rules import dynamics
from jaxenv.games.drive.state import Boxes, DriveState
from jaxenv.kit import trees
from jaxenv.specs import PyTree

_LOOK_AHEAD = {"classic": 3, "jerk": 10}  # samples. Jerks take longer to have an effect.
_JERK_SECONDS = 0.15  # in which to reach the wanted acceleration

_HURRY = 1.25  # times the logged driver's speed
_LEAST_CRUISE = 3.0  # m/s
# Cars of full size have less room, and with the same caution they would wait too long at junctions.
_BRAKING = {"sound": 4.0, "original": 3.0}  # m/s²
_HEADWAY = {"sound": 0.25, "original": 0.5}  # seconds behind what is in the way
_ALERTNESS = {"sound": 5.0, "original": 2.0}  # m/s² of braking for each m/s above the safe speed
_LEAST_GAP = 1.5  # metres
_LEAST_GAP_ASIDE = 0.2


@dataclass(frozen=True)
class _Steering(Policy):
    """What both drivers share. Its fields are the game's options that say what an action means."""

    dynamics: Dynamics
    continuous: bool

    views_state: ClassVar[bool] = True

    def _towards(self, view: StateView, target: jax.Array, acceleration: jax.Array) -> jax.Array:
        """The action that comes nearest to an acceleration, on an arc through a target."""
        state: DriveState = view.state
        car, motion, speed = trees.index((state.cars, state.motion, state.speed), view.player)
        ahead, left = car.local(target[0] - car.x, target[1] - car.y)
        squared = ahead * ahead + left * left
        if self.dynamics == "classic":
            # The car slips toward the target by half of tan(steering), besides turning.
            tan = 2 * left * car.length / (squared + ahead * car.length + jnp.where(ahead < 0, -1, 1) * 0.3)
            controls = dynamics.Controls(acceleration, jnp.arctan(tan))
        else:
            # The extra square metre keeps a car straight when only noise in the log separates the two.
            lateral = speed * speed * 2 * left / (squared + 1)
            controls = dynamics.Controls(
                (acceleration - motion.acceleration) / _JERK_SECONDS,
                (lateral - motion.lateral_acceleration) / view.params.dt,
            )
        return dynamics.nearest_action(self.dynamics, self.continuous, controls)


@dataclass(frozen=True)
class Logged(_Steering):
    """Does what the logged driver did: it aims at where that will be, and so makes up for any drift."""

    @jax.named_scope("logged_bot")
    def act(
        self, params: PyTree, memory: PyTree, key: jax.Array, view: StateView
    ) -> tuple[jax.Array, PyTree]:
        state: DriveState = view.state
        levels: Level = view.params.levels.stacked
        dt = view.params.dt
        car, speed = trees.index((state.cars, state.speed), view.player)
        log = levels.poses[state.level, :, :2, view.player]
        logged = levels.logged[state.level, :, view.player]
        last_logged = len(logged) - 1 - logged[::-1].argmax()
        steps = jnp.clip(last_logged - state.steps, 1, _LOOK_AHEAD[self.dynamics])
        target = log[jnp.minimum(state.steps + steps, last_logged)]

        # Roughly the distance to the target, and the steady acceleration that covers it in so many steps.
        ahead, left = car.local(target[0] - car.x, target[1] - car.y)
        distance = ahead + jnp.sign(ahead) * jnp.minimum(left * left / (2 * abs(ahead) + 1), abs(ahead))
        acceleration = 2 * (distance - speed * steps * dt) / (steps * (steps + 1) * dt * dt)
        acceleration = jnp.where(state.steps < last_logged, acceleration, -speed / dt)
        return self._towards(view, target, acceleration), memory


@dataclass(frozen=True)
class Scripted(_Steering):
    """Takes the log's route at a pace of its own, and brakes for what is, or is about to be, in its way.

    To a new goal, which no log leads to, it drives straight.
    """

    physics: Physics

    @jax.named_scope("scripted_bot")
    def act(
        self, params: PyTree, memory: PyTree, key: jax.Array, view: StateView
    ) -> tuple[jax.Array, PyTree]:
        state: DriveState = view.state
        levels: Level = view.params.levels.stacked
        dt = view.params.dt
        car, speed, goal = trees.index((state.cars, state.speed, state.goal.T), view.player)

        # The target is the first sample of the route that is far enough ahead.
        route = levels.poses[state.level, :, :2, view.player]
        distance = jnp.hypot(route[:, 0] - car.x, route[:, 1] - car.y)
        sample = np.arange(len(route))
        nearest = distance.argmin()
        look_ahead = 2 + abs(speed) * _LOOK_AHEAD[self.dynamics] * dt
        is_beyond = (sample > nearest) & (distance > look_ahead)
        has_first_goal = (goal == levels.goal[state.level, :, view.player]).all()
        target = jnp.where(is_beyond.any() & has_first_goal, route[is_beyond.argmax()], goal)

        # The speed is the lowest of three: its own pace, one at which it can arrive, and one that is safe.
        logged_speeds = jnp.hypot(*jnp.diff(route, axis=0).T) / dt
        is_nearby = abs(sample[1:] - nearest - 5) <= 10  # from 5 samples behind to 15 ahead
        cruise = jnp.maximum(_HURRY * jnp.where(is_nearby, logged_speeds, 0).max(), _LEAST_CRUISE)
        slow_enough = jnp.sqrt(
            (0.8 * view.params.goal_speed) ** 2 + _BRAKING[self.physics] * state.to_goal[view.player]
        )
        safe = _safe_speed(view, car, target, self.physics)
        acceleration = jnp.minimum(
            2 * (jnp.minimum(cruise, slow_enough) - speed), _ALERTNESS[self.physics] * (safe - speed)
        )
        return self._towards(view, target, jnp.clip(acceleration, -5, 2.5)), memory


def _safe_speed(view: StateView, car: Boxes, target: jax.Array, physics: Physics) -> jax.Array:
    """The speed from which the car can still brake for every object in a corridor toward its target."""
    state: DriveState = view.state
    boxes = state.boxes
    speed = state.speed[view.player]

    # Every object's place, velocity and heading, in a frame that points from the car to its target.
    bearing = jnp.arctan2(target[1] - car.y, target[0] - car.x)
    course = car._replace(cos=jnp.cos(bearing), sin=jnp.sin(bearing))
    ahead, aside = course.local(boxes.x - car.x, boxes.y - car.y)
    along, across = course.local(*_velocities(view))
    cos, sin = (abs(part) for part in course.local(boxes.cos, boxes.sin))
    gap = ahead - (car.length + boxes.length * cos + boxes.width * sin) / 2
    corridor = (car.width + boxes.length * sin + boxes.width * cos) / 2 + _LEAST_GAP_ASIDE

    # One that is crossing counts if it will be in the corridor when the car gets there, and is nearer to it.
    seconds = jnp.minimum(jnp.maximum(gap, 0) / jnp.maximum(speed - along, 1), 3)
    will_be_in_corridor = abs(aside + across * seconds) < corridor + abs(across) * 0.4
    crosses = will_be_in_corridor & (sin > 0.3)
    is_first = abs(aside) * speed < (ahead + 1) * abs(across)
    leads = (abs(aside) < corridor) & (along > -1)
    can_be_hit = (ahead > 0) & state.solid & ~state.respawned[view.player]
    in_the_way = (leads | (crosses & is_first)) & can_be_hit

    room = jnp.maximum(gap - _LEAST_GAP - _HEADWAY[physics] * speed, 0)
    speeds = jnp.sqrt(jnp.maximum(along, 0) ** 2 * (gap > _LEAST_GAP) + 2 * _BRAKING[physics] * room)
    return jnp.where(in_the_way, speeds, jnp.inf).min()


def _velocities(view: StateView) -> jax.Array:
    """`float32[2, object]`. Under the original's physics a state holds only the players'."""
    state: DriveState = view.state
    if state.logged_speeds is None:
        levels: Level = view.params.levels.stacked
        step = jnp.minimum(state.steps + 1, levels.poses.shape[1] - 1)
        displacement = levels.poses[state.level, step, :2] - jnp.stack([state.boxes.x, state.boxes.y])
        of_logs = jnp.where(levels.logged[state.level, step], displacement, 0) / view.params.dt
    else:
        of_logs = state.logged_speeds * jnp.stack([state.boxes.cos, state.boxes.sin])
    of_players = jnp.stack([state.widened(state.motion.vx), state.widened(state.motion.vy)])
    return jnp.where(state.widened(state.controlled), of_players, of_logs)
