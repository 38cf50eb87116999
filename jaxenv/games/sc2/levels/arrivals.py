"""How a scenario begins, and how its waves arrive."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2.config import LOOPS_PER_SECOND, STATS, Kind, Verb, constants
from jaxenv.games.sc2.config.layout import Layout
from jaxenv.games.sc2.levels.empty import at_rest, empty_state
from jaxenv.games.sc2.state import Order, Rival, SC2State, count, orders, replaced
from jaxenv.games.sc2.state.geometry import clamped
from jaxenv.games.sc2.state.level import Block, Groups, Level, Script
from jaxenv.kit import Dice, take

_START = 0  # as the number of a wave
_SPACING = 1.0  # in a formation; the widest mover just fits


class _Newcomers(NamedTuple):
    """Who takes each row."""

    is_new: jax.Array  # bool[unit]; the rest means nothing in the other rows
    group: jax.Array  # int32[unit]
    place: jax.Array  # int32[unit]; among the units of its group
    draws: jax.Array  # float32[unit, 2]; from 0 to 1


@jax.named_scope("first_state")
def first_state(layout: Layout, level: Level, dice: Dice, max_orders: int) -> SC2State:
    """The start of an episode, in which each mover can queue `max_orders` orders."""
    state = empty_state(layout, level.cameras[0], max_orders).booked(minerals=level.minerals)
    script = Script(
        level=level,
        waves_done=jnp.int32(0),
        last_wave_at=jnp.int32(0),
        claims=jnp.zeros((layout.players, layout.pickups), bool),
        is_decided=jnp.bool_(False),
        outcome=jnp.zeros(layout.players, jnp.int32),
    )
    state = state.replace(script=script, ledger=state.ledger._replace(killed=state.ledger.lost))
    state, groups = _arrive(state, jnp.int32(_START), dice)
    units = state.units
    if state.sites is not None:
        kind = units.kind[layout.sites]
        sites = state.sites._replace(
            progress=state.stat(STATS.build_time, kind) * LOOPS_PER_SECOND,
            contents=jnp.where(kind == Kind.NONE, 0, groups.contents[layout.sites]),
            energy=replaced(kind == Kind.ORBITAL_COMMAND, constants.MULE_ENERGY, state.sites.energy),
        )
        state = state.replace(sites=sites)
    rows = np.arange(layout.size)
    selected = level.selected & (units.kind != Kind.NONE) & (rows < layout.movers)
    if layout.players > 1:
        rival = Rival(
            selected & (rows >= layout.own), units.groups, level.cameras[1], state.explored, jnp.int32(0)
        )
        state = state.replace(rival=rival)
    return state.replace(units=units._replace(selected=selected & (rows < layout.own)))


def with_wave(state: SC2State, wave: jax.Array, dice: Dice) -> SC2State:
    """The state with the units of a `wave`, which counts from 1. Those that find no free row overflow."""
    return _arrive(state, wave, dice)[0]


def _arrive(state: SC2State, wave: jax.Array, dice: Dice) -> tuple[SC2State, Groups]:
    """Also returns the group of each new unit, as `[unit]`."""
    assert state.script is not None
    layout, level = state.scenario, state.script.level
    numbers = jnp.where(level.groups.wave == wave, level.groups.number, 0)
    ends = np.cumsum([layout.own, layout.enemies, layout.buildings, layout.resources])
    blocks = [
        _newcomers(is_free, jnp.where(level.groups.block == block, numbers, 0), dice.fork(block))
        for block, is_free in zip(Block, jnp.split(state.units.kind == Kind.NONE, ends), strict=True)
        if len(is_free)
    ]
    new = _Newcomers._make(map(jnp.concatenate, zip(*blocks, strict=True)))
    groups = Groups._make(take(field, new.group) for field in level.groups)
    x, y = clamped(state.area, *_places(level, groups, new))
    state = state.replace(units=state.units.created(new.is_new, groups.kind, x, y))

    movers = slice(layout.movers)
    state = state.replace(
        workers=jax.tree.map(lambda field: replaced(new.is_new[movers], 0, field), state.workers)
    )
    state = at_rest(state, new.is_new[movers])
    # The radius of a packed group grows with the root of its size.
    slack = STATS.radius[Kind.MARINE] * jnp.sqrt(
        jnp.maximum(groups.number[movers] - 1, 0).astype(jnp.float32)
    )
    attack = Order(Verb.ATTACK, groups.destination[movers, 0], groups.destination[movers, 1], slack=slack)
    state = orders.begin(state, (new.is_new & groups.attacks)[movers], attack)
    return state.booked(overflow=numbers.sum() - count(new.is_new)), groups


def _newcomers(is_free: jax.Array, numbers: jax.Array, dice: Dice) -> _Newcomers:
    """Deal the free rows of one block, from the lowest, to groups with these `numbers` of units."""
    rank = jnp.cumsum(is_free, dtype=jnp.int32) - 1
    ends = jnp.cumsum(numbers, dtype=jnp.int32)
    group = (rank >= ends[:, None]).sum(axis=0, dtype=jnp.int32)
    return _Newcomers(
        is_new=is_free & (rank < ends[-1]),
        group=group,
        place=rank - take(ends - numbers, group),
        draws=take(
            dice.uniform("places", len(is_free), 2), rank
        ),  # by rank, so that no capacity changes them
    )


def _places(level: Level, groups: Groups, new: _Newcomers) -> tuple[jax.Array, jax.Array]:
    """The x and y of each new unit: at random in its group's rectangle, or in columns round its centre.

    A last column that is not full is the one further from the middle of the board. So two groups whose
    centres are mirror images stand as mirror images.
    """
    first, second = groups.corners[:, 0], groups.corners[:, 1]
    x, y = (first + new.draws * (second - first)).T
    per_column = jnp.maximum(groups.per_column, 1)
    column, in_column = jnp.divmod(new.place, per_column)
    last_column = (groups.number - 1) // per_column
    column_size = jnp.minimum(per_column, groups.number - column * per_column)
    outwards = jnp.where(x < level.width / 2, -1, 1)
    spacing = jnp.where(groups.per_column > 0, _SPACING, 0)
    dx = outwards * (column - last_column / 2)
    dy = in_column - (column_size - 1) / 2
    return x + spacing * dx, y + spacing * dy
