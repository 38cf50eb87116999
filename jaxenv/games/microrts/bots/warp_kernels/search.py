"""The path search of `bots/search.py`, which explains it, for one Warp thread."""

import warp as wp

from jaxenv.games.microrts.bots.search import BLOCKED, EMPTY, NO_STEP, START, UNSEEN
from jaxenv.games.microrts.bots.warp_kernels.board import OPEN, is_on, is_within, point_of, step_of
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


@wp.kernel(enable_backward=False)
def search_each(
    wanted: wp.array[wp.bool],
    claims: wp.array3d[wp.int32],
    start: wp.array[wp.int32],
    goal_x: wp.array[wp.int32],
    goal_y: wp.array[wp.int32],
    reach: wp.array[wp.int32],
    step: wp.array[wp.int32],
    links: wp.array3d[wp.int32],
) -> None:
    """Every array has a leading slot axis. It writes `step`, and `links` is scratch."""
    slot = wp.tid()
    step[slot] = NO_STEP
    if wanted[slot]:
        here = point_of(start[slot], claims.shape[2])
        goal = wp.vec2i(goal_x[slot], goal_y[slot])
        step[slot] = first_step(claims[slot], links[slot], here, goal, reach[slot])
