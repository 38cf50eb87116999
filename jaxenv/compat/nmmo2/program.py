"""The compiled half of the drop-in."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.core import keys
from jaxenv.games.nmmo import NMMO, NMMOParams, NMMOState
from jaxenv.games.nmmo.observation.tables import entity_table
from jaxenv.games.nmmo.rules.upkeep import upkeep
from jaxenv.kit import Dice, jit_with_env


class Frame(NamedTuple):
    """A state, and all that the Env shows of it."""

    state: NMMOState
    obs: Any
    action_mask: Any
    players: jax.Array  # int16[player, column]; the Entity table's rows, of the dead too
    reward: jax.Array  # float32[player]
    health_restore: jax.Array  # int32[player]


@jit_with_env(static_argnums=0)
def start(game: NMMO, raw_key: jax.Array, map_index: jax.Array, params: NMMOParams) -> Frame:
    """The first frame on a map, in which team `t` has the task `t` of `params`."""
    assert params.maps is not None
    state = game.begin(keys.typed(raw_key), params.maps.get(map_index), params)
    state = game.with_tasks(state, jnp.arange(game.num_teams), params)
    return _frame(game, state, jnp.zeros(game.players), jnp.zeros(game.players, jnp.int32), params)


@jit_with_env(static_argnums=0)
def step(game: NMMO, raw_key: jax.Array, state: NMMOState, action: Any, params: NMMOParams) -> Frame:
    """The next frame."""
    key = keys.typed(raw_key)
    after, feedback = game.advance(key, state, action, params)
    without_needs = dataclasses.replace(params, regen=0, starvation=0, dehydration=0)
    with_needs, otherwise = (
        upkeep(game, state, Dice.of(key), each).players.health for each in (params, without_needs)
    )
    return _frame(game, after, feedback.reward, with_needs - otherwise, params)


def _frame(game: NMMO, state: NMMOState, reward: jax.Array, restored: jax.Array, params: NMMOParams) -> Frame:
    obs = {name: table for name, table in game.observe(state, params).items() if not name.startswith("Task")}
    mask = jax.tree.map(lambda each: each.astype(jnp.int8), game.action_mask(state, params))
    if "Comm" in mask:  # the original has no token for silence
        mask["Comm"]["Token"] = mask["Comm"]["Token"][:, :-1]
    return Frame(state, obs, mask, entity_table(state)[: game.players], reward, restored)
