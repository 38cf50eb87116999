"""PufferDrive 2.0's `.bin` scenes: little-endian 4-byte values, with no magic number or version."""

from typing import NamedTuple

import numpy as np

from jaxenv.games.drive.config.constants import MAX_OBJECTS, MAX_ROAD_POINTS, MAX_ROADS, SAMPLES
from jaxenv.games.drive.config.vocabulary import ObjectType, RoadType
from jaxenv.games.drive.levels.scene import OBJECT, Scene

_FIRST_ROAD_TYPE = 4  # a lane. A road of a lower type takes no part in the scene.
_LAST_ROAD_TYPE = 10
_HEAD, _TAIL = 4, 7  # words before and after each object's or road's columns
_OBJECT_COLUMNS = 8  # x, y, z, the three velocities, the heading and whether the sample is valid
_ROAD_COLUMNS = 3  # x, y and z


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
        if count > limit:
            raise ValueError(f"it has {count:,} {what}, and the limit is {limit:,}")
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
    words = _Words(content)
    sdc, num_predicted = words.take(2, "the header").tolist()
    words.take(words.require_room(num_predicted, 1, "tracks to predict"), "the header")
    num_objects, num_roads = words.take(2, "the header").tolist()
    objects = np.zeros(words.require_room(num_objects, _HEAD + _TAIL, "objects", MAX_OBJECTS), OBJECT)
    words.require_room(num_roads, _HEAD + _TAIL, "roads", MAX_ROADS)

    for index, record in enumerate(objects):
        _fill(record, words.entity(_OBJECT_COLUMNS, f"object {index}"))
    roads = []
    for index in range(num_roads):
        road = words.entity(_ROAD_COLUMNS, f"road {index}")
        if (kind := road_type(road.type)) is not None:
            roads.append((kind, road.columns[:2].view("<f4").T))
    if words.bytes_left:
        raise ValueError(
            f"{words.bytes_left:,} bytes follow its last road, so it is not a PufferDrive 2.0 .bin"
        )
    return Scene.build(objects, roads, sdc)


def road_type(stored: int) -> int | None:
    """The RoadType for a type as a `.bin` stores it, or None for one that takes no part in the scene."""
    return None if stored < _FIRST_ROAD_TYPE else min(stored - _FIRST_ROAD_TYPE, RoadType.FEATURE)


def _fill(record: np.void, source: _Entity) -> None:
    """Write an object into its `OBJECT` record. A track that is too short leaves zeros."""
    columns = source.columns[:, :SAMPLES]
    x, y, _, vx, vy, _, heading, _ = columns.view("<f4")
    record["type"] = source.type if source.type in tuple(ObjectType) else ObjectType.OTHER
    record["id"] = source.id
    record["position"][: len(x)] = np.stack([x, y], 1)
    record["velocity"][: len(x)] = np.stack([vx, vy], 1)
    record["heading"][: len(x)] = heading
    record["valid"][: len(x)] = columns[-1] != 0
    record["width"], record["length"] = source.tail.view("<f4")[:2]
    record["goal"] = source.tail.view("<f4")[3:5]
    record["expert"] = source.tail[6] != 0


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
