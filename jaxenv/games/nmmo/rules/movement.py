"""Moves."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.rules.turns import Round, in_turn
from jaxenv.games.nmmo.state import NMMOState
from jaxenv.games.nmmo.state.geometry import distance, is_walkable, offsets_of
from jaxenv.kit import take


def move(game: Options, state: NMMOState, direction: jax.Array, blocks: jax.Array) -> NMMOState:
    """`direction` is `[entity]`. `blocks` marks who was alive before the step: a body lies until its end."""
    entities, size, players = state.entities, game.map_size, game.players
    down, right = offsets_of(direction)
    origin = entities.row * size + entities.col
    goal = origin + down * size + right
    moves = entities.alive & is_walkable(take(state.tiles.ravel(), goal))
    if game.exclusive_tiles:
        crowd = jnp.zeros(size * size, jnp.int16).at[origin].add(blocks.astype(jnp.int16))
        wants = (moves & (goal != origin))[:players]
        moves = moves.at[:players].set(_onto_free_tiles(crowd, origin[:players], goal[:players], wants))
    entities = entities._replace(row=entities.row + moves * down, col=entities.col + moves * right)

    progress = game.map_center // 2 - distance(entities.row, entities.col, size // 2, size // 2)[:players]
    nearer = moves[:players] & (progress > state.progress)
    state = state.with_entities(entities).replace(progress=jnp.where(nearer, progress, state.progress))
    return state.counting(go_farthest=nearer)


def _onto_free_tiles(crowd: jax.Array, origin: jax.Array, goal: jax.Array, wants: jax.Array) -> jax.Array:
    def step(carry: Any, now: Round) -> Any:
        crowd, moved = carry
        moves = now.acts & (take(crowd, goal) == 0)
        change = moves.astype(crowd.dtype)
        return (crowd.at[origin].add(-change).at[goal].add(change), moved | moves), True

    turn = np.arange(len(wants), dtype=np.int32)
    return in_turn(wants, turn, goal, step, (crowd, jnp.zeros_like(wants)), origin, len(crowd), at_once=2)[1]
