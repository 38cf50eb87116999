"""The original's observation: tables of int16, with its names and columns."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike

from jaxenv.games.nmmo.config.constants import COMMUNICATION_ROWS, MAX_LEVEL, MAX_VALUE, NOBODY
from jaxenv.games.nmmo.config.numbers import NMMOParams
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import (
    COMMUNICATION_COLUMNS,
    ENTITY_COLUMNS,
    ITEM_COLUMNS,
    TILE_COLUMNS,
    Item,
    Material,
    Skill,
    Style,
)
from jaxenv.games.nmmo.observation.observers import (
    Audience,
    Observers,
    Tables,
    window_offsets,
)
from jaxenv.games.nmmo.observation.packing import PackedItems, as_table, table_spec
from jaxenv.games.nmmo.rules import inventory
from jaxenv.games.nmmo.rules.views import for_market_rows
from jaxenv.games.nmmo.state import Entities, Items, NMMOState
from jaxenv.games.nmmo.state.geometry import take_in_worlds
from jaxenv.kit import materialize, take
from jaxenv.specs import Box

_LEVELS = MAX_LEVEL + 1


def entity_table(state: NMMOState) -> jax.Array:
    """`int16[..., entity, column]`: the ENTITY_COLUMNS of every entity, the dead included."""

    def columns_of(entities: Entities, frozen_for: jax.Array | None) -> jax.Array:
        # The columns before the skills are the fields in their order, with "freeze".
        columns = list(entities[: Entities._fields.index("level")])
        columns.insert(
            ENTITY_COLUMNS.index("freeze"), jnp.zeros_like(entities.id) if frozen_for is None else frozen_for
        )
        columns += [each[..., skill, :] for skill in Skill for each in (entities.level, entities.experience)]
        return jnp.stack(
            [jnp.clip(each, -MAX_VALUE, MAX_VALUE).astype(jnp.int16) for each in columns], axis=-2
        )

    groups = [columns_of(state.players, None if state.status is None else state.status.frozen_for)]
    if state.npcs is not None:
        groups.append(columns_of(state.npcs, None))
    # Stacked along the entities, where the copies are long, and only then transposed.
    return materialize(jnp.concatenate(groups, axis=-1)).swapaxes(-1, -2)


def tables_spec(game: Options) -> dict[str, Box]:
    """The spec of one player's observation. A system that is off has no table."""
    spec = {
        "CurrentTick": table_spec(shared=True),
        "AgentId": table_spec(),
        "Tile": table_spec((2 * game.vision + 1) ** 2, len(TILE_COLUMNS) + game.observe_fog),
        "Entity": table_spec(game.entity_rows, len(ENTITY_COLUMNS)),
    }
    if game.has("item"):
        spec["Inventory"] = table_spec(game.inventory_size, len(ITEM_COLUMNS))
    if game.has("exchange"):
        spec["Market"] = table_spec(game.market_rows, len(ITEM_COLUMNS), shared=True)
    if game.has("communication"):
        spec["Communication"] = table_spec(
            max(COMMUNICATION_ROWS, game.team_size), len(COMMUNICATION_COLUMNS)
        )
    return spec


@jax.named_scope("observation")
def observe_tables(audience: Audience, params: NMMOParams) -> Tables:
    """The observation of a batch of worlds."""
    game, worlds = audience.game, audience.worlds
    entities = materialize(entity_table(worlds))
    spec = tables_spec(game)
    packed = worlds.items and PackedItems.of(worlds.items)
    templates = _item_templates(params)

    def rows_of(world: jax.Array, entity: jax.Array) -> jax.Array:
        # Most rows are NOBODY's, and a CPU fills those with zeros sooner than it would copy a blank entity.
        is_somebody = (entity != NOBODY)[..., None]
        return jnp.where(is_somebody, take_in_worlds(entities, world[:, None], entity), 0)

    def look(observers: Observers) -> Tables:
        seen = {"Tile": _tile_table(observers, params), **observers.task(params)}
        if packed:
            carried = observers.carried(packed)
            seen["Inventory"] = _item_table(game, templates, packed.at(observers.world, carried), carried)
        if game.has("communication"):
            columns = np.array([ENTITY_COLUMNS.index(name) for name in COMMUNICATION_COLUMNS])
            team = rows_of(observers.world, observers.living_teammates())[..., columns]
            spare = spec["Communication"].shape[0] - game.team_size
            seen["Communication"] = jnp.pad(team, ((0, 0), (0, spare), (0, 0)))
        return seen

    def first_listings(count: int) -> jax.Array:
        assert packed is not None
        assert worlds.market is not None
        rows = worlds.market[:, :count]
        table = _item_table(game, templates, packed.at(jnp.arange(len(rows), dtype=jnp.int32), rows), rows)
        return jnp.pad(table, ((0, 0), (0, game.market_rows - count), (0, 0)))

    seen = audience.tables(look) | {
        "Entity": audience.entity_table(rows_of),
        "CurrentTick": audience.shared(worlds.steps).astype(jnp.int16),
        "AgentId": audience.own(worlds.players.id).astype(jnp.int16),
    }
    if worlds.market is not None:
        listings = (worlds.market != NOBODY).any(axis=0).sum()
        seen["Market"] = audience.shared(for_market_rows(game, listings, first_listings))
    return seen


