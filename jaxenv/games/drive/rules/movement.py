"""The first phase of a step, in which every object moves."""

import jax
import jax.numpy as jnp

from jaxenv.games.drive.config.vocabulary import Dynamics
from jaxenv.games.drive.levels.level import Level
from jaxenv.games.drive.levels.pool import scene_pool
from jaxenv.games.drive.rules.dynamics import Controls, move_classic, move_jerk
from jaxenv.games.drive.state import DriveParams, DriveState
from jaxenv.kit import materialize, trees


@jax.named_scope("move")
def move(state: DriveState, controls: Controls, params: DriveParams, dynamics: Dynamics) -> DriveState:
    """The state once the players have followed their controls, and the other objects their logs."""
    levels: Level = scene_pool(params).stacked
    step = jnp.minimum(state.steps + 1, levels.poses.shape[1] - 1)
    follows_log = state.present & ~state.widened(state.controlled)
    pose = jnp.stack([state.boxes.x, state.boxes.y, state.boxes.heading])
    x, y, heading = jnp.where(follows_log, levels.poses[state.level, step], pose)
    boxes = state.boxes._replace(x=x, y=y, heading=heading)

    move_cars = move_classic if dynamics == "classic" else move_jerk
    cars, motion = move_cars(state.cars, state.motion, state.speed, controls, params.dt)
    drives = state.driving & ~state.stopped
    boxes = trees.select(state.widened(drives), jax.tree.map(state.widened, cars), boxes)
    # Every later stage reads these, and XLA would repeat the dynamics for each.
    boxes, motion = materialize((boxes, trees.select(drives, motion, state.motion)))
    cos, sin = materialize((jnp.cos(boxes.heading), jnp.sin(boxes.heading)))

    stays = ~follows_log | levels.logged[state.level, step]
    return state.replace(boxes=boxes._replace(cos=cos, sin=sin), motion=motion, present=state.present & stays)
