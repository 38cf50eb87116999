"""The path search of `bots/search.py`, which explains it, for one Warp thread."""

import warp as wp

from jaxenv.games.microrts.bots.search import BLOCKED, EMPTY, NO_STEP, START, UNSEEN
from jaxenv.games.microrts.bots.warp_rush.board import OPEN, is_on, is_within, step_of
from jaxenv.games.microrts.config.options import MAX_SIDE

# An entry of a stack is `(y << _SIDE_BITS | x) << 3 | first direction`, which saves a division on every pop.
_SIDE_BITS = (MAX_SIDE - 1).bit_length()
_SIDE_MASK = 2**_SIDE_BITS - 1


@wp.func
def _entry(point: wp.vec2i, label: int) -> int:
    return (point.y << _SIDE_BITS | point.x) << 3 | label


@wp.func
def first_step(
    claims: wp.array2d[wp.int32], links: wp.array2d[wp.int32], start: wp.vec2i, goal: wp.vec2i, reach: int
) -> int:
    """The first direction of a way through open cells to within `reach` of the goal. `links` is scratch."""
    for y in range(claims.shape[0]):
        for x in range(claims.shape[1]):
            links[y, x] = wp.where(claims[y, x] == OPEN, UNSEEN, BLOCKED)
    links[start.y, start.x] = EMPTY

    now = _entry(start, START)
    later = wp.int32(EMPTY)
    while now != EMPTY:
        label = now & 7
        here = wp.vec2i((now >> 3) & _SIDE_MASK, (now >> 3) >> _SIDE_BITS)
        if is_within(goal - here, reach):
            return label
        now = links[here.y, here.x]
        for direction in range(4):
            step = step_of(direction)
            there = here + step
            if is_on(links, there) and links[there.y, there.x] == UNSEEN:
                entry = _entry(there, wp.where(label == START, direction, label))
                if wp.dot(goal - here, step) > 0:
                    links[there.y, there.x] = now
                    now = entry
                else:
                    links[there.y, there.x] = later
                    later = entry
        if now == EMPTY:
            now = later
            later = EMPTY
    return NO_STEP
