"""A scene's road segments, sorted into a grid of cells on the host.

The original lists, for each cell, the segments that are seen from it, which takes megabytes for a scene. Here
they are sorted by cell, once for each Way. Any straight run of cells is then one range of a list, and the
spiral in which an agent sees the road is 41 such ranges.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np

from jaxenv.games.drive.config import CELL, MAX_ROAD_POINTS, MAX_ROAD_ROWS, MAX_SPAN, RoadType
from jaxenv.games.drive.config.columns import HALF_LENGTH_SCALE, PLACE_SCALE, ROAD_WIDTH
from jaxenv.games.drive.levels.scene import Scene

LANE_REACH = 4.0  # no car is aligned with a lane that is further off

_CONTACT_RADIUS = 2  # in cells, from the car's to that of a segment's midpoint
_BLOCK = np.indices((2 * _CONTACT_RADIUS + 1,) * 2).reshape(2, 1, -1) - _CONTACT_RADIUS


class Way(IntEnum):
    """In which a run of cells is walked. Within a cell, segments are always in file order."""

    EAST = 0
    WEST = 1
    NORTH = 2
    SOUTH = 3


class Capacity(NamedTuple):
    """How much road a scene has, or the most that the scenes of a pool have."""

    segments: int
    cells: int
    lane_points: int

    @classmethod
    def of(cls, scene: Scene) -> Self:
        simulated = scene.roads[scene.roads["type"] != RoadType.FEATURE]
        segments = np.maximum(simulated["num_points"] - 1, 0).sum()
        lane_points = (scene.point_types == RoadType.LANE).sum()
        return cls(int(segments), int(_grid(scene)[1].prod()), max(int(lane_points), 1))

    @classmethod
    def holding(cls, capacities: Sequence[Sequence[int]]) -> Self:
        return cls(*np.max(capacities, axis=0).tolist())

    @property
    def lengths(self) -> "Tables":
        segments, cells = self.segments, self.cells + 1
        return Tables(
            1 + len(Way) * segments, 2 * cells, segments, _BLOCK.shape[-1] * segments, cells, self.lane_points
        )

    @property
    def index_type(self) -> type:
        """It also holds a place in `rows`, and some way past their end."""
        return np.int16 if self.lengths.rows + MAX_ROAD_ROWS < 2**15 else np.int32


MOST_CAPACITY = Capacity(MAX_ROAD_POINTS, int(MAX_SPAN / CELL + 1) ** 2, MAX_ROAD_POINTS)


class Line(NamedTuple):
    """A segment as the contact phase reads it."""

    x0: Any
    y0: Any
    x1: Any
    y1: Any
    angle: Any
    mean_angle: Any  # of its own and that of the segment before it on its road
    type: Any


class Tables(NamedTuple):
    """The parts of a scene's roads whose lengths vary. Any padding is at the end of the first axis."""

    rows: Any  # float32[1 + way * segment, 8]; zeros, then each Way's list as observed, in the scene's frame
    starts: Any  # int32[2 * (cell + 1)]; segments before each cell, row by row and then column by column
    lines: Any  # float32[segment, 7]; the columns of a Line, in the order of Way.EAST
    near: Any  # int16 or int32[entry]; cell after cell, the lines that can matter to a car in that cell
    near_starts: Any  # int32[cell + 1]
    lane_points: Any  # float32[point, 2]; in file order


