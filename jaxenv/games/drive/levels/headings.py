"""Telling headings in degrees from radians. GPUDrive's older files have degrees, and nothing marks them."""

import dataclasses
from typing import Literal

import numpy as np

from jaxenv.games.drive.levels.scene import Scene

_LEAST_SPEED = 2.0  # m/s, below which the direction of a velocity is mostly noise
_GOOD_FIT = 0.3  # radians between heading and velocity, on average
_CLEARLY_WORSE = 0.1  # radians, and at least three times the better fit's
_MOST_RADIANS = 4 * np.pi  # Waymo's headings are not wrapped, and so can pass a full turn


def with_headings_in_radians(scene: Scene) -> Scene:
    """A file's scene, converted if its headings are degrees. If that cannot be told, it raises."""
    unit = heading_unit(scene)
    if unit is None:
        raise ValueError(
            "its headings are too large for radians, and its velocities do not show that they are degrees. "
            "Convert them to radians."
        )
    if unit == "radians":
        return scene
    objects = scene.objects.copy()
    in_radians = np.radians((objects["heading"].astype(np.float64) + 180) % 360 - 180)
    objects["heading"] = np.where(objects["valid"], in_radians, objects["heading"])
    return dataclasses.replace(scene, objects=objects)


def heading_unit(scene: Scene) -> Literal["radians", "degrees"] | None:
    """The unit under which objects point the way that they move, or else radians if that can be."""
    heading, velocity = (scene.objects[name][scene.objects["valid"]] for name in ("heading", "velocity"))
    moves = np.hypot(*velocity.T) > _LEAST_SPEED
    if moves.any():
        course = np.arctan2(velocity[moves, 1], velocity[moves, 0])
        as_radians, as_degrees = (_misfit(each[moves], course) for each in (heading, np.radians(heading)))
        if as_degrees < _GOOD_FIT and as_radians > max(3 * as_degrees, _CLEARLY_WORSE):
            return "degrees"
        if as_radians < _GOOD_FIT and as_degrees > max(3 * as_radians, _CLEARLY_WORSE):
            return "radians"
    return "radians" if (abs(heading) <= _MOST_RADIANS).all() else None


def _misfit(heading: np.ndarray, course: np.ndarray) -> float:
    """The mean angle between the two, for which reversing is as good as going forward."""
    return float(abs((heading - course + np.pi / 2) % np.pi - np.pi / 2).mean())
