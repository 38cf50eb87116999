"""Moves of one tile, by players and NPCs."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.rules.turns import Round, in_turn
from jaxenv.games.nmmo.state import NMMOState
from jaxenv.games.nmmo.state.geometry import distance, is_walkable, offsets_of
from jaxenv.kit import take


@jax.named_scope("move")
def move(game: Options, state: NMMOState, direction: jax.Array, blocks: jax.Array) -> NMMOState:
    """Move each entity in its `direction[entity]`, and note who has come nearer to the centre than before.

    `blocks` is `bool[entity]`: who fills its tile under `exclusive_tiles`. Those are all who were alive
    before the step, since a body lies until its end.
    """
    entities = state.entities
    size = game.map_size
    players = game.players
    down, right = offsets_of(direction)
    origin = entities.row * size + entities.col
    goal = origin + down * size + right
    moves = entities.alive & is_walkable(take(state.tiles.ravel(), goal))
    if state.status is not None:  # even staying would count as coming nearer
        moves = moves.at[:players].set(moves[:players] & (state.status.frozen_for == 0))
    if game.exclusive_tiles:
        crowd = jnp.zeros(size * size, jnp.int16).at[origin].add(blocks.astype(jnp.int16))
        wants = (moves & (goal != origin))[:players]
        moves = moves.at[:players].set(_onto_free_tiles(crowd, origin[:players], goal[:players], wants))
    entities = entities._replace(row=entities.row + moves * down, col=entities.col + moves * right)

    progress = game.map_center // 2 - distance(entities.row, entities.col, size // 2, size // 2)[:players]
    nearer = moves[:players] & (progress > state.progress)
    state = state.with_entities(entities).replace(progress=jnp.where(nearer, progress, state.progress))
    return state.counting(go_farthest=nearer)


class _Traffic(NamedTuple):
    crowd: jax.Array  # int16[cell]; the entities on each tile of the flattened map
    moved: jax.Array  # bool[player]


def _onto_free_tiles(crowd: jax.Array, origin: jax.Array, goal: jax.Array, wants: jax.Array) -> jax.Array:
    """`bool[player]`: who finds its `goal` cell empty, when the players move in order."""

    def step(traffic: _Traffic, now: Round) -> tuple[_Traffic, bool]:
        moves = now.acts & (take(traffic.crowd, goal) == 0)
        change = moves.astype(traffic.crowd.dtype)
        crowd = traffic.crowd.at[origin].add(-change).at[goal].add(change)
        return _Traffic(crowd, traffic.moved | moves), True

    turn = np.arange(len(wants), dtype=np.int32)
    start = _Traffic(crowd, moved=jnp.zeros_like(wants))
    return in_turn(wants, turn, goal, step, start, origin=origin, num_objects=len(crowd), at_once=2).moved
