"""The kit's observation, made from the game's tables and read back by the scripted players."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from jaxenv.compat.nmmo.config import TABLE_ROWS
from jaxenv.games import nmmo
from jaxenv.games.nmmo import NMMO, Skill, Style
from jaxenv.games.nmmo.bots.senses import Body, Carried, Listings, Others, Senses

Table: TypeAlias = dict[str, np.ndarray]
"""One of the kit's tables. "Continuous" is `float32[row, column]`, "Discrete" is `int32[row, column]` with
indices into one embedding table, and "N" is `int32[1]`, the number of rows in use."""

KitObservation: TypeAlias = dict[str, Table]
"""One player's "Entity", "Tile", "Item" and "Market" tables."""

_Columns: TypeAlias = dict[str, np.ndarray]  # a table's columns by name, each `[player, row]`

_LEVELS = [f"{skill.name.lower()}_level" for skill in Skill]

COMBAT_COLUMNS = [f"{style.name.lower()}_{stat}" for stat in ("attack", "defense") for style in Style]
"""The columns with what an item adds to each style's attack and defence."""

ENTITY_COLUMNS = [
    *("present", "id", "attacker_id", "level", "item_level", "token", "population", "row", "col", "damage"),
    *("time_alive", "freeze", "gold", "health", "food", "water", *_LEVELS),
]
"""The continuous columns of the Entity table."""

TILE_COLUMNS = ["entities", "material_id", "row", "col"]
"""The continuous columns of the Tile table."""

ITEM_COLUMNS = [
    *("id", "type_id", "level", "capacity", "quantity", "tradable", *COMBAT_COLUMNS),
    *("health_restore", "resource_restore", "listed_price", "equipped"),
]
"""The continuous columns of the Item and Market tables."""


class _Values(NamedTuple):
    """The values of a discrete column, for each of which the embedding table has an entry."""

    least: int
    size: int


_FLAG = _Values(0, 2)
_MATERIALS = _Values(0, 17)
_ITEM_TYPES = _Values(0, 19)
_NPC_KINDS = 3  # their populations are negative


def kit_observations(game: NMMO, obs: dict[str, np.ndarray], players: np.ndarray) -> list[KitObservation]:
    """What some players see, in the kit's form.

    Args:
        game: The environment.
        obs: Its observation, with a row for each of its players.
        players: `int[n]`. Those whose observations are wanted.
    """
    entity = _columns(obs["Entity"][players], nmmo.ENTITY_COLUMNS)
    entity["present"] = entity["id"] != 0
    tile = _columns(obs["Tile"][players, :, : len(nmmo.TILE_COLUMNS)], nmmo.TILE_COLUMNS)
    market = _item_table(obs["Market"][:1])  # it is the same for all
    tables = {
        "Entity": _entity_table(game, entity),
        "Tile": _tile_table(game, tile, entity),
        "Item": _item_table(obs["Inventory"][players]),
        "Market": {name: part.repeat(len(players), axis=0) for name, part in market.items()},
    }
    return [
        {name: {kind: part[index] for kind, part in table.items()} for name, table in tables.items()}
        for index in range(len(players))
    ]


def senses_from(game: NMMO, observations: Sequence[KitObservation]) -> Senses:
    """What the bots of `game` decide by, as NumPy arrays with a first axis for the `observations`."""

    def read(name: str, columns: list[str]) -> dict[str, Any]:
        return _columns(np.array([each[name]["Continuous"] for each in observations], np.int32), columns)

    entity = read("Entity", ENTITY_COLUMNS)
    market = read("Market", ITEM_COLUMNS)
    item = {name: column[:, : game.inventory_size] for name, column in read("Item", ITEM_COLUMNS).items()}
    entity["level"] = np.stack([entity[name] for name in _LEVELS], axis=-1)  # one for each skill, as in Body
    population = entity["population"]
    side = 2 * game.vision + 1
    return Senses(
        me=Body(**{name: entity[name][:, 0] for name in Body._fields}),  # the first row is the player's own
        tiles=read("Tile", TILE_COLUMNS)["material_id"].reshape(-1, side, side).astype(np.int8),
        others=Others(
            id=entity["id"],
            row=entity["row"],
            col=entity["col"],
            kind=np.maximum(-population, 0),
            combat_level=entity["level"][..., : len(Style)].max(axis=-1),
            is_teammate=population == population[:, :1],
        ),
        carried=Carried(
            type=item["type_id"],
            level=item["level"],
            quantity=item["quantity"],
            equipped=item["equipped"] > 0,
            price=item["listed_price"],
        ),
        offers=Listings(
            type=market["type_id"].astype(np.int8),
            level=market["level"].astype(np.int8),
            price=market["listed_price"].astype(np.int8),
            is_own=(market["id"][:, :, None] == item["id"][:, None]).any(axis=2),
        ),
    )


