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
    MAX_OBJECTS,
    MAX_ORIGINAL_OBJECTS,
    MAX_SAMPLES,
    ORIGINAL_OBJECTS,
    SAMPLES,
)
from jaxenv.games.drive.config.vocabulary import Control, ObjectType, Physics, Role, Uncontrolled
from jaxenv.games.drive.levels.level import Level, LogCapacity
from jaxenv.games.drive.levels.light_logs import light_log
from jaxenv.games.drive.levels.roads import Capacity, Roads
from jaxenv.games.drive.levels.scene import Scene
from jaxenv.games.drive.levels.tracks import ABSENT_POSE, original_tracks, samples_from, sound_tracks
from jaxenv.kit import require_choice, require_int

_NEAREST_GOAL = 2.0  # metres. An object whose goal is nearer to its start has nowhere to drive.


def checked_init_steps(value: int, samples: int) -> int:
    """The option `init_steps` for logs of that length, or a ValueError."""
    return require_int("init_steps", value, 0, samples - 1)


def object_limit(max_objects: int | None, physics: Physics) -> int | None:
    """The most objects that exist under the option `max_objects`, or None for all. A bad one raises."""
    if max_objects is None:
        return ORIGINAL_OBJECTS if physics == "original" else None
    most = MAX_ORIGINAL_OBJECTS if physics == "original" else MAX_OBJECTS
    return require_int("max_objects", max_objects, 2, most)


