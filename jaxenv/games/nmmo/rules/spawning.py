"""The first state of an episode."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config.constants import NOBODY
from jaxenv.games.nmmo.config.numbers import NMMOParams
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import EVENTS
from jaxenv.games.nmmo.levels import Level, terrain
from jaxenv.games.nmmo.rules import births, inventory, respawning, tasks, waves, winning
from jaxenv.games.nmmo.rules.places import circle_of_teams, edge_ring
from jaxenv.games.nmmo.rules.step import no_deeds
from jaxenv.games.nmmo.rules.views import with_entities_in_sight
from jaxenv.games.nmmo.state import Entities, NMMOState
from jaxenv.kit import Dice


@jax.named_scope("start")
def first_state(game: Options, level: Level, dice: Dice, params: NMMOParams) -> NMMOState:
    """The world at tick 0: the finished map, the players on their spawn places, and the first NPCs."""
    task = level.task
    if level.tiles is None and params.maps is not None:
        level = params.maps.get(dice.below(params.maps.count, "map")).replace(spawns=level.spawns)
    _require_shape("tiles", level.tiles, (game.map_size, game.map_size))
    if level.spawns is not None:
        _require_shape("spawns", level.spawns, (game.players, 2))
    tiles = jnp.asarray(level.tiles).astype(jnp.int8)
    tiles = terrain.with_border(game, terrain.with_resources(game, tiles, dice) if level.is_bare else tiles)
    tiles = terrain.with_marks(game, tiles)
    spawns = _spawns(game, dice) if level.spawns is None else jnp.asarray(level.spawns).astype(jnp.int32)
    row, col = jnp.clip(spawns, game.map_border, game.map_border + game.map_center).T

    players = Entities.blank(game.players)
    zeros = jnp.zeros(game.players, jnp.int32)
    supplies = zeros + params.max_resource * game.has("resource")
    players = players._replace(
        id=jnp.arange(1, game.players + 1, dtype=jnp.int32),
        row=row,
        col=col,
        gold=zeros + params.start_gold * game.has("exchange"),
        health=zeros + params.max_health,
        food=supplies,
        water=supplies,
        level=players.level + game.has("progression"),
    )
    resilient = zeros > 0
    if count := round(game.resilient_share * game.players):
        resilient = jnp.argsort(dice.turns("resilient", game.players)) < count
    unset: Any = None  # until the entities are in place
    unborn, traits = births.no_npcs(game) if game.has("npc") else (None, None)
    state = NMMOState(
        tiles,
        players,
        npcs=unborn,
        traits=traits,
        npcs_born=jnp.int32(0),
        items=inventory.empty_items(game.inventory_size, game.players) if game.has("item") else None,
        resilient=resilient,
        progress=zeros,
        cause=zeros,
        events=dict.fromkeys(EVENTS, zeros),
        view=unset,
        within_reach=unset,
        market=jnp.full(game.market_rows, NOBODY, jnp.int32) if game.has("exchange") else None,
        deeds=no_deeds(game) if game.keep_deeds else None,
        seizures=winning.no_seizures(game) if game.seize_targets else None,
        winners=None if game.win_by == "nothing" else zeros > 0,
    )
    if game.has_status:
        state = respawning.first_status(game, state, dice)
    if game.npc_waves != "none":
        state = waves.first_wave(game, state, dice, params)
    elif game.has("npc"):
        state = births.refill(game, state, dice, params)
    if game.has_tasks:
        assert params.tasks is not None
        task = dice.below(len(params.tasks.weights), "task") if task is None else jnp.asarray(task)
        state = tasks.assigned(game, state, tasks.drawn_tasks(game, task, dice, params.tasks), params.tasks)
    state, _ = with_entities_in_sight(game, state, players.alive)
    return state


def _require_shape(name: str, values: Any, shape: tuple[int, int]) -> None:
    if jnp.shape(values) != shape:
        raise ValueError(f"The level's {name} must have shape {shape}, not {jnp.shape(values)}")


def _spawns(game: Options, dice: Dice) -> jax.Array:
    """`int32[player, 2]`, as the option `spawn` says."""
    side = game.map_center
    ring = edge_ring(game.map_border, game.map_center)
    team, member = np.divmod(np.arange(game.players), game.team_size)
    if game.spawn == "spaced":
        stretch = len(ring) / game.num_teams
        return jnp.asarray(ring[((team + 0.25 + 0.5 * member / game.team_size) * stretch).astype(int)])
    if game.spawn == "scattered":
        team = np.arange(game.players)
    elif game.spawn == "circle":
        ring = circle_of_teams(game.map_size, game.map_center, game.num_teams)
    elif game.team_size > 1:
        on_each_side = math.ceil(game.num_teams / 4)
        offsets = side * np.arange(1, on_each_side + 1) // (on_each_side + 1)
        ring = ring[(side * np.arange(4)[:, None] + offsets).ravel()]
    return jnp.asarray(ring)[jnp.argsort(dice.turns("spawn", len(ring)))[team % len(ring)]]
