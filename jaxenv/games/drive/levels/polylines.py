"""Polylines, as `[point, 2]` on the host."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

Point = TypeVar("Point", bound=Sequence[float])

_LONGEST_UNTHINNED = 10  # points

# A point is dropped if its triangle with its neighbours is smaller than this, and they are not too far apart.
_LEAST_AREA = 0.1
_MOST_SQUARED_GAP = 250.0


def thinned(points: list[Point]) -> list[Point]:
    """A polyline without the points that lie nearly in line with their neighbours."""
    if len(points) <= _LONGEST_UNTHINNED:
        return points
    while True:
        kept = points[:1]
        index = 1
        while index < len(points) - 1:
            (ax, ay), (bx, by), (cx, cy) = kept[-1], points[index], points[index + 1]
            area = abs((ax - cx) * (by - ay) - (ax - bx) * (cy - ay)) / 2
            squared_gap = (cx - ax) * (cx - ax) + (cy - ay) * (cy - ay)
            if area < _LEAST_AREA and squared_gap <= _MOST_SQUARED_GAP:
                index += 1
            kept.append(points[index])
            index += 1
        kept += points[index:]
        if len(kept) == len(points):
            return kept
        points = kept


def distances_along(points: np.ndarray) -> np.ndarray:
    """The length of the polyline up to each point."""
    return np.append(0, np.hypot(*np.diff(points, axis=0).T).cumsum())


def headings_along(points: np.ndarray) -> np.ndarray:
    """The heading at each point, without jumps of a full turn."""
    return np.unwrap(np.arctan2(*np.gradient(points, axis=0).T[::-1]))


def unit(heading: ArrayLike) -> np.ndarray:
    """The unit vectors of some headings, as `[..., 2]`."""
    return np.stack([np.cos(heading), np.sin(heading)], axis=-1)


def beside(points: np.ndarray, left: ArrayLike) -> np.ndarray:
    """The polyline so far to the left, which is one distance or one for each point."""
    return points + np.reshape(left, (-1, 1)) * unit(headings_along(points) + np.pi / 2)


def joining(first: np.ndarray, second: np.ndarray, count: int = 13) -> np.ndarray:
    """A cubic Bézier curve of `count` points, from the end of one polyline to the start of another."""
    start, end = first[-1], second[0]
    pull = 0.38 * np.hypot(*(end - start))
    handles = (
        start + pull * unit(headings_along(first[-2:])[0]),
        end - pull * unit(headings_along(second[:2])[0]),
    )
    t = np.linspace(0, 1, count)[:, None]
    return (1 - t) ** 3 * start + 3 * (1 - t) * t * ((1 - t) * handles[0] + t * handles[1]) + t**3 * end
