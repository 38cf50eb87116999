"""The rich observation, which adds to the planes what the original hides."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.microrts.config.options import MAX_STOCK
from jaxenv.games.microrts.config.units import DX, DY, MAX_RANGE, ActionType, UnitType
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.game_state import MicroRTSState
from jaxenv.games.microrts.state.geometry import at_destinations, offset_of, players_before
from jaxenv.kit import materialize
from jaxenv.specs import Box

# The added planes: four directions, the product, and cells claimed by the observer and by its opponent.
_FIRST_PRODUCT_PLANE = 4
_FIRST_CLAIM_PLANE = _FIRST_PRODUCT_PLANE + len(UnitType)
NUM_RICH_PLANES = _FIRST_CLAIM_PLANE + 2


def rich_spec(shape: tuple[int, int], num_planes: int) -> dict[str, Box]:
    """One player's rich observation on a board of `(H, W)`, given the number of ordinary planes."""
    return {
        "planes": Box(0, 1, (*shape, num_planes + NUM_RICH_PLANES), np.uint8),
        "target": Box(-MAX_RANGE, MAX_RANGE, (*shape, 2), np.int8),
        "ticks_left": Box(0, words.TICKS_LEFT.most, shape, np.uint8),
        "stock": Box(0, 2 * MAX_STOCK, (2,), np.int32),
        "clock": Box(0, 2**31 - 1, (1,), np.int32),
    }


def rich_observation(
    state: MicroRTSState, packed: jax.Array, num_planes: int, seen: jax.Array | None
) -> dict[str, jax.Array]:
    """Both players' observations in `rich_spec`, with the player axis first.

    Args:
        state: One game, or a batch of them.
        packed: `uint32[2, ..., H, W]`. The compact observations.
        num_planes: How many planes `packed` holds.
        seen: `bool[..., 2, H, W]`. Under fog, the cells that the additions cover. None shows everything.
    """
    shown = jnp.ones((2, *state.units.shape), bool) if seen is None else jnp.moveaxis(seen, -3, 0)
    orders = shown * state.orders
    action = words.ACTION.get(orders)
    dx, dy = offset_of(orders)
    acts = action != ActionType.WAIT

    # The added planes are built as the bits of a second word.
    extra = (action == ActionType.PRODUCE) << (_FIRST_PRODUCT_PLANE + words.PRODUCT.get(orders))
    for direction in range(4):
        extra |= (acts & (dx == DX[direction]) & (dy == DY[direction])).astype(jnp.int32) << direction
    claimant = jnp.where(state.owner == players_before(state.units), 1, 2)
    extra |= at_destinations(orders, claimant) << _FIRST_CLAIM_PLANE

    packed, extra = materialize((packed, extra.astype(jnp.uint32)))
    own_bits, extra_bits = np.zeros((2, num_planes + NUM_RICH_PLANES), np.uint32)
    own_bits[:num_planes] = 1 << np.arange(num_planes)
    extra_bits[num_planes:] = 1 << np.arange(NUM_RICH_PLANES)
    planes = ((packed[..., None] & own_bits) | (extra[..., None] & extra_bits)) != 0
    stock = jnp.moveaxis(state.stock, -1, 0)
    return {
        "planes": planes.astype(jnp.uint8),
        "target": jnp.stack([dx * acts, dy * acts], axis=-1).astype(jnp.int8),
        "ticks_left": words.TICKS_LEFT.get(orders).astype(jnp.uint8),
        "stock": jnp.stack([stock, stock[::-1] * (seen is None)], axis=-1),
        "clock": jnp.broadcast_to(state.time, stock.shape)[..., None],
    }
