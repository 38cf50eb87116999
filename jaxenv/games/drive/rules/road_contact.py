"""Whether a car touches a road's edge, and whether it follows a lane."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.drive.config.constants import STRIDE
from jaxenv.games.drive.config.vocabulary import RoadType
from jaxenv.games.drive.levels.near_lines import LANE_REACH
from jaxenv.games.drive.levels.pool import Cell, RoadPool
from jaxenv.games.drive.levels.roads import Line
from jaxenv.games.drive.rules.sweeps import Sweep, touch_line
from jaxenv.games.drive.state import Boxes
from jaxenv.kit import across_slots, materialize, repeat_while, take, trees, update_cheaply

_LINES_PER_TURN = 8
_CPU_CHUNK = 2048  # cars whose cells are looked up at once
_CPU_SEARCH_CHUNK = 256  # cars whose lines are tested at once

# A car's lane is the nearest one, where one at more than this angle counts as so many metres further off.
_ASKEW = np.float32(np.pi / 6)
_ASKEW_COST = 3.0
_ALIGNED = np.float32(np.pi / 12)  # a car is aligned with its lane below this angle


class RoadContact(NamedTuple):
    """How cars stand on the road. Both flags are false for a car that was not tested."""

    offroad: jax.Array
    """`bool[car]`. It touches an edge."""

    aligned: jax.Array
    """`bool[car]`. It is near a lane, and points along it."""


class _Query(NamedTuple):
    """The cars to look round."""

    scene: jax.Array  # int32[car]
    cars: Boxes | Sweep
    tested: jax.Array  # bool[car]


class _Search(NamedTuple):
    """What the segments round each car have shown so far."""

    offroad: jax.Array  # bool[car]; the search ends at the first edge that it touches
    cost: jax.Array  # float32[car]; of the best lane
    aligned: jax.Array  # bool[car]; with that lane


class _Progress(NamedTuple):
    """The carry of the loop over the lines that are near each car."""

    lines_read: jax.Array  # int32[]; of each car's list
    search: _Search


class _Walk(NamedTuple):
    """The carry of the loop back along the way that each car has come."""

    behind: jax.Array  # float32[]; the metres from its end to the next place whose cell is looked at
    found: RoadContact


@jax.named_scope("road_contact")
def on_the_road(pool: RoadPool, scene: jax.Array, cars: Boxes | Sweep, tested: jax.Array) -> RoadContact:
    """How the cars that `tested`, a `bool[player]`, picks stand on the roads of the pool's entry `scene`.

    Sweeps are tested all along their way, and Boxes as PufferDrive tests them.
    """
    return across_slots(_in_all_slots, _Query(jnp.broadcast_to(scene, tested.shape), cars, tested), pool)


def _in_all_slots(query: _Query, pool: RoadPool) -> RoadContact:
    """Leaves are `[slot, player]`. The cars of all slots form one list, so that padding is skipped."""
    scene, cars, tested = jax.tree.map(jnp.ravel, query)

    nobody = jnp.zeros_like(tested)
    found = RoadContact(nobody, nobody)
    if isinstance(cars, Sweep):
        found = _walk_back(pool, _Query(scene, cars, tested), found)
    else:

        def look(_: RoadContact, chosen: jax.Array) -> RoadContact:
            own_scene, boxes, is_tested = trees.index((scene, cars, tested), chosen)
            return _look_round(
                pool, _Query(own_scene, boxes, is_tested), Cell.of(pool, own_scene, boxes.x, boxes.y)
            )

        found = update_cheaply(tested, look, found, _CPU_CHUNK)
    return jax.tree.map(lambda flags: flags.reshape(query.scene.shape), found)


def _walk_back(pool: RoadPool, query: _Query, nothing: RoadContact) -> RoadContact:
    """A cell's list serves for a STRIDE to each side of a car, so only fast cars need a second one."""
    assert isinstance(query.cars, Sweep)
    distance = jnp.sqrt(query.cars.dx**2 + query.cars.dy**2)
    box = query.cars.box
    within_half_a_turn = box.heading - 2 * np.pi * jnp.round(box.heading / (2 * np.pi))
    query = materialize(
        query._replace(cars=query.cars._replace(box=box._replace(heading=within_half_a_turn)))
    )

    def unfinished(walk: _Walk) -> jax.Array:
        return query.tested & ~walk.found.offroad & (walk.behind - STRIDE < distance)

    def turn(walk: _Walk) -> _Walk:
        wanted = unfinished(walk)

        def look(so_far: RoadContact, chosen: jax.Array) -> RoadContact:
            own, own_distance = trees.index((query._replace(tested=wanted), distance), chosen)
            share = jnp.minimum(walk.behind / jnp.maximum(own_distance, 1e-6), 1)
            x, y = own.cars.box.x - share * own.cars.dx, own.cars.box.y - share * own.cars.dy
            found = _look_round(pool, own, Cell.listing_lines(pool, own.scene, x, y))
            return found._replace(aligned=jnp.where(walk.behind == 0, found.aligned, so_far.aligned))

        return _Walk(walk.behind + 2 * STRIDE, update_cheaply(wanted, look, walk.found, _CPU_CHUNK))

    start = _Walk(jnp.float32(0), nothing)
    return repeat_while(lambda walk: unfinished(walk).any(), turn, start, query).found


