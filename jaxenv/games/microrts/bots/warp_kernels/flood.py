"""The flood fill of `bots/flood.py`, which explains it, for one Warp thread."""

import warp as wp

from jaxenv.games.microrts.bots.warp_kernels.board import is_on, point_of, step_of


@wp.kernel(enable_backward=False)
def flood_each(
    most_steps: wp.array[wp.int32],
    start: wp.array3d[wp.bool],
    passable: wp.array3d[wp.bool],
    stop_at: wp.array3d[wp.bool],
    reached: wp.array3d[wp.int32],
    queue: wp.array2d[wp.int32],
) -> None:
    """Every array has a leading slot axis. It writes `reached`, and `queue` is scratch."""
    slot = wp.tid()
    height, width = start.shape[1], start.shape[2]
    queued = wp.int32(0)
    has_met = wp.bool(False)
    for y in range(height):
        for x in range(width):
            reached[slot, y, x] = wp.where(start[slot, y, x], 1, 0)
            if start[slot, y, x]:
                queue[slot, queued] = y * width + x
                queued += 1
                has_met = has_met or stop_at[slot, y, x]

    front = wp.int32(0)  # where the cells of the last step begin in the queue
    steps = wp.int32(0)
    while front < queued and steps < most_steps[slot] and not has_met:
        end = wp.int32(queued)
        for place in range(front, end):
            for direction in range(4):
                there = point_of(queue[slot, place], width) + step_of(direction)
                if not is_on(reached[slot], there):
                    continue
                if passable[slot, there.y, there.x] and reached[slot, there.y, there.x] == 0:
                    reached[slot, there.y, there.x] = 1
                    queue[slot, queued] = there.y * width + there.x
                    queued += 1
                    has_met = has_met or stop_at[slot, there.y, there.x]
        front = end
        steps += 1
