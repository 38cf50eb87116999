"""How an action moves a car. Everything here is elementwise."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.drive.config import MOST_JERK_SPEED, MOST_STEERING, WHEELBASE_SHARE, Dynamics
from jaxenv.games.drive.rules.sines import sin_cos, sin_cos_as_in_c
from jaxenv.games.drive.state import Boxes, Motion
from jaxenv.kit import materialize, take

# What the two parts of a discrete action stand for. The three decimals are exact.
LONGITUDINAL = {
    "classic": np.array([-4, -2.667, -1.333, 0, 1.333, 2.667, 4], np.float32),  # acceleration
    "jerk": np.array([-15, -4, 0, 4], np.float32),
}
LATERAL = {
    "classic": np.array(  # steering
        [-1, -0.833, -0.667, -0.5, -0.333, -0.167, 0, 0.167, 0.333, 0.5, 0.667, 0.833, 1], np.float32
    ),
    "jerk": np.array([-4, 0, 4], np.float32),
}
NEUTRAL = {"classic": 45, "jerk": 7}

_MOST_CLASSIC_SPEED = 100.0
_STEERING_RATE = 0.6
_TINY = 1e-5
_FULL_TURN = np.float32(2 * np.pi)


class Controls(NamedTuple):
    """Acceleration and steering, or the two jerks."""

    longitudinal: jax.Array
    lateral: jax.Array


def controls_of(dynamics: Dynamics, continuous: bool, action: jax.Array) -> Controls:
    along, across = LONGITUDINAL[dynamics], LATERAL[dynamics]
    if not continuous:
        return Controls(take(along, action // len(across)), take(across, action % len(across)))
    forward, sideways = action[..., 0], action[..., 1]
    return Controls(forward * jnp.where(forward < 0, -along[0], along[-1]), sideways * across[-1])


def nearest_action(dynamics: Dynamics, continuous: bool, controls: Controls) -> jax.Array:
    """The inverse of `controls_of`, as nearly as the actions allow."""
    along, across = LONGITUDINAL[dynamics], LATERAL[dynamics]
    if continuous:
        forward = controls.longitudinal / jnp.where(controls.longitudinal < 0, -along[0], along[-1])
        return jnp.clip(jnp.stack([forward, controls.lateral / across[-1]], axis=-1), -1, 1)

    def nearest(value: jax.Array, choices: np.ndarray) -> Any:
        return sum((value > between).astype(jnp.int32) for between in (choices[1:] + choices[:-1]) / 2)

    return nearest(controls.longitudinal, along) * len(across) + nearest(controls.lateral, across)


def move_classic(
    cars: Boxes, motion: Motion, speed: Any, controls: Controls, dt: Any
) -> tuple[Boxes, Motion]:
    """A bicycle whose wheelbase is the whole length, and whose slip angle has tanh for the usual atan."""
    speed = jnp.clip(speed + controls.longitudinal * dt, -_MOST_CLASSIC_SPEED, _MOST_CLASSIC_SPEED)
    sin, cos = sin_cos(controls.lateral)
    tan = materialize(sin / cos)
    slip_sin, slip_cos = materialize(sin_cos(jnp.tanh(tan / 2)))
    vx = speed * (cars.cos * slip_cos - cars.sin * slip_sin)
    vy = speed * (cars.sin * slip_cos + cars.cos * slip_sin)
    heading = cars.heading + dt * speed * slip_cos * tan / cars.length
    return cars._replace(x=cars.x + vx * dt, y=cars.y + vy * dt, heading=heading), motion._replace(
        vx=vx, vy=vy
    )


def move_jerk(cars: Boxes, motion: Motion, speed: Any, controls: Controls, dt: Any) -> tuple[Boxes, Motion]:
    """The sign tests act on rounding residue, so this rounds as the original does, operation by operation.

    That is why each product is materialized before it is added: a fused multiply-add would not round it.
    The last bit of the velocity and of the tangent can decide whether a car that stops steering right may
    steer right again. XLA's default emitters leave the tangent to the C library, as the original does.
    """
    products = controls.longitudinal * dt, controls.lateral * dt, motion.vx * motion.vx, motion.vy * motion.vy
    longitudinal, lateral, *squares = materialize(products)
    speed, wheelbase = jnp.copysign(jnp.sqrt(squares[0] + squares[1]), speed), WHEELBASE_SHARE * cars.length
    acceleration = _settle(motion.acceleration, longitudinal, -5, 2.5)
    wanted = _settle(motion.lateral_acceleration, lateral, -4, 4)
    new_speed = _settle(
        speed, materialize((motion.acceleration + acceleration) / 2 * dt), -2, MOST_JERK_SPEED
    )

    curvature = wanted / jnp.maximum(new_speed * new_speed, _TINY)
    curvature = jnp.where(curvature < 0, -1, 1) * jnp.maximum(jnp.abs(curvature), _TINY)
    most_change = _STEERING_RATE * dt
    # XLA may only approximate an arctan, but leaves this to the C library.
    aim = jnp.arctan2(*materialize((curvature * wheelbase, jnp.ones_like(speed))))
    change = jnp.clip(aim - motion.steering, -most_change, most_change)
    steering = jnp.clip(motion.steering + change, -MOST_STEERING, MOST_STEERING)
    curvature, arc = jnp.tan(steering) / wheelbase, (speed + new_speed) / 2 * dt
    steering, curvature, turn = materialize((steering, curvature, arc * curvature))

    heading = cars.heading + turn
    wound = jnp.where(jnp.abs(heading) > np.pi, jnp.sign(heading), 0)
    heading = heading - wound * _FULL_TURN - wound * np.float32(2 * np.pi - float(_FULL_TURN))
    (sin, cos), facing = materialize((sin_cos(turn), sin_cos_as_in_c(heading)))
    is_straight = (jnp.abs(curvature) < _TINY) | (jnp.abs(turn) < _TINY)
    bend = jnp.where(is_straight, 1, curvature)
    ahead, left = jnp.where(is_straight, arc, sin / bend), jnp.where(is_straight, 0, (1 - cos) / bend)
    moved = cars._replace(
        x=cars.x + (ahead * cars.cos - left * cars.sin),
        y=cars.y + (ahead * cars.sin + left * cars.cos),
        heading=heading,
    )
    vy, vx = (new_speed * part for part in facing)
    return moved, Motion(vx, vy, acceleration, new_speed * new_speed * curvature, steering)


def _settle(old: jax.Array, change: jax.Array, low: float, high: float) -> jax.Array:
    """A value that would change its sign stops at zero for one step."""
    new = old + change
    return jnp.where(old * new < 0, 0, jnp.clip(new, low, high))
