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
from jaxenv.games.nmmo.rules.inventory import Parcel, entry_indices, item_at
from jaxenv.games.nmmo.rules.listed import FEW_WORLDS, for_flagged_players
from jaxenv.games.nmmo.rules.turns import Round, in_turn
from jaxenv.games.nmmo.state import Items, NMMOState
from jaxenv.games.nmmo.state.tasks import Deed
from jaxenv.kit import Dice, materialize, rarely, take, trees


class _Choice(NamedTuple):
    """An action on an item of the player's own. Each field is `int32[..., player]`."""

    entry: jax.Array
    tick: jax.Array
    levels: jax.Array | None = None  # [skill, player]
    price: jax.Array | None = None


class _Used(NamedTuple):
    """Each field is `int32[player]`, and 0 for a player who has used nothing, or has taken something off."""

    type: jax.Array
    level: jax.Array
    quantity: jax.Array


@jax.named_scope("use")
def use(state: NMMOState, entry: jax.Array, params: NMMOParams) -> NMMOState:
    """Consume the ration or potion in each player's `entry`, or put its equipment on or take it off."""
    players = state.players
    tries = may_handle_items(state, params) & (entry != NOBODY)
    items, used = for_flagged_players(
        tries, _use, state.inventory, _Choice(entry, state.steps, players.level)
    )
    eats, drinks = used.type == Item.RATION, used.type == Item.POTION
    equips = (used.type != Item.NONE) & ~eats & ~drinks
    amount = inventory.strength(used.type, used.level, params)
    state = state.replace(items=items).with_players(
        food=jnp.minimum(players.food + eats * amount, params.max_resource),
        water=jnp.minimum(players.water + eats * amount, params.max_resource),
        health=jnp.minimum(players.health + drinks * amount, params.max_health),
    )
    state = state.noting(consume=Deed(eats | drinks, *used), equip=Deed(equips, *used))
    return state.counting(eat_ration=eats, drink_potion=drinks, equip_item=equips)


def _use(items: Items, tries: jax.Array, choice: _Choice, _: None) -> tuple[Items, _Used]:
    assert choice.levels is not None
    item = item_at(items, choice.entry)
    uses = tries & _is_at_hand(item, choice.tick) & (item.price == 0)
    uses &= item.level <= inventory.level_for(item.type, choice.levels)
    # Once for each player, and not again for each entry of its inventory.
    item, uses = materialize((item, uses))
    consumes = uses & inventory.is_consumable(item.type)
    same_part = uses & ~consumes & (inventory.body_part(items.type) == inventory.body_part(item.type))
    equipped = jnp.where(same_part, (entry_indices(items) == choice.entry) & ~item.equipped, items.equipped)
    items = inventory.without_entry(items._replace(equipped=equipped), choice.entry, consumes)
    counts = uses & ~item.equipped
    return items, _Used(*(counts * each.astype(jnp.int32) for each in (item.type, item.level, item.quantity)))


class _Trades(NamedTuple):
    """What buying changes. The counts are `int32[player]`."""

    items: Items
    gold: jax.Array
    bought: jax.Array
    sold: jax.Array
    purchase: Deed | None  # if the state keeps deeds


@jax.named_scope("buy")
def buy(game: Options, state: NMMOState, listing: jax.Array, dice: Dice, params: NMMOParams) -> NMMOState:
    """Let the players buy in a random order. `listing[player]` is an index into the flattened items, or
    NOBODY."""
    is_own = listing % game.players == np.arange(game.players)
    wants = may_handle_items(state, params) & (listing != NOBODY) & ~is_own
    turn = params.given.buy_turns
    turn = dice.turns("buy", game.players) if turn is None else turn
    counts = state.events["buy_item"], state.events["earn_gold"]
    purchase = None if state.deeds is None else state.deeds["buy"]
    trades = _Trades(state.inventory, state.players.gold, *counts, purchase=purchase)
    trades = rarely(
        wants.any(),
        _buy_in_turn,
        trades,
        wants,
        turn,
        listing,
        state.steps,
        accelerator_one_in=8,
        least_chunk=FEW_WORLDS,
    )
    events = {**state.events, "buy_item": trades.bought, "earn_gold": trades.sold}
    if trades.purchase is not None:
        earned = trades.gold - state.players.gold + trades.purchase.gold
        state = state.noting(buy=trades.purchase, earn_gold=Deed(earned > 0, gold=earned))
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
        purchase = trades.purchase
        if purchase is not None:
            details = (each.astype(jnp.int32) for each in (*parcel, price, seller + 1))
            purchase = trees.select(buys, Deed(buys, *details), purchase)
        return _Trades(items, gold, trades.bought + buys, trades.sold + sells, purchase), price_in(items) > 0

    return in_turn(wants, turn, seller, trade, trades, at_once=2)


