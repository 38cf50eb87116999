"""Which logged drivers nobody could follow without a contact. GPUDrive's files mark those as experts."""

import numpy as np

from jaxenv.games.drive.config.vocabulary import ObjectType, RoadType
from jaxenv.games.drive.levels.polylines import unit
from jaxenv.games.drive.levels.scene import Scene

_CORNERS = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1), (1, 1)]) / 2
_PAIRS_AT_ONCE = 2**18


def find_experts(scene: Scene) -> np.ndarray:
    """`bool[object]`: the vehicles and cyclists that cross an edge, or start on one or on another object."""
    road = np.arange(len(scene.roads)).repeat(scene.roads["num_points"])
    is_edge = (road[:-1] == road[1:]) & (scene.point_types[:-1] == RoadType.EDGE)
    edges = _segments(scene.points)[is_edge]
    objects = scene.objects
    starts = objects["valid"].argmax(axis=1)

    experts = np.zeros(len(objects), bool)
    drives = np.isin(objects["type"], (ObjectType.VEHICLE, ObjectType.CYCLIST)) & objects["valid"].any(axis=1)
    for index in np.flatnonzero(drives):
        record, start = objects[index], starts[index]
        present = np.flatnonzero(objects["valid"][:, start])
        outlines = _outlines(objects, present, start)
        others = outlines[present != index].reshape(-1, 2, 2)
        starts_in_contact = _any_cross(outlines[present == index][0], np.concatenate([edges, others]))
        experts[index] = starts_in_contact or _any_cross(
            _segments(record["position"][record["valid"]]), edges
        )
    return experts


def _segments(points: np.ndarray) -> np.ndarray:
    """`[..., segment, end, 2]` from `[..., point, 2]`."""
    return np.stack([points[..., :-1, :], points[..., 1:, :]], axis=-2).astype(np.float64)


def _outlines(objects: np.ndarray, chosen: np.ndarray, sample: int) -> np.ndarray:
    """`[object, side, end, 2]`."""
    heading = objects["heading"][chosen, sample]
    along = objects["length"][chosen, None] * unit(heading)
    across = objects["width"][chosen, None] * unit(heading + np.pi / 2)
    return _segments(objects["position"][chosen, sample, None] + _CORNERS @ np.stack([along, across], axis=1))


def _any_cross(own: np.ndarray, others: np.ndarray) -> bool:
    """Whether any of the first segments crosses any of the second."""
    if not len(own):
        return False
    low, high = own.min(axis=(0, 1)), own.max(axis=(0, 1))
    nearby = others[((others.max(axis=1) >= low) & (others.min(axis=1) <= high)).all(axis=1)]
    parts = np.array_split(nearby, len(own) * len(nearby) // _PAIRS_AT_ONCE + 1)
    return any((_splits(own[:, None], part) & _splits(part, own[:, None])).any() for part in parts)


def _splits(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Whether the two ends of `second` lie on different sides of the line through `first`."""
    along = first[..., 1:, :] - first[..., :1, :]
    to_ends = second - first[..., :1, :]
    is_left = along[..., 0] * to_ends[..., 1] > along[..., 1] * to_ends[..., 0]
    return is_left[..., 0] != is_left[..., 1]
