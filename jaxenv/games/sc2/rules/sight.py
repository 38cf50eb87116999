"""Fog of war."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2.config import MAP_SIZE, STATS, Kind
from jaxenv.games.sc2.config.scenarios import ARENA
from jaxenv.games.sc2.state import SC2State
from jaxenv.kit import take

_CENTRES = np.arange(MAP_SIZE, dtype=np.float32) + 0.5  # of the cells along either axis
_IN_SIGHT = 2  # in `visibility_map`


def in_sight(state: SC2State, x: jax.Array, y: jax.Array) -> jax.Array:
    """Whether an own unit sees the cell of each point. `x` and `y` broadcast."""
    units = state.units
    seen = jnp.zeros((), bool)
    x, y = jnp.floor(x) + 0.5, jnp.floor(y) + 0.5
    for unit in range(state.scenario.own):
        reach = take(STATS.sight, units.kind[unit])
        seen |= (x - units.x[unit]) ** 2 + (y - units.y[unit]) ** 2 < reach**2
    return seen


@jax.named_scope("explore")
def explore(state: SC2State) -> SC2State:
    """Add what the player's units now see to `explored`."""
    if state.explored is None:
        return state
    seen = in_sight(state, jnp.asarray(_CENTRES), jnp.asarray(_CENTRES[:, None]))
    return state.replace(explored=state.explored | seen)


def visible(state: SC2State) -> jax.Array:
    """`bool[unit]`. Those that the player is shown."""
    exists = state.units.kind != Kind.NONE
    if not state.scenario.fog:
        return exists
    return exists & in_sight(state, state.units.x, state.units.y)


def visibility(state: SC2State, x: jax.Array, y: jax.Array) -> jax.Array:
    """`int32[y, x]` for the grid of these `x` and `y`: 0 where hidden, 1 where seen before, 2 in sight."""
    area = state.scenario.area if state.scenario.free_camera else ARENA
    across = (x >= area.left) & (x < area.right)
    down = (y >= area.bottom) & (y < area.top)
    inside = across & down[:, None]
    if state.explored is None:
        return _IN_SIGHT * inside.astype(jnp.int32)
    rows, columns = (jnp.clip(each, 0, MAP_SIZE - 1).astype(jnp.int32) for each in (y, x))
    return inside * jnp.where(in_sight(state, x, y[:, None]), _IN_SIGHT, state.explored[rows][:, columns])
