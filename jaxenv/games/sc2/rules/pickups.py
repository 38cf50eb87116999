"""Beacons and shards. A beacon goes as soon as a unit reaches it, and a shard when it has faded."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxenv.games.sc2.config import Kind, constants
from jaxenv.games.sc2.state import SC2State, widened
from jaxenv.games.sc2.state.geometry import length


def rows_of_pickups(state: SC2State) -> slice:
    """The last block of the units."""
    return slice(state.scenario.sites.stop, None)


def touched(state: SC2State, by: slice) -> jax.Array:
    """`bool[pickup]`. Those that a unit in the rows `by` has within reach."""
    units = state.units
    pickups = rows_of_pickups(state)
    reach = _by_kind(state, constants.BEACON_REACH, constants.SHARD_REACH)
    near = length(units.x[pickups] - units.x[by, None], units.y[pickups] - units.y[by, None]) <= reach
    return (near & (units.kind[by, None] != Kind.NONE)).any(axis=0) & (units.kind[pickups] != Kind.NONE)


def fade(state: SC2State, is_touched: jax.Array) -> tuple[SC2State, jax.Array]:
    """Play a loop of fading. Also returns `bool[pickup]`, for those that have now gone."""
    fading = state.fading + (is_touched | (state.fading > 0))
    goes = fading > _by_kind(state, 0, constants.SHARD_FADE_LOOPS)
    units = state.units.removed(widened(goes, state.scenario.size, rows_of_pickups(state).start))
    return state.replace(units=units, fading=jnp.where(goes, 0, fading)), goes


def _by_kind(state: SC2State, of_beacon: float, of_shard: float) -> ArrayLike:
    """One of two values for each pickup. It is a constant on a map that has only one kind."""
    kinds = state.scenario.kinds
    if Kind.BEACON in kinds and Kind.SHARD in kinds:
        return jnp.where(state.units.kind[rows_of_pickups(state)] == Kind.SHARD, of_shard, of_beacon)
    return of_shard if Kind.SHARD in kinds else of_beacon