def global_spec(game: Options) -> dict[str, Box]:
    """The spec of `global_observation`."""
    entities = game.players + (game.npcs if game.has("npc") else 0)
    return {
        "Map": Box(0, max(Material), (game.map_size,) * 2, np.int8, shared=True),
        "Entities": table_spec(entities, len(ENTITY_COLUMNS), shared=True),
    }


def global_observation(state: NMMOState) -> Tables:
    """The whole map, and a row for every player and NPC, in which the dead are zeros."""
    return {"Map": state.tiles, "Entities": jnp.where(state.entities.alive[:, None], entity_table(state), 0)}


def row_of(table: ArrayLike, wanted_id: ArrayLike) -> jax.Array:
    """The row of a table that has an id, or else the number of rows, which as an action does nothing.

    Args:
      table: An Entity, Inventory or Market table, `[..., row, column]`.
      wanted_id: The id to look for in each table, `[...]`.
    """
    ids = jnp.asarray(table)[..., 0]
    found = (ids == jnp.asarray(wanted_id)[..., None]) & (ids != 0)
    return jnp.where(found.any(axis=-1), found.argmax(axis=-1), ids.shape[-1]).astype(jnp.int32)


def _tile_table(observers: Observers, params: NMMOParams) -> jax.Array:
    players = observers.worlds.players
    down, right = window_offsets(observers.game)
    row, col = (observers.own(each)[:, None] for each in (players.row, players.col))
    columns = [row + down, col + right, observers.windows().reshape(len(row), -1)]
    return as_table(columns + ([observers.fog(params)] if observers.game.observe_fog else []))


def _item_templates(params: NMMOParams) -> jax.Array:
    """`int16[type * _LEVELS + level, column]`: the columns that follow from an item's type and level."""
    item, level = np.divmod(np.arange((max(Item) + 1) * _LEVELS, dtype=np.int32), _LEVELS)
    attacks = [(item == Item.SPEAR + style) | (item == Item.WHETSTONE + style) for style in Style]
    protects = inventory.is_armor(item) | inventory.is_tool(item)
    applies = np.stack([*attacks, *[protects] * len(Style), item == Item.POTION, item == Item.RATION], axis=1)
    plain = np.zeros((len(item), len(ITEM_COLUMNS)), np.int16)
    plain[:, ITEM_COLUMNS.index("type_id")] = item
    plain[:, ITEM_COLUMNS.index("level")] = level
    shows_strength = np.zeros(plain.shape, bool)
    shows_strength[:, ITEM_COLUMNS.index("melee_attack") : ITEM_COLUMNS.index("equipped")] = applies
    strength = inventory.strength(jnp.asarray(item), jnp.asarray(level), params).astype(jnp.int16)
    return jnp.where(shows_strength, strength[:, None], plain)


def _item_table(game: Options, templates: jax.Array, item: Items, index: jax.Array) -> jax.Array:
    """The ITEM_COLUMNS of each `item`, whose id and owner follow from its `index` in the flattened items."""
    own = {
        "id": index + 1,
        "owner_id": jnp.where(index == NOBODY, 0, lax.rem(index, np.int32(game.players)) + 1),
        "quantity": jnp.minimum(item.quantity, MAX_VALUE),
        "equipped": item.equipped,
        "listed_price": item.price,
    }
    table = take(templates, item.type * _LEVELS + item.level)
    for name, value in own.items():
        table = jnp.where(np.equal(ITEM_COLUMNS, name), value.astype(jnp.int16)[..., None], table)
    return table
