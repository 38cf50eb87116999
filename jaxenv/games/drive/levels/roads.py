"""A scene's road segments, sorted into a grid of cells on the host.

The original lists, for each cell, the segments that are seen from it, which takes megabytes for a scene. Here
they are sorted by cell, once for each Way. Any straight run of cells is then one range of a list, and the
spiral in which an agent sees the road is 41 such ranges.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import Generic, NamedTuple, Self, TypeAlias

import jax
import numpy as np
from typing_extensions import TypeVar

from jaxenv.games.drive.config.columns import HALF_LENGTH_SCALE, PLACE_SCALE, ROAD_WIDTH
from jaxenv.games.drive.config.constants import CELL, MAX_ROAD_POINTS, MAX_ROAD_ROWS, MAX_SPAN
from jaxenv.games.drive.config.vocabulary import Physics, RoadType
from jaxenv.games.drive.levels.near_lines import ENTRIES_PER_SEGMENT, Grid, near_midpoints, near_whole_lines
from jaxenv.games.drive.levels.scene import Scene

# A level is made on the host, and read on the device.
Array: TypeAlias = jax.Array | np.ndarray
Scalar: TypeAlias = jax.Array | np.generic

T = TypeVar("T", default=Array)

_CENTRING_ERROR = 0.01  # metres by which rounding may widen a scene when it is centred


class Way(IntEnum):
    """The direction in which a run of cells is walked. Within a cell, segments are always in file order."""

    EAST = 0
    WEST = 1
    NORTH = 2
    SOUTH = 3


class Capacity(NamedTuple):
    """How much road a scene has, or the most that the scenes of a pool have."""

    segments: int
    """The segments of the lanes, lines and edges."""

    cells: int
    """The cells of the grid that covers those."""

    lane_points: int
    """The points of the lanes, and at least 1."""

    @classmethod
    def of(cls, scene: Scene) -> Self:
        """What one scene needs."""
        simulated = scene.roads[scene.roads["type"] != RoadType.FEATURE]
        segments = np.maximum(simulated["num_points"] - 1, 0).sum()
        lane_points = (scene.point_types == RoadType.LANE).sum()
        return cls(int(segments), int(_grid(scene).shape.prod()), max(int(lane_points), 1))

    @classmethod
    def holding(cls, capacities: Sequence[Sequence[int]]) -> Self:
        """The least capacity that each of these fits."""
        return cls(*np.max(capacities, axis=0).tolist())

    @property
    def lengths(self) -> "Tables[int]":
        """The length to which each table is padded."""
        return Tables(
            rows=1 + len(Way) * self.segments,
            starts=2 * (self.cells + 1),
            lines=self.segments,
            near=ENTRIES_PER_SEGMENT * self.segments,
            near_starts=self.cells + 1,
            lane_points=self.lane_points,
        )

    @property
    def index_type(self) -> type:
        """The narrowest type for an index of a line. It also holds one of `rows`, and some way past their
        end."""
        return np.int16 if self.lengths.rows + MAX_ROAD_ROWS < 2**15 else np.int32


MOST_CAPACITY = Capacity(MAX_ROAD_POINTS, int(MAX_SPAN / CELL + 1) ** 2, MAX_ROAD_POINTS)


class Line(NamedTuple):
    """A segment as the contact phase reads it. The fields are float32 arrays of one shape."""

    x0: Array
    """The x of its start."""

    y0: Array
    """The y of its start."""

    x1: Array
    """The x of its end."""

    y1: Array
    """The y of its end."""

    angle: Array
    """Its heading, in radians."""

    mean_angle: Array
    """The mean of its heading and that of the segment before it on its road."""

    type: Array
    """Its `RoadType`."""


class Tables(NamedTuple, Generic[T]):
    """The parts of a scene's roads whose lengths vary. Any padding is at the end of the first axis."""

    rows: T
    """`float32[1 + way * segment, 8]`. Zeros, then each Way's list as observed, in the scene's frame."""

    starts: T
    """`int32[2 * (cell + 1)]`. The segments before each cell, row by row and then column by column."""

    lines: T
    """`float32[segment, 7]`. The fields of a Line, in the order of Way.EAST."""

    near: T
    """`int16[entry]` or int32. Cell after cell, the lines that can matter to a car in that cell."""

    near_starts: T
    """`int32[cell + 1]`. Where each cell's entries begin in `near`."""

    lane_points: T
    """`float32[point, 2]`. The points of the lanes, in file order, among which new goals are chosen."""


