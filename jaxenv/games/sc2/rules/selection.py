"""The mouse and the control groups."""

from collections.abc import Mapping
from enum import IntEnum

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2.config import Kind, Verb
from jaxenv.games.sc2.config.functions import Command
from jaxenv.games.sc2.rules import sight
from jaxenv.games.sc2.rules.commands import GROUND
from jaxenv.games.sc2.state import SC2State, sides, widened
from jaxenv.games.sc2.state.geometry import only_least
from jaxenv.games.sc2.state.views import View
from jaxenv.kit import take

# The values of PySC2's arguments, in the order of `interface.CHOICES`.
_Point = IntEnum("_Point", "SELECT TOGGLE SELECT_ALL_TYPE ADD_ALL_TYPE", start=0)
_Group = IntEnum("_Group", "RECALL SET APPEND SET_AND_STEAL APPEND_AND_STEAL", start=0)


def idle_workers(state: SC2State) -> jax.Array:
    """`bool[unit]`. The player's SCVs that have no order."""
    is_idle = state.movers.order.verb[: state.scenario.own] == Verb.IDLE
    return (state.units.kind == Kind.SCV) & widened(is_idle, state.scenario.size)


def clicked(state: SC2State, screen: View, column: jax.Array, row: jax.Array) -> jax.Array:
    """The index of the unit under a pixel, or `GROUND`. A mover whose centre is there comes first."""
    index = np.arange(state.scenario.size)
    can_be_clicked = index < state.scenario.sites.stop
    under = sight.visible(state) & screen.discs(state.units).cover(column, row) & can_be_clicked
    centre_column, centre_row = screen.pixel(state.units.x, state.units.y)
    centred = (centre_column == column) & (centre_row == row) & (index < state.scenario.movers)
    return jnp.where(under.any(), only_least(under, ~centred).argmax().astype(jnp.int32), GROUND)


@jax.named_scope("selection")
def select(
    state: SC2State,
    screen: View,
    command: jax.Array,
    arguments: Mapping[str, jax.Array],
    under_mouse: jax.Array,
) -> SC2State:
    """Carry out `command` if it is one of the `select_*` functions. One that finds nothing changes nothing.

    Args:
        state: The state before the action.
        screen: The view in which the mouse points.
        command: `int32[]`. A `Command`.
        arguments: The values of each of PySC2's arguments, as `int32[value]`.
        under_mouse: `int32[]`. What `clicked` gives for the argument `screen`.
    """
    units = state.units
    adds = arguments["select_add"][0] == 1
    group_act = arguments["control_group_act"][0]
    group_bit = 1 << arguments["control_group_id"][0]
    recalled = ((units.groups & group_bit) != 0) & (group_act == _Group.RECALL)
    outcomes = {
        Command.SELECT_POINT: _by_point(state, screen, arguments["select_point_act"][0], under_mouse),
        Command.SELECT_RECT: _by_rectangle(state, screen, arguments["screen"], arguments["screen2"], adds),
        Command.SELECT_CONTROL_GROUP: _with_found(state, recalled, jnp.bool_(False)),
        Command.SELECT_UNIT: _by_panel(
            state, arguments["select_unit_act"][0], arguments["select_unit_id"][0]
        ),
        Command.SELECT_IDLE_WORKER: _by_idle_workers(state, arguments["select_worker"][0]),
        Command.SELECT_ARMY: _with_found(state, sides.army(state), adds),
    }
    selected = units.selected
    for each, outcome in outcomes.items():
        selected = jnp.where(command == each, outcome, selected)
    stores = (
        (command == Command.SELECT_CONTROL_GROUP) & (group_act > _Group.RECALL) & _own_selected(state).any()
    )
    groups = jnp.where(stores, _stored_groups(state, group_act, group_bit), units.groups)
    return state.replace(units=units._replace(selected=selected, groups=groups))


def _own_selected(state: SC2State) -> jax.Array:
    return state.units.selected & sides.owned(state)


def _with_found(state: SC2State, found: jax.Array, adds: jax.Array) -> jax.Array:
    """The selection once `found` has replaced it, or has joined its own units if the function `adds`."""
    return jnp.where(found.any(), found | (_own_selected(state) & adds), state.units.selected)


def _by_point(state: SC2State, screen: View, act: jax.Array, under_mouse: jax.Array) -> jax.Array:
    """The selection after a click."""
    units = state.units
    own = sides.owned(state)
    hit = np.arange(state.scenario.size) == under_mouse
    on_screen = screen.discs(units).touch(0, screen.width - 1, 0, screen.height - 1)
    alike = own & on_screen & (units.kind == take(units.kind, under_mouse)) & hit.any()
    return jnp.select(
        [act == _Point.SELECT, act == _Point.TOGGLE],
        [_with_found(state, hit, jnp.bool_(False)), _own_selected(state) ^ (hit & own)],
        _with_found(state, alike, act == _Point.ADD_ALL_TYPE),
    )


def _by_rectangle(
    state: SC2State, screen: View, start: jax.Array, end: jax.Array, adds: jax.Array
) -> jax.Array:
    """The selection after a drag between two pixels. It takes buildings only if it finds nothing else."""
    corners = jnp.stack([start, end])
    left, top = corners.min(axis=0)
    right, bottom = corners.max(axis=0)
    boxed = sides.owned(state) & screen.discs(state.units).touch(left, right, top, bottom)
    walkers = boxed & (np.arange(state.scenario.size) < state.scenario.own)
    return _with_found(state, jnp.where(walkers.any(), walkers, boxed), adds)


def _by_panel(state: SC2State, act: jax.Array, place: jax.Array) -> jax.Array:
    """The selection after a click on the unit at `place` among the selected ones."""
    units = state.units
    # The values are select, deselect, select_all_type and deselect_all_type.
    whole_type = act >= 2
    keeps = act % 2 == 0
    hit = units.selected & (jnp.cumsum(units.selected) - 1 == place)
    named = jnp.where(whole_type, units.selected & (units.kind == units.kind[hit.argmax()]), hit)
    return jnp.where(hit.any(), jnp.where(keeps, named, units.selected & ~named), units.selected)


def _by_idle_workers(state: SC2State, act: jax.Array) -> jax.Array:
    """The selection after the button for idle workers, which takes all of them or each in turn."""
    # The values are select, add, select_all and add_all.
    takes_all = act >= 2
    adds = act % 2 == 1
    index = np.arange(state.scenario.size)
    idle = idle_workers(state)
    after_selected = index > jnp.where(state.units.selected & idle, index, -1).max()
    return _with_found(state, jnp.where(takes_all, idle, only_least(idle, ~after_selected)), adds)


def _stored_groups(state: SC2State, act: jax.Array, group_bit: jax.Array) -> jax.Array:
    """`units.groups` with the selection stored in one group. To steal takes it out of all the others."""
    groups = state.units.groups
    replaces = (act == _Group.SET) | (act == _Group.SET_AND_STEAL)
    steals = act >= _Group.SET_AND_STEAL
    groups = jnp.where(replaces, groups & ~group_bit, groups)
    return jnp.where(_own_selected(state), jnp.where(steals, group_bit, groups | group_bit), groups)