@dataclass(frozen=True)
class ObjectSelection:
    """The options of the game that decide which objects exist, and which of them are players."""

    physics: Physics
    control: Control
    uncontrolled: Uncontrolled
    init_steps: int
    max_objects: int | None
    num_players: int

    @classmethod
    def of_options(
        cls,
        control: Control = DEFAULT_CONTROL,
        init_steps: int = DEFAULT_INIT_STEPS,
        max_objects: int | None = None,
        physics: Physics = "sound",
    ) -> Self:
        """From the options that decide whether a scene has anybody to control. They are checked."""
        require_choice("control", control, get_args(Control))
        require_choice("physics", physics, get_args(Physics))
        init_steps = checked_init_steps(init_steps, SAMPLES if physics == "original" else MAX_SAMPLES)
        return cls(physics, control, "absent", init_steps, object_limit(max_objects, physics), num_players=1)

    def select(self, scene: Scene) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the controlled objects, and of the others that are created."""
        scene = scene.with_samples(max(scene.samples, self.init_steps + 1))
        choose = self._by_importance if self.physics == "sound" else self._in_file_order
        controlled, others = choose(scene)
        if not len(controlled):
            limit = f" and max_objects={self.max_objects}" if self.physics == "original" else ""
            raise ValueError(
                f"it has no controllable agent, with control={self.control!r}, "
                f"init_steps={self.init_steps}{limit}"
            )
        return controlled, others[:0] if self.uncontrolled == "absent" else others

    def level(self, scene: Scene, capacity: Capacity, logs: LogCapacity | None = None) -> Level:
        """The scene as a Level, with its roads padded to `capacity`."""
        level = self.unpadded_level(scene, capacity, logs)
        return level._replace(roads=level.roads.padded_to(capacity))

    def unpadded_level(self, scene: Scene, capacity: Capacity, logs: LogCapacity | None = None) -> Level:
        """The scene as a Level, whose roads fit `capacity` but keep their own lengths.

        Sound physics pads its logs to `logs`, which by default is what this scene needs.
        """
        is_sound, logs = self.physics == "sound", logs or LogCapacity.of(scene)
        if is_sound and any(np.greater(LogCapacity.of(scene)[1:], logs[1:])):
            raise ValueError(f"it needs {LogCapacity.of(scene)}, and the pool has {logs}")
        scene = scene.with_samples(logs.samples if is_sound else SAMPLES)
        scene = scene.centred_on_roads() if is_sound else scene.centred()
        controlled, others = self.select(scene)
        index = np.concatenate([controlled, others])
        width = self.max_objects or max(logs.objects, self.num_players)
        if len(index) > width:
            raise ValueError(f"it needs {LogCapacity.of(scene)}, and the pool has {logs}")
        tracks_of = sound_tracks if is_sound else original_tracks
        tracks = tracks_of(scene, index, len(controlled), self.init_steps, self.uncontrolled)
        players = scene.objects[controlled]
        car_reach = np.hypot(*tracks.size[:, : len(controlled)]).max() / 2

        poses = _padded(tracks.poses, width, ABSENT_POSE[:, None], np.float32)
        assert scene.centre is not None
        level = Level(
            centre=scene.centre,
            object_index=_padded(index, width, -1, np.int32),
            role=_padded(tracks.role, width, Role.ABSENT, np.int8),
            size=_padded(tracks.size, width, 1, np.float32),
            start=np.vstack([poses[0], np.cos(poses[0, 2]), np.sin(poses[0, 2])]),
            poses=poses,
            logged=_padded(tracks.logged, width, False, bool),
            velocity=_padded(players["velocity"][:, self.init_steps].T, self.num_players, 0, np.float32),
            goal=_padded(players["goal"].T, self.num_players, 0, np.float32),
            roads=Roads.of(scene, capacity, car_reach, self.physics),
        )
        if tracks.speeds is not None:
            samples = samples_from(self.init_steps, scene.samples)
            level = level._replace(
                speeds=_padded(tracks.speeds, width, 0, np.float32),
                obeys_lights=_padded(players["type"] != ObjectType.PEDESTRIAN, self.num_players, False, bool),
                lights=light_log(scene.lights, samples, max(logs.lights, 1)),
                travelled=_travelled(poses) if self.uncontrolled == "react" else None,
            )
        return level._replace(checksum=_checksum(level))

    def _in_file_order(self, scene: Scene) -> tuple[np.ndarray, np.ndarray]:
        """As PufferDrive chooses, except that the recording car is not lost."""
        valid = np.flatnonzero(scene.objects["valid"][:, self.init_steps])
        created = valid[: self.max_objects]
        if self.control == "sdc" and scene.sdc in valid[self.max_objects :]:
            created = np.append(created[:-1], scene.sdc)
        # From the log's first sample, whatever `init_steps` is, and even if that sample is invalid.
        controlled = created[self._eligible(scene, sample=0)[created]][: self.num_players]
        return controlled, np.setdiff1d(created, controlled)

    def _by_importance(self, scene: Scene) -> tuple[np.ndarray, np.ndarray]:
        """The recording car and the tracks to predict come first. The file's order decides nothing."""
        objects = scene.objects
        rank = np.full(len(objects), 2)
        rank[list(scene.tracks_to_predict)] = 1
        rank[np.arange(len(objects)) == scene.sdc] = 0

        def by_contents(index: int) -> tuple[object, ...]:
            record = objects[index]
            return rank[index], record["id"], *record["position"][self.init_steps], record.tobytes()

        appearing = np.flatnonzero(objects["valid"][:, self.init_steps :].any(axis=1))
        ordered = np.array(sorted(appearing, key=by_contents), np.int64)  # type: ignore[arg-type]
        can_drive = self._eligible(scene, self.init_steps) & objects["valid"][:, self.init_steps]
        controlled = ordered[can_drive[ordered]][: self.num_players]
        others = ordered[~np.isin(ordered, controlled)]
        if self.uncontrolled != "absent":
            others = others[np.lexsort((self._closest_approach(objects, others, controlled), rank[others]))]
        return controlled, others[: self.max_objects and self.max_objects - len(controlled)]

    def _closest_approach(
        self, objects: np.ndarray, others: np.ndarray, controlled: np.ndarray
    ) -> np.ndarray:
        """How near each of the `others` comes to a player's log, squared."""
        position, valid = (objects[name][:, self.init_steps :] for name in ("position", "valid"))
        closest = np.full(len(others), np.inf)
        for player in controlled:
            squared = ((position[others] - position[player]) ** 2).sum(axis=-1)
            together = valid[others] & valid[player]
            closest = np.minimum(closest, squared.min(axis=1, where=together, initial=np.inf))
        return closest

    def _eligible(self, scene: Scene, sample: int) -> np.ndarray:
        """`bool[object]`: which of the file's objects may be controlled, judged from that sample."""
        objects = scene.objects
        if self.control == "wosac":
            return np.ones(len(objects), bool)
        if self.control == "sdc":
            return np.arange(len(objects)) == scene.sdc
        has_way_to_go = np.hypot(*(objects["goal"] - objects["position"][:, sample]).T) >= _NEAREST_GOAL
        if self.control == "vehicles":
            has_right_type = objects["type"] == ObjectType.VEHICLE
        else:
            has_right_type = objects["type"] != ObjectType.OTHER
        return has_right_type & ~objects["expert"] & has_way_to_go


def _travelled(poses: np.ndarray) -> np.ndarray:
    strides = np.hypot(*np.diff(poses[:, :2], axis=0, prepend=poses[:1, :2]).swapaxes(0, 1))
    return strides.cumsum(axis=0, dtype=np.float32)


def _checksum(level: Level) -> np.uint32:
    return np.uint32(zlib.crc32(b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(level))))


def _padded(array: np.ndarray, width: int, fill: ArrayLike, dtype: DTypeLike) -> np.ndarray:
    """The array with its last axis filled up to `width`."""
    padded = np.full((*array.shape[:-1], width), fill, dtype)
    padded[..., : array.shape[-1]] = array
    return padded
