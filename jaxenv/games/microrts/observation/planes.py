"""The original's one-hot planes, and their compact form."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import DTypeLike

from jaxenv.games.microrts.config.units import ActionType, UnitTable, UnitType
from jaxenv.games.microrts.rules import fog
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.game_state import MicroRTSState
from jaxenv.games.microrts.state.geometry import players_before
from jaxenv.kit import reduce_together

# Hit points, load, owner, type, running action, terrain.
GROUP_SIZES = (5, 5, 3, len(UnitType) + 1, len(ActionType), 2)
NUM_PLANES = sum(GROUP_SIZES)
NUM_FOG_PLANES = NUM_PLANES + 2

# The two planes that fog adds, both set.
BOTH_FOG_BITS = np.uint32(0b11 << NUM_PLANES)


def expand_observation(
    packed: jax.Array, num_planes: int = NUM_PLANES, dtype: DTypeLike = jnp.uint8
) -> jax.Array:
    """Turns a compact observation into one-hot planes, `[..., H, W, num_planes]`.

    Args:
        packed: `uint32[..., H, W]`, in which bit `i` is plane `i`.
        num_planes: 29, or 31 under fog.
        dtype: The type of the result.
    """
    return ((packed[..., None] >> np.arange(num_planes, dtype=np.uint32)) & 1).astype(dtype)


def count_units(packed: jax.Array) -> jax.Array:
    """`int32[..., 12]`: the observer's bases, barracks, workers and so on, and then its opponent's."""
    first_owner, first_type = np.cumsum(GROUP_SIZES)[1:3].tolist()
    kinds = [
        np.uint32(1 << (first_owner + owner) | 1 << (first_type + 1 + unit_type))
        for owner in (1, 2)
        for unit_type in list(UnitType)[UnitType.BASE :]
    ]
    cells = packed.reshape(*packed.shape[:-2], -1)
    counts = reduce_together([(cells & kind == kind).astype(jnp.int32) for kind in kinds], 0, lax.add)
    return jnp.stack(counts, axis=-1)


def _pack(units: jax.Array, action_type: jax.Array, shown: jax.Array | bool) -> jax.Array:
    """`uint32[2, H, W]`, in which bit `i` is plane `i`."""
    unit = jnp.where(shown, units, np.uint32(0))
    owner = words.OWNER.get(unit)
    is_opponent = owner ^ players_before(units)
    categories = (
        jnp.minimum(words.HP.get(unit), 4),
        jnp.minimum(words.CARRIED.get(unit), 4),
        jnp.where(owner < 0, 0, 1 + is_opponent),
        words.TYPE.get(unit) + 1,
        action_type * shown,
        words.WALL.get(units),
    )
    packed = jnp.uint32(0)
    for first_plane, category in zip(np.cumsum((0, *GROUP_SIZES)), categories, strict=False):
        packed |= np.uint32(1 << first_plane) << category.astype(jnp.uint32)
    return packed


def pack_everything(state: MicroRTSState) -> jax.Array:
    """Both players' compact observations as they would be without fog, `uint32[2, H, W]`."""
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
    visibility = seen.astype(jnp.uint32) | (watched.astype(jnp.uint32) << 1)
    return _pack(state.units, state.action_type, seen) | (visibility << NUM_PLANES)
