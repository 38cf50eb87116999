"""One slot's board, as a Warp thread reads it."""

from typing import Any

import warp as wp

from jaxenv.games.microrts.state import words

# What has become of a cell in this turn. Only an open one lets a search through.
TAKEN = 0  # by a wall, a unit or a running order
OPEN = 1
WISHED = 2  # by an earlier unit, whose wish was dropped
GRANTED = 3  # to an earlier unit


def _reader(field: words.Field) -> Any:
    """`field.get` as a Warp function."""
    shift, mask, least = field.shift, 2**field.bits - 1, field.least

    @wp.func
    def read(word: wp.uint32) -> int:
        return (int(word >> wp.uint32(shift)) & mask) + least

    return read


type_of, owner_of, load_of = map(_reader, (words.TYPE, words.OWNER, words.CARRIED))
action_of, direction_of, product_of = map(_reader, (words.ACTION, words.DIRECTION, words.PRODUCT))


@wp.func
def step_of(direction: int) -> wp.vec2i:
    """`(dx, dy)` of up, right, down or left."""
    odd = direction & 1
    return wp.vec2i(odd * (2 - direction), (1 - odd) * (direction - 1))


@wp.func
def point_of(cell: int, width: int) -> wp.vec2i:
    return wp.vec2i(cell % width, cell // width)


@wp.func
def is_on(plane: wp.array2d[wp.int32], point: wp.vec2i) -> bool:
    return point.x >= 0 and point.x < plane.shape[1] and point.y >= 0 and point.y < plane.shape[0]


@wp.func
def is_within(offset: wp.vec2i, reach: int) -> bool:
    return wp.dot(offset, offset) <= reach * reach
