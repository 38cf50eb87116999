"""Whether two moving boxes touch at any time during a step. Everything here is elementwise."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp

from jaxenv.games.drive.levels.roads import Line
from jaxenv.games.drive.state import Boxes

_NO_CORE = -1e9  # a size with which a box reaches nothing


class Sweep(NamedTuple):
    """A box at the end of a step, and the way that its core has come.

    The core has the box's last heading, and is just small enough to have been inside the box all through its
    turn. So turning never makes up a contact. On a straight way the core is the whole box.
    """

    box: Boxes

    dx: jax.Array
    """How far it has moved along x."""

    dy: jax.Array
    """How far it has moved along y."""

    core_length: jax.Array
    core_width: jax.Array

    @classmethod
    def between(cls, before: Boxes, after: Boxes, was_there: jax.Array | bool = True) -> Self:
        """A box that was not there before has no core, so only the end of the step counts."""
        turn = jnp.sqrt((after.cos - before.cos) ** 2 + (after.sin - before.sin) ** 2)
        length, width = (
            jnp.where(was_there, jnp.maximum(side - turn * other_side, 0), _NO_CORE)
            for side, other_side in ((after.length, after.width), (after.width, after.length))
        )
        return cls(after, after.x - before.x, after.y - before.y, length, width)


def touch(first: Sweep, second: Sweep) -> jax.Array:
    """Whether the boxes overlap at the end of the step, or their cores did on the way.

    Two boxes overlap unless an axis of one of them separates them. Seen from the first, the second sweeps out
    a shape with one more axis, which is across its drift.
    """
    x, y = second.box.x - first.box.x, second.box.y - first.box.y
    drift_x, drift_y = second.dx - first.dx, second.dy - first.dy
    middle = x - drift_x / 2, y - drift_y / 2
    cos, sin = (abs(part) for part in first.box.local(second.box.cos, second.box.sin))

    at_end = on_the_way = jnp.bool_(True)
    reach_across_drift = jnp.float32(0)  # times the drift's length
    for own, other in ((first, second), (second, first)):
        ahead, left = (abs(part) for part in own.box.local(x, y))
        at_end &= 2 * ahead <= own.box.length + other.box.length * cos + other.box.width * sin
        at_end &= 2 * left <= own.box.width + other.box.length * sin + other.box.width * cos

        ahead, left = (abs(part) for part in own.box.local(*middle))
        along, across = (abs(part) for part in own.box.local(drift_x, drift_y))
        on_the_way &= 2 * ahead <= along + own.core_length + other.core_length * cos + other.core_width * sin
        on_the_way &= 2 * left <= across + own.core_width + other.core_length * sin + other.core_width * cos
        reach_across_drift += own.core_length * across + own.core_width * along
    return at_end | (on_the_way & (2 * abs(x * drift_y - y * drift_x) <= reach_across_drift))


def touch_line(car: Sweep, line: Line) -> jax.Array:
    """`touch`, for a segment. Its normal is one axis, and the others are the box's and its drift's."""
    box = car.box
    # In the car's frame: the segment's midpoint, the whole segment, and the car's drift.
    x, y = box.local((line.x0 - box.x + (line.x1 - box.x)) / 2, (line.y0 - box.y + (line.y1 - box.y)) / 2)
    line_x, line_y = box.local(jnp.asarray(line.x1 - line.x0), jnp.asarray(line.y1 - line.y0))
    drift_x, drift_y = box.local(car.dx, car.dy)

    at_end = (2 * abs(x) <= box.length + abs(line_x)) & (2 * abs(y) <= box.width + abs(line_y))
    at_end &= 2 * abs(x * line_y - y * line_x) <= box.length * abs(line_y) + box.width * abs(line_x)

    x, y = x + drift_x / 2, y + drift_y / 2
    length, width, skew = car.core_length, car.core_width, abs(line_x * drift_y - line_y * drift_x)
    on_the_way = 2 * abs(x) <= length + abs(line_x) + abs(drift_x)
    on_the_way &= 2 * abs(y) <= width + abs(line_y) + abs(drift_y)
    on_the_way &= 2 * abs(x * line_y - y * line_x) <= length * abs(line_y) + width * abs(line_x) + skew
    on_the_way &= 2 * abs(x * drift_y - y * drift_x) <= length * abs(drift_y) + width * abs(drift_x) + skew
    return at_end | on_the_way
