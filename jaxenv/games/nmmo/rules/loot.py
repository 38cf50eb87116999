"""What killers take from their victims."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.dice import Dice
from jaxenv.core.grids import take
from jaxenv.core.slots import repeat_while
from jaxenv.games.nmmo.config import NOBODY, Item
from jaxenv.games.nmmo.config.options import NMMOParams, Options
from jaxenv.games.nmmo.rules import inventory
from jaxenv.games.nmmo.rules.inventory import Parcel
from jaxenv.games.nmmo.state import Items, NMMOState
from jaxenv.games.nmmo.state.geometry import first_true, pick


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
    gold, gained = repeat_while(
        the_dead_have_gold, pass_on, (entities.gold, jnp.zeros(len(victim), bool)), victim
    )
    return state.with_entities(entities._replace(gold=gold)).counting(loot_gold=gained[: game.players])


def _take_items(
    game: Options, state: NMMOState, killer: jax.Array, victim: jax.Array, dice: Dice, params: NMMOParams
) -> NMMOState:
    """Each round moves one item from every victim that has finished its own looting."""
    given, lots = params.given.loot_order, dice.below(2**24, "loot", *state.inventory.type.shape)
    is_looted, loots = (
        (killer != NOBODY) & (killer < game.players),
        (victim != NOBODY) & (victim < game.players),
    )

    def has_items(items: Items) -> jax.Array:
        return is_looted & (items.type != Item.NONE).any(axis=0)

    def next_slot(items: Items, turn: jax.Array) -> jax.Array:
        ranks = lots
        if given is not None:
            ranks = (items.type != pick(given[0], turn)) | (items.level != pick(given[1], turn))
        ranks = jnp.where(items.type != Item.NONE, ranks, np.int32(2**24))
        return first_true(ranks == ranks.min(axis=0))

    def pass_one(carry: Any) -> Any:
        items, turn, count = carry
        yields, slot = has_items(items) & ~(loots & take(has_items(items), victim)), next_slot(items, turn)
        parcel = inventory.parcel_from(inventory.in_slot(items, slot), victim)
        items = inventory.without_slot(items, slot, yields)
        receipt = inventory.receive(items, parcel, loots & take(yields, victim), state.steps)
        return receipt.items, turn + yields, count + receipt.took_slot

    zeros = jnp.zeros(game.players, jnp.int32)
    carry = state.inventory, zeros, zeros
    items, _, count = repeat_while(lambda carry: has_items(carry[0]).any(), pass_one, carry, victim, lots)
    return state.replace(items=items).counting(loot_item=count)
