"""Whose each unit is, and the state as the second player has it.

The rules for actions and observations are written for the player whose units are in the first rows. The
second player gets a copy of the state in which the two have changed places.
"""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2.config import STATS, Alliance, Kind
from jaxenv.games.sc2.config.enums import ARMY
from jaxenv.games.sc2.state.arrays import is_any
from jaxenv.games.sc2.state.episode import Rival, SC2State
from jaxenv.kit import trees


def alliance(state: SC2State) -> jax.Array:
    """`int32[unit]`. Each unit's `Alliance`."""
    layout, kind = state.scenario, state.units.kind
    by_kind = state.stat(STATS.alliance, kind)
    if state.script is None:
        return by_kind
    rows = np.arange(layout.size)
    by_row = np.where(rows < layout.own, Alliance.SELF, Alliance.ENEMY).astype(np.int32)
    return jnp.where((kind != Kind.NONE) & (rows < layout.movers), by_row, by_kind)


def owned(state: SC2State) -> jax.Array:
    """`bool[unit]`. The player's units and buildings."""
    return alliance(state) == Alliance.SELF


def army(state: SC2State) -> jax.Array:
    """`bool[unit]`. The player's units that are no workers."""
    return is_any(state.units.kind, *ARMY) & (np.arange(state.scenario.size) < state.scenario.own)


def kills(state: SC2State) -> jax.Array:
    """`int32[Kind]`. The enemies that have died."""
    ledger = state.ledger
    return ledger.lost * (STATS.alliance == Alliance.ENEMY) if ledger.killed is None else ledger.killed


def losses(state: SC2State) -> jax.Array:
    """`int32[Kind]`. The player's units and buildings that have died."""
    return state.ledger.lost - kills(state)


def scores(state: SC2State) -> jax.Array:
    """`int32[player]`. Every player's score."""
    return jnp.stack([state.ledger.score] if state.rival is None else [state.ledger.score, state.rival.score])


def seat(state: SC2State) -> jax.Array | int:
    """Which player the state is seen by: 0 or 1."""
    return 0 if state.is_swapped is None else state.is_swapped.astype(jnp.int32)


def seen_by(state: SC2State, player: jax.Array | int) -> SC2State:
    """The state with that player's units in the first rows, and its selection, camera, fog and score."""
    if state.rival is None or (isinstance(player, int) and player == 0):
        return state
    is_swapped = jnp.asarray(player == 1)
    return trees.select(is_swapped, _swapped(state), state).replace(is_swapped=is_swapped)


def restored(seen: SC2State) -> SC2State:
    """The inverse of `seen_by`."""
    if seen.is_swapped is None:
        return seen
    state = seen.replace(is_swapped=None)
    return trees.select(seen.is_swapped, _swapped(state), state)


def _swapped(state: SC2State) -> SC2State:
    """The two players change places. Tags stay as they are, so both know a unit by the same one."""
    assert state.rival is not None
    layout, units, ledger, rival = state.scenario, state.units, state.ledger, state.rival

    def across(field: jax.Array) -> jax.Array:
        first, second, rest = jnp.split(field, [layout.own, layout.movers], axis=-1)
        return jnp.concatenate([second, first, rest], axis=-1)

    return state.replace(
        units=jax.tree.map(across, units._replace(selected=rival.selected, groups=rival.groups)),
        movers=jax.tree.map(across, state.movers),
        backlog=jax.tree.map(across, state.backlog),
        camera=rival.camera,
        explored=rival.explored,
        ledger=ledger._replace(
            score=rival.score, killed=losses(state), dealt=ledger.taken, taken=ledger.dealt
        ),
        rival=Rival(across(units.selected), across(units.groups), state.camera, state.explored, ledger.score),
    )
