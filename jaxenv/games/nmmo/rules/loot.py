"""What killers take from their victims."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config import NOBODY, Item
from jaxenv.games.nmmo.config.options import NMMOParams, Options
from jaxenv.games.nmmo.rules import inventory
from jaxenv.games.nmmo.rules.inventory import Parcel
from jaxenv.games.nmmo.rules.turns import in_rounds
from jaxenv.games.nmmo.state import Items, NMMOState
from jaxenv.games.nmmo.state.geometry import first_true, pick
from jaxenv.kit import Dice, rarely, take


def loot(
    game: Options, state: NMMOState, killer: jax.Array, victim: jax.Array, dice: Dice, params: NMMOParams
) -> NMMOState:
    """`killer` and `victim` are each entity's. One who killed and was then killed passes its loot on."""
    if game.has("exchange"):
        state = _take_gold(game, state, killer, victim)
    if state.npcs and state.traits:
        npc = victim[: game.players] - game.players
        level = take(state.npcs.overall_level, npc)
        for drop in (state.traits.armor, state.traits.tool):
            parcel = Parcel(take(drop, npc), level)
            receipt = inventory.receive(state.inventory, parcel, (npc >= 0) & (parcel.type > 0), state.steps)
            state = state.replace(items=receipt.items).counting(loot_item=receipt.took_slot)
    return _take_items(game, state, killer[: game.players], victim[: game.players], dice, params)


def _take_gold(game: Options, state: NMMOState, killer: jax.Array, victim: jax.Array) -> NMMOState:
    def pass_on(carry: Any) -> Any:
        gold, gained = carry
        taken = (victim != NOBODY) * take(gold, victim)
        return jnp.where(killer != NOBODY, 0, gold) + taken, gained | (taken > 0)

    def the_dead_have_gold(carry: Any) -> jax.Array:
        return ((killer != NOBODY) & (carry[0] > 0)).any()

    entities = state.entities
    gold, gained = in_rounds(
        the_dead_have_gold, pass_on, (entities.gold, jnp.zeros(len(victim), bool)), victim, at_once=2
    )
    return state.with_entities(entities._replace(gold=gold)).counting(loot_gold=gained[: game.players])


class _Spoils(NamedTuple):
    items: Items
    yielded: jax.Array  # int32[player]; how many items each victim has lost so far
    gained: jax.Array  # int32[player]; how many slots each killer has filled


def _take_items(
    game: Options, state: NMMOState, killer: jax.Array, victim: jax.Array, dice: Dice, params: NMMOParams
) -> NMMOState:
    is_looted = (killer != NOBODY) & (killer < game.players)
    zeros = jnp.zeros(game.players, jnp.int32)
    spoils = rarely(
        _have_items(state.inventory, is_looted).any(),
        _pass_items_on,
        _Spoils(state.inventory, zeros, zeros),
        *(is_looted, victim, state.steps, dice, params.given.loot_order),
        accelerator_one_in=8,
    )
    return state.replace(items=spoils.items).counting(loot_item=spoils.gained)


def _have_items(items: Items, among: jax.Array) -> jax.Array:
    return among & (items.type != Item.NONE).any(axis=0)


def _pass_items_on(
    spoils: _Spoils, is_looted: jax.Array, victim: jax.Array, tick: jax.Array, dice: Dice, given: Any
) -> _Spoils:
    """Each round moves one item from every victim that has finished its own looting."""
    lots = dice.below(2**24, "loot", *spoils.items.type.shape)
    loots = (victim != NOBODY) & (victim < len(victim))

    def next_slot(items: Items, turn: jax.Array) -> jax.Array:
        ranks = lots
        if given is not None:
            ranks = (items.type != pick(given[0], turn)) | (items.level != pick(given[1], turn))
        ranks = jnp.where(items.type != Item.NONE, ranks, np.int32(2**24))
        return first_true(ranks == ranks.min(axis=0))

    def pass_one(spoils: _Spoils) -> _Spoils:
        has_items = _have_items(spoils.items, is_looted)
        yields = has_items & ~(loots & take(has_items, victim))
        slot = next_slot(spoils.items, spoils.yielded)
        parcel = inventory.parcel_from(inventory.in_slot(spoils.items, slot), victim)
        items = inventory.without_slot(spoils.items, slot, yields)
        receipt = inventory.receive(items, parcel, loots & take(yields, victim), tick)
        return _Spoils(receipt.items, spoils.yielded + yields, spoils.gained + receipt.took_slot)

    def goes_on(spoils: _Spoils) -> jax.Array:
        return _have_items(spoils.items, is_looted).any()

    return in_rounds(goes_on, pass_one, spoils, victim, lots, at_once=3)
