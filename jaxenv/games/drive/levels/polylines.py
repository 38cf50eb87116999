"""Polylines, as `[point, 2]` on the host."""

from typing import Any

import numpy as np

_LONGEST_UNTHINNED = 10  # points
_LEAST_AREA, _MOST_SQUARED_GAP = 0.1, 250.0


def thinned(points: list[Any]) -> list[Any]:
    """A polyline without the points that lie nearly in line with their neighbours."""
    if len(points) <= _LONGEST_UNTHINNED:
        return points
    while True:
        kept, index = points[:1], 1
        while index < len(points) - 1:
            (ax, ay), (bx, by), (cx, cy) = kept[-1], points[index], points[index + 1]
            area = abs((ax - cx) * (by - ay) - (ax - bx) * (cy - ay)) / 2
            if area < _LEAST_AREA and (cx - ax) * (cx - ax) + (cy - ay) * (cy - ay) <= _MOST_SQUARED_GAP:
                index += 1
            kept.append(points[index])
            index += 1
        kept += points[index:]
        if len(kept) == len(points):
            return kept
        points = kept


def distances_along(points: np.ndarray) -> np.ndarray:
    return np.append(0, np.hypot(*np.diff(points, axis=0).T).cumsum())


def headings_along(points: np.ndarray) -> np.ndarray:
    """At each point, and without jumps of a full turn."""
    return np.unwrap(np.arctan2(*np.gradient(points, axis=0).T[::-1]))


def unit(heading: Any) -> np.ndarray:
    return np.stack([np.cos(heading), np.sin(heading)], axis=-1)


def beside(points: np.ndarray, left: Any) -> np.ndarray:
    """The polyline so far to the left, which is one distance or one for each point."""
    return points + np.reshape(left, (-1, 1)) * unit(headings_along(points) + np.pi / 2)


def joining(first: np.ndarray, second: np.ndarray, count: int = 13) -> np.ndarray:
    """A smooth curve from the end of one polyline to the start of another."""
    start, end = first[-1], second[0]
    pull = 0.38 * np.hypot(*(end - start))
    handles = (
        start + pull * unit(headings_along(first[-2:])[0]),
        end - pull * unit(headings_along(second[:2])[0]),
    )
    t = np.linspace(0, 1, count)[:, None]
    return (1 - t) ** 3 * start + 3 * (1 - t) * t * ((1 - t) * handles[0] + t * handles[1]) + t**3 * end
