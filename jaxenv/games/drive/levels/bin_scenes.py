"""PufferDrive 2.0's `.bin` scenes: little-endian 4-byte values, with no magic number or version."""

import numpy as np

from jaxenv.games.drive.config import MAX_OBJECTS, MAX_ROAD_POINTS, SAMPLES, ObjectType, RoadType
from jaxenv.games.drive.levels.scene import OBJECT, Scene

_FIRST_ROAD_TYPE = 4  # a lane. A road of a lower type takes no part in the scene.
_HEAD, _TAIL = 4, 7  # words before and after each object's or road's columns
_OBJECT_COLUMNS, _ROAD_COLUMNS = 8, 3


class _Words:
    def __init__(self, content: bytes) -> None:
        self._words, self._next = np.frombuffer(content, "<i4", len(content) // 4), 0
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
        if count < 0 or 4 * int(count) * words_each > self.bytes_left:
            raise ValueError(f"its count of {count:,} {what} exceeds the file, which is truncated or damaged")
        if count > limit:
            raise ValueError(f"it has {count:,} {what}, and the limit is {limit:,}")
        return int(count)

    def entity(self, num_columns: int, what: str) -> tuple[int, int, np.ndarray, np.ndarray]:
        """The type, the id, `int32[column, sample]` and the tail."""
        _, kind, identifier, length = self.take(_HEAD, what).tolist()
        self.require_room(length, num_columns, f"points in {what}")
        columns = self.take(num_columns * length, what).reshape(num_columns, length)
        return kind, identifier, columns, self.take(_TAIL, what)


def parse_bin(content: bytes) -> Scene:
    if _has_older_layout(content):
        raise ValueError("it has the older .bin layout, from before PufferDrive 2.0; use the scene's JSON")
    words = _Words(content)
    sdc, num_predicted = words.take(2, "the header").tolist()
    words.take(words.require_room(num_predicted, 1, "tracks to predict"), "the header")
    num_objects, num_roads = words.take(2, "the header").tolist()
    objects = np.zeros(words.require_room(num_objects, _HEAD + _TAIL, "objects", MAX_OBJECTS), OBJECT)
    words.require_room(num_roads, _HEAD + _TAIL, "roads", MAX_ROAD_POINTS // 10)

    for index, record in enumerate(objects):
        kind, record["id"], columns, tail = words.entity(_OBJECT_COLUMNS, f"object {index}")
        columns = columns[:, :SAMPLES]
        x, y, _, vx, vy, _, heading, _ = columns.view("<f4")
        record["type"] = kind if kind in tuple(ObjectType) else ObjectType.OTHER
        record["position"][: len(x)], record["velocity"][: len(x)] = (
            np.stack([x, y], 1),
            np.stack([vx, vy], 1),
        )
        record["heading"][: len(x)], record["valid"][: len(x)] = heading, columns[-1] != 0
        record["width"], record["length"] = tail.view("<f4")[:2]
        record["goal"], record["expert"] = tail.view("<f4")[3:5], tail[6] != 0
    roads = []
    for index in range(num_roads):
        kind, _, columns, _ = words.entity(_ROAD_COLUMNS, f"road {index}")
        if (simulated := road_type(kind)) is not None:
            roads.append((simulated, columns[:2].view("<f4").T))
    if words.bytes_left:
        raise ValueError(
            f"{words.bytes_left:,} bytes follow its last road, so it is not a PufferDrive 2.0 .bin"
        )
    return Scene.build(objects, roads, sdc)


def road_type(stored: int) -> int | None:
    """The RoadType for a type as a `.bin` stores it."""
    return None if stored < _FIRST_ROAD_TYPE else min(stored - _FIRST_ROAD_TYPE, RoadType.FEATURE)


def _has_older_layout(content: bytes) -> bool:
    """That has two counts for a header, and then each object's type and length before its columns."""
    first, second = 2, 2 + 2 + _OBJECT_COLUMNS * SAMPLES + _TAIL
    words = np.frombuffer(content, "<i4", min(len(content) // 4, second + 2))
    starts = [words[start : start + 2].tolist() for start in (first, second)]
    if len(starts[1]) < 2 or starts[0][0] not in tuple(ObjectType) or starts[0][1] != SAMPLES:
        return False
    next_is_object = starts[1][0] in tuple(ObjectType) and starts[1][1] == SAMPLES
    return next_is_object or (words[0] == 1 and _FIRST_ROAD_TYPE <= starts[1][0] <= 10 and starts[1][1] > 0)
