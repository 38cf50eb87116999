"""A small observation for training: the same rows, with places relative to the player and no ids."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config.constants import NOBODY, UNWALKABLE
from jaxenv.games.nmmo.config.numbers import NMMOParams
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import Item, Kind, Material, Skill, Style
from jaxenv.games.nmmo.observation.observers import Audience, Observers, Tables
from jaxenv.games.nmmo.observation.packing import PackedItems, as_table, table_spec
from jaxenv.games.nmmo.state import Items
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

_LONG_AGO = 16  # the ticks at which "since_combat" stops counting

# The materials that each plane of the expanded tiles marks.
_PLANES = (UNWALKABLE, [Material.WATER], [Material.FOLIAGE])
_GOODS = ([Material.FISH], [Material.HERB], [Material.ORE], [Material.TREE], [Material.CRYSTAL])


def compact_spec(game: Options) -> dict[str, Box]:
    """The spec of one player's observation. A system that is off has no table."""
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


@jax.named_scope("observation")
def observe_compact(audience: Audience, params: NMMOParams) -> Tables:
    """The observation of a batch of worlds."""
    game, worlds = audience.game, audience.worlds
    entities = worlds.entities
    packed = worlds.items and PackedItems.of(worlds.items)

    def look(observers: Observers) -> Tables:
        me = jax.tree.map(lambda leaf: leaf[observers.world, ..., observers.player], worlds.players)
        view = observers.own(worlds.view).astype(jnp.int32)

        def of_rows(column: jax.Array) -> jax.Array:
            return take_in_worlds(column, observers.world[:, None], view)

        is_teammate = view // game.team_size == observers.player[:, None] // game.team_size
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
            "Tile": observers.windows(),
            "Entity": as_table([jnp.where(view == NOBODY, 0, column) for column in others]),
            **observers.task(params),
        }
        if game.observe_fog:
            seen["Fog"] = observers.fog(params).astype(jnp.int16).reshape(seen["Tile"].shape)
        if packed:
            seen["Inventory"] = _item_table(packed.at(observers.world, observers.carried(packed)))
        return seen

    seen = audience.tables(look)
    if packed and worlds.market is not None:
        listed = packed.at(jnp.arange(len(worlds.steps), dtype=jnp.int32), worlds.market)
        seen["Market"] = audience.shared(_item_table(listed))
    return seen


def expanded(game: Options, obs: Tables) -> Tables:
    """Floats of the order of 1: planes for the tiles, and rows in which padding stays zero."""
    own = obs["Self"].astype(jnp.float32)
    place = (own[..., :2] - game.map_size // 2) / (game.map_center // 2)
    # Each column is divided by a value that is large for it.
    typical = [1024, _LONG_AGO, 25, game.max_health, *[game.max_resource] * 2, 25, *[10] * len(Skill)]
    planes = (*_PLANES, *(_GOODS if game.has("profession") else ()))
    # Each plane is a set of materials as the bits of a word, so that a shift tests a tile.
    bits = np.array([sum(1 << material for material in plane) for plane in planes], np.int32)
    of_others = [game.vision, game.vision, 1, game.max_health, 25, game.tokens, *[10] * len(Style)]
    floats: Tables = {
        "Self": jnp.concatenate([place, own[..., 2:] / np.array(typical, np.float32)], axis=-1),
        "Tile": ((jnp.asarray(bits) >> obs["Tile"].astype(jnp.int32)[..., None]) & 1).astype(jnp.float32),
        "Entity": _with_first_one_hot(obs["Entity"], range(1, RIVAL + 1), of_others),
    }
    floats |= {name: obs[name].astype(jnp.float32) for name in ("Task", "TaskProgress") if name in obs}
    if "Fog" in obs:
        floats["Fog"] = jnp.clip(obs["Fog"].astype(jnp.float32)[..., None] / 8, -1, 1)
    for name in {"Inventory", "Market"} & obs.keys():
        floats[name] = _with_first_one_hot(obs[name], list(Item)[1:], [10, 25, 1, 25])
    return floats


def _item_table(items: Items) -> jax.Array:
    return as_table([items.type, items.level, items.quantity, items.equipped, items.price])


def _with_first_one_hot(table: jax.Array, values: Sequence[int], typical: list[int]) -> jax.Array:
    """The first column one-hot over `values`, and the others divided by `typical` and capped at 4."""
    choice = table[..., :1] == np.array(values, np.int16)
    return jnp.concatenate(
        [choice, jnp.minimum(table[..., 1:] / np.array(typical, np.float32), 4)], axis=-1, dtype=jnp.float32
    )
