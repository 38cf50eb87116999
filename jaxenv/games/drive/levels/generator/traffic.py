"""Logs for a layout: parked cars, pedestrians and drivers, no two of which ever touch."""

import numpy as np

from jaxenv.games.drive.config.constants import SAMPLE_SECONDS, SAMPLES
from jaxenv.games.drive.config.vocabulary import ObjectType
from jaxenv.games.drive.levels.generator.layouts import Layout
from jaxenv.games.drive.levels.polylines import distances_along, headings_along, unit
from jaxenv.games.drive.levels.records import OBJECT

_ACCELERATION = 1.5  # m/s², at which a driver speeds up and brakes
_LATERAL_ACCELERATION = 2.0  # m/s², the most in a bend
_GAP_AHEAD = 2.0  # metres between two boxes
_GAP_ASIDE = 0.3
_TRIES_PER_DRIVER = 3


def traffic(rng: np.random.Generator, layout: Layout) -> np.ndarray:
    """`OBJECT` records, with the drivers last, so that PufferDrive's rules leave the parked cars static."""
    objects = np.zeros(0, OBJECT)
    for strips, kind, most in (
        (layout.parking, ObjectType.VEHICLE, 8),
        (layout.pavements, ObjectType.PEDESTRIAN, 3),
    ):
        for _ in range(rng.integers(most + 1) if strips else 0):
            objects = _with_room_for(_bystander(rng, strips[rng.integers(len(strips))], kind), objects)
    wanted = len(objects) + rng.integers(4, 15)
    for _ in range(_TRIES_PER_DRIVER * (wanted - len(objects))):
        if len(objects) < wanted:
            route = layout.routes[rng.integers(len(layout.routes))]
            objects = _with_room_for(_driver(rng, route, layout.speed_limit), objects)
    objects["id"] = np.arange(len(objects))
    return objects


def _bystander(rng: np.random.Generator, strip: np.ndarray, kind: ObjectType) -> np.ndarray:
    """A pedestrian who walks along a strip, or a car that is parked on it."""
    walks = kind == ObjectType.PEDESTRIAN
    start = rng.uniform(5, distances_along(strip)[-1] - 20)
    walking_speed = rng.uniform(0.8, 1.6)  # drawn for a car too, or every seed's scene would change
    speed = walking_speed if walks else 0.0
    record = _following(rng, strip, start + speed * SAMPLE_SECONDS * np.arange(SAMPLES))
    if walks:
        record["type"] = kind
        record["length"] = record["width"] = 0.8
        record["expert"] = True
    return record


def _driver(rng: np.random.Generator, route: np.ndarray, speed_limit: float) -> np.ndarray:
    """A car that drives along a route. It slows for bends, and stops short of the route's end."""
    along = distances_along(route)
    curvature = np.abs(np.gradient(headings_along(route), along)) + 1e-6
    cruise = speed_limit * rng.uniform(0.55, 1)
    driven = slice(rng.integers(2, int(0.45 * len(route))), -3)
    along = along[driven]

    # The highest squared speed at each point. At a steady acceleration it is linear in the distance, so a
    # running minimum forward limits the speeding up, and one backward the braking.
    squared = np.minimum(cruise**2, _LATERAL_ACCELERATION / curvature)[driven]
    squared[0] = min(squared[0], (cruise * rng.uniform(0.2, 1.3)) ** 2)
    squared[-1] = 0.25
    gain = 2 * _ACCELERATION * along
    squared = np.minimum.accumulate(squared - gain) + gain
    speed = np.sqrt(np.minimum.accumulate((squared + gain)[::-1])[::-1] - gain)

    seconds = np.append(0, (2 * np.diff(along) / (speed[1:] + speed[:-1])).cumsum())
    speeds = np.interp(SAMPLE_SECONDS * np.arange(SAMPLES), seconds, speed, right=0)
    return _following(rng, route, along[0] + SAMPLE_SECONDS * (speeds.cumsum() - speeds[0]))


def _following(rng: np.random.Generator, route: np.ndarray, travelled: np.ndarray) -> np.ndarray:
    """A car that is so far along a route at each sample."""
    along = distances_along(route)
    x, y, heading = (np.interp(travelled, along, column) for column in (*route.T, headings_along(route)))
    size = rng.random() ** 2
    record = np.zeros((), OBJECT)
    record["type"] = ObjectType.VEHICLE
    record["valid"] = True
    record["position"] = np.column_stack([x, y])
    record["heading"] = (heading + np.pi) % (2 * np.pi) - np.pi
    record["velocity"] = np.gradient(travelled, SAMPLE_SECONDS)[:, None] * unit(heading)
    record["goal"] = x[-1], y[-1]
    record["length"] = 4.2 + 1.8 * size
    record["width"] = 1.85 + 0.35 * size
    record["height"] = 1.6
    return record


def _with_room_for(record: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """`objects` and `record`, unless some other box ever comes too near to its box, in its own frame."""
    offset = objects["position"] - record["position"]
    cos, sin = unit(record["heading"]).T
    ahead = offset[..., 0] * cos + offset[..., 1] * sin
    aside = offset[..., 1] * cos - offset[..., 0] * sin
    turn = objects["heading"] - record["heading"]
    along, across = abs(np.cos(turn)), abs(np.sin(turn))
    length, width = objects["length"][:, None], objects["width"][:, None]
    is_near_ahead = abs(ahead) < (record["length"] + length * along + width * across) / 2 + _GAP_AHEAD
    is_near_aside = abs(aside) < (record["width"] + length * across + width * along) / 2 + _GAP_ASIDE
    return objects if (is_near_ahead & is_near_aside).any() else np.append(objects, record)
