"""GPUDrive's JSON scenes, read into what PufferDrive's converter makes of them."""

import json
from typing import Annotated, Any, NotRequired, TypeVar

import numpy as np
import pydantic
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from jaxenv.games.drive.config.constants import MAX_OBJECTS, MAX_ROAD_POINTS, MAX_ROADS
from jaxenv.games.drive.config.vocabulary import LightState, ObjectType, RoadType
from jaxenv.games.drive.levels.bin_scenes import road_type
from jaxenv.games.drive.levels.light_logs import LightReading, light_records
from jaxenv.games.drive.levels.polylines import thinned
from jaxenv.games.drive.levels.records import as_float32, blank_objects, require_at_most
from jaxenv.games.drive.levels.scene import Scene
from jaxenv.kit import first_problem, unknown

T = TypeVar("T")
_List = Annotated[list[T], pydantic.Field(fail_fast=True)]
_LaneId = Annotated[int, pydantic.Field(ge=-(2**63), lt=2**63)]

_LIGHT_STATES = {state.name.lower(): state for state in LightState}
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
    z: float | None


class _Object(TypedDict, total=False):
    type: str
    id: int
    position: _List[_Point]
    velocity: _List[_Point]
    heading: _List[float]
    valid: _List[bool]
    length: float
    width: float
    height: float | None
    goalposition: _Point
    mark_as_expert: bool


class _Road(TypedDict, total=False):
    type: str
    id: Any
    map_element_id: int
    geometry: _List[_Point]


class _Light(TypedDict, total=False):
    """Each list has an entry for each sample in which the light was seen."""

    state: _List[str]
    x: _List[float]
    y: _List[float]
    time_index: _List[int]


class _Prediction(TypedDict, total=False):
    track_index: int


class _Metadata(TypedDict, total=False):
    sdc_track_index: int
    tracks_to_predict: _List[_Prediction] | None


class _Document(TypedDict):
    objects: Annotated[_List[_Object], pydantic.Field(max_length=MAX_OBJECTS)]
    roads: NotRequired[Annotated[_List[_Road], pydantic.Field(max_length=MAX_ROADS)]]
    metadata: NotRequired[_Metadata | None]
    scenario_id: NotRequired[str | int | None]
    # By lane id. Without lights, some files have an empty list.
    tl_states: NotRequired[
        Annotated[dict[_LaneId, _Light], pydantic.BeforeValidator(lambda given: given or {})]
    ]


_DOCUMENT = pydantic.TypeAdapter(_Document)


def parse_json(content: bytes) -> Scene:
    """The scene in a file's bytes. A ValueError says what is wrong with bad ones."""
    try:
        document = _DOCUMENT.validate_python(json.loads(content, object_pairs_hook=_plain_fields))
    except pydantic.ValidationError as error:
        raise ValueError(first_problem(error, "the scene")) from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"truncated or malformed JSON: {error}") from None
    samples = max((len(source.get("valid", ())) for source in document["objects"]), default=0)
    objects = blank_objects(len(document["objects"]), samples)
    for index, (record, source) in enumerate(zip(objects, document["objects"], strict=True)):
        _fill(record, source, index)
    sources = document.get("roads", [])
    require_at_most(
        sum(len(source.get("geometry", ())) for source in sources), MAX_ROAD_POINTS, "road points"
    )
    roads, lanes = [], {}
    for number, road in enumerate(sources):
        kind = _road_type(road)
        points = _pairs(road.get("geometry", []))
        if kind is not None:
            roads.append((kind, points if kind == RoadType.FEATURE else thinned(points)))
        if kind == RoadType.LANE:
            lanes[road["id"] if isinstance(road.get("id"), int) else -1 - number] = points
    readings = [each for light in document.get("tl_states", {}).items() for each in _readings(*light)]
    metadata, name = document.get("metadata") or {}, document.get("scenario_id")
    return Scene.build(
        objects,
        roads,
        metadata.get("sdc_track_index", -1),
        scenario_id="" if name is None else str(name),
        tracks_to_predict=[each.get("track_index", -1) for each in metadata.get("tracks_to_predict") or ()],
        lights=light_records(readings, lanes, objects["valid"].shape[1]),
    )


def _readings(lane_id: int, light: _Light) -> list[LightReading]:
    names = [name.strip().lower() for name in light.get("state", [])]
    columns = light.get("time_index", range(len(names))), names, light.get("x", []), light.get("y", [])
    if len(set(map(len, columns))) > 1:
        raise ValueError(f"tl_states.{lane_id}: its state, x, y and time_index differ in length")
    for name in set(names) - _LIGHT_STATES.keys():
        raise ValueError(f"tl_states.{lane_id}.state: {unknown('state', name[:40], _LIGHT_STATES)}")
    rows: Any = zip(*columns, strict=True)
    return [LightReading(lane_id, sample, _LIGHT_STATES[name], x, y) for sample, name, x, y in rows]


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
    sizes: Any = [source.get("length", 0), source.get("width", 0), source.get("height", 0)]
    record["length"], record["width"], record["height"] = as_float32(sizes)
    record["goal"] = as_float32(_pairs([source.get("goalposition", {})])[0])
    tracks: dict[str, list[Any]] = {
        "position": _pairs(source.get("position", [])),
        "z": [point.get("z", 0.0) for point in source.get("position", [])],
        "velocity": _pairs(source.get("velocity", [])),
        "heading": source.get("heading", []),
        "valid": source.get("valid", []),
    }
    for name, track in tracks.items():
        if track:
            record[name][: len(track)] = as_float32(track[: len(record[name])])


def _road_type(source: _Road) -> int | None:
    """By its name if it has one, because scene editors write any code beside that."""
    name = source.get("type", "").strip().lower()
    code = source.get("map_element_id", 0)
    if name in _ROAD_TYPES:
        return _ROAD_TYPES[name]
    return _TYPES_BY_CODE[code] if 0 <= code < len(_TYPES_BY_CODE) else road_type(code)
