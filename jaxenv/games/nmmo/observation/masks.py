"""The original's action masks. They advise, and the rules never read them."""

import math
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config.constants import IMMUNE, NOBODY, PRICES
from jaxenv.games.nmmo.config.numbers import NMMOParams
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import Direction, Item
from jaxenv.games.nmmo.observation.observers import Observers
from jaxenv.games.nmmo.rules import inventory
from jaxenv.games.nmmo.rules.actions import action_spec, may_handle_items
from jaxenv.games.nmmo.rules.listed import MANY, for_flagged_players
from jaxenv.games.nmmo.state import Items, NMMOState
from jaxenv.games.nmmo.state.geometry import Ints, has_bit, is_walkable, materials_around, take_in_worlds
from jaxenv.kit import materialize, materialize_on_cpu, on_accelerator, take, trees, update_slots

Masks: TypeAlias = dict[str, dict[str, jax.Array]]

_CPU_CHUNK = 128  # players
_LEAST_GOLD_TO_GIVE = 3  # by the mask; the rules allow less
_AMMUNITION = (Item.WHETSTONE, Item.ARROW, Item.RUNES)


class _Listings(NamedTuple):
    """`[row]` of the market, and one more that is the no-op."""

    price: jax.Array
    seller: jax.Array
    stacks: list[jax.Array]  # for each kind of ammunition, the bit of its level


@jax.named_scope("action_masks")
def action_masks(game: Options, worlds: NMMOState, params: NMMOParams) -> Masks:
    """The mask of every argument of every action, for a batch of worlds, as `bool[player, world, value]`.

    What is known of each player is transposed first, while it is small, so that each mask is written once.
    A CPU writes the masks of the dead, which are all alike, and then those of the living over them.
    """
    own, listings = materialize(jax.vmap(lambda state: _mask_inputs(game, state, params))(worlds))
    shape = game.players, len(worlds.steps)

    def with_noop_row(view: jax.Array) -> jax.Array:
        return jnp.pad(view, [*[(0, 0)] * (view.ndim - 1), (0, 1)], constant_values=NOBODY)

    def immune_rows(world: Any, view: jax.Array) -> jax.Array | bool:
        if not game.has_status:
            return False
        return take_in_worlds(worlds.entities.kind, world, view.astype(jnp.int32)) == IMMUNE

    if on_accelerator():
        own = jax.tree.map(lambda leaf: leaf[..., None], materialize(jax.tree.map(jnp.transpose, own)))
        view = with_noop_row(worlds.view).swapaxes(0, 1)
        player = np.arange(game.players, dtype=np.int16)[:, None, None]
        immune = immune_rows(np.arange(shape[1], dtype=np.int32)[:, None], view)
        return _with_free_arguments(game, shape, _masks(game, own, listings, player, view, immune))

    def of_players(_blank: Masks | None, chosen: jax.Array) -> Masks:
        some = Observers.all_of(game, worlds, chosen)
        view = materialize(with_noop_row(materialize(some.own(worlds.view))))
        inputs = materialize(jax.tree.map(lambda leaf: some.own(leaf)[:, None], own))
        market = materialize(trees.index(listings, some.world))
        player = some.player.astype(jnp.int16)[:, None]
        return _masks(game, inputs, market, player, view, immune_rows(some.world[:, None], view))

    # The dead have nothing, see nobody, and cannot pay for anything.
    nothing = jax.tree.map(lambda leaf: jnp.zeros(1, leaf.dtype), own)
    no_listings = jax.tree.map(lambda leaf: np.ones(leaf.shape[1:], leaf.dtype), listings)
    blank = _masks(
        game, nothing, no_listings, np.zeros(1, np.int16), jnp.full(game.entity_rows + 1, NOBODY), False
    )
    blank = jax.tree.map(
        lambda leaf: jnp.broadcast_to(leaf, (math.prod(shape), len(leaf))), materialize(blank)
    )
    masks = update_slots(worlds.players.alive.T.ravel(), of_players, blank, _CPU_CHUNK)
    return _with_free_arguments(game, shape, jax.tree.map(lambda leaf: leaf.reshape(*shape, -1), masks))


def _with_free_arguments(game: Options, shape: tuple[int, int], masks: Masks) -> Masks:
    """`masks`, and all true for the arguments that they leave out."""
    return {
        kind: {name: jnp.ones((*shape, spec.n), bool) for name, spec in arguments.items()}
        | masks.get(kind, {})
        for kind, arguments in action_spec(game).items()
    }


