"""Fog of war."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2.config import MAP_SIZE, STATS, Kind
from jaxenv.games.sc2.config.scenarios import ARENA
from jaxenv.games.sc2.state import SC2State
from jaxenv.kit import take

_CENTRES = np.arange(MAP_SIZE, dtype=np.float32) + 0.5


def in_sight(state: SC2State, x: jax.Array, y: jax.Array) -> jax.Array:
    """Whether an own unit sees the cell of each point. `x` and `y` broadcast."""
    units, seen = state.units, jnp.zeros((), bool)
    x, y = jnp.floor(x) + 0.5, jnp.floor(y) + 0.5
    for slot in range(state.scenario.own):
        reach = take(STATS.sight, units.kind[slot])
        seen |= (x - units.x[slot]) ** 2 + (y - units.y[slot]) ** 2 < reach**2
    return seen


def with_explored(state: SC2State) -> SC2State:
    if state.explored is None:
        return state
    seen = in_sight(state, jnp.asarray(_CENTRES), jnp.asarray(_CENTRES[:, None]))
    return state.replace(explored=state.explored | seen)


def visible(state: SC2State) -> jax.Array:
    """`bool[unit]`: those that the player is shown."""
    exists = state.units.kind != Kind.NONE
    return exists & in_sight(state, state.units.x, state.units.y) if state.scenario.fog else exists


def visibility(state: SC2State, x: jax.Array, y: jax.Array) -> jax.Array:
    """`[y, x]`: 0 where hidden, 1 where seen before, and 2 where visible."""
    area = state.scenario.area if state.scenario.free_camera else ARENA
    inside = ((x >= area.left) & (x < area.right)) & ((y >= area.bottom) & (y < area.top))[:, None]
    if state.explored is None:
        return 2 * inside.astype(jnp.int32)
    rows, columns = (jnp.clip(each, 0, MAP_SIZE - 1).astype(jnp.int32) for each in (y, x))
    return inside * jnp.where(in_sight(state, x, y[:, None]), 2, state.explored[rows][:, columns])
