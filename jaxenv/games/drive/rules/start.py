"""The first state of an episode, before its first contact phase."""

import jax
import jax.numpy as jnp

from jaxenv.games.drive.config.vocabulary import Role
from jaxenv.games.drive.levels.level import Level
from jaxenv.games.drive.rules import metrics
from jaxenv.games.drive.rules.lights import first_lights
from jaxenv.games.drive.rules.reactions import on_time
from jaxenv.games.drive.state import Boxes, DriveState, Motion


def logged_start(level: Level) -> DriveState:
    """Every object as its log has it, under the physics for which the level was made."""
    players = level.goal.shape[1]
    zeros = jnp.zeros(players, jnp.float32)
    nobody = jnp.zeros(players, bool)
    created = jnp.asarray(level.role != Role.ABSENT)
    controlled = jnp.asarray(level.role[:players] == Role.CONTROLLED)
    vx, vy = jnp.asarray(level.velocity)
    return DriveState(
        boxes=Boxes(*level.start, *level.size),
        created=created,
        present=created if level.speeds is None else jnp.asarray(level.logged[0]),
        removed=jnp.zeros_like(created),
        controlled=controlled,
        motion=Motion(vx, vy, zeros, zeros, zeros),
        goal=jnp.asarray(level.goal),
        contact=jnp.zeros(players, jnp.int8),
        lane_aligned=nobody,
        stopped=nobody,
        respawned=nobody,
        goal_spent=nobody,
        observing=controlled,
        record=metrics.blank_record(players, with_logs=level.speeds is not None),
        logged_speeds=jax.tree.map(lambda speeds: jnp.asarray(speeds[0]), level.speeds),
        lights=first_lights(level),
        reaction=None if level.travelled is None else on_time(len(created)),
        done=~controlled,
    )
