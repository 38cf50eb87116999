"""Between the kit's actions and the game's."""

from typing import TypeAlias

import numpy as np

from jaxenv.compat.nmmo import action
from jaxenv.compat.nmmo.config import TABLE_ROWS
from jaxenv.core.specs import Discrete
from jaxenv.games.nmmo import NMMO, Direction, Style
from jaxenv.games.nmmo.config.constants import PRICES

KitAction: TypeAlias = dict[action.Node, dict[action.Node, int]]
"""One player's `{action: {argument: value}}`."""

ActionArrays: TypeAlias = dict[str, dict[str, np.ndarray]]
"""`{action: {argument: values}}`, with every action and argument present."""


def kit_spec(game: NMMO) -> dict[str, dict[str, Discrete]]:
    """The spec of the kit's action in `game`. An item one past the table's last row does nothing."""
    item = Discrete(TABLE_ROWS + 1, noop=TABLE_ROWS)
    return {
        **{kind: game.action_spec[kind] for kind in ("Move", "Attack", "Comm")},
        "Use": {"Item": item},
        "Buy": {"Item": item},
        "Sell": {"Item": item, "Price": Discrete(PRICES + 1)},
    }


def to_game(game: NMMO, rows: ActionArrays) -> ActionArrays:
    """All players' actions in `kit_spec`, with leaves `[player]`, as `game` takes them."""
    not_in_kit = {
        kind: {name: np.full(game.players, spec.noop) for name, spec in game.action_spec[kind].items()}
        for kind in ("Give", "GiveGold", "Destroy")
    }
    # The kit's table is longer than an inventory, and its other rows all do nothing.
    used = np.minimum(rows["Use"]["Item"], game.inventory_size)
    sold = np.minimum(rows["Sell"]["Item"], game.inventory_size)
    # The kit's price is the sum itself, and the game's is the sum less 1. So a price of 0 asks 1.
    price = np.maximum(rows["Sell"]["Price"] - 1, 0)
    return {
        **rows,
        **not_in_kit,
        "Use": {"InventoryItem": used},
        "Buy": {"MarketItem": rows["Buy"]["Item"]},
        "Sell": {"InventoryItem": sold, "Price": price},
    }


def to_kit(game: NMMO, own: ActionArrays) -> KitAction:
    """One player's action in `game`, with scalar leaves, as the kit's. Parts that do nothing are left out."""
    target = int(own["Attack"]["Target"])
    used = int(own["Use"]["InventoryItem"])
    bought = int(own["Buy"]["MarketItem"])
    sold = int(own["Sell"]["InventoryItem"])

    chosen: KitAction = {action.Move: {action.Direction: Direction(int(own["Move"]["Direction"]))}}
    if target < game.entity_rows:
        chosen[action.Attack] = {action.Style: Style(int(own["Attack"]["Style"])), action.Target: target}
    if used < game.inventory_size:
        chosen[action.Use] = {action.Item: used}
    if bought < game.market_rows:
        chosen[action.Buy] = {action.Item: bought}
    if sold < game.inventory_size:
        chosen[action.Sell] = {action.Item: sold, action.Price: int(own["Sell"]["Price"]) + 1}
    return chosen
