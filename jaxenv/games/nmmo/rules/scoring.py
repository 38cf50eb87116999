"""The score of the NeurIPS 2022 competition."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxenv.games.nmmo.rules.division import float_quotient

RANK_SCORES = (10, 6, 5, 4, 3, 2, 1, 1)  # and nothing after those
DEFEAT_SCORE = 0.5


class Score(NamedTuple):
    """The teams' scores."""

    survival: jax.Array
    """`float32[team]`. What the team's rank is worth."""

    defeats: jax.Array
    """`float32[team]`. Half a point for each player that it has killed."""

    total: jax.Array
    """`float32[team]`. The sum of the two."""


def competition_score(time_alive: ArrayLike, defeats: ArrayLike, top_level: ArrayLike) -> Score:
    """Score the teams of one episode.

    Teams rank by their longest life, then by how many members had it, then by their mean top level. Teams
    that are equal in all three share their ranks' scores.

    Args:
      time_alive: `[team, member]`. The ticks that each player lived.
      defeats: `[team, member]`. The players that it killed. NPCs do not count.
      top_level: `[team, member]`. The level of its best skill.
    """
    time_alive = jnp.asarray(time_alive)
    longest = time_alive.max(axis=1)
    keys = longest, (time_alive == longest[:, None]).sum(axis=1), jnp.asarray(top_level).sum(axis=1)
    # Both are `bool[team, other team]`, by the keys so far.
    ahead = jnp.zeros((len(longest),) * 2, bool)
    equal = jnp.ones((len(longest),) * 2, bool)
    for key in keys:
        ahead |= equal & (key[:, None] > key)
        equal &= key[:, None] == key
    first = ahead.sum(axis=0)  # the best of the ranks that a team shares
    tied = equal.sum(axis=0)
    paid_before = jnp.asarray(np.cumsum([0, *RANK_SCORES]), jnp.float32)
    shared = paid_before.at[first + tied].get(mode="clip") - paid_before.at[first].get(mode="clip")
    survival = float_quotient(shared, tied)
    for_defeats = DEFEAT_SCORE * jnp.asarray(defeats, jnp.float32).sum(axis=1)
    return Score(*(each.astype(jnp.float32) for each in (survival, for_defeats, survival + for_defeats)))
