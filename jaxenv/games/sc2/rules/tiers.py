"""Playing a batch's game loops on just the rows that each slot has used.

A map has room for the best published play, and most episodes use a small part of it. So a CPU sorts its
slots into *tiers* by the rows that they need, and plays each tier on states that are cut down to that size,
in chunks that fit its cache. The result is that of playing the whole state, as an accelerator does.

New units take the lowest free rows, so the rows that have never held one come last in their block. They all
go through the same changes. A cut state keeps one of them, which stands for the rest when it is widened
again. If a new unit takes that row, the result is dropped and the slot is played in the next tier.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2.config import Kind
from jaxenv.games.sc2.config.layout import Layout
from jaxenv.games.sc2.state import TAG_STEP, SC2State
from jaxenv.kit import Dice, across_slots, on_accelerator, trees, update_slots

Play: TypeAlias = Callable[[SC2State, Dice], SC2State]

_MOVERS_OF_TIERS = (16, 32, 64)
_MOST_TIERS = 2  # as each one is compiled
_FEWEST_OWN = 12  # the rows for own units in a tier
_FEW_BUILDINGS = 4
_FEWEST_SLOTS = 16  # a smaller batch would spend longer compiling its tiers than they save
_ROWS_IN_CHUNK = 2048  # of movers, in all the slots that are played at once


class _Slots(NamedTuple):
    """Some slots of a batch, on their way through the tiers."""

    state: SC2State  # [env]; without the backlog, which the game loops only read
    is_played: jax.Array  # bool[env]


def on_rows_in_use(play: Play, state: SC2State, dice: Dice) -> SC2State:
    """`play(state, dice)`, which must not change the backlog. Under `vmap`, a CPU skips the unused rows."""
    if on_accelerator() or not tiers_of(state.scenario):
        return play(state, dice)
    played = across_slots(lambda own, _: _play_batch(play, *own), (state, dice), None)
    return played.replace(backlog=state.backlog)


def tiers_of(layout: Layout) -> list[Layout]:
    """The layouts of the cut states, from the smallest."""
    if layout.players > 1:  # both have as many rows, which a scenario sizes to its needs
        return []
    fewest = layout.enemies + _FEWEST_OWN
    # A tier must be worth compiling, which takes twice as long with an economy.
    most = layout.movers // (3 if layout.has_economy else 2)
    sizes = [movers for movers in _MOVERS_OF_TIERS if fewest <= movers <= most][-_MOST_TIERS:]
    # Plans that are given up use rows for buildings too, so only the smallest tier has fewer of those.
    few_buildings = min(layout.buildings, _FEW_BUILDINGS)
    return [
        layout.cut(
            movers - layout.enemies, few_buildings if movers == _MOVERS_OF_TIERS[0] else layout.buildings
        )
        for movers in sizes
    ]


def _play_batch(play: Play, states: SC2State, dice: Dice) -> SC2State:
    """The states, which are `[env]`, once they are played. They come without their backlogs."""
    size = len(states.loop)
    if size == 1:
        return trees.index(play(*trees.index((states, dice), 0)).replace(backlog=None), None)
    if size < _FEWEST_SLOTS:
        return jax.vmap(play)(states, dice).replace(backlog=None)

    def play_chunk(tier: Layout, chunk: _Slots, slots: jax.Array) -> _Slots:
        whole = chunk.state.replace(backlog=trees.index(states.backlog, slots))
        return jax.vmap(partial(_play_in_tier, play, tier))(whole, trees.index(dice, slots))

    batch = _Slots(states.replace(backlog=None), jnp.zeros(size, bool))
    for tier in [*tiers_of(states.scenario), states.scenario]:
        waiting = ~batch.is_played & jax.vmap(partial(_fits, tier))(states)
        batch = update_slots(waiting, partial(play_chunk, tier), batch, max(_ROWS_IN_CHUNK // tier.movers, 4))
    return batch.state


def _play_in_tier(play: Play, tier: Layout, state: SC2State, dice: Dice) -> _Slots:
    """One slot, which stays as it is if it outgrows the tier."""
    if tier.cut_from is None:
        return _Slots(play(state, dice).replace(backlog=None), jnp.bool_(True))
    played = play(_cut(state, tier), dice)
    still_fits = ~_is_used(played)[tier.own - 1]
    state = state.replace(backlog=None)
    return _Slots(trees.select(still_fits, _widened(played, state), state), still_fits)


def _is_used(state: SC2State) -> jax.Array:
    """`bool[unit]`. The rows that hold a unit or a plan for one, or ever have."""
    return (state.units.tag >= TAG_STEP) | (state.units.kind != Kind.NONE)


def _fits(tier: Layout, state: SC2State) -> jax.Array:
    """`bool[]`. Whether the tier keeps every row that is used, and one for own units that is not."""
    if tier.cut_from is None:
        return jnp.bool_(True)
    whole, used = tier.whole, _is_used(state)
    has_more_units = used[tier.own - 1 : whole.own].any()
    has_more_buildings = used[whole.movers + tier.buildings : whole.first_resource].any()
    return ~has_more_units & ~has_more_buildings


def _cut(state: SC2State, tier: Layout) -> SC2State:
    """The state without the last rows for own units and for buildings."""
    whole = tier.whole

    def of_movers(field: jax.Array) -> jax.Array:
        return jnp.concatenate([field[..., : tier.own], field[..., whole.own : whole.movers]], axis=-1)

    def of_sites(field: jax.Array) -> jax.Array:
        return jnp.concatenate([field[: tier.buildings], field[whole.buildings :]])

    def of_units(field: jax.Array) -> jax.Array:
        return jnp.concatenate([of_movers(field), of_sites(field[whole.movers :])])

    return state.replace(
        scenario=tier,
        units=jax.tree.map(of_units, state.units),
        movers=jax.tree.map(of_movers, state.movers),
        # Enemies never queue an order, so any columns will do for them, and a slice is the quickest.
        backlog=trees.index(state.backlog, np.s_[:, : tier.movers]),
        workers=jax.tree.map(of_movers, state.workers),
        sites=jax.tree.map(of_sites, state.sites),
    )


def _widened(played: SC2State, before: SC2State) -> SC2State:
    """The inverse of `_cut`, but for the backlog. No game loop changes an unused row for a building."""
    tier, whole = played.scenario, before.scenario

    def of_movers(field: jax.Array) -> jax.Array:
        unused = jnp.broadcast_to(field[tier.own - 1], whole.own - tier.own)
        return jnp.concatenate([field[: tier.own], unused, field[tier.own : tier.movers]])

    def of_sites(field: jax.Array, old: jax.Array) -> jax.Array:
        unused = old[tier.buildings : whole.buildings]
        return jnp.concatenate([field[: tier.buildings], unused, field[tier.buildings :]])

    def of_units(field: jax.Array, old: jax.Array) -> jax.Array:
        return jnp.concatenate([of_movers(field), of_sites(field[tier.movers :], old[whole.movers :])])

    units = jax.tree.map(of_units, played.units, before.units)
    # The tag of an unused row is its own number.
    tag = units.tag.at[tier.own : whole.own].set(before.units.tag[tier.own : whole.own])
    return played.replace(
        scenario=whole,
        units=units._replace(tag=tag),
        movers=jax.tree.map(of_movers, played.movers),
        backlog=None,
        workers=jax.tree.map(of_movers, played.workers),
        sites=jax.tree.map(of_sites, played.sites, before.sites),
    )
