"""Experience and levels."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config.numbers import Numbers
from jaxenv.games.nmmo.config.vocabulary import Skill
from jaxenv.games.nmmo.state import Entities, NMMOState
from jaxenv.games.nmmo.state.geometry import Ints, pick
from jaxenv.kit import materialize

SKILLS = np.arange(len(Skill), dtype=np.int32)[:, None]


def level_at(experience: jax.Array, numbers: Numbers) -> jax.Array:
    """`int32[entity]`: the level that `experience[entity]` reaches."""
    return (jnp.asarray(numbers.level_thresholds)[:, None] <= experience).sum(axis=0, dtype=jnp.int32)


def trained(players: Entities, skill: Ints, amount: Ints, numbers: Numbers) -> Entities:
    """The players as if each had earned `amount` of experience in `skill`. Each is a number or `[player]`."""
    total = pick(players.experience, skill) + amount
    # Once for each player, and not again for each skill.
    reached = materialize(level_at(total, numbers))
    level = jnp.where(skill == SKILLS, jnp.maximum(players.level, reached), players.level)
    return players._replace(experience=jnp.where(skill == SKILLS, total, players.experience), level=level)


def with_skills(state: NMMOState, learnt: Entities, where: jax.Array) -> NMMOState:
    """Give the players that `where` marks the skills of `learnt`, and count their level-ups."""
    own = state.players
    state = state.counting(level_up=where & (learnt.level > own.level).any(axis=0))
    return state.with_players(
        level=jnp.where(where, learnt.level, own.level),
        experience=jnp.where(where, learnt.experience, own.experience),
    )
