"""PufferDrive 2.0's `.bin` scenes: little-endian 4-byte values, with no magic number or version."""

import re
from typing import NamedTuple

import numpy as np

from jaxenv.games.drive.config.constants import MAX_OBJECTS, MAX_ROAD_POINTS, MAX_ROADS, SAMPLES
from jaxenv.games.drive.config.vocabulary import ObjectType, RoadType
from jaxenv.games.drive.levels.records import blank_objects, require_at_most
from jaxenv.games.drive.levels.scene import Scene

_FIRST_ROAD_TYPE = 4  # a lane. A road of a lower type takes no part in the scene.
_LAST_ROAD_TYPE = 10
_HEAD, _TAIL = 4, 7  # words before and after each object's or road's columns
_OBJECT_COLUMNS = 8  # x, y, z, the three velocities, the heading and whether the sample is valid
_ROAD_COLUMNS = 3  # x, y and z

# Some converters put the scenario's id first. A header always has a zero before some other byte.
_ID_BYTES = 16
_ID = re.compile(rb"[ -~]*\0*")


class _Entity(NamedTuple):
    """An object or a road as it is stored. Its floats are still to be viewed as such."""

    type: int
    id: int
    columns: np.ndarray  # int32[column, sample]
    tail: np.ndarray  # int32[7]; the width, length and height, the goal's x, y and z, and the expert flag


class _Words:
    """Reads a file's words in turn. `what` is always the name by which an error calls them."""

    def __init__(self, content: bytes) -> None:
        self._words = np.frombuffer(content, "<i4", len(content) // 4)
        self._next = 0
        self._size = len(content)

    @property
    def bytes_left(self) -> int:
        return self._size - 4 * self._next

    def take(self, count: int, what: str) -> np.ndarray:
        if 4 * count > self.bytes_left:
            raise ValueError(f"it is truncated: it ends within {what}")
        self._next += count
        return self._words[self._next - count : self._next]

    def require_room(self, count: int, words_each: int, what: str, limit: int = MAX_ROAD_POINTS) -> int:
        """A count that the file gave, once it is known that so many items can follow."""
        if count < 0 or 4 * int(count) * words_each > self.bytes_left:
            raise ValueError(f"its count of {count:,} {what} exceeds the file, which is truncated or damaged")
        require_at_most(count, limit, what)
        return int(count)

    def entity(self, num_columns: int, what: str) -> _Entity:
        _, kind, identifier, length = self.take(_HEAD, what).tolist()
        self.require_room(length, num_columns, f"points in {what}")
        columns = self.take(num_columns * length, what).reshape(num_columns, length)
        return _Entity(kind, identifier, columns, self.take(_TAIL, what))


def parse_bin(content: bytes) -> Scene:
    """The scene in a file's bytes. A ValueError says what is wrong with bad ones."""
    if _has_older_layout(content):
        raise ValueError("it has the older .bin layout, from before PufferDrive 2.0; use the scene's JSON")
    head = content[:_ID_BYTES]
    scenario_id = head.rstrip(b"\0").decode() if len(head) == _ID_BYTES and _ID.fullmatch(head) else None
    try:
        return _parse(_Words(content if scenario_id is None else content[_ID_BYTES:]), scenario_id or "")
    except ValueError:
        if scenario_id is None and _has_newer_layout(content):
            raise ValueError(
                "it begins with four counts, as a .bin of PufferDrive 3.0 does. Only 2.0's can be read; "
                "use Waymo's own file or the scene's JSON."
            ) from None
        raise


def _parse(words: _Words, scenario_id: str) -> Scene:
    sdc, num_predicted = words.take(2, "the header").tolist()
    to_predict = words.take(words.require_room(num_predicted, 1, "tracks to predict"), "the header")
    num_objects, num_roads = words.take(2, "the header").tolist()
    words.require_room(num_objects, _HEAD + _TAIL, "objects", MAX_OBJECTS)
    words.require_room(num_roads, _HEAD + _TAIL, "roads", MAX_ROADS)

    sources = [words.entity(_OBJECT_COLUMNS, f"object {index}") for index in range(num_objects)]
    objects = blank_objects(num_objects, max((source.columns.shape[1] for source in sources), default=0))
    for record, source in zip(objects, sources, strict=True):
        _fill(record, source)
    roads = []
    for index in range(num_roads):
        road = words.entity(_ROAD_COLUMNS, f"road {index}")
        if (kind := road_type(road.type)) is not None:
            roads.append((kind, road.columns[:2].view("<f4").T))
    if words.bytes_left:
        raise ValueError(
            f"{words.bytes_left:,} bytes follow its last road, so it is not a PufferDrive 2.0 .bin"
        )
    return Scene.build(objects, roads, sdc, scenario_id=scenario_id, tracks_to_predict=to_predict)


def road_type(stored: int) -> int | None:
    """The RoadType for a type as a `.bin` stores it, or None for one that takes no part in the scene."""
    return None if stored < _FIRST_ROAD_TYPE else min(stored - _FIRST_ROAD_TYPE, RoadType.FEATURE)


def _fill(record: np.void, source: _Entity) -> None:
    """Write an object into its `OBJECT` record. A track that is too short leaves zeros."""
    columns = source.columns
    x, y, z, vx, vy, _, heading, _ = columns.view("<f4")
    record["type"] = source.type if source.type in tuple(ObjectType) else ObjectType.OTHER
    record["id"] = source.id
    record["position"][: len(x)] = np.stack([x, y], 1)
    record["velocity"][: len(x)] = np.stack([vx, vy], 1)
    record["z"][: len(x)] = z
    record["heading"][: len(x)] = heading
    record["valid"][: len(x)] = columns[-1] != 0
    record["width"], record["length"], record["height"] = source.tail.view("<f4")[:3]
    record["goal"] = source.tail.view("<f4")[3:5]
    record["expert"] = source.tail[6] != 0


def _has_newer_layout(content: bytes) -> bool:
    """Whether a file that cannot be read begins with four counts, and not as a damaged one of 2.0 would."""
    words = np.frombuffer(content, "<i4", len(content) // 4)
    if (
        len(words) < 4
        or words[0] < 1
        or words[1] < 1
        or not all(0 <= word <= MAX_ROADS for word in words[:4])
    ):
        return False
    first_object = 2 + int(words[1]) + 2
    to_predict, head = words[2 : first_object - 2], words[first_object : first_object + _HEAD]
    are_indices = ((to_predict >= 0) & (to_predict < MAX_OBJECTS)).all()
    is_cut_short = len(head) < _HEAD
    return not (are_indices and (is_cut_short or (head[1] in tuple(ObjectType) and head[3] > 0)))


def _has_older_layout(content: bytes) -> bool:
    """That has two counts for a header, and then each entity's type and length before its columns."""
    first = 2
    second = first + 2 + _OBJECT_COLUMNS * SAMPLES + _TAIL
    if len(content) // 4 < second + 2:
        return False
    words = np.frombuffer(content, "<i4", second + 2).tolist()

    def is_object(start: int) -> bool:
        return words[start] in tuple(ObjectType) and words[start + 1] == SAMPLES

    has_one_object = words[0] == 1
    second_is_road = _FIRST_ROAD_TYPE <= words[second] <= _LAST_ROAD_TYPE and words[second + 1] > 0
    return is_object(first) and (is_object(second) or (has_one_object and second_is_road))
