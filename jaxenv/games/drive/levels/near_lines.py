"""For each cell of a scene's grid, the lanes and edges that can matter to a car in it."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jaxenv.games.drive.config.constants import CELL, STRIDE
from jaxenv.games.drive.config.vocabulary import RoadType

if TYPE_CHECKING:
    from jaxenv.games.drive.levels.roads import Line

LANE_REACH = 4.0  # metres; no car is aligned with a lane that is further off

_CONTACT_RADIUS = 2  # PufferDrive's, in cells, from the car's to that of a segment's midpoint
# [2, 1, cell]: the offsets in x and y of the cells within that radius.
_BLOCK = np.indices((2 * _CONTACT_RADIUS + 1,) * 2).reshape(2, 1, -1) - _CONTACT_RADIUS
ENTRIES_PER_SEGMENT = _BLOCK.shape[-1]  # the room that a pool has for these lists


class Grid(NamedTuple):
    """The cells that just cover a scene's simulated roads."""

    origin: np.ndarray  # float32[2]
    shape: np.ndarray  # int32[2]; columns and rows


class NearLines(NamedTuple):
    """Pairs of a line and a cell, by cell. Cells are numbered row by row."""

    lines: np.ndarray
    cells: np.ndarray
    shift: np.int32 | None = None  # the cells are 2**shift of the grid's wide


def near_midpoints(line: "Line", x: np.ndarray, y: np.ndarray, grid: Grid, car_reach: float) -> NearLines:
    """As in PufferDrive, a line is listed only round the cell of its midpoint, which is `x` and `y`.

    The fields of `line` are `[line]`. `car_reach` is how far a player's box extends from its centre.
    """
    x, y = x[:, None] + _BLOCK[0], y[:, None] + _BLOCK[1]
    line = type(line)(*(field[:, None] for field in line))
    # Half of a cell's sides. The first row and column are twice as wide: cells are truncated toward zero.
    half_x, half_y = np.where(x == 0, CELL, CELL / 2), np.where(y == 0, CELL, CELL / 2)
    centre = grid.origin[0] + (x + 1) * CELL - half_x, grid.origin[1] + (y + 1) * CELL - half_y
    is_in_grid = (x >= 0) & (x < grid.shape[0]) & (y >= 0) & (y < grid.shape[1])
    matters = is_in_grid & _reaches(line, _reach_of(line, car_reach), centre, (half_x, half_y))
    return _by_cell(matters.nonzero()[0], (y * grid.shape[0] + x)[matters])


def near_whole_lines(line: "Line", grid: Grid, car_reach: float) -> NearLines:
    """A line is listed all along its length. The cells grow until those lists fit their room."""
    reach = _reach_of(line, car_reach + STRIDE)
    ends = np.array([[line.x0, line.y0], [line.x1, line.y1]]).swapaxes(1, 2) - grid.origin  # [end, line, 2]
    bounds = ends.min(axis=0) - reach[:, None], ends.max(axis=0) + reach[:, None]
    lowest, highest = (np.clip(bound // CELL, 0, grid.shape - 1).astype(np.int64) for bound in bounds)
    room, shift = ENTRIES_PER_SEGMENT * len(reach), -1
    while True:  # with a single cell, each line has at most one entry
        shift += 1
        first = lowest >> shift
        spans = (highest >> shift) - first + 1
        counts = spans.prod(axis=1) * (line.type != RoadType.LINE)
        if counts.sum() > 2 * room:
            continue
        index = np.arange(len(counts)).repeat(counts)
        rows, columns = np.divmod(np.arange(len(index)) - (counts.cumsum() - counts)[index], spans[index, 0])
        x, y, side = first[index, 0] + columns, first[index, 1] + rows, CELL * 2**shift
        centre = grid.origin[0] + (x + 0.5) * side, grid.origin[1] + (y + 0.5) * side
        listed = type(line)(*(field[index] for field in line))
        matters = _reaches(listed, reach[index], centre, (side / 2, side / 2))
        if matters.sum() <= room:
            cells = y * (((grid.shape[0] - 1) >> shift) + 1) + x
            return _by_cell(index[matters], cells[matters])._replace(shift=np.int32(shift))


def _reach_of(line: "Line", of_edges: float) -> np.ndarray:
    return np.where(line.type == RoadType.LANE, LANE_REACH, of_edges) + 0.01


def _reaches(line: "Line", reach: np.ndarray, centre: tuple, half_sides: tuple) -> np.ndarray:
    """Whether a lane or an edge is within `reach` of a cell, by the separating axes x, y and its normal."""
    size_x, size_y = half_sides
    half_x, half_y = (line.x1 - line.x0) / 2, (line.y1 - line.y0) / 2
    gap_x, gap_y = centre[0] - (line.x0 + half_x), centre[1] - (line.y0 + half_y)
    across = size_x * abs(half_y) + size_y * abs(half_x) + reach * np.hypot(half_x, half_y)
    meets_on_x = abs(gap_x) <= size_x + abs(half_x) + reach
    meets_on_y = abs(gap_y) <= size_y + abs(half_y) + reach
    meets_on_normal = abs(gap_x * half_y - gap_y * half_x) <= across
    return np.asarray((line.type != RoadType.LINE) & meets_on_x & meets_on_y & meets_on_normal)


def _by_cell(lines: np.ndarray, cells: np.ndarray) -> NearLines:
    order = np.argsort(cells, kind="stable")
    return NearLines(lines[order], cells[order])
