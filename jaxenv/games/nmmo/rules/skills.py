"""Experience and levels."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config import Skill
from jaxenv.games.nmmo.config.options import Numbers
from jaxenv.games.nmmo.state import Entities, NMMOState
from jaxenv.games.nmmo.state.geometry import pick
from jaxenv.kit import materialize

SKILLS = np.arange(len(Skill), dtype=np.int32)[:, None]


def level_at(experience: jax.Array, numbers: Numbers) -> jax.Array:
    return (jnp.asarray(numbers.level_thresholds)[:, None] <= experience).sum(axis=0, dtype=jnp.int32)


def trained(players: Entities, skill: Any, amount: Any, numbers: Numbers) -> Entities:
    """As if everyone had earned experience."""
    total = materialize(pick(players.experience, skill) + amount)
    reached = materialize(level_at(total, numbers))
    level = jnp.where(skill == SKILLS, jnp.maximum(players.level, reached), players.level)
    return players._replace(experience=jnp.where(skill == SKILLS, total, players.experience), level=level)


def with_skills(state: NMMOState, learnt: Entities, where: jax.Array) -> NMMOState:
    own = state.players
    state = state.counting(level_up=where & (learnt.level > own.level).any(axis=0))
    level, experience = (
        jnp.where(where, learnt.level, own.level),
        jnp.where(where, learnt.experience, own.experience),
    )
    return state.with_players(level=level, experience=experience)
