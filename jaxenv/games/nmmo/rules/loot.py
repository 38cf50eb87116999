"""What killers take from their victims."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config.constants import NOBODY
from jaxenv.games.nmmo.config.numbers import NMMOParams
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import Item
from jaxenv.games.nmmo.rules import inventory
from jaxenv.games.nmmo.rules.inventory import Parcel
from jaxenv.games.nmmo.rules.turns import in_rounds
from jaxenv.games.nmmo.state import Items, NMMOState
from jaxenv.games.nmmo.state.geometry import first_true, pick
from jaxenv.kit import Dice, rarely, take

_NUM_LOTS = 2**24  # a victim yields its items in the order of random lots, which are below this


@jax.named_scope("loot")
def loot(
    game: Options, state: NMMOState, killer: jax.Array, victim: jax.Array, dice: Dice, params: NMMOParams
) -> NMMOState:
    """Hand the victims' gold and items to their killers. One who killed and was then killed passes its loot
    on.

    `killer` and `victim` are `int32[entity]`: who killed each entity in this step, and whom it killed, or
    NOBODY.
    """
    if game.has("exchange"):
        state = _take_gold(game, state, killer, victim)
    if state.npcs and state.traits:
        npc = victim[: game.players] - game.players
        level = take(state.npcs.overall_level, npc)
        for drop in (state.traits.armor, state.traits.tool):
            parcel = Parcel(take(drop, npc), level)
            receipt = inventory.receive(state.inventory, parcel, (npc >= 0) & (parcel.type > 0), state.steps)
            state = state.replace(items=receipt.items).counting(loot_item=receipt.took_entry)
    return _take_items(game, state, killer[: game.players], victim[: game.players], dice, params)


class _Purses(NamedTuple):
    gold: jax.Array  # int32[entity]
    gained: jax.Array  # bool[entity]; it has looted some


def _take_gold(game: Options, state: NMMOState, killer: jax.Array, victim: jax.Array) -> NMMOState:
    def pass_on(purses: _Purses) -> _Purses:
        taken = (victim != NOBODY) * take(purses.gold, victim)
        return _Purses(jnp.where(killer != NOBODY, 0, purses.gold) + taken, purses.gained | (taken > 0))

    def the_dead_have_gold(purses: _Purses) -> jax.Array:
        return ((killer != NOBODY) & (purses.gold > 0)).any()

    entities = state.entities
    purses = _Purses(entities.gold, gained=jnp.zeros(len(victim), bool))
    purses = in_rounds(the_dead_have_gold, pass_on, purses, victim, at_once=2)
    state = state.with_entities(entities._replace(gold=purses.gold))
    return state.counting(loot_gold=purses.gained[: game.players])


class _Looting(NamedTuple):
    items: Items
    yielded: jax.Array  # int32[player]; how many items each victim has lost so far
    gained: jax.Array  # int32[player]; how many entries each killer has filled


def _take_items(
    game: Options, state: NMMOState, killer: jax.Array, victim: jax.Array, dice: Dice, params: NMMOParams
) -> NMMOState:
    is_looted = (killer != NOBODY) & (killer < game.players)
    zeros = jnp.zeros(game.players, jnp.int32)
    looting = rarely(
        _have_items(state.inventory, is_looted).any(),
        _pass_items_on,
        _Looting(state.inventory, zeros, zeros),
        is_looted,
        victim,
        state.steps,
        dice,
        params.given.loot_order,
        accelerator_one_in=8,
    )
    return state.replace(items=looting.items).counting(loot_item=looting.gained)


def _have_items(items: Items, among: jax.Array) -> jax.Array:
    return among & (items.type != Item.NONE).any(axis=0)


def _pass_items_on(
    looting: _Looting,
    is_looted: jax.Array,
    victim: jax.Array,
    tick: jax.Array,
    dice: Dice,
    given: jax.Array | None,
) -> _Looting:
    """Each round moves one item from every victim that has finished its own looting."""
    lots = dice.below(_NUM_LOTS, "loot", *looting.items.type.shape)
    loots = (victim != NOBODY) & (victim < len(victim))

    def next_entry(items: Items, turn: jax.Array) -> jax.Array:
        ranks = lots
        if given is not None:
            ranks = (items.type != pick(given[0], turn)) | (items.level != pick(given[1], turn))
        ranks = jnp.where(items.type != Item.NONE, ranks, np.int32(_NUM_LOTS))
        return first_true(ranks == ranks.min(axis=0))

    def pass_one(looting: _Looting) -> _Looting:
        has_items = _have_items(looting.items, is_looted)
        yields = has_items & ~(loots & take(has_items, victim))
        entry = next_entry(looting.items, looting.yielded)
        parcel = inventory.parcel_from(inventory.item_at(looting.items, entry), victim)
        items = inventory.without_entry(looting.items, entry, yields)
        receipt = inventory.receive(items, parcel, loots & take(yields, victim), tick)
        return _Looting(receipt.items, looting.yielded + yields, looting.gained + receipt.took_entry)

    def goes_on(looting: _Looting) -> jax.Array:
        return _have_items(looting.items, is_looted).any()

    return in_rounds(goes_on, pass_one, looting, victim, lots, at_once=3)
