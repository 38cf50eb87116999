"""Traffic lights: from a file's readings to a scene's records, and from those to what a level holds."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxenv.games.drive.config.constants import MAX_COORDINATE, MAX_LIGHTS
from jaxenv.games.drive.config.vocabulary import Colour, LightState
from jaxenv.games.drive.levels.level import LightLog
from jaxenv.games.drive.levels.polylines import unit
from jaxenv.games.drive.levels.records import as_float32, light_dtype, require_at_most

_COLOURS = {
    LightState.UNKNOWN: Colour.UNKNOWN,
    **dict.fromkeys((LightState.STOP, LightState.ARROW_STOP), Colour.RED),
    **dict.fromkeys((LightState.GO, LightState.ARROW_GO), Colour.GREEN),
}
_COLOUR_OF_STATE = np.array([_COLOURS.get(state, Colour.AMBER) for state in LightState], np.int8)

_SHARED_LINE = 1.5  # metres between the stop points of lanes that begin as one


class LightReading(NamedTuple):
    """What a file says of one light in one sample."""

    lane_id: int
    sample: int
    state: int
    x: float
    y: float


def light_records(
    readings: Iterable[LightReading], lanes: Mapping[int, Sequence[Sequence[float]]], samples: int
) -> np.ndarray:
    """A record for each lane that has a light, by lane id. A sample without a reading is unknown.

    Args:
        readings: In any order.
        lanes: The polylines by their ids, which say which way a light faces.
        samples: Of the scene's logs.
    """
    by_lane = defaultdict(list)
    for reading in readings:
        if 0 <= reading.sample < samples:
            by_lane[reading.lane_id].append(reading)
    require_at_most(len(by_lane), MAX_LIGHTS, "traffic lights")
    lights = np.zeros(len(by_lane), light_dtype(samples))
    if not by_lane:
        return lights
    segments = {identifier: _segments_of(points) for identifier, points in lanes.items()}
    of_all_lanes = np.concatenate([_segments_of([]), *segments.values()])
    for record, (lane_id, own) in zip(lights, sorted(by_lane.items()), strict=True):
        record["lane_id"] = lane_id
        record["position"] = as_float32([own[0].x, own[0].y])
        for reading in own:
            record["state"][reading.sample] = reading.state if 0 <= reading.state < len(LightState) else 0
        # A map may be cut off before a light's own lane.
        candidates = segments[lane_id] if len(segments.get(lane_id, ())) else of_all_lanes
        record["heading"] = _heading_near(candidates, record["position"])
    return lights


def _segments_of(points: Sequence[Sequence[float]]) -> np.ndarray:
    """`[segment, end, 2]`, without those that have no direction."""
    polyline = np.reshape(points, (-1, 2)).clip(-MAX_COORDINATE, MAX_COORDINATE)
    segments = np.stack([polyline[:-1], polyline[1:]], axis=1)
    return segments[(segments[:, 0] != segments[:, 1]).any(axis=1)]


def _heading_near(segments: np.ndarray, point: np.ndarray) -> float:
    if not (len(segments) and np.isfinite(point).all()):
        return 0.0
    offset, along = point - segments[:, 0], segments[:, 1] - segments[:, 0]
    share = ((offset * along).sum(axis=1) / np.maximum((along * along).sum(axis=1), 1e-12)).clip(0, 1)
    dx, dy = along[np.hypot(*(offset - share[:, None] * along).T).argmin()]
    return float(np.arctan2(dy, dx))


def light_log(lights: np.ndarray, samples: np.ndarray, capacity: int) -> LightLog:
    """A level's lights at these samples, padded to `capacity`."""
    direction = unit(lights["heading"])
    colour = _COLOUR_OF_STATE[lights["state"][:, samples]].T
    # Lanes that part at a stop line have a light each, and at the line nothing tells which one a car takes.
    distance = np.linalg.norm(lights["position"][:, None] - lights["position"], axis=-1)
    shares_line = (distance < _SHARED_LINE) & (direction @ direction.T > 0.5)
    may_pass = np.isin(colour, (Colour.AMBER, Colour.GREEN)) @ shares_line
    padding = [(0, 0), (0, capacity - len(lights))]
    return LightLog(
        lines=np.pad(np.hstack([lights["position"], direction]).T, padding).astype(np.float32),
        colour=np.pad(colour, padding, constant_values=Colour.NONE),
        forbids=np.pad((colour == Colour.RED) & ~may_pass, padding),
    )
