"""Use, Buy, Give, GiveGold, Destroy and Sell. A refused action changes nothing."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config.constants import NOBODY
from jaxenv.games.nmmo.config.numbers import NMMOParams
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import Item
from jaxenv.games.nmmo.rules import inventory
from jaxenv.games.nmmo.rules.actions import may_handle_items
from jaxenv.games.nmmo.rules.inventory import entry_indices, item_at
from jaxenv.games.nmmo.rules.turns import Round, in_turn
from jaxenv.games.nmmo.state import Items, NMMOState
from jaxenv.kit import Dice, materialize, rarely, take


@jax.named_scope("use")
def use(state: NMMOState, entry: jax.Array, params: NMMOParams) -> NMMOState:
    """Consume the ration or potion in each player's `entry`, or put its equipment on or take it off."""
    players = state.players
    items = state.inventory
    item, uses = _chosen(state, entry, params)
    uses &= (item.price == 0) & (item.level <= inventory.level_for(item.type, players.level))
    # Once for each player, and not again for each entry of its inventory.
    item, uses = materialize((item, uses))
    eats = uses & (item.type == Item.RATION)
    drinks = uses & (item.type == Item.POTION)
    toggles = uses & ~eats & ~drinks
    amount = inventory.strength(item.type, item.level, params)
    same_part = toggles & (inventory.body_part(items.type) == inventory.body_part(item.type))
    equipped = jnp.where(same_part, (entry_indices(items) == entry) & ~item.equipped, items.equipped)
    state = state.with_players(
        food=jnp.minimum(players.food + eats * amount, params.max_resource),
        water=jnp.minimum(players.water + eats * amount, params.max_resource),
        health=jnp.minimum(players.health + drinks * amount, params.max_health),
    )
    state = state.replace(
        items=inventory.without_entry(items._replace(equipped=equipped), entry, eats | drinks)
    )
    return state.counting(eat_ration=eats, drink_potion=drinks, equip_item=toggles & ~item.equipped)


class _Trades(NamedTuple):
    """What buying changes. The counts are `int32[player]`."""

    items: Items
    gold: jax.Array
    bought: jax.Array
    sold: jax.Array


@jax.named_scope("buy")
def buy(game: Options, state: NMMOState, listing: jax.Array, dice: Dice, params: NMMOParams) -> NMMOState:
    """Let the players buy in a random order. `listing[player]` is an index into the flattened items, or
    NOBODY."""
    is_own = listing % game.players == np.arange(game.players)
    wants = may_handle_items(state, params) & (listing != NOBODY) & ~is_own
    turn = params.given.buy_turns
    turn = dice.turns("buy", game.players) if turn is None else turn
    trades = _Trades(state.inventory, state.players.gold, state.events["buy_item"], state.events["earn_gold"])
    trades = rarely(
        wants.any(), _buy_in_turn, trades, wants, turn, listing, state.steps, accelerator_one_in=8
    )
    events = {**state.events, "buy_item": trades.bought, "earn_gold": trades.sold}
    return state.with_players(gold=trades.gold).replace(items=trades.items, events=events)


def _buy_in_turn(
    trades: _Trades, wants: jax.Array, turn: jax.Array, listing: jax.Array, tick: jax.Array
) -> _Trades:
    entry, seller = jnp.divmod(listing, len(listing))

    def price_in(items: Items) -> jax.Array:
        return take(items.price.ravel(), listing)

    def trade(trades: _Trades, now: Round) -> tuple[_Trades, jax.Array]:
        price = price_in(trades.items)
        parcel = inventory.parcel_from(jax.tree.map(jnp.ravel, trades.items), listing)
        can_pay = now.acts & (price > 0) & (price <= trades.gold)
        items, buys, _ = inventory.receive(trades.items, parcel, can_pay, tick)
        buyer = now.at_targets(buys)
        sells = buyer != NOBODY
        items = inventory.without_entry(items, take(entry, buyer), sells)
        gold = trades.gold - buys * price + sells * take(price, buyer)
        return _Trades(items, gold, trades.bought + buys, trades.sold + sells), price_in(items) > 0

    return in_turn(wants, turn, seller, trade, trades, at_once=2)


class _Gifts(NamedTuple):
    items: Items
    gave: jax.Array  # bool[player]