def _look_round(pool: RoadPool, query: _Query, cell: Cell) -> RoadContact:
    """Go through the lines that each car's cell lists, a few at a time."""
    scene, cars, tested = query
    place = take(pool.first.near_starts, scene) + cell.row * cell.columns + cell.column
    first, last = (take(pool.tables.near_starts, place + later) for later in (0, 1))
    is_in_grid = cell.rows > 0
    count = jnp.where(tested & is_in_grid, last - first, 0)
    first += take(pool.first.near, scene)

    def unfinished(progress: _Progress) -> jax.Array:
        return (progress.lines_read < count) & ~progress.search.offroad

    def turn(progress: _Progress) -> _Progress:
        """Most cars have few lines near them, so each turn takes only those that have more."""
        entries = progress.lines_read + np.arange(_LINES_PER_TURN, dtype=np.int32)[:, None]

        def search(so_far: _Search, chosen: jax.Array) -> _Search:
            own = trees.index((cars, scene, first, count), chosen)
            so_far, (car, own_scene, own_first, own_count) = materialize((so_far, own))
            return _searched(so_far, car, _lines(pool, own_scene, own_first + entries), entries < own_count)

        return _Progress(
            lines_read=progress.lines_read + _LINES_PER_TURN,
            search=update_cheaply(unfinished(progress), search, progress.search, _CPU_SEARCH_CHUNK),
        )

    nobody = jnp.zeros(len(scene), bool)
    nothing = _Search(offroad=nobody, cost=jnp.full(len(scene), jnp.inf, jnp.float32), aligned=nobody)
    start = _Progress(jnp.int32(0), nothing)
    found = repeat_while(lambda progress: unfinished(progress).any(), turn, start, cars).search
    return RoadContact(found.offroad, found.aligned & (found.cost <= LANE_REACH))


def _lines(pool: RoadPool, scene: jax.Array, entries: jax.Array) -> Line:
    """The lines that these entries of `near` stand for, with fields of `[line, car]`."""
    # Each line is fetched once, and not again for each of its fields.
    index = materialize(take(pool.first.lines, scene) + take(pool.tables.near, entries))
    return Line(*jnp.moveaxis(materialize(take(pool.tables.lines, index)), -1, 0))


def _searched(found: _Search, cars: Boxes | Sweep, lines: Line, exists: jax.Array) -> _Search:
    """`found`, after some more lines, whose fields are `[line, car]`."""
    if isinstance(cars, Sweep):
        touches, cars = touch_line(cars, lines), cars.box
    else:
        touches = _straddles(cars, lines)
    offroad = exists & (lines.type == RoadType.EDGE) & touches
    cost = jnp.where(exists & (lines.type == RoadType.LANE), _lane_cost(cars, lines), jnp.inf)
    aligned = _angle_between(cars.heading, lines.mean_angle) < _ALIGNED
    for line in map(_Search, *materialize((offroad, cost, aligned))):
        is_best = ~found.offroad & (line.cost < found.cost)
        found = trees.select(is_best, line, found._replace(offroad=found.offroad | line.offroad))
    return found


def _straddles(car: Boxes, line: Line) -> jax.Array:
    """Whether a segment meets a side of the box: it overlaps the box, and does not lie wholly inside.

    They overlap unless one of three axes separates them: the box's two, and the segment's normal.
    """
    # The segment's midpoint, and the way from there to its end, in the car's frame.
    x, y = car.local((line.x0 - car.x + (line.x1 - car.x)) / 2, (line.y0 - car.y + (line.y1 - car.y)) / 2)
    reach_x, reach_y = car.local((line.x1 - line.x0) / 2, (line.y1 - line.y0) / 2)
    half_length, half_width = car.length / 2, car.width / 2
    meets_along = abs(x) <= half_length + abs(reach_x)
    meets_across = abs(y) <= half_width + abs(reach_y)
    meets_on_normal = abs(x * reach_y - y * reach_x) <= half_length * abs(reach_y) + half_width * abs(reach_x)
    sticks_out = (abs(x) + abs(reach_x) >= half_length) | (abs(y) + abs(reach_y) >= half_width)
    return meets_along & meets_across & meets_on_normal & sticks_out


def _lane_cost(car: Boxes, line: Line) -> jax.Array:
    """The distance from the car's centre to the segment, plus a penalty if the two are askew."""
    dx, dy = line.x1 - line.x0, line.y1 - line.y0
    along = ((car.x - line.x0) * dx + (car.y - line.y0) * dy) / jnp.maximum(dx * dx + dy * dy, 1e-12)
    along = jnp.clip(along, 0, 1)
    x, y = car.x - (line.x0 + along * dx), car.y - (line.y0 + along * dy)
    return jnp.sqrt(x * x + y * y) + _ASKEW_COST * (_angle_between(car.heading, line.angle) > _ASKEW)


def _angle_between(a: jax.Array, b: jax.Array | np.ndarray) -> jax.Array:
    """As the original has it: negative, and so small, once a heading has wound more than a full turn."""
    difference = jnp.abs(a - b)
    return jnp.where(difference > np.pi, 2 * np.pi - difference, difference)
