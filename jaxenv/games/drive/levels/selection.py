"""Choosing a scene's objects and players, and making a Level of them."""

import zlib
from dataclasses import dataclass
from typing import Self, get_args

import jax
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from jaxenv.games.drive.config.constants import (
    DEFAULT_CONTROL,
    DEFAULT_INIT_STEPS,
    DEFAULT_MAX_OBJECTS,
    MAX_SIMULATED_OBJECTS,
    NOWHERE,
    SAMPLES,
    SHRINK,
)
from jaxenv.games.drive.config.vocabulary import Control, ObjectType, Role, Uncontrolled
from jaxenv.games.drive.levels.level import Level
from jaxenv.games.drive.levels.roads import Capacity, Roads
from jaxenv.games.drive.levels.scene import Scene
from jaxenv.kit import require_choice, require_int

_NEAREST_GOAL = 2.0  # metres. An object whose goal is nearer to its start has nowhere to drive.
_ABSENT_POSE = np.array([NOWHERE, NOWHERE, 0])


def checked_init_steps(value: int) -> int:
    """The option `init_steps`, or a ValueError."""
    return require_int("init_steps", value, 0, SAMPLES - 1)


def checked_max_objects(value: int) -> int:
    """The option `max_objects`, or a ValueError."""
    return require_int("max_objects", value, 2, MAX_SIMULATED_OBJECTS)


@dataclass(frozen=True)
class ObjectSelection:
    """The options of the game that decide which objects exist, and which of them are players."""

    control: Control
    uncontrolled: Uncontrolled
    init_steps: int
    max_objects: int
    num_players: int

    @classmethod
    def of_options(
        cls,
        control: Control = DEFAULT_CONTROL,
        init_steps: int = DEFAULT_INIT_STEPS,
        max_objects: int = DEFAULT_MAX_OBJECTS,
    ) -> Self:
        """From the three options that decide whether a scene has anybody to control. They are checked."""
        require_choice("control", control, get_args(Control))
        init_steps = checked_init_steps(init_steps)
        max_objects = checked_max_objects(max_objects)
        return cls(control, "original", init_steps, max_objects, num_players=max_objects)

    def select(self, scene: Scene) -> tuple[np.ndarray, np.ndarray]:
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
        """The scene as a Level, with its roads padded to `capacity`."""
        level = self.unpadded_level(scene, capacity)
        return level._replace(roads=level.roads.padded_to(capacity))

    def unpadded_level(self, scene: Scene, capacity: Capacity) -> Level:
        """The scene as a Level, whose roads fit `capacity` but keep their own lengths."""
        scene = scene.centred()
        controlled, others = self.select(scene)
        index = np.concatenate([controlled, others])
        objects = scene.objects[index]
        players = objects[: len(controlled)]

        # The original shrinks and freezes only the objects up to the last controlled one in the file.
        is_shrunk = index <= controlled[-1]
        is_static = is_shrunk & ~objects["expert"] & (self.uncontrolled == "original")
        role = np.where(is_static, Role.STATIC, Role.REPLAYED)
        role[: len(controlled)] = Role.CONTROLLED
        scale = np.where(is_shrunk, SHRINK, 1).astype(np.float32)
        size = np.stack([objects["length"], objects["width"]]) * scale
        car_reach = np.hypot(*size[:, : len(controlled)]).max() / 2

        poses, logged = self._tracks(objects, role)
        poses = _padded(poses, self.max_objects, _ABSENT_POSE[:, None], np.float32)
        assert scene.centre is not None
        level = Level(
            centre=scene.centre,
            object_index=_padded(index, self.max_objects, -1, np.int32),
            role=_padded(role, self.max_objects, Role.ABSENT, np.int8),
            size=_padded(size, self.max_objects, 1, np.float32),
            start=np.vstack([poses[0], np.cos(poses[0, 2]), np.sin(poses[0, 2])]),
            poses=poses,
            logged=_padded(logged, self.max_objects, False, bool),
            velocity=_padded(players["velocity"][:, self.init_steps].T, self.num_players, 0, np.float32),
            goal=_padded(players["goal"].T, self.num_players, 0, np.float32),
            roads=Roads.of(scene, capacity, car_reach),
        )
        return level._replace(checksum=_checksum(level))

    def _eligible(self, scene: Scene) -> np.ndarray:
        """`bool[object]`: which of the file's objects may be controlled."""
        objects = scene.objects
        if self.control == "wosac":
            return np.ones(len(objects), bool)
        if self.control == "sdc":
            return np.arange(len(objects)) == scene.sdc
        # From the log's first sample, whatever `init_steps` is, and even if that sample is invalid.
        has_way_to_go = np.hypot(*(objects["goal"] - objects["position"][:, 0]).T) >= _NEAREST_GOAL
        if self.control == "vehicles":
            has_right_type = objects["type"] == ObjectType.VEHICLE
        else:
            has_right_type = objects["type"] != ObjectType.OTHER
        return has_right_type & ~objects["expert"] & has_way_to_go

    def _tracks(self, objects: np.ndarray, role: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A Level's `poses` and `logged`, before they are padded."""
        samples = np.minimum(self.init_steps + np.arange(SAMPLES + 1 - self.init_steps), SAMPLES - 1)
        poses = np.dstack([objects["position"], objects["heading"]])[:, samples]
        logged = objects["valid"][:, samples]
        logged[:, -1] = False
        replayed = role == Role.REPLAYED
        static = role == Role.STATIC
        logged[replayed] = np.logical_and.accumulate(logged[replayed], axis=1)  # none returns after a gap
        poses[replayed[:, None] & ~logged] = _ABSENT_POSE
        poses[static] = poses[static, :1]
        logged[static] = True
        for player in np.flatnonzero(role == Role.CONTROLLED):
            _fill_gaps(poses[player], logged[player])
        return poses.transpose(1, 2, 0), logged.T


def _checksum(level: Level) -> np.uint32:
    return np.uint32(zlib.crc32(b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(level))))


def _fill_gaps(poses: np.ndarray, logged: np.ndarray) -> None:
    """Fill one object's `poses` in place: straight across each gap, and still after the last sample."""
    known, missing = np.flatnonzero(logged), np.flatnonzero(~logged)
    for column in poses.T[:2]:
        column[missing] = np.interp(missing, known, column[known])
    poses[missing, 2] = poses[known[np.searchsorted(known, missing) - 1], 2]


def _padded(array: np.ndarray, width: int, fill: ArrayLike, dtype: DTypeLike) -> np.ndarray:
    """The array with its last axis filled up to `width`."""
    padded = np.full((*array.shape[:-1], width), fill, dtype)
    padded[..., : array.shape[-1]] = array
    return padded
