"""Fog of war: what each player sees, and the original's stale view of it."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.microrts.config.units import UnitTable, lookup
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.game_state import MicroRTSState, StaleView
from jaxenv.games.microrts.state.geometry import players_before
from jaxenv.kit import materialize

# A player's tag for a cell is one bit for whether it is shown the unit, and above it three for the action.
_TAG_BITS = 4
_ACTION_MASK = 0b111


@jax.named_scope("sight")
def sight_discs(table: UnitTable, units: jax.Array, lookouts: jax.Array) -> jax.Array:
    """The cells within sight of the units that `lookouts`, a `bool[..., H, W]`, picks. Walls hide nothing."""
    radius = max(table.sight)
    # Each cell gets the most of r^2 - dx^2 - dy^2 over all lookouts, which splits into one pass per axis.
    margin = jnp.where(lookouts, lookup(np.square(table.sight), words.TYPE.get(units)), -1).astype(jnp.int8)
    for axis in (-1, -2):
        padding = [(0, 0)] * margin.ndim
        padding[axis] = (radius, radius)
        length = margin.shape[axis]
        padded = materialize(jnp.pad(margin, padding, constant_values=-1))
        for offset in range(-radius, radius + 1):
            shifted = jax.lax.slice_in_dim(padded, radius + offset, radius + offset + length, axis=axis)
            margin = shifted - offset**2 if offset == -radius else jnp.maximum(margin, shifted - offset**2)
    return margin >= 0


def seen_cells(table: UnitTable, units: jax.Array, size: jax.Array) -> jax.Array:
    """`bool[2, H, W]`: the cells of the map that each player's units see."""
    own = words.OWNER.get(units) == players_before(units)
    return sight_discs(table, units, own) & on_map(units.shape, size)


def on_map(shape: tuple[int, ...], size: jax.Array) -> jax.Array:
    """`bool[..., H, W]`: the cells that are not padding, for maps whose `size` is `[..., 2]`."""
    y, x = np.indices(shape[-2:], np.int32)
    return (x < size[..., 0, None, None]) & (y < size[..., 1, None, None])


def view_tags(state: MicroRTSState, queued: jax.Array) -> jax.Array:
    """The tags of a StaleView, taken before the tick in which `queued` became the running orders."""
    assert state.seen is not None
    # In self-play player 1 looks after player 0's orders are queued.
    shows_new = (state.owner == 0) & ~state.cancels_both
    actions = state.action_type, jnp.where(shows_new, words.ACTION.get(queued), state.action_type)
    first, second = ((state.seen[p] & (state.unit_type >= 0)) * (1 + 2 * actions[p]) for p in range(2))
    return (first | (second << _TAG_BITS)).astype(jnp.uint8)


def read_view(view: StaleView) -> tuple[jax.Array, jax.Array]:
    """For each player, `[2, H, W]`: where it is shown a unit, and that unit's action type."""
    tags = view.tags.astype(jnp.int32) >> (players_before(view.tags) * _TAG_BITS)
    shown = ((tags & 1) == 1) & (words.TYPE.get(view.units) >= 0)
    return shown, (tags >> 1) & _ACTION_MASK
