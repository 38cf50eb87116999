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
from jaxenv.games.nmmo.rules.listed import FEW_WORLDS, for_flagged_players
from jaxenv.games.nmmo.rules.turns import in_rounds
from jaxenv.games.nmmo.state import Items, NMMOState
from jaxenv.games.nmmo.state.geometry import first_true, pick
from jaxenv.games.nmmo.state.tasks import Deed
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
    was_empty = state.inventory.type == Item.NONE
    if state.npcs and state.traits:
        npc = victim[: game.players] - game.players
        level = take(state.npcs.overall_level, npc)
        drops = _Drops(take(state.traits.armor, npc), take(state.traits.tool, npc), level, state.steps)
        items, gained = for_flagged_players(npc >= 0, _take_drops, state.inventory, drops)
        state = state.replace(items=items).counting(loot_item=gained)
    state = _take_items(game, state, killer[: game.players], victim[: game.players], dice, params)
    items = state.inventory
    return state.noting(
        loot=Deed(was_empty & (items.type != Item.NONE), items.type, items.level, items.quantity)
    )


class _Drops(NamedTuple):
    """What the NPC that each player has killed leaves. Each field is `int32[player]`."""

    armor: jax.Array
    tool: jax.Array
    level: jax.Array
    tick: jax.Array


def _take_drops(items: Items, has_killed: jax.Array, drops: _Drops, _: None) -> tuple[Items, jax.Array]:
    """The items with the drops, and how many entries those fill."""
    gained = jnp.zeros_like(drops.level)
    for item in (drops.armor, drops.tool):
        items, _taken, took_entry = inventory.receive(
            items, Parcel(item, drops.level), has_killed & (item > 0), drops.tick
        )
        gained += took_entry
    return items, gained


class _Purses(NamedTuple):
    gold: jax.Array  # int32[entity]
    gained: jax.Array  # int32[entity]; what it has looted


def _take_gold(game: Options, state: NMMOState, killer: jax.Array, victim: jax.Array) -> NMMOState:
    def pass_on(purses: _Purses) -> _Purses:
        taken = (victim != NOBODY) * take(purses.gold, victim)
        return _Purses(jnp.where(killer != NOBODY, 0, purses.gold) + taken, purses.gained + taken)

    def the_dead_have_gold(purses: _Purses) -> jax.Array:
        return ((killer != NOBODY) & (purses.gold > 0)).any()

    entities = state.entities
    purses = _Purses(entities.gold, gained=jnp.zeros_like(victim))
    purses = in_rounds(the_dead_have_gold, pass_on, purses, victim, at_once=2)
    state = state.with_entities(entities._replace(gold=purses.gold))
    gained = purses.gained[: game.players]
    return state.counting(loot_gold=gained > 0).noting(loot_gold=Deed(gained > 0, gold=gained))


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
        least_chunk=FEW_WORLDS,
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
