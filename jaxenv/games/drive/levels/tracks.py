"""What the chosen objects of a scene do when nobody drives them, under either physics."""

from typing import NamedTuple

import numpy as np

from jaxenv.games.drive.config.constants import NOWHERE, SHRINK
from jaxenv.games.drive.config.vocabulary import ObjectType, Role, Uncontrolled
from jaxenv.games.drive.levels.polylines import unit
from jaxenv.games.drive.levels.scene import Scene

ABSENT_POSE = np.array([NOWHERE, NOWHERE, 0])

_STANDING = 0.5  # m/s; an object that is slower when the recording ends stays where it is


class Tracks(NamedTuple):
    """Fields of a Level, before they are padded. The last axis of each is the object's."""

    role: np.ndarray
    size: np.ndarray
    poses: np.ndarray
    logged: np.ndarray
    speeds: np.ndarray | None = None


def samples_from(init_steps: int, samples: int) -> np.ndarray:
    """The sample of each step of a level. The last comes twice, to stand for all later steps."""
    return np.minimum(np.arange(init_steps, samples + 1), samples - 1)


def filled_in(values: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """One column of a log, with a straight line across each gap, and level before and after the log."""
    known = np.flatnonzero(valid)
    return np.where(valid, values, np.interp(np.arange(len(valid)), known, values[known]))


def filled_in_headings(headings: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """As `filled_in`, turning the short way."""
    unwrapped = headings.astype(np.float64)
    unwrapped[valid] = np.unwrap(unwrapped[valid])
    return np.where(valid, headings, (filled_in(unwrapped, valid) + np.pi) % (2 * np.pi) - np.pi)


def sound_tracks(
    scene: Scene, index: np.ndarray, num_controlled: int, init_steps: int, uncontrolled: Uncontrolled
) -> Tracks:
    """Every object has its full size, and is there from its first valid sample to its last.

    Args:
        scene: It is centred.
        index: The objects that are created, of which the first `num_controlled` are players.
        num_controlled: See `index`.
        init_steps: The game's option.
        uncontrolled: Likewise.
    """
    objects = scene.objects[index]
    valid, velocity = objects["valid"], objects["velocity"]
    forward = (velocity * unit(objects["heading"])).sum(axis=-1)
    speeds = np.copysign(np.linalg.norm(velocity, axis=-1), forward)
    speeds = np.stack(list(map(filled_in, speeds, valid)))
    x, y = (
        np.stack(list(map(filled_in, column, valid))) for column in np.moveaxis(objects["position"], -1, 0)
    )
    heading = np.stack(list(map(filled_in_headings, objects["heading"], valid)))

    last_recorded = np.flatnonzero(scene.objects["valid"].any(axis=0))[-1]
    stays = valid[:, last_recorded] & (abs(speeds[:, last_recorded]) < _STANDING)
    has_begun = np.logical_or.accumulate(valid, axis=1)
    goes_on = np.logical_or.accumulate(valid[:, ::-1], axis=1)[:, ::-1]
    samples = samples_from(init_steps, scene.samples)
    logged = (has_begun & goes_on)[:, samples]
    logged[:, -1] = False
    logged |= stays[:, None] & has_begun[:, samples]
    logged[:num_controlled] = valid[:num_controlled, samples]
    logged[:num_controlled, -1] = False
    poses = np.stack([x, y, heading])[..., samples].transpose(2, 0, 1)

    is_on_wheels = np.isin(objects["type"], (ObjectType.VEHICLE, ObjectType.CYCLIST))
    role = np.where(is_on_wheels & (uncontrolled == "react"), Role.REACTING, Role.REPLAYED)
    role[(poses == poses[0]).all(axis=(0, 1)) & logged.all(axis=1)] = Role.STATIC
    role[:num_controlled] = Role.CONTROLLED
    size = np.stack([objects["length"], objects["width"]])
    return Tracks(role, size, poses, logged.T, speeds[:, samples].T)


def original_tracks(
    scene: Scene, index: np.ndarray, num_controlled: int, init_steps: int, uncontrolled: Uncontrolled
) -> Tracks:
    """As `sound_tracks`, with PufferDrive's sizes and roles."""
    objects = scene.objects[index]
    # The original shrinks and freezes only the objects up to the last controlled one in the file.
    is_shrunk = index <= index[num_controlled - 1]
    role = np.where(is_shrunk & ~objects["expert"] & (uncontrolled == "original"), Role.STATIC, Role.REPLAYED)
    role[:num_controlled] = Role.CONTROLLED
    size = np.stack([objects["length"], objects["width"]]) * np.where(is_shrunk, SHRINK, 1).astype(np.float32)

    samples = samples_from(init_steps, scene.samples)
    poses = np.dstack([objects["position"], objects["heading"]])[:, samples]
    logged = objects["valid"][:, samples]
    logged[:, -1] = False
    replayed, static = role == Role.REPLAYED, role == Role.STATIC
    logged[replayed] = np.logical_and.accumulate(logged[replayed], axis=1)  # none returns after a gap
    poses[replayed[:, None] & ~logged] = ABSENT_POSE
    poses[static] = poses[static, :1]
    logged[static] = True
    for own, is_logged in zip(poses[:num_controlled], logged, strict=False):
        known, missing = np.flatnonzero(is_logged), np.flatnonzero(~is_logged)
        own[:, 0], own[:, 1] = filled_in(own[:, 0], is_logged), filled_in(own[:, 1], is_logged)
        own[missing, 2] = own[known[np.searchsorted(known, missing) - 1], 2]
    return Tracks(role, size, poses.transpose(1, 2, 0), logged.T)
