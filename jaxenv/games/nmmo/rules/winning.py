"""Seizing tiles, and who wins a mini-game."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config.constants import NOBODY
from jaxenv.games.nmmo.config.numbers import NMMOParams
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.state import NMMOState
from jaxenv.games.nmmo.state.tasks import Seizures


def no_seizures(game: Options) -> Seizures:
    """Nobody holds any target yet."""
    count = len(game.seize_targets)
    return Seizures(holder=jnp.full(count, NOBODY, jnp.int32), since=jnp.zeros(count, jnp.int32))


def seize(game: Options, state: NMMOState) -> NMMOState:
    """A player who stands alone on a target takes it, unless those who share its task hold it already."""
    assert state.seizures is not None
    entities, holder = state.entities, state.seizures.holder
    row, col = np.array(game.seize_places, np.int32).T[..., None]
    stands = entities.alive & (entities.row == row) & (entities.col == col)  # [target, entity]
    player = stands.argmax(axis=1).astype(jnp.int32)
    is_alone = (stands.sum(axis=1) == 1) & (player < game.players)
    is_ally = (holder != NOBODY) & (holder // game.team_size == player // game.team_size)
    if state.tasks is not None:
        is_ally &= state.tasks.task.is_teams[holder]
    takes = is_alone & (holder != player) & ~is_ally
    since = jnp.where(takes, state.steps, state.seizures.since)
    return state.replace(seizures=Seizures(jnp.where(takes, player, holder), since))


def winners(game: Options, state: NMMOState, params: NMMOParams) -> jax.Array:
    """`bool[player]`: who has won by `win_by`, whether alive or not. It is all false while nobody has."""
    assert state.tasks is not None
    team = np.arange(game.players) // game.team_size
    completed = state.tasks.completed
    team_lives = state.players.alive.reshape(game.num_teams, game.team_size).any(axis=1)
    is_last_team = (team_lives & (team_lives.sum() == 1))[team]
    if game.win_by == "hill":
        assert state.seizures is not None
        holds = (state.seizures.holder[:, None] // game.team_size == team).any(axis=0)
        by_default = holds & (is_last_team | (state.steps >= params.max_steps))
        won = jnp.where(completed.any(), completed, by_default)
    elif game.win_by == "last_team":
        won = jnp.where(is_last_team.any(), is_last_team, completed)
    else:
        won = completed
    return won & (state.steps >= params.earliest_win)


def is_decided(state: NMMOState) -> jax.Array:
    """`bool[]`: somebody has won, or only scouts are left."""
    decided = jnp.bool_(False) if state.winners is None else state.winners.any()
    if state.status is None:
        return decided
    return decided | ~(state.players.alive & ~state.status.is_scout).any()
