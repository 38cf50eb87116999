"""The first phase of a step, in which every object moves."""

import jax
import jax.numpy as jnp

from jaxenv.games.drive.config.vocabulary import Dynamics, Physics
from jaxenv.games.drive.levels.level import Level
from jaxenv.games.drive.levels.pool import scene_pool
from jaxenv.games.drive.rules import dynamics as models
from jaxenv.games.drive.rules.reactions import along_logs, at_steps, react
from jaxenv.games.drive.rules.sines import sin_cos_as_in_c
from jaxenv.games.drive.state import DriveParams, DriveState
from jaxenv.kit import materialize, trees


@jax.named_scope("move")
def move(
    state: DriveState, controls: models.Controls, params: DriveParams, dynamics: Dynamics, physics: Physics
) -> DriveState:
    """The state once the players have followed their controls, and the other objects their logs."""
    moved = _follow_logs(state, scene_pool(params).stacked, physics)
    move_jerk = models.move_jerk if physics == "sound" else models.move_original_jerk
    move_cars = models.move_classic if dynamics == "classic" else move_jerk
    cars, motion = move_cars(state.cars, state.motion, state.speed, controls, params.dt)
    drives = state.driving & ~state.stopped
    boxes = trees.select(state.widened(drives), jax.tree.map(state.widened, cars), moved.boxes)
    # Every later stage reads these, and XLA would repeat the dynamics for each.
    boxes, motion = materialize((boxes, trees.select(drives, motion, state.motion)))
    sin, cos = materialize(sin_cos_as_in_c(boxes.heading))  # which is also six times as fast on a CPU
    return moved.replace(boxes=boxes._replace(cos=cos, sin=sin), motion=motion)


def _follow_logs(state: DriveState, levels: Level, physics: Physics) -> DriveState:
    """The uncontrolled objects and the lights after a step. `levels` has leaves `[level, ...]`."""
    step = jnp.minimum(state.steps + 1, levels.poses.shape[1] - 1)
    pose, is_there = levels.poses[state.level, step], levels.logged[state.level, step]
    may_be_there = state.present
    if physics == "sound":
        assert levels.speeds is not None
        assert levels.lights is not None
        assert state.lights is not None
        may_be_there = state.created & ~state.removed
        speeds = levels.speeds[state.level, step]
        if state.reaction is not None:
            level = trees.index(levels._replace(roads=None), state.level)  # type: ignore[arg-type]
            progress, pace = reaction = materialize(react(state, level))
            pose = jnp.stack([along_logs(level.poses[:, i], progress, are_angles=i == 2) for i in range(3)])
            is_there, speeds = (
                at_steps(level.logged, jnp.ceil(progress)),
                pace * along_logs(levels.speeds[state.level], progress),
            )
            state = state.replace(reaction=reaction)
        lights = state.lights._replace(colour=levels.lights.colour[state.level, step])  # type: ignore[union-attr]
        state = state.replace(logged_speeds=speeds, lights=lights)

    follows_log = may_be_there & ~state.widened(state.controlled)
    x, y, heading = jnp.where(follows_log, pose, jnp.stack(state.boxes[:3]))
    present = jnp.where(follows_log, is_there, state.present)
    return state.replace(boxes=state.boxes._replace(x=x, y=y, heading=heading), present=present)