class Roads(NamedTuple):
    """A scene's lanes, lines and edges, in a grid of 5 m cells."""

    origin: Array
    """`float32[2]`. The grid's lowest x and y."""

    shape: Array
    """`int32[2]`. The grid's columns and rows."""

    num_segments: Scalar
    """`int32[]`. The segments, without padding."""

    num_lane_points: Scalar
    """`int32[]`. The lane points, without padding."""

    tables: Tables
    """The segments themselves. It is None where a pool keeps the tables apart."""

    near_shift: Scalar | None = None
    """`int32[]`. Under sound physics, the cells of `near` are `2**near_shift` of the grid's wide."""

    @classmethod
    def of(cls, scene: Scene, capacity: Capacity, car_reach: float, physics: Physics) -> Self:
        """A scene's roads, which must fit `capacity` but are not padded to it.

        `car_reach` is the furthest that a player's box extends from its centre, in metres.
        """
        if any(np.greater(Capacity.of(scene), capacity)):
            raise ValueError(f"it needs {Capacity.of(scene)}, and the pool has {capacity}")
        grid = _grid(scene)
        origin, shape = grid
        rows, lines = _segments(scene, physics)
        middle = (lines[:, :2] + lines[:, 2:4]) / 2
        # A midpoint on the upper boundary belongs to the last cell.
        x, y = np.minimum(((middle - origin) / np.float32(CELL)).astype(np.int32), shape - 1).T
        cells = y * shape[0] + x, x * shape[1] + y  # numbered row by row, and column by column
        orders = [np.argsort(sign * cell, kind="stable") for cell in cells for sign in (1, -1)]  # by Way
        east = orders[Way.EAST]
        if physics == "sound":
            near = near_whole_lines(Line(*lines[east].T), grid, car_reach)
        else:
            near = near_midpoints(Line(*lines[east].T), x[east], y[east], grid, car_reach)
        lane_points = scene.points[scene.point_types == RoadType.LANE]
        tables = Tables(
            rows=np.vstack([np.zeros_like(rows[:1]), *(rows[order] for order in orders)]),
            starts=np.concatenate([_starts(cell, shape) for cell in cells]),
            lines=lines[east],
            near=near.lines.astype(capacity.index_type),
            near_starts=_starts(near.cells, shape),
            lane_points=lane_points,
        )
        return cls(origin, shape, np.int32(len(lines)), np.int32(len(lane_points)), tables, near.shift)

    def padded_to(self, capacity: Capacity) -> Self:
        """The roads with zeros after each table, up to the lengths of `capacity`."""
        return self._replace(tables=Tables(*map(padded, self.tables, capacity.lengths)))


def padded(table: Array, length: int) -> np.ndarray:
    """The table with zeros added to its first axis, up to `length`."""
    return np.concatenate([table, np.zeros((length - len(table), *table.shape[1:]), table.dtype)])


def _grid(scene: Scene) -> Grid:
    """The grid that just covers the simulated roads, and will after any centring."""
    x, y = np.ascontiguousarray(scene.points[scene.point_types != RoadType.FEATURE].T)
    low, high = np.array([x.min(), y.min()]), np.array([x.max(), y.max()])
    span = high - low + np.float32(_CENTRING_ERROR if scene.centre is None else 0)
    return Grid(low, np.maximum(np.ceil(span / np.float32(CELL)), 1).astype(np.int32))


def _segments(scene: Scene, physics: Physics) -> tuple[np.ndarray, np.ndarray]:
    """Every segment in file order, as an observed row and as a Line."""
    types = scene.point_types
    road = np.arange(len(scene.roads)).repeat(scene.roads["num_points"])
    first = np.flatnonzero((road[:-1] == road[1:]) & (types[:-1] != RoadType.FEATURE))
    start, end = scene.points[first], scene.points[first + 1]
    middle = (start + end) / 2
    half_length = np.hypot(*(end - middle).T)
    direction = (end - middle) / np.where(half_length > 0, half_length, 1)[:, None]
    angle = np.arctan2(*(end - start).T[::-1])
    previous = np.where(np.diff(road[first], prepend=-1) == 0, np.roll(angle, 1), angle)
    mean_angle = (angle + previous) / 2
    if physics == "sound":  # for a road that runs west, the plain mean can point east
        mean_angle = np.angle(np.exp(1j * angle) + np.exp(1j * previous))
    ones = np.ones(len(first))
    rows = (
        middle * PLACE_SCALE,
        half_length / HALF_LENGTH_SCALE,
        ones * ROAD_WIDTH,
        direction,
        types[first],
        ones,
    )
    lines = start, end, angle, mean_angle, types[first]
    return np.column_stack(rows).astype(np.float32), np.column_stack(lines).astype(np.float32)


def _starts(cells: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """`int32[cell + 1]`: how many of `cells` are lower than each cell of the grid."""
    return np.bincount(cells + 1, minlength=shape.prod() + 1).cumsum(dtype=np.int32)
