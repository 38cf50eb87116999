"""How the soldiers of the mini-game Sandwich walk: to their rally points, until they see a player."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config.constants import COL_STEP, ROW_STEP
from jaxenv.games.nmmo.config.vocabulary import Direction
from jaxenv.games.nmmo.state.geometry import distance, first_true
from jaxenv.kit import Dice

_RALLY_RADIUS = 5  # within it, a soldier has arrived
_SEARCH_STEPS = 10  # to a goal that is more steps away, it drifts and does not search
_PULL = 3  # how much likelier the drift makes a step straight towards the goal


class March(NamedTuple):
    """Where the soldiers go on this tick."""

    rally: jax.Array  # int32[2, npc]; zeros for those who have arrived
    goal: jax.Array  # int32[2, npc]
    searches: jax.Array  # bool[npc]; it takes the first step of a path to its goal
    drifts: jax.Array  # bool[npc]; it takes a random step, which leans towards its goal


def plan(
    place: jax.Array, rally: jax.Array, has_target: jax.Array, can_attack: jax.Array, prey: jax.Array
) -> March:
    """A target comes before the rally point. Places are `int32[2, npc]`, and flags `bool[npc]`."""
    rally = jnp.where(distance(*place, *rally) <= _RALLY_RADIUS, 0, rally)
    goal = jnp.where(has_target, prey, rally)
    has_goal = has_target | (rally[0] > 0)
    searches = can_attack | (has_goal & (jnp.abs(goal - place).sum(axis=0) <= _SEARCH_STEPS))
    return March(rally, goal, searches, has_goal & ~searches)


def drift(walkable: jax.Array, offset: jax.Array, dice: Dice) -> jax.Array:
    """`int32[npc]`: a Direction among those `walkable[Direction, npc]`, for goals at `offset[2, npc]`."""
    steps = np.stack([ROW_STEP, COL_STEP], axis=1)[: Direction.STAY, :, None]
    towards = jnp.maximum((steps * offset).sum(axis=1), 0)
    weights = walkable[: Direction.STAY] * (jnp.abs(offset).sum(axis=0) + _PULL * towards)
    ends = jnp.cumsum(weights, axis=0)
    return first_true(dice.below(ends[-1], "drift", offset.shape[1]) < ends)
