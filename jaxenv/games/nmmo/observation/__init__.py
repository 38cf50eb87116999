"""The original's tables. Only players who see are worked on, a few at a time, whichever world they are in."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.games.nmmo.config import (
    COMMUNICATION_COLUMNS,
    COMMUNICATION_ROWS,
    ENTITY_COLUMNS,
    ITEM_COLUMNS,
    MAX_LEVEL,
    MAX_VALUE,
    NOBODY,
    TILE_COLUMNS,
    Item,
    Material,
    Style,
)
from jaxenv.games.nmmo.config.options import NMMOParams, Options
from jaxenv.games.nmmo.rules import inventory
from jaxenv.games.nmmo.rules.fog import fog_depth
from jaxenv.games.nmmo.state import Entities, Items, NMMOState
from jaxenv.games.nmmo.state.geometry import take_in_worlds
from jaxenv.kit import materialize, materialize_on_cpu, take, trees, update_cheaply
from jaxenv.specs import Box

Tables: TypeAlias = dict[str, jax.Array]
Last: TypeAlias = tuple[NMMOState, Tables]  # earlier worlds, and their tables to write over

_CPU_CHUNK = 64
_LEVELS = MAX_LEVEL + 1


def table_spec(*shape: int, shared: bool = False) -> Box:
    return Box(-MAX_VALUE, MAX_VALUE, shape, np.int16, shared=shared)


def as_table(columns: list[Any]) -> jax.Array:
    """Values that do not fit an int16 are held at its limits."""
    narrow = [jnp.clip(jnp.int32(column), -MAX_VALUE, MAX_VALUE).astype(jnp.int16) for column in columns]
    return jnp.stack(jnp.broadcast_arrays(*narrow), axis=-1)


def entity_table(entities: Entities) -> jax.Array:
    """`[..., entity, column]`, the dead included."""
    skills = jnp.stack([entities.level, entities.experience], axis=-2)
    skills = skills.reshape(*skills.shape[:-3], -1, skills.shape[-1])
    plain = jnp.stack([*entities[:6], jnp.zeros_like(entities.id), *entities[6:14]], axis=-2)
    columns = jnp.clip(jnp.concatenate([plain, skills], axis=-2), -MAX_VALUE, MAX_VALUE).astype(jnp.int16)
    return materialize(columns).swapaxes(-1, -2)


class Shelves(NamedTuple):
    """The items of a batch of worlds, packed so that reading one takes two look-ups."""

    words: jax.Array  # int32[world, item]
    quantities: jax.Array
    filled: jax.Array  # uint32[world, player]; a bit for each slot

    @classmethod
    def of(cls, items: Items) -> Self:
        words = items.type | items.level << 8 | items.price << 16 | items.equipped.astype(jnp.int32) << 24
        words, filled = materialize((words, inventory.filled_bits(items)))
        return cls(words.reshape(len(words), -1), items.quantity.reshape(len(words), -1), filled)

    def at(self, world: jax.Array, index: jax.Array) -> Items:
        """`index` is `[len(world), row]`. NOBODY gives zeros."""
        word, quantity = materialize(
            [jnp.where(index == NOBODY, 0, take_in_worlds(each, world[:, None], index)) for each in self[:2]]
        )
        return Items(
            word & 255, word >> 8 & 255, quantity, word >> 24 > 0, word >> 16 & 255, jnp.zeros_like(word)
        )


class Seers(NamedTuple):
    """Some players of a batch of worlds."""

    game: Options
    worlds: NMMOState
    world: jax.Array  # int32[seer]
    player: jax.Array  # int32[seer]

    def own(self, values: jax.Array) -> jax.Array:
        """`[world, player, ...]` as `[seer, ...]`."""
        return take_in_worlds(values, self.world, self.player)

    def windows(self) -> jax.Array:
        """`int8[seer, row, col]`."""
        radius, players = self.game.vision, self.worlds.players

        def window(world: jax.Array, row: jax.Array, col: jax.Array) -> jax.Array:
            corner = world, row - radius, col - radius
            return lax.dynamic_slice(self.worlds.tiles, corner, (1, 2 * radius + 1, 2 * radius + 1))[0]

        return materialize_on_cpu(jax.vmap(window)(self.world, self.own(players.row), self.own(players.col)))

    def fog(self, params: NMMOParams) -> jax.Array:
        """`[seer, tile]`, rounded."""
        rows, cols = (self.own(each)[:, None] for each in (self.worlds.players.row, self.worlds.players.col))
        down, right = window_offsets(self.game)
        tick = self.worlds.steps[self.world][:, None]
        return jnp.round(fog_depth(self.game, params, tick, rows + down, cols + right))

    def carried(self, shelves: Shelves) -> jax.Array:
        """`int32[seer, row]`: the Inventory's rows, as indices into a world's flattened items."""
        filled = self.own(shelves.filled)[:, None]
        slot = inventory.slot_of_row(filled, np.arange(self.game.inventory_size, dtype=np.int32))
        return materialize(jnp.where(slot == NOBODY, NOBODY, slot * self.game.players + self.player[:, None]))

    def living_teammates(self) -> jax.Array:
        """`int32[seer, member]`: the seer's team, the living first, and NOBODY for the others."""
        size = self.game.team_size
        members = (self.player // size * size)[:, None] + np.arange(size, dtype=np.int32)
        if size == 1:
            return members
        counts = (members == self.player[:, None]) | (
            self.worlds.players.health[self.world[:, None], members] > 0
        )
        members = jnp.sort(jnp.where(counts, members, self.game.players), axis=1)
        return jnp.where(members < self.game.players, members, NOBODY)

    @classmethod
    def all_of(cls, game: Options, worlds: NMMOState, chosen: jax.Array) -> Self:
        """`chosen` indexes the flattened `[player, world]`."""
        player, world = jnp.divmod(chosen, len(worlds.steps))
        return cls(game, worlds, world, player)


def window_offsets(game: Options) -> np.ndarray:
    """`int32[2, tile]`."""
    return np.indices((2 * game.vision + 1,) * 2, np.int32).reshape(2, -1) - game.vision


def for_all_who_see(
    game: Options, worlds: NMMOState, look: Callable[[Seers], Tables], last: Last | None
) -> Tables:
    """What `look` gives, as `[player, world, ...]`, and zeros for the others."""
    sees = worlds.sees.T.ravel()

    def fill(_old: Any, chosen: jax.Array) -> Tables:
        seen = look(Seers.all_of(game, worlds, chosen))
        return trees.select(sees[chosen], seen, trees.zeros_like(seen)) if last else seen

    tables, changes = trees.zeros_like(jax.eval_shape(fill, None, jnp.zeros(len(sees), jnp.int32))), sees
    if last:
        tables = {name: lax.collapse(last[1][name], 0, 2) for name in tables}
        changes |= last[0].sees.T.ravel()
    tables = update_cheaply(changes, fill, tables, _CPU_CHUNK)
    return jax.tree.map(lambda leaf: leaf.reshape(game.players, -1, *leaf.shape[1:]), tables)


def tables_spec(game: Options) -> dict[str, Box]:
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


def tables(game: Options, worlds: NMMOState, params: NMMOParams, last: Last | None = None) -> Tables:
    """For a batch of worlds."""
    # A blank entity comes first, to stand for NOBODY.
    with_blank = jax.tree.map(
        lambda leaf: jnp.pad(leaf, [(0, 0)] * (leaf.ndim - 1) + [(1, 0)]), worlds.entities
    )
    entities = materialize(entity_table(with_blank))
    spec, shelves, templates = (
        tables_spec(game),
        worlds.items and Shelves.of(worlds.items),
        _item_templates(params),
    )

    def rows_of(world: jax.Array, entity: jax.Array) -> jax.Array:
        return take_in_worlds(entities, world[:, None], entity - NOBODY)

    def look(seers: Seers) -> Tables:
        seen = {
            "Tile": _tile_table(seers, params),
            "Entity": rows_of(seers.world, seers.own(worlds.view)),
        }
        if shelves:
            carried = seers.carried(shelves)
            seen["Inventory"] = _item_table(game, templates, shelves.at(seers.world, carried), carried)
        if game.has("communication"):
            columns = np.array([ENTITY_COLUMNS.index(name) for name in COMMUNICATION_COLUMNS])
            team = rows_of(seers.world, seers.living_teammates())[..., columns]
            spare = spec["Communication"].shape[0] - game.team_size
            seen["Communication"] = jnp.pad(team, ((0, 0), (0, spare), (0, 0)))
        return seen

    seen = for_all_who_see(game, worlds, look, last)
    seen |= {"CurrentTick": worlds.steps.astype(jnp.int16), "AgentId": worlds.players.id.T.astype(jnp.int16)}
    if shelves and worlds.market is not None:
        listed = shelves.at(jnp.arange(len(worlds.steps), dtype=jnp.int32), worlds.market)
        seen["Market"] = _item_table(game, templates, listed, worlds.market)
    return seen


def global_spec(game: Options) -> dict[str, Box]:
    entities = game.players + game.npcs * game.has("npc")
    return {
        "Map": Box(0, max(Material), (game.map_size,) * 2, np.int8, shared=True),
        "Entities": table_spec(entities, len(ENTITY_COLUMNS), shared=True),
    }


def global_observation(state: NMMOState) -> Tables:
    entities = state.entities
    return {"Map": state.tiles, "Entities": jnp.where(entities.alive[:, None], entity_table(entities), 0)}


def row_of(table: Any, wanted_id: Any) -> jax.Array:
    """The row of an Entity, Inventory or Market table that has an id, or else the row count: the no-op."""
    ids = jnp.asarray(table)[..., 0]
    found = (ids == jnp.asarray(wanted_id)[..., None]) & (ids != 0)
    return jnp.where(found.any(axis=-1), found.argmax(axis=-1), ids.shape[-1]).astype(jnp.int32)


def _tile_table(seers: Seers, params: NMMOParams) -> jax.Array:
    players, (down, right) = seers.worlds.players, window_offsets(seers.game)
    row, col = materialize([seers.own(each)[:, None] for each in (players.row, players.col)])
    columns = [row + down, col + right, seers.windows().reshape(len(row), -1)]
    return as_table(columns + ([seers.fog(params)] if seers.game.observe_fog else []))


def _item_templates(params: NMMOParams) -> jax.Array:
    """The columns that follow from the type and the level, for each pair of them."""
    item, level = np.divmod(np.arange((max(Item) + 1) * _LEVELS, dtype=np.int32), _LEVELS)
    attacks = [(item == Item.SPEAR + style) | (item == Item.WHETSTONE + style) for style in Style]
    protects = inventory.is_armor(item) | inventory.is_tool(item)
    applies = np.stack([*attacks, *[protects] * len(Style), item == Item.POTION, item == Item.RATION], axis=1)
    plain = np.zeros((len(item), len(ITEM_COLUMNS)), np.int16)
    plain[:, 1], plain[:, 3] = item, level
    strength = inventory.strength(jnp.asarray(item), jnp.asarray(level), params).astype(jnp.int16)
    return materialize(jnp.where(np.pad(applies, ((0, 0), (6, 2))), strength[:, None], plain))


def _item_table(game: Options, templates: jax.Array, item: Items, index: jax.Array) -> jax.Array:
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
