"""Use, Buy, Give, GiveGold, Destroy and Sell. A refused action changes nothing."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.dice import Dice
from jaxenv.core.grids import materialize, take
from jaxenv.games.nmmo.config import NOBODY, Item
from jaxenv.games.nmmo.config.options import NMMOParams, Options
from jaxenv.games.nmmo.rules import inventory
from jaxenv.games.nmmo.rules.actions import may_handle_items
from jaxenv.games.nmmo.rules.inventory import Parcel, in_slot, slots_of
from jaxenv.games.nmmo.rules.turns import Round, in_turn
from jaxenv.games.nmmo.state import Items, NMMOState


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


def buy(game: Options, state: NMMOState, listing: jax.Array, dice: Dice, params: NMMOParams) -> NMMOState:
    slot, seller = jnp.divmod(listing, game.players)
    turn = params.given.buy_turns

    def price_in(items: Items) -> jax.Array:
        return take(items.price.ravel(), listing)

    def trade(carry: Any, now: Round) -> Any:
        items, gold, bought, sold = carry
        price = price_in(items)
        parcel = Parcel(*(take(column.ravel(), listing) for column in items[:3]))
        items, buys, _ = inventory.receive(
            items, parcel, now.acts & (price > 0) & (price <= gold), state.steps
        )
        buyer = now.at_targets(buys)
        sells = buyer != NOBODY
        items = inventory.without_slot(items, take(slot, buyer), sells)
        gold = gold - buys * price + sells * take(price, buyer)
        return (items, gold, bought + buys, sold + sells), price_in(items) > 0

    wants = may_handle_items(state, params) & (listing != NOBODY) & (seller != np.arange(game.players))
    carry = state.inventory, state.players.gold, state.events["buy_item"], state.events["earn_gold"]
    turn = dice.turns("buy", game.players) if turn is None else turn
    items, gold, bought, sold = in_turn(wants, turn, seller, trade, carry)
    events = {**state.events, "buy_item": bought, "earn_gold": sold}
    return state.with_players(gold=gold).replace(items=items, events=events)


def give(
    game: Options, state: NMMOState, slot: jax.Array, target: jax.Array, params: NMMOParams
) -> NMMOState:
    item, wants = _chosen(state, slot, params)
    wants &= ~item.equipped & (item.price == 0) & _is_other_living_player(game, state, target)

    def hand_over(carry: Any, now: Round) -> Any:
        items, gave = carry
        giver = now.at_targets(now.acts)
        parcel = inventory.parcel_from(in_slot(items, slot), giver)
        items, taken, _ = inventory.receive(items, parcel, giver != NOBODY, state.steps)
        gives = now.acts & take(taken, target)
        return (inventory.without_slot(items, slot, gives), gave | gives), True

    turn = np.arange(game.players, dtype=np.int32)
    items, gave = in_turn(wants, turn, target, hand_over, (state.inventory, jnp.zeros_like(wants)))
    return state.replace(items=items).counting(give_item=gave)


def give_gold(
    game: Options, state: NMMOState, amount: jax.Array, target: jax.Array, params: NMMOParams
) -> NMMOState:
    def hand_over(carry: Any, now: Round) -> Any:
        gold, gave = carry
        gives = now.acts & (amount <= gold)
        return ((gold - gives * amount).at[target].add(gives * amount, mode="drop"), gave | gives), True

    wants = may_handle_items(state, params) & _is_other_living_player(game, state, target)
    turn = np.arange(game.players, dtype=np.int32)
    gold, gave = in_turn(wants, turn, target, hand_over, (state.players.gold, jnp.zeros_like(wants)))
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
    since = jnp.where(listed, state.steps + 1, items.since)
    lasts = state.steps + 1 - since < params.listing_duration
    items = items._replace(price=jnp.where(lasts, jnp.where(listed, price, items.price), 0), since=since)
    return state.replace(items=items).counting(list_item=lists)


def _chosen(state: NMMOState, slot: jax.Array, params: NMMOParams) -> tuple[Items, jax.Array]:
    """The item in each player's slot, and whether it is still the one that was meant, and may be handled."""
    item = in_slot(state.inventory, slot)
    return item, may_handle_items(state, params) & (item.type != Item.NONE) & (item.since <= state.steps)


def _is_other_living_player(game: Options, state: NMMOState, target: jax.Array) -> jax.Array:
    """It is also near enough, because it was in view and nobody has moved since."""
    is_player = (target != NOBODY) & (target < game.players)
    return is_player & (target != np.arange(game.players)) & take(state.players.alive, target)
