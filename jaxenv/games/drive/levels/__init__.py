"""A scene as the game plays it: who is in it and in what role, and its roads."""

import zlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxenv.games.drive.config import NOWHERE, SAMPLES, SHRINK, Control, ObjectType, Role, Uncontrolled
from jaxenv.games.drive.levels.roads import Capacity, Roads
from jaxenv.games.drive.levels.scene import Scene

_NEAREST_GOAL = 2.0


class Level(NamedTuple):
    """The controlled objects come first, and are the players. Logs start at the episode's first step."""

    centre: Any  # float32[2]; add it to a position to get the file's
    object_index: Any  # int32[object]; in the file, or -1
    role: Any  # int8[object]; a Role
    size: Any  # float32[2, object]; length and width, as simulated
    start: Any  # float32[5, object]; x, y, the heading, and its cosine and sine
    poses: Any  # float32[step, 3, object]; x, y and heading. The last step stands for all later ones.
    logged: Any  # bool[step, object]; elsewhere a controlled object's pose is filled in
    velocity: Any  # float32[2, player]; at the start
    goal: Any  # float32[2, player]
    roads: Roads
    checksum: Any = np.uint32(0)  # uint32[]; of the fields above, by which a state knows its own scene


@dataclass(frozen=True)
class Casting:
    """The options that decide who is in a scene."""

    control: Control
    uncontrolled: Uncontrolled
    init_steps: int
    max_objects: int
    num_players: int

    def cast(self, scene: Scene) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the controlled objects, and of the others that are created."""
        objects = scene.objects
        valid = np.flatnonzero(objects["valid"][:, self.init_steps])
        created = valid[: self.max_objects]
        if self.control == "sdc" and scene.sdc in valid[self.max_objects :]:
            created = np.append(created[:-1], scene.sdc)
        controlled = created[self._eligible(scene)[created]][: self.num_players]
        if not len(controlled):
            raise ValueError(
                f"it has no controllable agent, with control={self.control!r}, init_steps={self.init_steps} "
                f"and max_objects={self.max_objects}"
            )
        others = created[:0] if self.uncontrolled == "absent" else np.setdiff1d(created, controlled)
        return controlled, others

    def level(self, scene: Scene, capacity: Capacity) -> Level:
        """With its roads padded to `capacity`."""
        level = self.unpadded_level(scene, capacity)
        return level._replace(roads=level.roads.padded_to(capacity))

    def unpadded_level(self, scene: Scene, capacity: Capacity) -> Level:
        scene = scene.centred()
        controlled, others = self.cast(scene)
        index = np.concatenate([controlled, others])
        objects, is_shrunk = scene.objects[index], index <= controlled[-1]
        is_static = is_shrunk & ~objects["expert"] & (self.uncontrolled == "original")
        role = np.where(is_static, Role.STATIC, Role.REPLAYED)
        role[: len(controlled)] = Role.CONTROLLED
        poses, logged = self._tracks(objects, role)
        poses = _widened(poses, self.max_objects, np.array([[NOWHERE], [NOWHERE], [0]]), np.float32)
        players = objects[: len(controlled)]
        size = np.stack([objects["length"], objects["width"]]) * np.where(is_shrunk, SHRINK, 1).astype(
            np.float32
        )
        level = Level(
            centre=scene.centre,
            object_index=_widened(index, self.max_objects, -1, np.int32),
            role=_widened(role, self.max_objects, Role.ABSENT, np.int8),
            size=_widened(size, self.max_objects, 1, np.float32),
            start=np.vstack([poses[0], np.cos(poses[0, 2]), np.sin(poses[0, 2])]),
            poses=poses,
            logged=_widened(logged, self.max_objects, False, bool),
            velocity=_widened(players["velocity"][:, self.init_steps].T, self.num_players, 0, np.float32),
            goal=_widened(players["goal"].T, self.num_players, 0, np.float32),
            roads=Roads.of(scene, capacity, np.hypot(*size[:, : len(controlled)]).max() / 2),
        )
        return level._replace(checksum=_checksum(level))

    def _eligible(self, scene: Scene) -> np.ndarray:
        objects = scene.objects
        if self.control in ("wosac", "sdc"):
            return (np.arange(len(objects)) == scene.sdc) | (self.control == "wosac")
        # From the log's first sample, whatever `init_steps` is, and even if that sample is invalid.
        has_way_to_go = np.hypot(*(objects["goal"] - objects["position"][:, 0]).T) >= _NEAREST_GOAL
        is_vehicle, is_known = objects["type"] == ObjectType.VEHICLE, objects["type"] != ObjectType.OTHER
        return (is_vehicle if self.control == "vehicles" else is_known) & ~objects["expert"] & has_way_to_go

    def _tracks(self, objects: np.ndarray, role: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        samples = np.minimum(self.init_steps + np.arange(SAMPLES + 1 - self.init_steps), SAMPLES - 1)
        poses = np.dstack([objects["position"], objects["heading"]])[:, samples]
        logged = objects["valid"][:, samples]
        logged[:, -1] = False
        replayed, static = role == Role.REPLAYED, role == Role.STATIC
        logged[replayed] = np.logical_and.accumulate(logged[replayed], axis=1)  # none returns after a gap
        poses[replayed[:, None] & ~logged] = NOWHERE, NOWHERE, 0
        poses[static], logged[static] = poses[static, :1], True
        for player in np.flatnonzero(role == Role.CONTROLLED):
            _fill_gaps(poses[player], logged[player])
        return poses.transpose(1, 2, 0), logged.T


def _checksum(level: Level) -> np.uint32:
    return np.uint32(zlib.crc32(b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(level))))


def _fill_gaps(poses: np.ndarray, logged: np.ndarray) -> None:
    """Straight across each gap, and standing still after the last sample."""
    known, missing = np.flatnonzero(logged), np.flatnonzero(~logged)
    for column in poses.T[:2]:
        column[missing] = np.interp(missing, known, column[known])
    poses[missing, 2] = poses[known[np.searchsorted(known, missing) - 1], 2]


def _widened(array: np.ndarray, width: int, fill: Any, dtype: Any) -> np.ndarray:
    widened = np.full((*array.shape[:-1], width), fill, dtype)
    widened[..., : array.shape[-1]] = array
    return widened
