"""The score of the NeurIPS 2022 competition."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.rules.division import float_quotient

RANK_SCORES = (10, 6, 5, 4, 3, 2, 1, 1)  # and nothing after those
DEFEAT_SCORE = 0.5


class Score(NamedTuple):
    """`float32[team]`."""

    survival: jax.Array
    defeats: jax.Array
    total: jax.Array


def competition_score(time_alive: Any, defeats: Any, top_level: Any) -> Score:
    """From `[team, member]` arrays. `defeats` counts players only, and `top_level` is the best skill's.

    Teams rank by their longest life, then by how many members had it, then by their mean top level. Teams
    that are equal in all three share their ranks' scores.
    """
    time_alive = jnp.asarray(time_alive)
    longest = time_alive.max(axis=1)
    keys = longest, (time_alive == longest[:, None]).sum(axis=1), jnp.asarray(top_level).sum(axis=1)
    ahead, level = jnp.zeros((len(longest),) * 2, bool), jnp.ones((len(longest),) * 2, bool)
    for key in keys:
        ahead, level = ahead | level & (key[:, None] > key), level & (key[:, None] == key)
    first, tied = ahead.sum(axis=0), level.sum(axis=0)
    paid_before = jnp.asarray(np.cumsum([0, *RANK_SCORES]), jnp.float32)
    shared = paid_before.at[first + tied].get(mode="clip") - paid_before.at[first].get(mode="clip")
    survival = float_quotient(shared, tied)
    for_defeats = DEFEAT_SCORE * jnp.asarray(defeats, jnp.float32).sum(axis=1)
    return Score(*(each.astype(jnp.float32) for each in (survival, for_defeats, survival + for_defeats)))
