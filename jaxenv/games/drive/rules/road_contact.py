"""Whether a car straddles a road's edge, and whether it follows a lane."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.drive.config import RoadType
from jaxenv.games.drive.levels.pool import Cell, RoadPool
from jaxenv.games.drive.levels.roads import LANE_REACH, Line
from jaxenv.games.drive.state import Boxes
from jaxenv.kit import across_slots, materialize, repeat_while, take, trees, update_cheaply

_LINES_PER_TURN = 8
_CPU_CHUNK, _CPU_SEARCH_CHUNK = 2048, 256

_ASKEW, _ASKEW_COST = np.float32(np.pi / 6), 3.0
_ALIGNED = np.float32(np.pi / 12)


class _Search(NamedTuple):
    """Of the segments round each car so far."""

    offroad: jax.Array  # bool[car]; the search ends at the first edge that it straddles
    cost: jax.Array  # float32[car]; of the best lane
    aligned: jax.Array  # bool[car]; with that lane


def on_the_road(
    pool: RoadPool, scene: jax.Array, cars: Boxes, tested: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """`bool[player]` for who of the `tested` is off-road, and for who is aligned with a lane."""
    return across_slots(_in_slots, (jnp.broadcast_to(scene, tested.shape), cars, tested), pool)


def _in_slots(own: tuple[jax.Array, Boxes, jax.Array], pool: RoadPool) -> tuple[jax.Array, jax.Array]:
    scene, cars, tested = jax.tree.map(jnp.ravel, own)

    def look(_: Any, chosen: jax.Array) -> tuple[jax.Array, jax.Array]:
        return _look_round(pool, *materialize(trees.index((scene, cars, tested), chosen)))

    nobody = jnp.zeros_like(tested)
    found = update_cheaply(tested, look, (nobody, nobody), _CPU_CHUNK)
    return jax.tree.map(lambda flags: flags.reshape(own[0].shape), found)


def _look_round(
    pool: RoadPool, scene: jax.Array, cars: Boxes, tested: jax.Array
) -> tuple[jax.Array, jax.Array]:
    cell = Cell.of(pool, scene, cars.x, cars.y)
    place = take(pool.first.near_starts, scene) + cell.row * cell.columns + cell.column
    first, last = (take(pool.tables.near_starts, place + later) for later in (0, 1))
    first, count = materialize(
        (take(pool.first.near, scene) + first, jnp.where(tested & (cell.rows > 0), last - first, 0))
    )

    def unfinished(carry: tuple[jax.Array, _Search]) -> jax.Array:
        return (carry[0] < count) & ~carry[1].offroad

    def turn(carry: tuple[jax.Array, _Search]) -> tuple[jax.Array, _Search]:
        """Most cars have few lines near them, so each turn takes only those that have more."""
        entries = carry[0] + np.arange(_LINES_PER_TURN, dtype=np.int32)[:, None]

        def search(so_far: _Search, chosen: jax.Array) -> _Search:
            own = trees.index((cars, scene, first, count), chosen)
            so_far, (car, own_scene, own_first, own_count) = materialize((so_far, own))
            return _searched(so_far, car, _lines(pool, own_scene, own_first + entries), entries < own_count)

        return carry[0] + _LINES_PER_TURN, update_cheaply(
            unfinished(carry), search, carry[1], _CPU_SEARCH_CHUNK
        )

    nobody = jnp.zeros(len(scene), bool)
    nothing = jnp.int32(0), _Search(nobody, jnp.full_like(cars.x, jnp.inf), nobody)
    found = repeat_while(lambda carry: unfinished(carry).any(), turn, nothing, cars)[1]
    return found.offroad, found.aligned & (found.cost <= LANE_REACH)


def _lines(pool: RoadPool, scene: jax.Array, entries: jax.Array) -> Line:
    index = materialize(materialize(take(pool.first.lines, scene)) + take(pool.tables.near, entries))
    return Line(*materialize(jnp.moveaxis(materialize(take(pool.tables.lines, index)), -1, 0)))


def _searched(found: _Search, cars: Boxes, lines: Line, exists: jax.Array) -> _Search:
    """`found`, after some more lines, whose fields are `[line, car]`."""
    offroad = exists & (lines.type == RoadType.EDGE) & _straddles(cars, lines)
    cost = jnp.where(exists & (lines.type == RoadType.LANE), _lane_cost(cars, lines), jnp.inf)
    aligned = _angle_between(cars.heading, lines.mean_angle) < _ALIGNED
    for line in map(_Search, *materialize((offroad, cost, aligned))):
        is_best = ~found.offroad & (line.cost < found.cost)
        found = trees.select(is_best, line, found._replace(offroad=found.offroad | line.offroad))
    return found


def _straddles(car: Boxes, line: Line) -> jax.Array:
    """Whether a segment meets a side of the box: it overlaps the box, and does not lie wholly inside."""
    x, y = car.local((line.x0 - car.x + (line.x1 - car.x)) / 2, (line.y0 - car.y + (line.y1 - car.y)) / 2)
    reach_x, reach_y = car.local((line.x1 - line.x0) / 2, (line.y1 - line.y0) / 2)
    ahead, aside = car.length / 2, car.width / 2
    overlaps = (
        (abs(x) <= ahead + abs(reach_x))
        & (abs(y) <= aside + abs(reach_y))
        & (abs(x * reach_y - y * reach_x) <= ahead * abs(reach_y) + aside * abs(reach_x))
    )
    return overlaps & ((abs(x) + abs(reach_x) >= ahead) | (abs(y) + abs(reach_y) >= aside))


def _lane_cost(car: Boxes, line: Line) -> jax.Array:
    dx, dy = line.x1 - line.x0, line.y1 - line.y0
    along = ((car.x - line.x0) * dx + (car.y - line.y0) * dy) / jnp.maximum(dx * dx + dy * dy, 1e-12)
    along = jnp.clip(along, 0, 1)
    x, y = car.x - (line.x0 + along * dx), car.y - (line.y0 + along * dy)
    return jnp.sqrt(x * x + y * y) + _ASKEW_COST * (_angle_between(car.heading, line.angle) > _ASKEW)


def _angle_between(a: Any, b: Any) -> jax.Array:
    """As the original has it: negative, and so small, once a heading has wound more than a full turn."""
    difference = jnp.abs(a - b)
    return jnp.where(difference > np.pi, 2 * np.pi - difference, difference)
