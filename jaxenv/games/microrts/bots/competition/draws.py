"""The two bots' chance. A draw is one of the 24 orders of the four directions, by its number."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.microrts.bots.competition.situation import Situation, at, best_direction
from jaxenv.kit import Dice, take

RANDOM_STEP, CLOSING_STEP = range(2)  # the kinds of draw, of which a unit has one each on a tick

_ORDERS = np.array(list(itertools.permutations(range(4))), np.int32)  # sorted by their first direction
_ORDERS_PER_DIRECTION = len(_ORDERS) // 4


def make_draws(key: jax.Array, shape: tuple[int, ...], directions: jax.Array | None) -> jax.Array:
    """`uint8[kind, H, W]`. Where `directions` has one that is not -1, the draw begins with it."""
    draws = Dice.of(key).below(len(_ORDERS), "directions", 2, *shape)
    if directions is not None:
        draws = jnp.where(directions >= 0, directions * _ORDERS_PER_DIRECTION, draws)
    return draws.astype(jnp.uint8)


def uniform_direction(situation: Situation, kind: int, cell: jax.Array, allowed: jax.Array) -> jax.Array:
    """One of the `allowed` directions, each as likely as the others; or NO_DIRECTION."""
    places = take(np.argsort(_ORDERS).astype(np.int32), _draw(situation, kind, cell))
    return best_direction(allowed, range(4), places)


def clockwise_direction(situation: Situation, cell: jax.Array, allowed: jax.Array) -> jax.Array:
    """The first `allowed` direction clockwise from a random one; or NO_DIRECTION."""
    first = _draw(situation, RANDOM_STEP, cell) // _ORDERS_PER_DIRECTION
    return best_direction(allowed, range(4), (np.arange(4, dtype=np.int32) - first) % 4)


def _draw(situation: Situation, kind: int, cell: jax.Array) -> jax.Array:
    return at(situation.draws[kind], cell).astype(jnp.int32)
