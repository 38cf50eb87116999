"""GPUDrive's JSON scenes, read into what PufferDrive's converter makes of them."""

import json
from typing import Annotated, Any, NotRequired, TypeVar

import numpy as np
import pydantic
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from jaxenv.games.drive.config.constants import MAX_OBJECTS, MAX_ROAD_POINTS, MAX_ROADS, SAMPLES
from jaxenv.games.drive.config.vocabulary import ObjectType, RoadType
from jaxenv.games.drive.levels.bin_scenes import road_type
from jaxenv.games.drive.levels.polylines import thinned
from jaxenv.games.drive.levels.scene import OBJECT, Scene, as_float32
from jaxenv.kit import first_problem, unknown

T = TypeVar("T")
_List = Annotated[list[T], pydantic.Field(fail_fast=True)]

_OBJECT_TYPES = {kind.name.lower(): kind for kind in ObjectType} | {"unset": ObjectType.OTHER}
_ROAD_TYPES = {
    "lane": RoadType.LANE,
    "road_line": RoadType.LINE,
    "road_edge": RoadType.EDGE,
    **dict.fromkeys(("stop_sign", "crosswalk", "speed_bump", "driveway"), RoadType.FEATURE),
}
_TYPES_BY_CODE = (RoadType.LANE,) * 5 + (RoadType.LINE,) * 9 + (RoadType.EDGE,) * 3  # of `map_element_id`


class _Point(TypedDict, total=False):
    x: float
    y: float


class _Object(TypedDict, total=False):
    type: str
    id: int
    position: _List[_Point]
    velocity: _List[_Point]
    heading: _List[float]
    valid: _List[bool]
    length: float
    width: float
    goalposition: _Point
    mark_as_expert: bool


class _Road(TypedDict, total=False):
    type: str
    map_element_id: int
    geometry: _List[_Point]


class _Metadata(TypedDict, total=False):
    sdc_track_index: int


class _Document(TypedDict):
    objects: Annotated[_List[_Object], pydantic.Field(max_length=MAX_OBJECTS)]
    roads: NotRequired[Annotated[_List[_Road], pydantic.Field(max_length=MAX_ROADS)]]
    metadata: NotRequired[_Metadata | None]


_DOCUMENT = pydantic.TypeAdapter(_Document)


def parse_json(content: bytes) -> Scene:
    """The scene in a file's bytes. A ValueError says what is wrong with bad ones."""
    try:
        document = _DOCUMENT.validate_python(json.loads(content, object_pairs_hook=_plain_fields))
    except pydantic.ValidationError as error:
        raise ValueError(first_problem(error, "the scene")) from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"truncated or malformed JSON: {error}") from None
    objects = np.zeros(len(document["objects"]), OBJECT)
    for index, (record, source) in enumerate(zip(objects, document["objects"], strict=True)):
        _fill(record, source, index)
    sources = document.get("roads", [])
    if (count := sum(len(source.get("geometry", ())) for source in sources)) > MAX_ROAD_POINTS:
        raise ValueError(f"it has {count:,} road points, and the limit is {MAX_ROAD_POINTS:,}")
    roads = []
    for road in sources:
        kind = _road_type(road)
        points = _pairs(road.get("geometry", []))
        if kind is not None:
            roads.append((kind, points if kind == RoadType.FEATURE else thinned(points)))
    metadata = document.get("metadata") or {}
    return Scene.build(objects, roads, metadata.get("sdc_track_index", -1))


def _plain_fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A missing number is 0, so a key in another letter case must not pass for a missing one."""
    return {key.strip().lower(): value for key, value in pairs}


def _pairs(points: list[_Point]) -> list[tuple[float, float]]:
    return [(point.get("x", 0.0), point.get("y", 0.0)) for point in points]


def _wrapped_to_int32(value: int) -> int:
    """An id of any size, cut to the 32 bits that a record has for it."""
    return (value + 2**31) % 2**32 - 2**31


def _fill(record: np.void, source: _Object, index: int) -> None:
    """Write an object into its `OBJECT` record. A track that is too short leaves zeros."""
    kind = source.get("type", "unset").strip().lower()
    if kind not in _OBJECT_TYPES:
        raise ValueError(f"objects.{index}.type: {unknown('type', kind[:40], _OBJECT_TYPES)}")
    record["type"] = _OBJECT_TYPES[kind]
    record["expert"] = source.get("mark_as_expert", False)
    record["id"] = _wrapped_to_int32(source.get("id", 0))
    record["length"], record["width"] = as_float32([source.get("length", 0), source.get("width", 0)])
    record["goal"] = as_float32(_pairs([source.get("goalposition", {})])[0])
    tracks: dict[str, list[Any]] = {
        "position": _pairs(source.get("position", [])[:SAMPLES]),
        "velocity": _pairs(source.get("velocity", [])[:SAMPLES]),
        "heading": source.get("heading", [])[:SAMPLES],
        "valid": source.get("valid", [])[:SAMPLES],
    }
    for name, track in tracks.items():
        if track:
            record[name][: len(track)] = as_float32(track)


def _road_type(source: _Road) -> int | None:
    """By its name if it has one, because scene editors write any code beside that."""
    name = source.get("type", "").strip().lower()
    code = source.get("map_element_id", 0)
    if name in _ROAD_TYPES:
        return _ROAD_TYPES[name]
    return _TYPES_BY_CODE[code] if 0 <= code < len(_TYPES_BY_CODE) else road_type(code)
