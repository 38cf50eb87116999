"""The six raw rewards."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.microrts.config.units import REWARD_NAMES, ActionType, UnitType
from jaxenv.games.microrts.state import words

NO_REWARD = 0  # no order earns the first reward, which is for the result
_GATHER, _WORKER, _BUILDING, _ATTACK, _ARMY = range(1, len(REWARD_NAMES))


def reward_index(order: jax.Array) -> jax.Array:
    """Which of REWARD_NAMES an admitted, legal order earns on the tick of its issue."""
    action = words.ACTION.get(order)
    product = words.PRODUCT.get(order)
    gathers = (action == ActionType.HARVEST) | (action == ActionType.RETURN)
    is_building = product < UnitType.WORKER
    for_product = jnp.where(product == UnitType.WORKER, _WORKER, jnp.where(is_building, _BUILDING, _ARMY))
    for_action = jnp.where(action == ActionType.ATTACK, _ATTACK, jnp.where(gathers, _GATHER, NO_REWARD))
    return jnp.where(action == ActionType.PRODUCE, for_product, for_action).astype(jnp.int32)


def tally(player: jax.Array, index: jax.Array) -> jax.Array:
    """`int32[2, 6]`: how many of the listed orders earn each reward for each player."""
    entries = np.arange(2 * len(REWARD_NAMES), dtype=np.int32).reshape(2, -1, 1)
    return jnp.sum(player * len(REWARD_NAMES) + index == entries, axis=-1, dtype=jnp.int32)


def with_result(earned: jax.Array, alive: jax.Array) -> jax.Array:
    """The raw rewards: when the game ends, +1 for a survivor and -1 otherwise, so a draw costs both."""
    result = jnp.where(alive.all(), 0, jnp.where(alive, 1, -1)).astype(jnp.int32)
    return jnp.where(np.arange(len(REWARD_NAMES)) == NO_REWARD, result[:, None], earned)
