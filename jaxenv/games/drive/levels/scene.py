"""A scene as NumPy arrays on the host, whatever the options of the game."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from jaxenv.games.drive.config.constants import (
    MAX_COORDINATE,
    MAX_LIGHTS,
    MAX_ROAD_POINTS,
    MAX_SIZE,
    MAX_SPAN,
    MAX_SPEED,
    MIN_LENGTH,
    NOWHERE,
    SAMPLES,
)
from jaxenv.games.drive.config.vocabulary import LightState, ObjectType, RoadType
from jaxenv.games.drive.levels.records import (
    LIGHT,
    ROAD,
    as_float32,
    light_dtype,
    object_dtype,
    recast,
    require_at_most,
    require_room_for_logs,
)


@dataclass(frozen=True, eq=False)
class Scene:
    """Logged objects and roads. Making one checks it, and a ValueError names what is wrong."""

    objects: np.ndarray
    """`OBJECT[object]`. The logs."""

    roads: np.ndarray
    """`ROAD[road]`. Each road's `RoadType`, and how many of `points` are its own."""

    points: np.ndarray
    """`float32[point, 2]`. The roads' polylines, road after road, in metres."""

    sdc: int = -1
    """The index among the objects of the self-driving car that made the recording, or -1."""

    centre: np.ndarray | None = field(default=None, kw_only=True)
    """`float32[2]`. What has been subtracted from every position, or None in a file's own coordinates."""

    scenario_id: str = field(default="", kw_only=True)
    """The data set's name for it, if it has one."""

    tracks_to_predict: Sequence[int] = field(default=(), kw_only=True)
    """The indices of the objects that Waymo's challenges score, beside the recording car."""

    lights: np.ndarray = field(default_factory=lambda: np.zeros(0, LIGHT), kw_only=True)
    """`LIGHT[light]`. The traffic lights."""

    def __post_init__(self) -> None:
        if not np.size(self.lights):
            object.__setattr__(self, "lights", np.zeros(0, light_dtype(self.samples)))
        to_predict = [int(index) for index in self.tracks_to_predict if 0 <= index < np.size(self.objects)]
        object.__setattr__(self, "sdc", int(self.sdc) if 0 <= self.sdc < np.size(self.objects) else -1)
        object.__setattr__(self, "tracks_to_predict", tuple(to_predict))
        forms = {
            "objects": (object_dtype(self.samples), ()),
            "roads": (ROAD, ()),
            "points": (np.dtype(np.float32), (2,)),
            "lights": (light_dtype(self.samples), ()),
        }
        for name, (dtype, tail) in forms.items():
            array = getattr(self, name)
            if getattr(array, "dtype", None) != dtype or not array.ndim or array.shape[1:] != tail:
                raise ValueError(f"{name} must be an array of {np.dtype((dtype, tail))}")
        _check_lights(self.lights)
        _check_objects(self.objects)
        _check_roads(self.roads, self.points)
        places = np.concatenate([self.objects["position"][self.objects["valid"]], self.points])
        if (span := np.ptp(places, axis=0).max()) > MAX_SPAN:
            raise ValueError(
                f"its roads and valid positions span {span:,.0f} m, and the limit is {MAX_SPAN:,.0f}"
            )

    def __repr__(self) -> str:
        return f"Scene({len(self.objects)} objects, {len(self.roads)} roads)"

    @classmethod
    def build(
        cls,
        objects: np.ndarray,
        roads: Sequence[tuple[int, np.ndarray | Sequence[Sequence[float]]]],
        sdc: int = -1,
        **others: Any,
    ) -> Self:
        """A scene from `OBJECT` records, and from each road's `RoadType` and `[point, 2]` polyline.

        `others` are any of `scenario_id`, `tracks_to_predict` and `lights`.
        """
        table = np.array([(kind, len(points)) for kind, points in roads], ROAD)
        points = np.concatenate([np.zeros((0, 2)), *(np.reshape(points, (-1, 2)) for _, points in roads)])
        return cls(objects, table, as_float32(points), sdc, **others)

    @property
    def point_types(self) -> np.ndarray:
        """`int32[point]`. The `RoadType` of each point's road."""
        return self.roads["type"].repeat(self.roads["num_points"])

    @property
    def samples(self) -> int:
        """The length of its logs."""
        fields = getattr(getattr(self.objects, "dtype", None), "fields", None) or {}
        return int(np.prod(fields["valid"][0].shape)) if "valid" in fields else SAMPLES

    def with_samples(self, samples: int) -> Self:
        """The scene with its logs cut, or padded with invalid samples."""
        if samples == self.samples:
            return self
        objects, lights = (
            recast(self.objects, object_dtype(samples)),
            recast(self.lights, light_dtype(samples)),
        )
        return dataclasses.replace(self, objects=objects, lights=lights)

    def centred(self) -> Self:
        """The scene moved as PufferDrive moves it, so that float32 resolves it finely."""
        if self.centre is not None:
            return self
        places = np.concatenate([self.objects["position"][self.objects["valid"]], self.points])
        return self._moved(np.array([_running_mean(column) for column in places.T], np.float32))

    def centred_on_roads(self) -> Self:
        """As `centred`, about a point that the order of the objects cannot change."""
        if self.centre is not None:
            return self
        return self._moved(np.round((self.points.min(axis=0) + self.points.max(axis=0)) / 2))

    def _moved(self, centre: np.ndarray) -> Self:
        objects, lights = self.objects.copy(), self.lights.copy()
        for name in ("position", "goal"):
            is_marker = objects[name][..., :1] == NOWHERE
            if name == "position":
                is_marker &= ~objects["valid"][..., None]
            objects[name] = np.where(is_marker, objects[name], objects[name] - centre)
        lights["position"] -= centre
        points = self.points - centre
        return dataclasses.replace(self, objects=objects, points=points, lights=lights, centre=centre)


