"""Observations: the original's one-hot planes, their packed form, and the rich form.

States may have a leading env axis, and the player axis goes in front of it. Moving it there afterwards, as
`vmap` would, copies the whole observation.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.microrts.config import MAX_STOCK
from jaxenv.games.microrts.config.units import DX, DY, MAX_RANGE, ActionType, UnitTable, UnitType
from jaxenv.games.microrts.rules import fog
from jaxenv.games.microrts.state import MicroRTSState, words
from jaxenv.games.microrts.state.geometry import at_destinations, offset_of, players_before
from jaxenv.kit import materialize
from jaxenv.specs import Box

# Hit points, load, owner, type, running action, terrain.
GROUP_SIZES = (5, 5, 3, len(UnitType) + 1, len(ActionType), 2)
NUM_PLANES = sum(GROUP_SIZES)
NUM_FOG_PLANES = NUM_PLANES + 2
# Four directions, the product, and cells claimed by the observer and by its opponent.
NUM_RICH_PLANES = 4 + len(UnitType) + 2

BOTH_FOG_BITS = np.uint32(3 << NUM_PLANES)


def expand_observation(packed: jax.Array, num_planes: int = NUM_PLANES, dtype: Any = jnp.uint8) -> jax.Array:
    """A compact observation `uint32[..., H, W]` as planes `[..., H, W, num_planes]`; 31 under fog."""
    return (packed[..., None] >> np.arange(num_planes, dtype=np.uint32) & 1).astype(dtype)


def _pack(units: jax.Array, action_type: jax.Array, shown: jax.Array | bool) -> jax.Array:
    """`uint32[2, H, W]`, in which bit `i` is plane `i`."""
    unit = jnp.where(shown, units, np.uint32(0))
    owner = words.OWNER.get(unit)
    categories = (
        jnp.minimum(words.HP.get(unit), 4),
        jnp.minimum(words.CARRIED.get(unit), 4),
        jnp.where(owner < 0, 0, 1 + (owner ^ players_before(units))),
        words.TYPE.get(unit) + 1,
        action_type * shown,
        words.WALL.get(units),
    )
    packed = jnp.uint32(0)
    for first_plane, category in zip(np.cumsum((0, *GROUP_SIZES)), categories, strict=False):
        packed |= np.uint32(1 << first_plane) << category.astype(jnp.uint32)
    return packed


def pack_everything(state: MicroRTSState) -> jax.Array:
    return _pack(state.units, state.action_type, True)


def pack_view(table: UnitTable, state: MicroRTSState) -> jax.Array:
    """Both players' compact observations, under whichever fog the state keeps."""
    if state.seen is None:
        return pack_everything(state)
    if state.stale_view is not None:
        shown, action_type = fog.read_view(state.stale_view)
        return _pack(state.stale_view.units, action_type, shown) | BOTH_FOG_BITS
    seen = jnp.moveaxis(state.seen, -3, 0)
    seen_enemies = seen & (state.owner == 1 - players_before(state.units))
    watched = fog.sight_discs(table, state.units, seen_enemies) & fog.on_map(state.units.shape, state.size)
    visibility = seen.astype(jnp.uint32) | watched.astype(jnp.uint32) << 1
    return _pack(state.units, state.action_type, seen) | visibility << NUM_PLANES


def rich_spec(shape: tuple[int, int], num_planes: int) -> dict[str, Box]:
    return {
        "planes": Box(0, 1, (*shape, num_planes + NUM_RICH_PLANES), np.uint8),
        "target": Box(-MAX_RANGE, MAX_RANGE, (*shape, 2), np.int8),
        "ticks_left": Box(0, words.TICKS_LEFT.most, shape, np.uint8),
        "stock": Box(0, 2 * MAX_STOCK, (2,), np.int32),
        "clock": Box(0, 2**31 - 1, (1,), np.int32),
    }


def rich(
    state: MicroRTSState, packed: jax.Array, num_planes: int, seen: jax.Array | None
) -> dict[str, jax.Array]:
    """The planes of `packed`, with what the original hides. Under fog, only what is `seen` now."""
    shown = jnp.ones((2, *state.units.shape), bool) if seen is None else jnp.moveaxis(seen, -3, 0)
    orders = shown * state.orders
    action, (dx, dy) = words.ACTION.get(orders), offset_of(orders)
    acts = action != ActionType.WAIT

    extra = (action == ActionType.PRODUCE) << (4 + words.PRODUCT.get(orders))
    for direction in range(4):
        extra |= (acts & (dx == DX[direction]) & (dy == DY[direction])).astype(jnp.int32) << direction
    claimant = jnp.where(state.owner == players_before(state.units), 1, 2)
    extra |= at_destinations(orders, claimant) << (4 + len(UnitType))

    packed, extra = materialize((packed, extra.astype(jnp.uint32)))
    own_bits, extra_bits = np.zeros((2, num_planes + NUM_RICH_PLANES), np.uint32)
    own_bits[:num_planes], extra_bits[num_planes:] = (
        1 << np.arange(num_planes),
        1 << np.arange(NUM_RICH_PLANES),
    )
    stock = jnp.moveaxis(state.stock, -1, 0)
    return {
        "planes": ((packed[..., None] & own_bits | extra[..., None] & extra_bits) != 0).astype(jnp.uint8),
        "target": jnp.stack([dx * acts, dy * acts], axis=-1).astype(jnp.int8),
        "ticks_left": words.TICKS_LEFT.get(orders).astype(jnp.uint8),
        "stock": jnp.stack([stock, stock[::-1] * (seen is None)], axis=-1),
        "clock": jnp.broadcast_to(state.time, stock.shape)[..., None],
    }
