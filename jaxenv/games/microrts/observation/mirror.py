"""The board turned half round, which puts each player of a symmetric map in the other's place.

Padding turns with the board, and so comes to lie at the left and the top.
"""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import Mirror
from jaxenv.games.microrts.config.units import ACTION_SIZES
from jaxenv.games.microrts.observation.masks import FIRST_COLUMNS, NUM_COLUMNS, REACHABLE
from jaxenv.games.microrts.observation.rich import NUM_RICH_PLANES, TARGET_DX, TARGET_DY
from jaxenv.specs import PyTree

_DIRECTIONS = slice(FIRST_COLUMNS[1], FIRST_COLUMNS[5])
# In a packed mask, the bits of those two directions in each of the four components that hold one.
_UP_AND_RIGHT = np.uint32(sum(0b11 << first for first in FIRST_COLUMNS[1:5]))

_TURNED_COLUMNS = np.arange(NUM_COLUMNS)
_TURNED_COLUMNS[_DIRECTIONS] = np.roll(_TURNED_COLUMNS[_DIRECTIONS].reshape(4, 4), 2, axis=1).ravel()
_TURNED_COLUMNS[FIRST_COLUMNS[-1] :] = _TURNED_COLUMNS[FIRST_COLUMNS[-1] :][::-1]


def _turn_observation(obs: PyTree) -> PyTree:
    if not isinstance(obs, dict):
        return jnp.flip(obs, (-2, -1) if obs.dtype == jnp.uint32 else (-3, -2))
    if "additions" in obs:
        planes, additions = (jnp.flip(obs[name], (-2, -1)) for name in ("planes", "additions"))
        return {**obs, "planes": planes, "additions": _turn_additions(additions)}
    order = np.arange(obs["planes"].shape[-1])
    order[-NUM_RICH_PLANES:][:4] = np.roll(order[-NUM_RICH_PLANES:][:4], 2)
    return {
        **obs,
        "planes": jnp.flip(obs["planes"], (-3, -2))[..., order],
        "target": -jnp.flip(obs["target"], (-3, -2)),
        "ticks_left": jnp.flip(obs["ticks_left"], (-2, -1)),
    }


def _turn_additions(word: jax.Array) -> jax.Array:
    for field in (TARGET_DX, TARGET_DY):
        word = field.replace(word, -field.get(word))
    return _with_opposite_directions(word, np.uint32(0b11))


def _with_opposite_directions(word: jax.Array, up_and_right: np.uint32) -> jax.Array:
    """Swaps the bits of `up_and_right` with those of down and left, which lie two places higher."""
    others = word & ~(up_and_right | (up_and_right << 2))
    return others | ((word & up_and_right) << 2) | ((word >> 2) & up_and_right)


def _turn_mask(mask: jax.Array) -> jax.Array:
    mask = jnp.flip(mask, (-3, -2))
    if mask.shape[-1] == NUM_COLUMNS:
        return mask[..., _TURNED_COLUMNS]
    low, targets = mask[..., 0], mask[..., 1]
    # Targets are listed in reading order, which a half turn reverses.
    targets = _reversed_bits(targets) >> (32 - len(REACHABLE))
    return jnp.stack([_with_opposite_directions(low, _UP_AND_RIGHT), targets], axis=-1)


def _reversed_bits(word: jax.Array) -> jax.Array:
    """A uint32 read backwards: its halves are swapped, then the halves of those, and so on."""
    for width in (16, 8, 4, 2, 1):
        lower_halves = np.uint32((2**32 - 1) // (2**width + 1))  # 0x0000FFFF, 0x00FF00FF and so on
        word = ((word & lower_halves) << width) | ((word >> width) & lower_halves)
    return word


def _turn_action(action: jax.Array) -> jax.Array:
    action = jnp.flip(action, (-3, -2))
    component = np.arange(len(ACTION_SIZES))
    is_direction = (component >= 1) & (component <= 4)
    opposite = action ^ 2  # swaps up with down, and right with left
    turned = jnp.where(is_direction, opposite, action)
    return jnp.where(component == component[-1], ACTION_SIZES[-1] - 1 - action, turned)


HALF_TURN = Mirror(_turn_observation, _turn_mask, _turn_action)
