"""Traffic lights, and running a red one."""

import jax
import jax.numpy as jnp

from jaxenv.games.drive.levels.level import Level
from jaxenv.games.drive.state import DriveState, Lights

HALF_STOP_LINE = 1.75  # metres to each side of a lane's middle


def first_lights(level: Level) -> Lights | None:
    """At the start of an episode. The original's physics has none."""
    if level.lights is None:
        return None
    return Lights(jnp.asarray(level.lights.lines), jnp.asarray(level.lights.colour[0]))


@jax.named_scope("lights")
def runs_red_light(before: DriveState, moved: DriveState, levels: Level) -> jax.Array:
    """`bool[player]`: whose centre has crossed a stop line that was red before and after the step.

    `levels` is the pool's, with leaves `[level, ...]`.
    """
    assert before.lights is not None
    assert levels.lights is not None
    assert levels.obeys_lights is not None
    forbids = jnp.asarray(levels.lights.forbids)
    now, then = (forbids[before.level, jnp.minimum(before.steps + t, forbids.shape[1] - 1)] for t in (0, 1))
    x, y, cos, sin = before.lights.lines

    def past_lines(state: DriveState) -> tuple[jax.Array, jax.Array]:
        """`[player, light]`: how far each car is past each line, and to the left of its middle."""
        dx, dy = state.cars.x[:, None] - x, state.cars.y[:, None] - y
        return dx * cos + dy * sin, dy * cos - dx * sin

    (was_past, was_left), (is_past, is_left) = past_lines(before), past_lines(moved)
    forward, sideways = is_past - was_past, is_left - was_left
    crosses = (was_past < 0) & (is_past >= 0) & (abs(sideways) < forward)  # unlike the cross traffic
    is_within_lane = abs(was_left * forward - was_past * sideways) <= HALF_STOP_LINE * forward
    runs_one = (crosses & is_within_lane & now & then).any(axis=1)
    return runs_one & before.driving & jnp.asarray(levels.obeys_lights)[before.level]