def _running_mean(values: np.ndarray) -> np.float32:
    """The original's float32 mean. It drifts metres from the true one, which shows from NOWHERE."""
    mean = np.float32(0)
    for count, value in zip(np.arange(1, len(values) + 1, dtype=np.float32), values, strict=True):
        mean += (value - mean) / count
    return mean


def _refuse(bad: np.ndarray, message: str) -> None:
    """`message` has a place for the first index along the leading axis at which anything is `bad`."""
    if bad.any():
        raise ValueError(message.format(np.argwhere(bad)[0, 0]))


def _check_objects(objects: np.ndarray) -> None:
    require_room_for_logs(*objects["valid"].shape)
    _refuse(~np.isin(objects["type"], list(ObjectType)), "object {} has an unknown type")
    for name in ("position", "velocity", "heading", "length", "width", "goal"):
        _refuse(~np.isfinite(objects[name]), f"the {name} of object {{}} is NaN or infinite")
        _refuse(abs(objects[name]) > MAX_COORDINATE, f"the {name} of object {{}} is over {MAX_COORDINATE:g}")
    too_fast = objects["valid"] & (np.linalg.norm(objects["velocity"], axis=-1) > MAX_SPEED)
    _refuse(too_fast, f"object {{}} has a valid velocity of over {MAX_SPEED:g} m/s")
    appears = objects["valid"].any(axis=1)
    for name, least in (("length", MIN_LENGTH), ("width", 0)):
        outside = appears & ((objects[name] < least) | (objects[name] > MAX_SIZE))
        _refuse(outside, f"the {name} of object {{}} must be from {least:g} to {MAX_SIZE:g} m")


def _check_lights(lights: np.ndarray) -> None:
    require_at_most(len(lights), MAX_LIGHTS, "traffic lights")
    _refuse(~np.isin(lights["state"], list(LightState)), "light {} has an unknown state")
    for name in ("position", "heading"):
        is_bad = ~(abs(lights[name]) <= MAX_COORDINATE)
        _refuse(is_bad, f"the {name} of light {{}} is NaN, infinite or over {MAX_COORDINATE:g}")


def _check_roads(roads: np.ndarray, points: np.ndarray) -> None:
    require_at_most(len(points), MAX_ROAD_POINTS, "road points")
    if (roads["num_points"] < 0).any() or roads["num_points"].sum(dtype=np.int64) != len(points):
        raise ValueError("the roads' num_points do not add up to the points")
    _refuse(~np.isin(roads["type"], list(RoadType)), "road {} has an unknown type")
    if not ((roads["type"] != RoadType.FEATURE) & (roads["num_points"] > 1)).any():
        raise ValueError("it has no road: no lane, line or edge with two points")
    is_bad = ~(abs(points) <= MAX_COORDINATE).all(axis=1)  # NaN fails every comparison
    if is_bad.any():
        road = np.searchsorted(roads["num_points"].cumsum(), is_bad.argmax(), side="right")
        raise ValueError(f"a point of road {road} is NaN, infinite or over {MAX_COORDINATE:g}")