class Roads(NamedTuple):
    origin: Any  # float32[2]; the grid's lower corner
    shape: Any  # int32[2]; columns and rows
    num_segments: Any  # int32[]
    num_lane_points: Any  # int32[]
    tables: Any  # Tables

    @classmethod
    def of(cls, scene: Scene, capacity: Capacity, car_reach: float) -> Self:
        """They fit `capacity`, but are not padded. `car_reach` is how far a box extends from its centre."""
        if any(np.greater(Capacity.of(scene), capacity)):
            raise ValueError(f"it needs {Capacity.of(scene)}, and the pool has {capacity}")
        (origin, shape), (rows, lines) = _grid(scene), _segments(scene)
        middle = (lines[:, :2] + lines[:, 2:4]) / 2
        # A midpoint on the upper boundary belongs to the last cell.
        x, y = np.minimum(((middle - origin) / np.float32(CELL)).astype(np.int32), shape - 1).T
        cells = y * shape[0] + x, x * shape[1] + y
        orders = [np.argsort(sign * cell, kind="stable") for cell in cells for sign in (1, -1)]
        east = orders[Way.EAST]
        near, near_cells = _near(Line(*lines[east].T[..., None]), x[east], y[east], origin, shape, car_reach)
        lane_points = scene.points[scene.point_types == RoadType.LANE]
        tables = Tables(
            rows=np.vstack([np.zeros_like(rows[:1]), *(rows[order] for order in orders)]),
            starts=np.concatenate([_starts(cell, shape) for cell in cells]),
            lines=lines[east],
            near=near.astype(capacity.index_type),
            near_starts=_starts(near_cells, shape),
            lane_points=lane_points,
        )
        return cls(origin, shape, np.int32(len(lines)), np.int32(len(lane_points)), tables)

    def padded_to(self, capacity: Capacity) -> Self:
        return self._replace(tables=Tables(*map(padded, self.tables, capacity.lengths)))


def padded(table: np.ndarray, length: int) -> np.ndarray:
    return np.concatenate([table, np.zeros((length - len(table), *table.shape[1:]), table.dtype)])


def _grid(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    x, y = np.ascontiguousarray(scene.points[scene.point_types != RoadType.FEATURE].T)
    low, high = np.array([x.min(), y.min()]), np.array([x.max(), y.max()])
    return low, np.maximum(np.ceil((high - low) / np.float32(CELL)), 1).astype(np.int32)


def _segments(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """Every segment in file order, as an observed row and as a Line."""
    types, road = scene.point_types, np.arange(len(scene.roads)).repeat(scene.roads["num_points"])
    first = np.flatnonzero((road[:-1] == road[1:]) & (types[:-1] != RoadType.FEATURE))
    start, end = scene.points[first], scene.points[first + 1]
    middle = (start + end) / 2
    half_length = np.hypot(*(end - middle).T)
    direction = (end - middle) / np.where(half_length > 0, half_length, 1)[:, None]
    angle = np.arctan2(*(end - start).T[::-1])
    previous = np.where(np.diff(road[first], prepend=-1) == 0, np.roll(angle, 1), angle)
    ones = np.ones(len(first))
    rows = (
        middle * PLACE_SCALE,
        half_length / HALF_LENGTH_SCALE,
        ones * ROAD_WIDTH,
        direction,
        types[first],
        ones,
    )
    lines = start, end, angle, (angle + previous) / 2, types[first]
    return np.column_stack(rows).astype(np.float32), np.column_stack(lines).astype(np.float32)


def _near(line: Line, x: Any, y: Any, origin: Any, shape: Any, car_reach: float) -> tuple[Any, Any]:
    """Pairs of a line and a cell in the block round its own, sorted by cell, less those too far apart."""
    x, y = x[:, None] + _BLOCK[0], y[:, None] + _BLOCK[1]
    reach = np.where(line.type == RoadType.LANE, LANE_REACH, car_reach) + 0.01
    half_x, half_y = (line.x1 - line.x0) / 2, (line.y1 - line.y0) / 2
    # The first row and column are twice as wide: a point's cell is truncated toward zero.
    size_x, size_y = (1 + (x == 0)) * CELL / 2, (1 + (y == 0)) * CELL / 2
    gap_x = origin[0] + (x + 1) * CELL - size_x - (line.x0 + half_x)
    gap_y = origin[1] + (y + 1) * CELL - size_y - (line.y0 + half_y)
    across = size_x * abs(half_y) + size_y * abs(half_x) + reach * np.hypot(half_x, half_y)
    matters = (line.type != RoadType.LINE) & (x >= 0) & (x < shape[0]) & (y >= 0) & (y < shape[1])
    matters &= (abs(gap_x) <= size_x + abs(half_x) + reach) & (abs(gap_y) <= size_y + abs(half_y) + reach)
    matters &= abs(gap_x * half_y - gap_y * half_x) <= across
    cells = (y * shape[0] + x)[matters]
    return matters.nonzero()[0][np.argsort(cells, kind="stable")], cells


def _starts(cells: np.ndarray, shape: np.ndarray) -> np.ndarray:
    return np.bincount(cells + 1, minlength=shape.prod() + 1).cumsum(dtype=np.int32)
