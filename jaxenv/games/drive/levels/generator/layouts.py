"""Road layouts. Traffic keeps to the right."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxenv.games.drive.config.vocabulary import RoadType
from jaxenv.games.drive.levels.polylines import beside, joining, unit

_SPACING = 2.0  # between the points of a polyline
_PARKING_WIDTH = 2.6
_SHOULDER = 0.6  # between the outer lane and the edge


class Layout(NamedTuple):
    """A map, and the polylines along which traffic can be put on it."""

    roads: list[tuple[int, np.ndarray]]
    """Each road's RoadType and polyline."""

    routes: list[np.ndarray]
    """The ways to drive through it. One that is listed twice is taken twice as often."""

    parking: list[np.ndarray]
    """The middle lines of the strips to park on."""

    pavements: list[np.ndarray]
    """The lines on which pedestrians walk."""

    speed_limit: float
    """The fastest that a driver cruises, in m/s."""


def curve(rng: np.random.Generator) -> Layout:
    """A winding two-way street."""
    centre = _winding(rng, 200, sharpest=1 / 30)
    lanes = int(rng.integers(1, 3))
    width = rng.uniform(3.3, 3.9)
    layout = _empty_layout(speed_limit=rng.uniform(8, 14))
    layout.roads.append((RoadType.LINE, centre))
    for side in (centre, centre[::-1]):
        has_parking = rng.random() < 0.7
        own = _carriageway(layout, side, lanes, width)
        edge = _kerb(layout, side, lanes * width, has_parking)
        layout.roads.append((RoadType.EDGE, edge))
        layout.routes.extend([*own, *own, *_lane_changes(rng, own)])
    return layout


