"""Between the kit's actions and the game's."""

from typing import Any

import numpy as np

from jaxenv.compat.nmmo import action
from jaxenv.compat.nmmo.config import TABLE_ROWS
from jaxenv.core.specs import Discrete
from jaxenv.games.nmmo import NMMO, Direction, Style
from jaxenv.games.nmmo.config.constants import PRICES


def kit_spec(game: NMMO) -> dict[str, Any]:
    item = Discrete(TABLE_ROWS + 1, noop=TABLE_ROWS)
    return {
        **{kind: game.action_spec[kind] for kind in ("Move", "Attack", "Comm")},
        **{
            "Use": {"Item": item},
            "Buy": {"Item": item},
            "Sell": {"Item": item, "Price": Discrete(PRICES + 1)},
        },
    }


def to_game(game: NMMO, rows: dict[str, Any]) -> dict[str, Any]:
    """The kit's price is the sum itself, and its 0 becomes the least that there is, 1."""
    idle = {
        kind: {name: np.full(game.players, spec.noop) for name, spec in game.action_spec[kind].items()}
        for kind in ("Give", "GiveGold", "Destroy")
    }
    use, sell = (np.minimum(rows[kind]["Item"], game.inventory_size) for kind in ("Use", "Sell"))
    return {
        **rows,
        **idle,
        "Use": {"InventoryItem": use},
        "Buy": {"MarketItem": rows["Buy"]["Item"]},
        "Sell": {"InventoryItem": sell, "Price": np.maximum(rows["Sell"]["Price"] - 1, 0)},
    }


def to_kit(game: NMMO, own: dict[str, Any]) -> dict[Any, dict[Any, Any]]:
    """One player's action, without the parts that do nothing."""
    chosen: dict[Any, Any] = {action.Move: {action.Direction: Direction(own["Move"]["Direction"])}}
    if (target := int(own["Attack"]["Target"])) < game.entity_rows:
        chosen[action.Attack] = {action.Style: Style(own["Attack"]["Style"]), action.Target: target}
    if (item := int(own["Use"]["InventoryItem"])) < game.inventory_size:
        chosen[action.Use] = {action.Item: item}
    if (item := int(own["Buy"]["MarketItem"])) < game.market_rows:
        chosen[action.Buy] = {action.Item: item}
    if (item := int(own["Sell"]["InventoryItem"])) < game.inventory_size:
        chosen[action.Sell] = {action.Item: item, action.Price: int(own["Sell"]["Price"]) + 1}
    return chosen
