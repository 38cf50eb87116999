"""The jerk model rounds as a C program does. It needs no recordings.

A car that stops steering right is left with a lateral acceleration of about 1e-8, whose sign decides whether
it can ever steer right again. Few recordings come to that point, so thousands of random drives do here.
"""

import ctypes
import platform
from typing import NamedTuple

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.games.drive.rules import dynamics
from tests.drive.scenes import car, scene, small
from tests.helpers import KEY

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the original used the GNU C library"),
]

CARS, SLOTS, STEPS = 32, 64, 90
DT, TINY = np.float32(0.1), np.float32(1e-5)


class Cars(NamedTuple):
    """In the order of `Motion`, and then the heading."""

    vx: np.ndarray
    vy: np.ndarray
    acceleration: np.ndarray
    lateral_acceleration: np.ndarray
    steering: np.ndarray
    heading: np.ndarray


def in_c(name, values):
    function = getattr(ctypes.CDLL("libm.so.6"), name)
    function.argtypes, function.restype = [ctypes.c_float], ctypes.c_float
    return np.vectorize(function, [np.float32])(values)


def settle(old, change, low, high):
    new = old + change
    return np.where(old * new < 0, 0, np.clip(new, low, high))


def plain_step(cars, action, wheelbase):
    """NumPy rounds each operation to float32, as the original does."""
    direction = cars.vx * np.cos(cars.heading) + cars.vy * np.sin(cars.heading)
    speed = np.copysign(np.sqrt(cars.vx**2 + cars.vy**2), direction)
    acceleration = settle(cars.acceleration, dynamics.LONGITUDINAL["jerk"][action // 3] * DT, -5, 2.5)
    wanted = settle(cars.lateral_acceleration, dynamics.LATERAL["jerk"][action % 3] * DT, -4, 4)
    new_speed = settle(speed, (cars.acceleration + acceleration) / 2 * DT, -2, 20)

    curvature = wanted / np.maximum(new_speed**2, TINY)
    curvature = np.where(curvature < 0, np.minimum(curvature, -TINY), np.maximum(curvature, TINY))
    change = np.clip(in_c("atanf", curvature * wheelbase) - cars.steering, -0.6 * DT, 0.6 * DT)
    steering = np.clip(cars.steering + change, -0.55, 0.55)
    curvature = in_c("tanf", steering) / wheelbase

    heading = np.float64(cars.heading + (speed + new_speed) / 2 * DT * curvature)
    heading = np.float32(heading - 2 * np.pi * np.sign(heading) * (np.abs(heading) > np.pi))
    vx, vy = new_speed * in_c("cosf", heading), new_speed * in_c("sinf", heading)
    return Cars(vx, vy, acceleration, new_speed**2 * curvature, steering, heading)


def cars_in(state):
    return Cars(*jax.device_get((*state.game.motion, state.game.boxes.heading)))


def test_random_drives_equal_the_originals_arithmetic_to_the_bit():
    rng = np.random.default_rng(0)
    starts = [
        car(10 * index, 0, rng.uniform(-3, 3), rng.uniform(0, 15), goal=(0, 5000), length=rng.uniform(4, 7))
        for index in range(CARS)
    ]
    batch = jaxenv.Batch(
        small(scenes=scene(*starts), max_objects=CARS, dynamics="jerk", physics="original"),
        SLOTS,
        auto_reset=False,
    )
    state, _ = batch.reset(KEY)
    expected, wheelbase = cars_in(state), 0.6 * np.asarray(state.game.boxes.length)

    # Only a car that first steers right can go on doing so. Full throttle makes up for the stronger brake.
    throttle = rng.choice(4, (STEPS, SLOTS, CARS), p=[0.15, 0.15, 0.15, 0.55])
    steering = rng.integers(3, size=throttle.shape)
    steering[:3] = 0
    for action in np.int32(3 * throttle + steering):
        state, _ = batch.step(state, action.T)
        expected = plain_step(expected, action, wheelbase)
    assert 50 < (expected.lateral_acceleration < -0.1).sum() < SLOTS * CARS / 2
    np.testing.assert_array_equal(cars_in(state), expected)
