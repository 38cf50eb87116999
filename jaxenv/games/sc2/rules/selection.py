"""The mouse and the control groups."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2.config import STATS, Alliance, Kind, Verb
from jaxenv.games.sc2.config.functions import Command
from jaxenv.games.sc2.rules import sight
from jaxenv.games.sc2.rules.commands import GROUND
from jaxenv.games.sc2.state import SC2State, widened
from jaxenv.games.sc2.state.geometry import only_least
from jaxenv.games.sc2.state.views import View
from jaxenv.kit import take


def idle_workers(state: SC2State) -> jax.Array:
    return (state.units.kind == Kind.SCV) & widened(state.movers.order.verb == Verb.IDLE, state.scenario.size)


def clicked(state: SC2State, screen: View, column: jax.Array, row: jax.Array) -> jax.Array:
    """The slot of the unit under a pixel, or GROUND. A mover whose centre is there comes first."""
    slots = np.arange(state.scenario.size)
    under = (
        sight.visible(state)
        & screen.discs(state.units).cover(column, row)
        & (slots < state.scenario.sites.stop)
    )
    u, v = screen.pixel(state.units.x, state.units.y)
    centred = (u == column) & (v == row) & (slots < state.scenario.movers)
    return jnp.where(under.any(), only_least(under, ~centred).argmax().astype(jnp.int32), GROUND)


def reselected(
    state: SC2State,
    screen: View,
    command: jax.Array,
    arguments: Mapping[str, jax.Array],
    under_mouse: jax.Array,
) -> SC2State:
    """The state after one of the `select_*` functions. One that finds nothing keeps the selection."""
    units, slots = state.units, np.arange(state.scenario.size)
    own = take(STATS.alliance, units.kind) == Alliance.SELF
    now, kept, discs = units.selected, units.selected & own, screen.discs(units)

    def joined(found: jax.Array, adds: jax.Array) -> jax.Array:
        return jnp.where(found.any(), found | (kept & adds), now)

    hit, act = slots == under_mouse, arguments["select_point_act"][0]
    on_screen = discs.touch(0, screen.width - 1, 0, screen.height - 1)
    alike = own & on_screen & (units.kind == take(units.kind, under_mouse)) & hit.any()
    point = jnp.select(
        [act == 0, act == 1], [joined(hit, jnp.bool_(False)), kept ^ (hit & own)], joined(alike, act == 3)
    )

    corners = jnp.stack([arguments["screen"], arguments["screen2"]])
    (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
    boxed = own & discs.touch(left, right, top, bottom)
    walkers = boxed & (slots < state.scenario.own)
    adds = arguments["select_add"][0] == 1
    rectangle = joined(jnp.where(walkers.any(), walkers, boxed), adds)

    act, bit = arguments["control_group_act"][0], 1 << arguments["control_group_id"][0]
    members = units.groups & bit != 0
    groups = jnp.where((act == 1) | (act == 3), units.groups & ~bit, units.groups)
    groups = jnp.where(kept, jnp.where(act >= 3, bit, groups | bit), groups)
    stores = (command == Command.SELECT_CONTROL_GROUP) & (act > 0) & kept.any()
    recalled = joined(members & (act == 0), jnp.bool_(False))

    act, row = arguments["select_unit_act"][0], now & (jnp.cumsum(now) - 1 == arguments["select_unit_id"][0])
    named = jnp.where(act >= 2, now & (units.kind == units.kind[row.argmax()]), row)
    narrowed = jnp.where(row.any(), jnp.where(act % 2 == 0, named, now & ~named), now)

    act, idle = arguments["select_worker"][0], idle_workers(state)
    after_selected = slots > jnp.where(now & idle, slots, -1).max()
    workers = joined(jnp.where(act >= 2, idle, only_least(idle, ~after_selected)), act % 2 == 1)

    outcomes = {
        Command.SELECT_POINT: point,
        Command.SELECT_RECT: rectangle,
        Command.SELECT_CONTROL_GROUP: recalled,
        Command.SELECT_UNIT: narrowed,
        Command.SELECT_IDLE_WORKER: workers,
        Command.SELECT_ARMY: joined(units.kind == Kind.MARINE, adds),
    }
    for each, outcome in outcomes.items():
        now = jnp.where(command == each, outcome, now)
    return state.replace(units=units._replace(selected=now, groups=jnp.where(stores, groups, units.groups)))
