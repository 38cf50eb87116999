"""Use, Buy, Give, GiveGold, Destroy and Sell. A refused action changes nothing."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config import NOBODY, Item
from jaxenv.games.nmmo.config.options import NMMOParams, Options
from jaxenv.games.nmmo.rules import inventory
from jaxenv.games.nmmo.rules.actions import may_handle_items
from jaxenv.games.nmmo.rules.inventory import Parcel, in_slot, slots_of
from jaxenv.games.nmmo.rules.turns import Round, in_turn
from jaxenv.games.nmmo.state import Items, NMMOState
from jaxenv.kit import Dice, materialize, rarely, take


def use(state: NMMOState, slot: jax.Array, params: NMMOParams) -> NMMOState:
    players, items = state.players, state.inventory
    item, uses = _chosen(state, slot, params)
    uses &= (item.price == 0) & (item.level <= inventory.level_for(item.type, players.level))
    item, uses = materialize((item, uses))
    eats, drinks = uses & (item.type == Item.RATION), uses & (item.type == Item.POTION)
    amount, toggles = inventory.strength(item.type, item.level, params), uses & ~eats & ~drinks
    same_part = toggles & (inventory.body_part(items.type) == inventory.body_part(item.type))
    equipped = jnp.where(same_part, (slots_of(items) == slot) & ~item.equipped, items.equipped)
    state = state.with_players(
        food=jnp.minimum(players.food + eats * amount, params.max_resource),
        water=jnp.minimum(players.water + eats * amount, params.max_resource),
        health=jnp.minimum(players.health + drinks * amount, params.max_health),
    )
    state = state.replace(
        items=inventory.without_slot(items._replace(equipped=equipped), slot, eats | drinks)
    )
    return state.counting(eat_ration=eats, drink_potion=drinks, equip_item=toggles & ~item.equipped)


class _Trades(NamedTuple):
    """What buying changes. The counts are `int32[player]`."""

    items: Items
    gold: jax.Array
    bought: jax.Array
    sold: jax.Array


def buy(game: Options, state: NMMOState, listing: jax.Array, dice: Dice, params: NMMOParams) -> NMMOState:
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
    slot, seller = jnp.divmod(listing, len(listing))

    def price_in(items: Items) -> jax.Array:
        return take(items.price.ravel(), listing)

    def trade(trades: _Trades, now: Round) -> tuple[_Trades, jax.Array]:
        price = price_in(trades.items)
        parcel = Parcel(*(take(column.ravel(), listing) for column in trades.items[:3]))
        can_pay = now.acts & (price > 0) & (price <= trades.gold)
        items, buys, _ = inventory.receive(trades.items, parcel, can_pay, tick)
        buyer = now.at_targets(buys)
        sells = buyer != NOBODY
        items = inventory.without_slot(items, take(slot, buyer), sells)
        gold = trades.gold - buys * price + sells * take(price, buyer)
        return _Trades(items, gold, trades.bought + buys, trades.sold + sells), price_in(items) > 0

    return in_turn(wants, turn, seller, trade, trades, at_once=2)


class _Gifts(NamedTuple):
    items: Items
    gave: jax.Array  # bool[player]


def give(
    game: Options, state: NMMOState, slot: jax.Array, target: jax.Array, params: NMMOParams
) -> NMMOState:
    item, wants = _chosen(state, slot, params)
    wants &= ~item.equipped & (item.price == 0) & _is_other_living_player(game, state, target)
    gifts = _Gifts(state.inventory, jnp.zeros_like(wants))
    gifts = rarely(wants.any(), _give_in_turn, gifts, wants, slot, target, state.steps, accelerator_one_in=3)
    return state.replace(items=gifts.items).counting(give_item=gifts.gave)


def _give_in_turn(
    gifts: _Gifts, wants: jax.Array, slot: jax.Array, target: jax.Array, tick: jax.Array
) -> _Gifts:
    def hand_over(gifts: _Gifts, now: Round) -> tuple[_Gifts, bool]:
        giver = now.at_targets(now.acts)
        parcel = inventory.parcel_from(in_slot(gifts.items, slot), giver)
        items, taken, _ = inventory.receive(gifts.items, parcel, giver != NOBODY, tick)
        gives = now.acts & take(taken, target)
        return _Gifts(inventory.without_slot(items, slot, gives), gifts.gave | gives), True

    return in_turn(wants, np.arange(len(wants), dtype=np.int32), target, hand_over, gifts, at_once=3)


def give_gold(
    game: Options, state: NMMOState, amount: jax.Array, target: jax.Array, params: NMMOParams
) -> NMMOState:
    def hand_over(carry: Any, now: Round) -> Any:
        gold, gave = carry
        gives = now.acts & (amount <= gold)
        return ((gold - gives * amount).at[target].add(gives * amount, mode="drop"), gave | gives), True

    wants = may_handle_items(state, params) & _is_other_living_player(game, state, target)
    turn = np.arange(game.players, dtype=np.int32)
    gold, gave = in_turn(
        wants, turn, target, hand_over, (state.players.gold, jnp.zeros_like(wants)), at_once=3
    )
    return state.with_players(gold=gold).counting(give_gold=gave)


def destroy(state: NMMOState, slot: jax.Array, params: NMMOParams) -> NMMOState:
    item, destroys = _chosen(state, slot, params)
    destroys &= ~item.equipped
    items = inventory.without_slot(state.inventory, slot, destroys)
    return state.replace(items=items).counting(destroy_item=destroys)


def sell(state: NMMOState, slot: jax.Array, price: jax.Array, params: NMMOParams) -> NMMOState:
    """Also ends the listings that are due."""
    items = state.inventory
    item, lists = _chosen(state, slot, params)
    lists &= ~item.equipped & (item.price == 0)
    listed = lists & (slots_of(items) == slot)
    since = inventory.written(items.since, state.steps + 1, listed)
    lasts = state.steps + 1 - since < params.listing_duration
    items = items._replace(
        price=jnp.where(lasts, inventory.written(items.price, price, listed), 0), since=since
    )
    return state.replace(items=items).counting(list_item=lists)


def _chosen(state: NMMOState, slot: jax.Array, params: NMMOParams) -> tuple[Items, jax.Array]:
    """The item in each player's slot, and whether it is still the one that was meant, and may be handled."""
    item = in_slot(state.inventory, slot)
    return item, may_handle_items(state, params) & (item.type != Item.NONE) & (item.since <= state.steps)


def _is_other_living_player(game: Options, state: NMMOState, target: jax.Array) -> jax.Array:
    """It is also near enough, because it was in view and nobody has moved since."""
    is_player = (target != NOBODY) & (target < game.players)
    return is_player & (target != np.arange(game.players)) & take(state.players.alive, target)
