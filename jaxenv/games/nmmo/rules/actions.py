"""The nine actions, and what their rows stand for."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config import NOBODY, PRICES, Direction, Style
from jaxenv.games.nmmo.config.options import Numbers, Options
from jaxenv.games.nmmo.rules import inventory
from jaxenv.games.nmmo.state import NMMOState
from jaxenv.kit import materialize, take
from jaxenv.specs import Discrete


def action_spec(game: Options) -> dict[str, dict[str, Discrete]]:
    def row_or_nothing(rows: int) -> Discrete:
        return Discrete(rows + 1, noop=rows)

    target, item, price = (
        row_or_nothing(game.entity_rows),
        row_or_nothing(game.inventory_size),
        Discrete(PRICES),
    )
    spec = {"Move": {"Direction": Discrete(len(Direction), noop=Direction.STAY, names=Direction)}}
    if game.has("combat"):
        spec["Attack"] = {"Style": Discrete(len(Style), names=Style), "Target": target}
    if game.has("item"):
        spec["Use"], spec["Destroy"] = {"InventoryItem": item}, {"InventoryItem": item}
        spec["Give"] = {"InventoryItem": item, "Target": target}
    if game.has("exchange"):
        spec["Buy"] = {"MarketItem": row_or_nothing(game.market_rows)}
        spec["Sell"] = {"InventoryItem": item, "Price": price}
        spec["GiveGold"] = {"Price": price, "Target": target}
    if game.has("communication"):
        spec["Comm"] = {"Token": row_or_nothing(game.tokens)}
    return spec


def resolve(game: Options, state: NMMOState, action: Any) -> dict[str, dict[str, jax.Array]]:
    """The action with each row replaced by an entity's index, a slot, or an index into `items`; or NOBODY."""

    filled: Any = state.items and materialize(inventory.filled_bits(state.items))

    def meaning(argument: str, value: jax.Array) -> jax.Array:
        if argument == "Target":
            cell = value + np.arange(game.players, dtype=np.int32) * game.entity_rows
            return jnp.where(
                value < game.entity_rows, take(state.view.ravel(), cell).astype(jnp.int32), NOBODY
            )
        if argument == "InventoryItem":
            return inventory.slot_of_row(filled, value)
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
