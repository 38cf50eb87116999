"""A scene as NumPy arrays on the host, whatever the options of the game."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from jaxenv.games.drive.config.constants import (
    MAX_COORDINATE,
    MAX_OBJECTS,
    MAX_ROAD_POINTS,
    MAX_SIZE,
    MAX_SPAN,
    MAX_SPEED,
    MIN_LENGTH,
    NOWHERE,
    SAMPLES,
)
from jaxenv.games.drive.config.vocabulary import ObjectType, RoadType

OBJECT = np.dtype(
    [
        ("type", "<i4"),  # an ObjectType
        ("id", "<i4"),
        ("position", "<f4", (SAMPLES, 2)),  # of the box's centre
        ("velocity", "<f4", (SAMPLES, 2)),
        ("heading", "<f4", (SAMPLES,)),
        ("valid", "?", (SAMPLES,)),
        ("length", "<f4"),
        ("width", "<f4"),
        ("goal", "<f4", (2,)),
        ("expert", "?"),  # only the control modes "wosac" and "sdc" take it over
    ]
)
"""The record of one logged object, in metres, seconds and radians. Tracks have 91 samples, 0.1 s apart."""

ROAD = np.dtype([("type", "<i4"), ("num_points", "<i4")])  # a RoadType, and its share of `points`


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
    """`float32[2]`. What `centred` has subtracted from every position, or None before that."""

    def __post_init__(self) -> None:
        for name, dtype, tail in (("objects", OBJECT, ()), ("roads", ROAD, ()), ("points", np.float32, (2,))):
            array = getattr(self, name)
            if getattr(array, "dtype", None) != dtype or not array.ndim or array.shape[1:] != tail:
                raise ValueError(f"{name} must be an array of {np.dtype((dtype, tail))}")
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
    ) -> Self:
        """A scene from `OBJECT` records, and from each road's `RoadType` and `[point, 2]` polyline."""
        table = np.array([(kind, len(points)) for kind, points in roads], ROAD)
        points = np.concatenate([np.zeros((0, 2)), *(np.reshape(points, (-1, 2)) for _, points in roads)])
        return cls(objects, table, as_float32(points), sdc)

    @property
    def point_types(self) -> np.ndarray:
        """`int32[point]`. The `RoadType` of each point's road."""
        return self.roads["type"].repeat(self.roads["num_points"])

    def centred(self) -> Self:
        """The scene moved as PufferDrive moves it, so that float32 resolves it finely."""
        if self.centre is not None:
            return self
        places = np.concatenate([self.objects["position"][self.objects["valid"]], self.points])
        centre = np.array([_running_mean(column) for column in places.T], np.float32)
        objects = self.objects.copy()
        for name in ("position", "goal"):
            is_marker = objects[name][..., :1] == NOWHERE
            if name == "position":
                is_marker &= ~objects["valid"][..., None]
            objects[name] = np.where(is_marker, objects[name], objects[name] - centre)
        return dataclasses.replace(self, objects=objects, points=self.points - centre, centre=centre)


def as_float32(values: ArrayLike) -> np.ndarray:
    """The values as float32. What does not fit becomes infinite, and a scene's checks then refuse it."""
    with np.errstate(over="ignore"):
        return np.asarray(values, np.float32)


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
    if len(objects) > MAX_OBJECTS:
        raise ValueError(f"it has {len(objects):,} objects, and the limit is {MAX_OBJECTS:,}")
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


def _check_roads(roads: np.ndarray, points: np.ndarray) -> None:
    if len(points) > MAX_ROAD_POINTS:
        raise ValueError(f"it has {len(points):,} road points, and the limit is {MAX_ROAD_POINTS:,}")
    if (roads["num_points"] < 0).any() or roads["num_points"].sum(dtype=np.int64) != len(points):
        raise ValueError("the roads' num_points do not add up to the points")
    _refuse(~np.isin(roads["type"], list(RoadType)), "road {} has an unknown type")
    if not ((roads["type"] != RoadType.FEATURE) & (roads["num_points"] > 1)).any():
        raise ValueError("it has no road: no lane, line or edge with two points")
    is_bad = ~(abs(points) <= MAX_COORDINATE).all(axis=1)  # NaN fails every comparison
    if is_bad.any():
        road = np.searchsorted(roads["num_points"].cumsum(), is_bad.argmax(), side="right")
        raise ValueError(f"a point of road {road} is NaN, infinite or over {MAX_COORDINATE:g}")
