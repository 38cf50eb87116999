"""Fog of war."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2.config import STATS, Kind, Verb
from jaxenv.games.sc2.config.scenarios import ARENA
from jaxenv.games.sc2.state import NO_TAG, Order, SC2State, is_any, sides
from jaxenv.kit import take

_IN_SIGHT = 2  # in `visibility_map`
_MOST_UNROLLED = 16  # for so few viewers, a test for each is quicker than a reduction over all


def in_sight(state: SC2State, x: jax.Array, y: jax.Array) -> jax.Array:
    """Whether an own unit or building sees the cell of each point. `x` and `y` broadcast."""
    units, layout = state.units, state.scenario
    x, y = jnp.floor(x) + 0.5, jnp.floor(y) + 0.5

    def sees(unit: jax.Array | int) -> jax.Array:
        reach = take(STATS.sight, units.kind[unit])
        return (x - units.x[unit]) ** 2 + (y - units.y[unit]) ** 2 < reach**2

    viewers = np.r_[: layout.own, layout.sites]  # a resource has no sight
    seen = jnp.zeros((), bool) if state.script is None else ~state.script.level.fog
    if len(viewers) > _MOST_UNROLLED:
        return seen | jax.vmap(sees)(jnp.asarray(viewers)).any(axis=0)
    for unit in viewers.tolist():
        seen |= sees(unit)
    return seen


@jax.named_scope("explore")
def look_round(state: SC2State) -> SC2State:
    """Let each player explore what it now sees. In a scenario, it also loses track of what it does not."""
    if not state.scenario.fog:
        return state
    for player in range(state.scenario.players):
        seen = _explore(sides.seen_by(state, player))
        state = sides.restored(seen if state.script is None else _lose_track(seen))
    return state


def _explore(state: SC2State) -> SC2State:
    assert state.explored is not None
    y, x = (np.arange(cells, dtype=np.float32) + 0.5 for cells in state.explored.shape)
    return state.replace(explored=state.explored | in_sight(state, jnp.asarray(x), jnp.asarray(y[:, None])))


def _lose_track(state: SC2State) -> SC2State:
    """A unit in the fog is no longer selected, and those who pursue it go to where it vanished."""
    units, order = state.units, state.movers.order
    shown = visible(state)
    row, exists = state.find(order.target)
    pursues = exists & is_any(order.verb, Verb.MOVE, Verb.ATTACK)
    is_own = np.arange(state.scenario.movers) < state.scenario.own
    to_last_place = Order(order.verb, take(units.x, row), take(units.y, row), NO_TAG, order.slack)
    order = order.where(pursues & is_own & ~take(shown, row), to_last_place)
    return state.replace(
        units=units._replace(selected=units.selected & shown), movers=state.movers._replace(order=order)
    )


def visible(state: SC2State) -> jax.Array:
    """`bool[unit]`. Those that the player is shown."""
    exists = state.units.kind != Kind.NONE
    if not state.scenario.fog:
        return exists
    return exists & in_sight(state, state.units.x, state.units.y)


def visibility(state: SC2State, x: jax.Array, y: jax.Array) -> jax.Array:
    """`int32[y, x]` for the grid of these `x` and `y`: 0 where hidden, 1 where seen before, 2 in sight."""
    area = state.area if state.scenario.free_camera else ARENA
    across = (x >= area.left) & (x < area.right)
    down = (y >= area.bottom) & (y < area.top)
    inside = across & down[:, None]
    if state.explored is None:
        return _IN_SIGHT * inside.astype(jnp.int32)
    height, width = state.explored.shape
    rows = jnp.clip(y, 0, height - 1).astype(jnp.int32)
    columns = jnp.clip(x, 0, width - 1).astype(jnp.int32)
    return inside * jnp.where(in_sight(state, x, y[:, None]), _IN_SIGHT, state.explored[rows][:, columns])