def junction(rng: np.random.Generator) -> Layout:
    """Three or four streets that meet, with no right of way."""
    lanes = int(rng.integers(1, 3))
    width = rng.uniform(3.3, 3.9)
    angles = (np.arange(4) * np.pi / 2 + rng.uniform(-0.22, 0.22, 4))[: rng.integers(3, 5)]
    layout = _empty_layout(speed_limit=rng.uniform(7, 11))
    mouth = lanes * width + rng.uniform(9, 12)  # from the middle to where each street begins
    entries: list[list[np.ndarray]] = []  # each street's lanes toward the junction
    exits: list[list[np.ndarray]] = []
    edges_in: list[np.ndarray] = []
    edges_out: list[np.ndarray] = []
    for angle in angles:
        outward = np.arange(mouth, mouth + 66, _SPACING)[:, None] * unit(angle)
        layout.roads.append((RoadType.LINE, outward))
        has_parking = rng.random() < 0.5
        for side, own, edges in ((outward[::-1], entries, edges_in), (outward, exits, edges_out)):
            own.append(_carriageway(layout, side, lanes, width))
            edges.append(_kerb(layout, side, lanes * width, has_parking))
    for arm, edge in enumerate(edges_in):
        onward = edges_out[(arm + 1) % len(angles)]
        layout.roads.extend((RoadType.EDGE, part) for part in (edge, joining(edge, onward), onward))
    for source, target in itertools.permutations(range(len(angles)), 2):
        quarters = (target - source) % 4  # 1 is a right turn, and 3 a left turn
        for lane in {1: [lanes - 1], 2: range(lanes), 3: [0]}[quarters]:
            before, after = entries[source][lane], exits[target][lane]
            across = joining(before, after)
            layout.roads.append((RoadType.LANE, across))
            # From a third of the way along the street, so that most drivers reach the junction.
            layout.routes.append(np.concatenate([before[len(before) // 3 : -1], across, after[1:]]))
    return layout


def merge(rng: np.random.Generator) -> Layout:
    """A one-way road that a slip road joins from the right."""
    left = _winding(rng, 240, sharpest=1 / 250)
    lanes = int(rng.integers(1, 4))
    width = rng.uniform(3.5, 3.9)
    layout = _empty_layout(speed_limit=rng.uniform(11, 17))
    layout.roads.append((RoadType.EDGE, beside(left, _SHOULDER)))
    own = _carriageway(layout, left, lanes, width)

    # The slip road closes in until its nose, runs beside the outer lane, and has merged with it at its end.
    along = _SPACING * np.arange(len(left))
    nose = rng.uniform(50, 70)
    end = nose + rng.uniform(50, 70)
    approach = rng.uniform(10, 20) * np.clip(1 - along / nose, 0, 1) ** 2
    apart = approach + width * (1 - _eased(along, end - 40, end))
    slip = beside(left, -(lanes - 0.5) * width - apart)
    island = apart > width + 2 * _SHOULDER
    layout.roads.extend(
        [
            (RoadType.LANE, slip[along <= end]),
            (RoadType.EDGE, beside(slip, -width / 2 - _SHOULDER)),
            (RoadType.EDGE, beside(slip, width / 2 + _SHOULDER)[island]),
            (RoadType.EDGE, beside(left, -lanes * width - _SHOULDER)[island]),
        ]
    )
    layout.routes.extend([*own, *own, *_lane_changes(rng, own), *[slip] * (lanes + 1)])
    return layout


LAYOUTS: dict[str, Callable[[np.random.Generator], Layout]] = {
    "junction": junction,
    "curve": curve,
    "merge": merge,
}


def _empty_layout(speed_limit: float) -> Layout:
    return Layout(roads=[], routes=[], parking=[], pavements=[], speed_limit=speed_limit)


def _winding(rng: np.random.Generator, length: float, sharpest: float) -> np.ndarray:
    """A line whose curvature is at most `sharpest`.

    Its heading stays within a right angle of +x, so it never crosses itself.
    """
    along = np.arange(0, length, _SPACING)
    knots = np.linspace(0, length, 7)
    heading = _SPACING * np.interp(along, knots, rng.uniform(-sharpest, sharpest, len(knots))).cumsum()
    heading -= (heading.max() + heading.min()) / 2
    return _SPACING * unit(heading / max(1, heading.max() / 1.4)).cumsum(axis=0)


def _carriageway(layout: Layout, left: np.ndarray, lanes: int, width: float) -> list[np.ndarray]:
    """Adds lanes to the right of a line, with lines between them, and returns the lanes."""
    own = [beside(left, -(lane + 0.5) * width) for lane in range(lanes)]
    layout.roads.extend((RoadType.LANE, lane) for lane in own)
    layout.roads.extend((RoadType.LINE, beside(left, -lane * width)) for lane in range(1, lanes))
    return own


def _kerb(layout: Layout, left: np.ndarray, lanes_width: float, has_parking: bool) -> np.ndarray:
    """Adds what lies to the right of the lanes, and returns the road's edge."""
    if has_parking:
        layout.parking.append(beside(left, -lanes_width - _PARKING_WIDTH / 2))
    to_edge = lanes_width + (_PARKING_WIDTH if has_parking else _SHOULDER)
    layout.pavements.append(beside(left, -to_edge - 1.5))
    return beside(left, -to_edge)


def _lane_changes(rng: np.random.Generator, lanes: list[np.ndarray]) -> list[np.ndarray]:
    """For each pair of neighbouring lanes, a route that changes from one to the other."""
    changes = []
    for pair in itertools.pairwise(lanes):
        source, target = pair if rng.random() < 0.5 else pair[::-1]
        start = rng.uniform(20, 110)
        share = _eased(_SPACING * np.arange(len(source)), start, start + 40)
        changes.append(source + (target - source) * share[:, None])
    return changes


def _eased(along: np.ndarray, start: float, end: float) -> np.ndarray:
    """The smoothstep from 0 at `start` to 1 at `end`."""
    share = np.clip((along - start) / (end - start), 0, 1)
    return share * share * (3 - 2 * share)