def _columns(table: np.ndarray, names: Sequence[str]) -> _Columns:
    return dict(zip(names, np.moveaxis(table, -1, 0), strict=True))


def _entity_table(game: NMMO, entity: _Columns) -> Table:
    is_player = entity["id"] > 0
    team = (entity["id"] - 1) // game.team_size
    columns = entity | {
        "level": np.max([entity[name] for name in _LEVELS], axis=0),
        "token": np.maximum(entity["message"] - 1, 0),
        "population": np.where(is_player, team, -entity["npc_type"]),
    }
    discrete = {
        "present": _FLAG,
        "token": _Values(0, game.tokens + 1),
        "population": _Values(-_NPC_KINDS, game.num_teams + _NPC_KINDS),
        "row": _Values(0, game.map_size),
        "col": _Values(0, game.map_size),
    }
    return _table(columns, ENTITY_COLUMNS, discrete)


def _tile_table(game: NMMO, tile: _Columns, entity: _Columns) -> Table:
    side = 2 * game.vision + 1
    # A window's tiles come row by row, from its top left corner.
    down = entity["row"] - tile["row"][:, :1]
    right = entity["col"] - tile["col"][:, :1]
    tile_index = down * side + right
    viewer, entity_row = np.nonzero(entity["present"])
    num_entities = np.zeros(tile["row"].shape, np.int32)
    np.add.at(num_entities, (viewer, tile_index[viewer, entity_row]), 1)

    columns = tile | {"entities": num_entities, "present": np.ones(num_entities.shape, bool)}
    discrete = {"material_id": _MATERIALS, "row": _Values(0, game.map_size), "col": _Values(0, game.map_size)}
    table = _table(columns, TILE_COLUMNS, discrete)
    table["N"] = np.full((len(num_entities), 1), side, np.int32)  # the kit gives the side, not the rows
    return table


def _item_table(items: np.ndarray) -> Table:
    """The game's Inventory or Market, padded to the kit's number of rows."""
    columns = _columns(items, nmmo.ITEM_COLUMNS)
    columns["present"] = columns["id"] != 0
    columns["tradable"] = columns["present"]
    table = _table(columns, ITEM_COLUMNS, {"type_id": _ITEM_TYPES, "tradable": _FLAG, "equipped": _FLAG})
    padding = (0, 0), (0, TABLE_ROWS - items.shape[1]), (0, 0)
    return {name: part if name == "N" else np.pad(part, padding) for name, part in table.items()}


def _table(columns: _Columns, continuous: list[str], discrete: dict[str, _Values]) -> Table:
    """A table with a first axis for players. The `discrete` columns share one embedding table, in turn."""
    indices = []
    start = 0
    for name, values in discrete.items():
        indices.append(columns[name].astype(np.int32) - values.least + start)
        start += values.size
    numbers = [columns[name] for name in continuous]
    present = columns["present"]
    return {
        "Continuous": np.stack(numbers, axis=-1, dtype=np.float32, casting="unsafe"),
        "Discrete": np.stack(indices, axis=-1) * present[..., None],
        "N": present.sum(axis=-1, keepdims=True, dtype=np.int32),
    }