def _masks(
    game: Options,
    own: dict[str, Any],
    listings: _Listings | None,
    player: Any,
    view: jax.Array,
    is_immune: Any,
) -> Masks:
    """The masks that ever forbid something. The arguments broadcast against each other on their leading axes.

    Args:
        game: The game's options.
        own: From `_mask_inputs`, with leaves `[..., 1]`.
        listings: Likewise, with leaves `[..., row]`.
        player: `int16[..., 1]`. Each player's index.
        view: `int16[..., row]`. Its view, and NOBODY in a last row, which is the no-op's.
        is_immune: `bool[..., row]`. The row shows a player who cannot be hurt.
    """
    row = np.arange(game.entity_rows + 1, dtype=np.int16)
    is_other_player = (view != NOBODY) & (view < game.players) & (row > 0)
    nobody = row == game.entity_rows

    def from_bits(name: str, size: int) -> jax.Array:
        """A set of bits as a mask, in which the no-op, whose value is `size`, is always allowed."""
        return has_bit(own[name] | (1 << size), np.arange(size + 1, dtype=np.int32))

    mask = {"Move": {"Direction": from_bits("open_ways", Direction.STAY)}}
    if game.has("combat"):
        is_ally = (not game.friendly_fire) & _is_teammate(game, player, view)
        is_spared = is_other_player & (own["immune"] | is_ally | is_immune)
        is_within_reach = (row <= own["within_reach"]) & (row > 0) & ~nobody
        targets = is_within_reach & ~is_spared
        # Doing nothing is masked whenever there is a target.
        idle = ~targets.any(axis=-1, keepdims=True)
        mask["Attack"] = {"Target": targets | (nobody & idle)}
    if game.has("item"):
        is_other_player &= ~jnp.asarray(is_immune)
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
        mask["Sell"] = {"InventoryItem": spare}
        mask["GiveGold"] = {
            "Price": ~is_rich | (np.arange(PRICES, dtype=np.int8) < own["budget"]),
            "Target": (is_rich & is_other_player) | nobody,
        }
    return mask


def _is_teammate(game: Options, player: Any, view: jax.Array) -> jax.Array:
    first = player // game.team_size * game.team_size
    return (view >= first) & (view < first + game.team_size)


def _mask_inputs(
    game: Options, state: NMMOState, params: NMMOParams
) -> tuple[dict[str, Any], _Listings | None]:
    """What the masks of one world depend on: values that are `[player]`, and the market's listings.

    A set of directions, of the Inventory's rows or of levels is kept as the bits of one word.
    """
    players = state.players
    free = may_handle_items(state, params)
    open_ways = players.alive & is_walkable(materials_around(state.tiles, players.row, players.col))
    own: dict[str, Any] = {
        "open_ways": _as_bits(open_ways, np.arange(len(Direction), dtype=np.int32)[:, None]),
        "within_reach": (players.alive * state.within_reach).astype(jnp.int16),
        "immune": players.time_alive < params.spawn_immunity,  # all living players are of one age
    }
    if (items := state.items) is None:
        return own, None
    _, carried = for_flagged_players(free, _of_inventory, items, players.level, chunk=MANY)
    own |= carried
    if state.market is None:
        return own, None

    own["budget"] = jnp.where(free, jnp.minimum(players.gold, PRICES), 0).astype(jnp.int8)
    market = jnp.append(state.market, np.int32(NOBODY))
    item, level, price = (take(column.ravel(), market) for column in (items.type, items.level, items.price))
    return own, _Listings(
        price=jnp.where(market == NOBODY, PRICES + 1, price).astype(jnp.int8),  # nobody can pay for padding
        seller=(market % game.players).astype(jnp.int16),
        stacks=[jnp.where(item == kind, 1 << level, 0) for kind in _AMMUNITION],
    )


def _of_inventory(items: Items, free: jax.Array, levels: jax.Array, _: None) -> tuple[Items, dict[str, Any]]:
    """What the masks need to know of the items of those who are `free` to handle them."""
    filled, level = materialize_on_cpu(
        (inventory.filled_bits(items), inventory.level_for(items.type, levels))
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
    return items, {
        **{name: _as_bits(each, rows) for name, each in flags.items()},
        "may_give": free & (filled != 0),
        "has_free_entry": free & inventory.has_free_entry(items),
        "stacks": [_as_bits(held & (items.type == kind), items.level) for kind in _AMMUNITION],
    }


def _as_bits(flags: jax.Array, places: Ints) -> jax.Array:
    return jnp.where(flags, 1 << places, 0).sum(axis=0, dtype=jnp.int32)
