"""The nine actions, and what their rows stand for."""

from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config.constants import NOBODY, PRICES
from jaxenv.games.nmmo.config.numbers import Numbers
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import Direction, Style
from jaxenv.games.nmmo.rules import inventory
from jaxenv.games.nmmo.state import NMMOState
from jaxenv.kit import take
from jaxenv.specs import Discrete

Action: TypeAlias = dict[str, dict[str, jax.Array]]
"""For each kind of action, such as "Attack", its arguments by name, such as "Target"."""


def action_spec(game: Options) -> dict[str, dict[str, Discrete]]:
    """One player's action. A target or an item is a row of a table, and one past the last does nothing."""

    def row_or_nothing(rows: int) -> Discrete:
        return Discrete(rows + 1, noop=rows)

    target = row_or_nothing(game.entity_rows)
    item = row_or_nothing(game.inventory_size)
    price = Discrete(PRICES)
    spec = {"Move": {"Direction": Discrete(len(Direction), noop=Direction.STAY, names=Direction)}}
    if game.has("combat"):
        spec["Attack"] = {"Style": Discrete(len(Style), names=Style), "Target": target}
    if game.has("item"):
        spec["Use"] = {"InventoryItem": item}
        spec["Destroy"] = {"InventoryItem": item}
        spec["Give"] = {"InventoryItem": item, "Target": target}
    if game.has("exchange"):
        spec["Buy"] = {"MarketItem": row_or_nothing(game.market_rows)}
        spec["Sell"] = {"InventoryItem": item, "Price": price}
        spec["GiveGold"] = {"Price": price, "Target": target}
    if game.has("communication"):
        spec["Comm"] = {"Token": row_or_nothing(game.tokens)}
    return spec


@jax.named_scope("resolve_actions")
def resolve(game: Options, state: NMMOState, action: Action) -> Action:
    """The action with each row of a table replaced by what it stands for, or by NOBODY.

    A Target becomes an index into `state.entities`, an InventoryItem an entry of the player's inventory, and
    a MarketItem an index into the flattened items. A Price and a Token then count from 1, and silence is 0.
    """

    filled: Any = state.items and inventory.filled_bits(state.items)

    def meaning(argument: str, value: jax.Array) -> jax.Array:
        if argument == "Target":
            cell = value + np.arange(game.players, dtype=np.int32) * game.entity_rows
            return jnp.where(
                value < game.entity_rows, take(state.view.ravel(), cell).astype(jnp.int32), NOBODY
            )
        if argument == "InventoryItem":
            return inventory.entry_of_row(filled, value)
        if argument == "MarketItem":
            return jnp.where(value < game.market_rows, take(state.market, value), NOBODY)
        if argument == "Token":
            return jnp.where(value < game.tokens, value + 1, 0)
        return value + 1 if argument == "Price" else value

    return {
        kind: {name: meaning(name, value) for name, value in each.items()} for kind, each in action.items()
    }


def may_handle_items(state: NMMOState, numbers: Numbers) -> jax.Array:
    """`bool[player]`: alive, and not locked by a fight. All six actions on items and gold need it."""
    fought = state.players.latest_combat_tick
    return state.players.alive & ((fought == 0) | (state.steps - fought >= numbers.combat_lock))
