"""The kit's observation, made from the game's tables and read back by the scripted players."""

from typing import Any

import numpy as np

from jaxenv.compat.nmmo.config import TABLE_ROWS
from jaxenv.games import nmmo
from jaxenv.games.nmmo import NMMO, Skill, Style
from jaxenv.games.nmmo.bots.senses import Body, Carried, Listings, Others, Senses

_LEVELS = [f"{skill.name.lower()}_level" for skill in Skill]
ENTITY_COLUMNS = [
    *("present", "id", "attacker_id", "level", "item_level", "token", "population", "row", "col", "damage"),
    *("time_alive", "freeze", "gold", "health", "food", "water", *_LEVELS),
]
TILE_COLUMNS = ["entities", "material_id", "row", "col"]
ITEM_COLUMNS = [
    *("id", "type_id", "level", "capacity", "quantity", "tradable"),
    *nmmo.ITEM_COLUMNS[6:14],
    *("listed_price", "equipped"),
]


def kit_observations(game: NMMO, obs: dict[str, np.ndarray], players: np.ndarray) -> list[dict[str, Any]]:
    """`obs` has a row for each player of the game."""
    entity, tile = _columns(obs["Entity"][players], nmmo.ENTITY_COLUMNS), obs["Tile"][players, :, :3]
    present, side, size = entity["id"] != 0, 2 * game.vision + 1, game.map_size
    entity |= {
        "present": present,
        "level": np.max([entity[name] for name in _LEVELS], axis=0),
        "token": np.maximum(entity["message"] - 1, 0),
        "population": np.where(entity["id"] > 0, (entity["id"] - 1) // game.team_size, -entity["npc_type"]),
    }
    cell = (entity["row"] - tile[:, :1, 0]) * side + entity["col"] - tile[:, :1, 1]
    crowd = np.zeros(tile.shape[:2], np.int32)
    np.add.at(crowd, (np.nonzero(present)[0], cell[present]), 1)
    tiles = {**_columns(tile, nmmo.TILE_COLUMNS), "entities": crowd, "present": np.ones(crowd.shape, bool)}

    place = {"row": (0, size), "col": (0, size)}
    embedded = {
        "present": (0, 2),
        "token": (0, game.tokens + 1),
        "population": (-3, game.num_teams + 3),
        **place,
    }
    tables = {
        "Entity": _table(entity, ENTITY_COLUMNS, embedded),
        "Tile": {
            **_table(tiles, TILE_COLUMNS, {"material_id": (0, 17), **place}),
            "N": np.full((len(tile), 1), side, np.int32),
        },
        "Item": _items(obs["Inventory"][players]),
        "Market": {
            name: part.repeat(len(players), axis=0) for name, part in _items(obs["Market"][:1]).items()
        },
    }
    return [
        {name: {kind: part[index] for kind, part in table.items()} for name, table in tables.items()}
        for index in range(len(players))
    ]


def senses_from(game: NMMO, observations: list[dict[str, Any]]) -> Senses:
    """`[player]`."""

    def read(name: str, columns: list[str]) -> dict[str, Any]:
        return _columns(np.array([each[name]["Continuous"] for each in observations], np.int32), columns)

    entity, item, market = (
        read("Entity", ENTITY_COLUMNS),
        read("Item", ITEM_COLUMNS),
        read("Market", ITEM_COLUMNS),
    )
    item = {name: column[:, : game.inventory_size] for name, column in item.items()}
    levels, population = np.stack([entity[name] for name in _LEVELS], axis=-1), entity["population"]
    side = 2 * game.vision + 1
    return Senses(
        Body(*(entity[name][:, 0] for name in Body._fields[:-1]), levels[:, 0]),  # type: ignore[call-arg]
        read("Tile", TILE_COLUMNS)["material_id"].reshape(-1, side, side).astype(np.int8),
        Others(
            id=entity["id"],
            row=entity["row"],
            col=entity["col"],
            kind=np.maximum(-population, 0),
            combat_level=levels[..., : len(Style)].max(axis=-1),
            is_teammate=population == population[:, :1],
        ),
        Carried(item["type_id"], item["level"], item["quantity"], item["equipped"] > 0, item["listed_price"]),
        Listings(
            *(market[name].astype(np.int8) for name in ("type_id", "level", "listed_price")),
            (market["id"][:, :, None] == item["id"][:, None]).any(axis=2),  # type: ignore[call-arg]
        ),
    )


def _columns(table: np.ndarray, names: Any) -> dict[str, np.ndarray]:
    return dict(zip(names, np.moveaxis(table, -1, 0), strict=True))


def _items(table: np.ndarray) -> dict[str, np.ndarray]:
    item = _columns(table, nmmo.ITEM_COLUMNS)
    item["present"] = item["tradable"] = item["id"] != 0
    parts = _table(item, ITEM_COLUMNS, {"type_id": (0, 19), "tradable": (0, 2), "equipped": (0, 2)})
    padding = (0, 0), (0, TABLE_ROWS - table.shape[1]), (0, 0)
    return {name: part if name == "N" else np.pad(part, padding) for name, part in parts.items()}


def _table(columns: dict[str, Any], names: list[str], embedded: dict[str, tuple[int, int]]) -> dict[str, Any]:
    """`embedded` gives the least value and the count of each column that shares one embedding table."""
    starts = np.cumsum([0, *(count for _, count in embedded.values())])
    discrete = [
        columns[name] - least + start
        for (name, (least, _)), start in zip(embedded.items(), starts, strict=False)
    ]
    return {
        "Continuous": np.stack(
            [columns[name] for name in names], axis=-1, dtype=np.float32, casting="unsafe"
        ),
        "Discrete": (np.stack(discrete, axis=-1) * columns["present"][..., None]).astype(np.int32),
        "N": columns["present"].sum(axis=-1, keepdims=True, dtype=np.int32),
    }
