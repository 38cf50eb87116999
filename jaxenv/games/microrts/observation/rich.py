"""The rich observation, which adds to the planes what the original hides, and its compact form."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.microrts.config.options import MAX_STOCK
from jaxenv.games.microrts.config.units import DX, DY, MAX_RANGE, ActionType, UnitType
from jaxenv.games.microrts.observation.planes import count_units
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.game_state import MicroRTSState
from jaxenv.games.microrts.state.geometry import at_destinations, offset_of, players_before
from jaxenv.kit import materialize
from jaxenv.specs import Box

# The added planes: four directions, the product, and cells claimed by the observer and by its opponent.
_FIRST_PRODUCT_PLANE = 4
_FIRST_CLAIM_PLANE = _FIRST_PRODUCT_PLANE + len(UnitType)
NUM_RICH_PLANES = _FIRST_CLAIM_PLANE + 2

# A cell's additions are one word: those planes as its lowest bits, and then these fields.
TARGET_DX = words.Field(NUM_RICH_PLANES, 3, -MAX_RANGE)
TARGET_DY = words.Field(NUM_RICH_PLANES + 3, 3, -MAX_RANGE)
TICKS_LEFT = words.Field(NUM_RICH_PLANES + 6, words.TICKS_LEFT.bits)

# A network gets the ticks twice: those of a move or an attack finely, and those of production coarsely.
_FINE_TICKS, _COARSE_TICKS = 8, 128
_LARGEST_INPUT = MAX_RANGE  # which cuts off only the fine ticks


def rich_spec(shape: tuple[int, int], num_planes: int) -> dict[str, Box]:
    """One player's rich observation on a board of `(H, W)`, given the number of ordinary planes."""
    return {
        "planes": Box(0, 1, (*shape, num_planes + NUM_RICH_PLANES), np.uint8),
        "target": Box(-MAX_RANGE, MAX_RANGE, (*shape, 2), np.int8),
        "ticks_left": Box(0, TICKS_LEFT.most, shape, np.uint8),
        **_totals_spec(),
    }


def compact_rich_spec(shape: tuple[int, int], num_planes: int) -> dict[str, Box]:
    """The same as two words for each cell."""
    return {
        "planes": Box(0, 2**num_planes - 1, shape, np.uint32, packed=True),
        "additions": Box(0, 2 ** (TICKS_LEFT.shift + TICKS_LEFT.bits) - 1, shape, np.uint32, packed=True),
        **_totals_spec(),
    }


def _totals_spec() -> dict[str, Box]:
    return {"stock": Box(0, 2 * MAX_STOCK, (2,), np.int32), "clock": Box(0, 2**31 - 1, (1,), np.int32)}


def compact_rich(state: MicroRTSState, packed: jax.Array, seen: jax.Array | None) -> dict[str, jax.Array]:
    """Both players' observations in `compact_rich_spec`, with the player axis first.

    Args:
        state: One game, or a batch of them.
        packed: `uint32[2, ..., H, W]`. The compact observations.
        seen: `bool[..., 2, H, W]`. Under fog, the cells that the additions cover. None shows everything.
    """
    shown = jnp.ones((2, *state.units.shape), bool) if seen is None else jnp.moveaxis(seen, -3, 0)
    orders = shown * state.orders
    action = words.ACTION.get(orders)
    dx, dy = offset_of(orders)
    acts = action != ActionType.WAIT

    bits = (action == ActionType.PRODUCE) << (_FIRST_PRODUCT_PLANE + words.PRODUCT.get(orders))
    for direction in range(4):
        bits |= (acts & (dx == DX[direction]) & (dy == DY[direction])).astype(jnp.int32) << direction
    claimant = jnp.where(state.owner == players_before(state.units), 1, 2)
    bits |= at_destinations(orders, claimant) << _FIRST_CLAIM_PLANE
    target = TARGET_DX.put(dx * acts) | TARGET_DY.put(dy * acts)

    stock = jnp.moveaxis(state.stock, -1, 0)
    return {
        "planes": packed,
        "additions": bits.astype(jnp.uint32) | target | TICKS_LEFT.put(words.TICKS_LEFT.get(orders)),
        "stock": jnp.stack([stock, stock[::-1] * (seen is None)], axis=-1),
        "clock": jnp.broadcast_to(state.time, stock.shape)[..., None],
    }


def as_rich(obs: dict[str, jax.Array], num_planes: int) -> dict[str, jax.Array]:
    """From `compact_rich_spec` to `rich_spec`."""
    packed, additions = materialize((obs["planes"], obs["additions"]))
    own_bits, added_bits = np.zeros((2, num_planes + NUM_RICH_PLANES), np.uint32)
    own_bits[:num_planes] = 1 << np.arange(num_planes)
    added_bits[num_planes:] = 1 << np.arange(NUM_RICH_PLANES)
    planes = ((packed[..., None] & own_bits) | (additions[..., None] & added_bits)) != 0
    return {
        "planes": planes.astype(jnp.uint8),
        "target": jnp.stack([TARGET_DX.get(additions), TARGET_DY.get(additions)], axis=-1).astype(jnp.int8),
        "ticks_left": TICKS_LEFT.get(additions).astype(jnp.uint8),
        "stock": obs["stock"],
        "clock": obs["clock"],
    }


def as_network_input(obs: dict[str, jax.Array], num_planes: int) -> dict[str, jax.Array]:
    """From `compact_rich_spec` to floats of the order of 1.

    Every plane is a field of one of the two words, so one pass makes them all. The totals include each side's
    units, which a network that pools by the maximum cannot count.
    """
    own = [words.Field(plane, 1) for plane in range(num_planes)]
    added = [words.Field(plane, 1) for plane in range(NUM_RICH_PLANES)]
    fields = [*own, *added, TARGET_DX, TARGET_DY, TICKS_LEFT, TICKS_LEFT]
    shift, bits, least = np.array(fields, np.int32).T
    scale = np.ones(len(fields), np.float32)
    scale[-2:] = 1 / _FINE_TICKS, 1 / _COARSE_TICKS

    planes, additions = (word.astype(jnp.int32)[..., None] for word in (obs["planes"], obs["additions"]))
    word = jnp.where(np.arange(len(fields)) < num_planes, planes, additions)
    values = ((word >> shift) & (2**bits - 1)) + least
    totals = jnp.concatenate([obs["stock"], obs["clock"], count_units(obs["planes"])], axis=-1)
    return {
        "planes": jnp.minimum(values * scale, _LARGEST_INPUT),
        "totals": jnp.log1p(totals.astype(jnp.float32)) / 2,
    }
