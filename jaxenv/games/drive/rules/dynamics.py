"""How an action moves a car. Everything here is elementwise."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.drive.config.constants import MOST_JERK_SPEED, MOST_STEERING, WHEELBASE_SHARE
from jaxenv.games.drive.config.vocabulary import Dynamics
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
NEUTRAL = {"classic": 45, "jerk": 7}  # the action whose two parts are zero

_MOST_CLASSIC_SPEED = 100.0

# The lowest and highest values under the jerk dynamics.
_ACCELERATION_RANGE = (-5, 2.5)
_LATERAL_ACCELERATION_RANGE = (-4, 4)
_SPEED_RANGE = (-2, MOST_JERK_SPEED)

_STEERING_RATE = 0.6  # radians a second
_TINY = 1e-5
_RESIDUE = 1e-4

# A full turn in two parts. Subtracting one after the other is more exact than float32's 2π alone.
_FULL_TURN = np.float32(2 * np.pi)
_FULL_TURN_REMAINDER = np.float32(2 * np.pi - float(_FULL_TURN))


class Controls(NamedTuple):
    """What an action asks of a car."""

    longitudinal: jax.Array
    """An acceleration in m/s², or under the jerk dynamics a jerk in m/s³."""

    lateral: jax.Array
    """A steering angle in radians, or a jerk in m/s³. Left is positive."""


def controls_of(dynamics: Dynamics, continuous: bool, action: jax.Array) -> Controls:
    """What actions stand for. A discrete one is `int32[...]`, and a continuous one `float32[..., 2]`."""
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

    def nearest(value: jax.Array, choices: np.ndarray) -> jax.Array:
        midpoints = (choices[1:] + choices[:-1]) / 2
        return jnp.asarray(sum((value > midpoint).astype(jnp.int32) for midpoint in midpoints))

    return nearest(controls.longitudinal, along) * len(across) + nearest(controls.lateral, across)


def move_classic(
    cars: Boxes, motion: Motion, speed: jax.Array, controls: Controls, dt: jax.Array
) -> tuple[Boxes, Motion]:
    """The cars after `dt` seconds of acceleration and steering. Their `cos` and `sin` are not updated.

    The model is a bicycle whose wheelbase is the whole length, and whose slip angle has tanh for the usual
    atan. `speed` is negative in reverse.
    """
    speed = jnp.clip(speed + controls.longitudinal * dt, -_MOST_CLASSIC_SPEED, _MOST_CLASSIC_SPEED)
    sin, cos = sin_cos(controls.lateral)
    tan = materialize(sin / cos)
    slip_sin, slip_cos = materialize(sin_cos(jnp.tanh(tan / 2)))
    vx = speed * (cars.cos * slip_cos - cars.sin * slip_sin)
    vy = speed * (cars.sin * slip_cos + cars.cos * slip_sin)
    heading = cars.heading + dt * speed * slip_cos * tan / cars.length
    moved = cars._replace(x=cars.x + vx * dt, y=cars.y + vy * dt, heading=heading)
    return moved, motion._replace(vx=vx, vy=vy)


def move_jerk(
    cars: Boxes, motion: Motion, speed: jax.Array, controls: Controls, dt: jax.Array
) -> tuple[Boxes, Motion]:
    """As `move_classic`, for controls that change the two accelerations. The car moves on an arc."""

    def settle(old: jax.Array, change: jax.Array, limits: tuple[float, float]) -> jax.Array:
        """What rounding has left of a zero has no sign."""
        return _settle(jnp.where(abs(old) < _RESIDUE, 0, old), change, *limits)

    acceleration = settle(motion.acceleration, controls.longitudinal * dt, _ACCELERATION_RANGE)
    wanted_lateral = settle(motion.lateral_acceleration, controls.lateral * dt, _LATERAL_ACCELERATION_RANGE)
    new_speed = settle(speed, (motion.acceleration + acceleration) / 2 * dt, _SPEED_RANGE)

    # The wheels turn toward the angle that would give the wanted lateral acceleration.
    wheelbase = WHEELBASE_SHARE * cars.length
    aim = jnp.arctan(wanted_lateral * wheelbase / jnp.maximum(new_speed * new_speed, _TINY))
    change = jnp.clip(aim - motion.steering, -_STEERING_RATE * dt, _STEERING_RATE * dt)
    steering = jnp.clip(motion.steering + change, -MOST_STEERING, MOST_STEERING)
    steering, curvature = materialize((steering, jnp.tan(steering) / wheelbase))

    # The chord of the arc points half way through the turn.
    arc = (speed + new_speed) / 2 * dt
    turn = arc * curvature
    heading = _wrapped(cars.heading + turn)
    chord, chord_direction, (sin, cos) = materialize(
        (arc * jnp.sinc(turn / (2 * np.pi)), sin_cos(cars.heading + turn / 2), sin_cos(heading))
    )
    x, y = cars.x + chord * chord_direction[1], cars.y + chord * chord_direction[0]
    moved = Motion(
        new_speed * cos, new_speed * sin, acceleration, new_speed * new_speed * curvature, steering
    )
    return cars._replace(x=x, y=y, heading=heading), moved


def move_original_jerk(
    cars: Boxes, motion: Motion, speed: jax.Array, controls: Controls, dt: jax.Array
) -> tuple[Boxes, Motion]:
    """`move_jerk` as PufferDrive has it, in which a curvature of zero counts as slightly left.

    The sign tests act on rounding residue, so this rounds as the original does, operation by operation.
    That is why each product is materialized before it is added: a fused multiply-add would not round it.
    The last bit of the velocity and of the tangent can decide whether a car that stops steering right may
    steer right again. XLA's default emitters leave the tangent to the C library, as the original does.
    """
    # The jerks change the accelerations, and the one along the heading changes the speed.
    products = controls.longitudinal * dt, controls.lateral * dt, motion.vx * motion.vx, motion.vy * motion.vy
    longitudinal, lateral, vx_squared, vy_squared = materialize(products)
    speed = jnp.copysign(jnp.sqrt(vx_squared + vy_squared), speed)
    acceleration = _settle(motion.acceleration, longitudinal, *_ACCELERATION_RANGE)
    wanted_lateral = _settle(motion.lateral_acceleration, lateral, *_LATERAL_ACCELERATION_RANGE)
    speed_change = materialize((motion.acceleration + acceleration) / 2 * dt)
    new_speed = _settle(speed, speed_change, *_SPEED_RANGE)

    # The wheels turn toward the angle that would give the wanted lateral acceleration.
    wheelbase = WHEELBASE_SHARE * cars.length
    curvature = wanted_lateral / jnp.maximum(new_speed * new_speed, _TINY)
    curvature = jnp.where(curvature < 0, -1, 1) * jnp.maximum(jnp.abs(curvature), _TINY)
    most_change = _STEERING_RATE * dt
    # XLA may only approximate an arctan, but leaves this to the C library.
    aim = jnp.arctan2(*materialize((curvature * wheelbase, jnp.ones_like(speed))))
    change = jnp.clip(aim - motion.steering, -most_change, most_change)
    steering = jnp.clip(motion.steering + change, -MOST_STEERING, MOST_STEERING)
    curvature = jnp.tan(steering) / wheelbase
    arc = (speed + new_speed) / 2 * dt
    steering, curvature, turn = materialize((steering, curvature, arc * curvature))

    # The car follows the arc that those wheels describe.
    heading = _wrapped(cars.heading + turn)
    (sin, cos), (heading_sin, heading_cos) = materialize((sin_cos(turn), sin_cos_as_in_c(heading)))
    is_straight = (jnp.abs(curvature) < _TINY) | (jnp.abs(turn) < _TINY)
    bend = jnp.where(is_straight, 1, curvature)
    ahead = jnp.where(is_straight, arc, sin / bend)
    left = jnp.where(is_straight, 0, (1 - cos) / bend)
    moved = cars._replace(
        x=cars.x + (ahead * cars.cos - left * cars.sin),
        y=cars.y + (ahead * cars.sin + left * cars.cos),
        heading=heading,
    )
    return moved, Motion(
        vx=new_speed * heading_cos,
        vy=new_speed * heading_sin,
        acceleration=acceleration,
        lateral_acceleration=new_speed * new_speed * curvature,
        steering=steering,
    )


def _wrapped(heading: jax.Array) -> jax.Array:
    """A heading that is less than a turn outside the range from -π to π, brought back into it."""
    turns = jnp.where(jnp.abs(heading) > np.pi, jnp.sign(heading), 0)
    return heading - turns * _FULL_TURN - turns * _FULL_TURN_REMAINDER


def _settle(old: jax.Array, change: jax.Array, low: float, high: float) -> jax.Array:
    """`old + change`, clipped. A value that would change its sign stops at zero for one step."""
    new = old + change
    return jnp.where(old * new < 0, 0, jnp.clip(new, low, high))
