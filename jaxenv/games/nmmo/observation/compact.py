"""A small observation for training: the same rows, with places relative to the player and no ids."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config import NOBODY, UNWALKABLE, Item, Kind, Material, Skill, Style
from jaxenv.games.nmmo.config.options import NMMOParams, Options
from jaxenv.games.nmmo.observation import Last, Seers, Shelves, Tables, as_table, for_all_who_see, table_spec
from jaxenv.games.nmmo.state import Items, NMMOState
from jaxenv.games.nmmo.state.geometry import take_in_worlds
from jaxenv.specs import Box

SELF_COLUMNS = (
    *("row", "col", "time_alive", "since_combat", "damage", "health", "food", "water", "gold"),
    *(f"{skill.name.lower()}_level" for skill in Skill),
)
ENTITY_COLUMNS = (
    *("relation", "down", "right", "is_attacker", "health", "item_level", "message"),
    *(f"{style.name.lower()}_level" for style in Style),
)
ITEM_COLUMNS = ("type_id", "level", "quantity", "equipped", "listed_price")

# A relation is 0 in padding, an NPC's Kind, or one of these.
TEAMMATE, RIVAL = max(Kind) + 1, max(Kind) + 2

_LONG_AGO = 16
_PLANES = (UNWALKABLE, [Material.WATER], [Material.FOLIAGE])
_GOODS = ([Material.FISH], [Material.HERB], [Material.ORE], [Material.TREE], [Material.CRYSTAL])


def compact_spec(game: Options) -> dict[str, Box]:
    window = (2 * game.vision + 1,) * 2
    spec = {
        "Self": table_spec(len(SELF_COLUMNS)),
        "Tile": Box(0, max(Material), window, np.int8, packed=True),
        "Entity": table_spec(game.entity_rows, len(ENTITY_COLUMNS)),
    }
    if game.observe_fog:
        spec["Fog"] = table_spec(*window)
    if game.has("item"):
        spec["Inventory"] = table_spec(game.inventory_size, len(ITEM_COLUMNS))
    if game.has("exchange"):
        spec["Market"] = table_spec(game.market_rows, len(ITEM_COLUMNS), shared=True)
    return spec


def compact(game: Options, worlds: NMMOState, params: NMMOParams, last: Last | None = None) -> Tables:
    """For a batch of worlds."""
    players, entities, shelves = worlds.players, worlds.entities, worlds.items and Shelves.of(worlds.items)

    def look(seers: Seers) -> Tables:
        me = jax.tree.map(lambda leaf: leaf[seers.world, ..., seers.player], players)
        view = seers.own(worlds.view).astype(jnp.int32)

        def of_rows(column: jax.Array) -> jax.Array:
            return take_in_worlds(column, seers.world[:, None], view)

        is_teammate = view // game.team_size == seers.player[:, None] // game.team_size
        relation = jnp.where(
            view < game.players, jnp.where(is_teammate, TEAMMATE, RIVAL), of_rows(entities.kind)
        )
        others = [
            relation,
            of_rows(entities.row) - me.row[:, None],
            of_rows(entities.col) - me.col[:, None],
            of_rows(entities.id) == me.attacker_id[:, None],
            *map(of_rows, (entities.health, entities.item_level, entities.message)),
            *(of_rows(entities.level[:, style]) for style in Style),
        ]
        calm = jnp.where(me.latest_combat_tick > 0, me.time_alive - me.latest_combat_tick, _LONG_AGO)
        own = [me.row, me.col, me.time_alive, jnp.minimum(calm, _LONG_AGO), me.damage, me.health]
        seen = {
            "Self": as_table([*own, me.food, me.water, me.gold, *me.level.T]),
            "Tile": seers.windows(),
            "Entity": as_table([jnp.where(view == NOBODY, 0, column) for column in others]),
        }
        if game.observe_fog:
            seen["Fog"] = seers.fog(params).astype(jnp.int16).reshape(seen["Tile"].shape)
        if shelves:
            seen["Inventory"] = _item_table(shelves.at(seers.world, seers.carried(shelves)))
        return seen

    seen = for_all_who_see(game, worlds, look, last)
    if shelves and worlds.market is not None:
        seen["Market"] = _item_table(
            shelves.at(jnp.arange(len(worlds.steps), dtype=jnp.int32), worlds.market)
        )
    return seen


def expanded(game: Options, obs: Tables) -> Tables:
    """Floats of the order of 1: planes for the tiles, and rows in which padding stays zero."""
    own, others = obs["Self"].astype(jnp.float32), obs["Entity"]
    place = (own[..., :2] - game.map_size // 2) / (game.map_center // 2)
    typical = [1024, _LONG_AGO, 25, game.max_health, *[game.max_resource] * 2, 25, *[10] * len(Skill)]
    planes = (*_PLANES, *(_GOODS if game.has("profession") else ()))
    bits = np.array([sum(1 << material for material in plane) for plane in planes], np.int32)
    of_others = [game.vision, game.vision, 1, game.max_health, 25, game.tokens, *[10] * len(Style)]
    floats: Tables = {
        "Self": jnp.concatenate([place, own[..., 2:] / np.array(typical, np.float32)], axis=-1),
        "Tile": (jnp.asarray(bits) >> obs["Tile"].astype(jnp.int32)[..., None] & 1).astype(jnp.float32),
        "Entity": _with_first_as_choice(others, range(1, RIVAL + 1), of_others),
    }
    if "Fog" in obs:
        floats["Fog"] = jnp.clip(obs["Fog"].astype(jnp.float32)[..., None] / 8, -1, 1)
    for name in {"Inventory", "Market"} & obs.keys():
        floats[name] = _with_first_as_choice(obs[name], list(Item)[1:], [10, 25, 1, 25])
    return floats


def _item_table(items: Items) -> jax.Array:
    return as_table(list(items[:5]))


def _with_first_as_choice(table: jax.Array, values: Any, typical: list[int]) -> jax.Array:
    choice = table[..., :1] == np.array(values, np.int16)
    return jnp.concatenate(
        [choice, jnp.minimum(table[..., 1:] / np.array(typical, np.float32), 4)], axis=-1, dtype=jnp.float32
    )
