"""The nine actions, and what their rows stand for."""

from functools import partial
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.games.nmmo.config.constants import NOBODY, PRICES
from jaxenv.games.nmmo.config.numbers import Numbers
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import Direction, Style
from jaxenv.games.nmmo.rules import inventory
from jaxenv.games.nmmo.state import NMMOState
from jaxenv.games.nmmo.state.geometry import take_in_worlds
from jaxenv.kit import across_slots, on_accelerator, trees, update_slots
from jaxenv.specs import Discrete

Action: TypeAlias = dict[str, dict[str, jax.Array]]
"""For each kind of action, such as "Attack", its arguments by name, such as "Target"."""

_CPU_CHUNK = 256  # players
_IDLE = {
    "Direction": Direction.STAY,
    "Style": 0,
    "Price": 1,
    "Token": 0,
}  # and NOBODY for the other arguments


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
    tables = _Tables(state.view, state.market, state.items and inventory.filled_bits(state.items))
    if on_accelerator():
        of_one = trees.index(tables, None)
        return _resolved(
            game, of_one, np.zeros(game.players, np.int32), np.arange(game.players, dtype=np.int32), action
        )
    return across_slots(partial(_for_the_living, game), (state.players.alive, tables, action), None)


class _Tables(NamedTuple):
    """What the rows stand for. With a world axis in front, they are those of a batch."""

    view: jax.Array  # int16[player, row]
    market: jax.Array | None  # int32[row]
    filled: Any  # uint32[player]; a bit for each entry that holds an item, or None


def _for_the_living(game: Options, of_worlds: tuple[jax.Array, _Tables, Action], _: None) -> Action:
    alive, tables, action = of_worlds
    action = jax.tree.map(jnp.ravel, action)

    def of_players(_idle: jax.Array, chosen: jax.Array) -> jax.Array:
        resolved = _resolved(game, tables, *jnp.divmod(chosen, game.players), trees.index(action, chosen))
        return jnp.stack(jax.tree.leaves(resolved), axis=1)

    idle = {kind: {name: _IDLE.get(name, NOBODY) for name in each} for kind, each in action.items()}
    values, structure = jax.tree.flatten(idle)
    rows = jnp.broadcast_to(np.array(values, np.int32), (alive.size, len(values)))
    rows = update_slots(alive.ravel(), of_players, rows, _CPU_CHUNK)
    return jax.tree.unflatten(structure, list(rows.T.reshape(-1, *alive.shape)))


def _resolved(game: Options, tables: _Tables, world: Any, player: Any, action: Action) -> Action:
    """For some players of a batch, whose `world`, `player` and action are all `int32[row]`."""

    def meaning(argument: str, value: jax.Array) -> jax.Array:
        if argument == "Target":
            shown = take_in_worlds(lax.collapse(tables.view, 1, 3), world, player * game.entity_rows + value)
            return jnp.where(value < game.entity_rows, shown.astype(jnp.int32), NOBODY)
        if argument == "InventoryItem":
            return inventory.entry_of_row(take_in_worlds(tables.filled, world, player), value)
        if argument == "MarketItem":
            assert tables.market is not None
            return jnp.where(value < game.market_rows, take_in_worlds(tables.market, world, value), NOBODY)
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