class _Gifts(NamedTuple):
    items: Items
    gave: jax.Array  # bool[player]


@jax.named_scope("give")
def give(
    game: Options, state: NMMOState, entry: jax.Array, target: jax.Array, params: NMMOParams
) -> NMMOState:
    """Hand the item in each player's `entry` to its `target` player, in the order of the givers."""
    wants = _offered(state, entry, params).type != Item.NONE
    wants &= _is_other_living_player(game, state, target)
    gifts = _Gifts(state.inventory, jnp.zeros_like(wants))
    gifts = rarely(
        wants.any(),
        _give_in_turn,
        gifts,
        wants,
        entry,
        target,
        state.steps,
        accelerator_one_in=3,
        least_chunk=FEW_WORLDS,
    )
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
    tries = may_handle_items(state, params) & (entry != NOBODY)
    items, destroys = for_flagged_players(tries, _destroy, state.inventory, _Choice(entry, state.steps))
    return state.replace(items=items).counting(destroy_item=destroys)


def _destroy(items: Items, tries: jax.Array, choice: _Choice, _: None) -> tuple[Items, jax.Array]:
    item = item_at(items, choice.entry)
    destroys = tries & _is_at_hand(item, choice.tick) & ~item.equipped
    return inventory.without_entry(items, choice.entry, destroys), destroys


@jax.named_scope("sell")
def sell(state: NMMOState, entry: jax.Array, price: jax.Array, params: NMMOParams) -> NMMOState:
    """List the item in each player's `entry` at its `price`, and end the listings that are due."""
    tries = may_handle_items(state, params) & (entry != NOBODY)
    choice = _Choice(jnp.where(tries, entry, NOBODY), state.steps, price=price)
    flags = tries | (state.inventory.price > 0).any(axis=0)
    items, item = for_flagged_players(flags, _sell, state.inventory, choice, params.listing_duration)
    lists = item.type != Item.NONE
    listing = Deed(lists, item.type, item.level, item.quantity, price)
    return state.replace(items=items).counting(list_item=lists).noting(list=listing)


def _sell(items: Items, flags: jax.Array, choice: _Choice, duration: jax.Array) -> tuple[Items, Parcel]:
    assert choice.price is not None
    item = _if_spare(items, flags, choice, None)[1]
    listed = (item.type != Item.NONE) & (entry_indices(items) == choice.entry)
    since = inventory.written(items.since, choice.tick + 1, listed)
    lasts = choice.tick + 1 - since < duration
    price = jnp.where(lasts, inventory.written(items.price, choice.price, listed), 0)
    return items._replace(price=price, since=since), item


def _offered(state: NMMOState, entry: jax.Array, params: NMMOParams) -> Parcel:
    """The item in each player's `entry` if the player can part with it, and otherwise zeros."""
    tries = may_handle_items(state, params) & (entry != NOBODY)
    return for_flagged_players(tries, _if_spare, state.inventory, _Choice(entry, state.steps))[1]


def _if_spare(items: Items, tries: jax.Array, choice: _Choice, _: None) -> tuple[Items, Parcel]:
    item = item_at(items, choice.entry)
    is_spare = tries & _is_at_hand(item, choice.tick) & ~item.equipped & (item.price == 0)
    return items, Parcel(is_spare * item.type, is_spare * item.level, is_spare * item.quantity)


def _is_at_hand(item: Items, tick: jax.Array) -> jax.Array:
    """Whether an entry still holds the item that was meant, and not one that has come in this step."""
    return (item.type != Item.NONE) & (item.since <= tick)


def _is_other_living_player(game: Options, state: NMMOState, target: jax.Array) -> jax.Array:
    """It is also near enough, because it was in view and nobody has moved since."""
    is_player = (target != NOBODY) & (target < game.players)
    return is_player & (target != np.arange(game.players)) & take(state.players.alive, target)