@jax.named_scope("give")
def give(
    game: Options, state: NMMOState, entry: jax.Array, target: jax.Array, params: NMMOParams
) -> NMMOState:
    """Hand the item in each player's `entry` to its `target` player, in the order of the givers."""
    item, wants = _chosen(state, entry, params)
    wants &= ~item.equipped & (item.price == 0) & _is_other_living_player(game, state, target)
    gifts = _Gifts(state.inventory, jnp.zeros_like(wants))
    gifts = rarely(wants.any(), _give_in_turn, gifts, wants, entry, target, state.steps, accelerator_one_in=3)
    return state.replace(items=gifts.items).counting(give_item=gifts.gave)


def _give_in_turn(
    gifts: _Gifts, wants: jax.Array, entry: jax.Array, target: jax.Array, tick: jax.Array
) -> _Gifts:
    def hand_over(gifts: _Gifts, now: Round) -> tuple[_Gifts, bool]:
        giver = now.at_targets(now.acts)
        parcel = inventory.parcel_from(item_at(gifts.items, entry), giver)
        items, taken, _ = inventory.receive(gifts.items, parcel, giver != NOBODY, tick)
        gives = now.acts & take(taken, target)
        return _Gifts(inventory.without_entry(items, entry, gives), gifts.gave | gives), True

    return in_turn(wants, np.arange(len(wants), dtype=np.int32), target, hand_over, gifts, at_once=3)


class _GoldGifts(NamedTuple):
    gold: jax.Array  # int32[player]
    gave: jax.Array  # bool[player]


@jax.named_scope("give_gold")
def give_gold(
    game: Options, state: NMMOState, amount: jax.Array, target: jax.Array, params: NMMOParams
) -> NMMOState:
    """Hand each player's `amount` of gold to its `target` player, in the order of the givers."""

    def hand_over(gifts: _GoldGifts, now: Round) -> tuple[_GoldGifts, bool]:
        gives = now.acts & (amount <= gifts.gold)
        given = gives * amount
        gold = (gifts.gold - given).at[target].add(given, mode="drop")
        return _GoldGifts(gold, gifts.gave | gives), True

    wants = may_handle_items(state, params) & _is_other_living_player(game, state, target)
    turn = np.arange(game.players, dtype=np.int32)
    gifts = _GoldGifts(state.players.gold, gave=jnp.zeros_like(wants))
    gifts = in_turn(wants, turn, target, hand_over, gifts, at_once=3)
    return state.with_players(gold=gifts.gold).counting(give_gold=gifts.gave)


@jax.named_scope("destroy")
def destroy(state: NMMOState, entry: jax.Array, params: NMMOParams) -> NMMOState:
    """Remove the item in each player's `entry`, unless it is equipped."""
    item, destroys = _chosen(state, entry, params)
    destroys &= ~item.equipped
    items = inventory.without_entry(state.inventory, entry, destroys)
    return state.replace(items=items).counting(destroy_item=destroys)


@jax.named_scope("sell")
def sell(state: NMMOState, entry: jax.Array, price: jax.Array, params: NMMOParams) -> NMMOState:
    """List the item in each player's `entry` at its `price`, and end the listings that are due."""
    items = state.inventory
    item, lists = _chosen(state, entry, params)
    lists &= ~item.equipped & (item.price == 0)
    listed = lists & (entry_indices(items) == entry)
    since = inventory.written(items.since, state.steps + 1, listed)
    lasts = state.steps + 1 - since < params.listing_duration
    items = items._replace(
        price=jnp.where(lasts, inventory.written(items.price, price, listed), 0), since=since
    )
    return state.replace(items=items).counting(list_item=lists)


def _chosen(state: NMMOState, entry: jax.Array, params: NMMOParams) -> tuple[Items, jax.Array]:
    """The item in each player's entry, and whether it is still the one that was meant, and may be handled."""
    item = item_at(state.inventory, entry)
    return item, may_handle_items(state, params) & (item.type != Item.NONE) & (item.since <= state.steps)


def _is_other_living_player(game: Options, state: NMMOState, target: jax.Array) -> jax.Array:
    """It is also near enough, because it was in view and nobody has moved since."""
    is_player = (target != NOBODY) & (target < game.players)
    return is_player & (target != np.arange(game.players)) & take(state.players.alive, target)
