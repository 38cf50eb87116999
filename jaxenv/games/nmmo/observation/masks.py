"""The original's action masks. They advise, and the rules never read them."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config.constants import NOBODY, PRICES
from jaxenv.games.nmmo.config.numbers import NMMOParams
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import Direction, Item, Style
from jaxenv.games.nmmo.rules import inventory
from jaxenv.games.nmmo.rules.actions import may_handle_items
from jaxenv.games.nmmo.state import NMMOState
from jaxenv.games.nmmo.state.geometry import Ints, has_bit, is_walkable, materials_around
from jaxenv.kit import materialize, materialize_on_cpu, take

_LEAST_GOLD_TO_GIVE = 3  # by the mask; the rules allow less
_AMMUNITION = (Item.WHETSTONE, Item.ARROW, Item.RUNES)


class _Listings(NamedTuple):
    """`[row]` of the market, and one more that is the no-op."""

    price: jax.Array
    seller: jax.Array
    stacks: list[jax.Array]  # for each kind of ammunition, the bit of its level


@jax.named_scope("action_masks")
def action_masks(game: Options, worlds: NMMOState, params: NMMOParams) -> dict[str, dict[str, jax.Array]]:
    """The mask of every argument of every action, for a batch of worlds, as `bool[player, world, value]`.

    What is known of each player is transposed first, while it is small, so that each mask is written once.
    """
    own, listings = materialize(jax.vmap(lambda state: _mask_inputs(game, state, params))(worlds))
    own = jax.tree.map(lambda leaf: leaf[..., None], materialize(jax.tree.map(jnp.transpose, own)))
    # The last row is the no-op's.
    view = jnp.pad(worlds.view, ((0, 0), (0, 0), (0, 1)), constant_values=NOBODY)
    view = materialize_on_cpu(view.swapaxes(0, 1))
    player = np.arange(game.players, dtype=np.int16)[:, None, None]
    row = np.arange(game.entity_rows + 1, dtype=np.int16)
    is_other_player = (view != NOBODY) & (view < game.players) & (row > 0)
    nobody = row == game.entity_rows

    def anything(size: int) -> jax.Array:
        return jnp.ones((*view.shape[:2], size), bool)

    def from_bits(name: str, size: int) -> jax.Array:
        """A set of bits as a mask, in which the no-op, whose value is `size`, is always allowed."""
        return has_bit(own[name] | (1 << size), np.arange(size + 1, dtype=np.int32))

    mask = {"Move": {"Direction": from_bits("open_ways", Direction.STAY)}}
    if game.has("combat"):
        is_ally = (not game.friendly_fire) & _is_teammate(game, player, view)
        is_spared = is_other_player & (own["immune"] | is_ally)
        is_within_reach = (row <= own["within_reach"]) & (row > 0) & ~nobody
        targets = is_within_reach & ~is_spared
        # Doing nothing is masked whenever there is a target.
        idle = ~targets.any(axis=2, keepdims=True)
        mask["Attack"] = {"Style": anything(len(Style)), "Target": targets | (nobody & idle)}
    if game.has("item"):
        spare = from_bits("spare", game.inventory_size)
        mask["Use"] = {"InventoryItem": from_bits("usable", game.inventory_size)}
        mask["Destroy"] = {"InventoryItem": from_bits("unworn", game.inventory_size)}
        mask["Give"] = {"InventoryItem": spare, "Target": (own["may_give"] & is_other_player) | nobody}
    if listings is not None:
        is_rich = own["budget"] >= _LEAST_GOLD_TO_GIVE
        has_room = own["has_free_entry"]
        for held, offered in zip(own["stacks"], listings.stacks, strict=True):
            has_room |= (held & offered) != 0  # it joins a stack of its kind and level
        buyable = has_room & (listings.price <= own["budget"]) & (listings.seller != player)
        mask["Buy"] = {"MarketItem": buyable | (np.arange(game.market_rows + 1) == game.market_rows)}
        mask["Sell"] = {"InventoryItem": spare, "Price": anything(PRICES)}
        mask["GiveGold"] = {
            "Price": ~is_rich | (np.arange(PRICES, dtype=np.int8) < own["budget"]),
            "Target": (is_rich & is_other_player) | nobody,
        }
    if game.has("communication"):
        mask["Comm"] = {"Token": anything(game.tokens + 1)}
    return mask


def _is_teammate(game: Options, player: np.ndarray, view: jax.Array) -> jax.Array:
    first = player // game.team_size * game.team_size
    return (view >= first) & (view < first + game.team_size)


def _mask_inputs(
    game: Options, state: NMMOState, params: NMMOParams
) -> tuple[dict[str, Any], _Listings | None]:
    """What the masks of one world depend on: values that are `[player]`, and the market's listings.

    A set of directions, of the Inventory's rows or of levels is kept as the bits of one word.
    """

    def as_bits(flags: jax.Array, places: Ints) -> jax.Array:
        return jnp.where(flags, 1 << places, 0).sum(axis=0, dtype=jnp.int32)

    players = state.players
    free = may_handle_items(state, params)
    open_ways = players.alive & is_walkable(materials_around(state.tiles, players.row, players.col))
    own: dict[str, Any] = {
        "open_ways": as_bits(open_ways, np.arange(len(Direction), dtype=np.int32)[:, None]),
        "within_reach": (players.alive * state.within_reach).astype(jnp.int16),
        "immune": players.time_alive < params.spawn_immunity,  # all living players are of one age
    }
    if (items := state.items) is None:
        return own, None
    filled, level = materialize_on_cpu(
        (inventory.filled_bits(items), inventory.level_for(items.type, players.level))
    )
    level = jnp.where(inventory.skill_of(items.type) == NOBODY, jnp.maximum(level, 1), level)
    entries_before = (1 << inventory.entry_indices(items).astype(np.uint32)) - 1
    # An item's row of the Inventory table is the number of filled entries before its own.
    rows = jax.lax.population_count(filled & entries_before).astype(jnp.int32)
    held = free & (items.type != Item.NONE)
    flags = materialize_on_cpu(
        {
            "usable": held & (items.price == 0) & (items.level <= level),
            "unworn": held & ~items.equipped,
            "spare": held & ~items.equipped & (items.price == 0),
        }
    )
    own |= {name: as_bits(each, rows) for name, each in flags.items()} | {"may_give": free & (filled != 0)}
    if state.market is None:
        return own, None

    own["budget"] = jnp.where(free, jnp.minimum(players.gold, PRICES), 0).astype(jnp.int8)
    own["has_free_entry"] = inventory.has_free_entry(items)
    own["stacks"] = [as_bits(items.type == kind, items.level) for kind in _AMMUNITION]
    market = jnp.append(state.market, np.int32(NOBODY))
    item, level, price = (take(column.ravel(), market) for column in (items.type, items.level, items.price))
    return own, _Listings(
        price=jnp.where(market == NOBODY, PRICES + 1, price).astype(jnp.int8),  # nobody can pay for padding
        seller=(market % game.players).astype(jnp.int16),
        stacks=[jnp.where(item == kind, 1 << level, 0) for kind in _AMMUNITION],
    )
