"""What items are, and how they enter and leave inventories."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config.constants import ITEM_STAT_CAP, NOBODY
from jaxenv.games.nmmo.config.numbers import Numbers
from jaxenv.games.nmmo.config.vocabulary import Item, Skill
from jaxenv.games.nmmo.state import Items
from jaxenv.games.nmmo.state.geometry import first_true, pick
from jaxenv.kit import materialize, nth_set_bit, take

# An attack and a defence are summed in the halves of one word, which takes one pass over the items.
_HALF_BITS = 16
_LOW_HALF = 0xFFFF


def _among(first: Item, last: Item) -> Callable[[Any], jax.Array]:
    return lambda item: (item >= first) & (item <= last)


is_armor = _among(Item.HAT, Item.BOTTOM)
is_weapon = _among(Item.SPEAR, Item.WAND)
is_tool = _among(Item.ROD, Item.CHISEL)
is_ammunition = _among(Item.WHETSTONE, Item.RUNES)
is_consumable = _among(Item.RATION, Item.POTION)


class Parcel(NamedTuple):
    """One item for each player, on its way into the inventory."""

    type: jax.Array
    """`[player]`. The Item."""

    level: jax.Array
    """`[player]`. Its level."""

    quantity: jax.Array | np.int32 = np.int32(1)
    """`int32[player]`, or one number for all."""


def empty_items(entries: int, players: int) -> Items:
    """Inventories that hold nothing."""
    zeros = jnp.zeros((entries, players), jnp.int32)
    return Items(zeros, zeros, zeros, jnp.zeros((entries, players), bool), zeros, zeros)


def narrowed(items: Items) -> Items:
    """The items in the smallest types that hold them, since a step rewrites them all a dozen times."""
    return Items(
        type=jnp.asarray(items.type).astype(jnp.int8),
        level=jnp.asarray(items.level).astype(jnp.int8),
        quantity=jnp.asarray(items.quantity).astype(jnp.int32),
        equipped=jnp.asarray(items.equipped).astype(bool),
        price=jnp.asarray(items.price).astype(jnp.int8),
        since=jnp.asarray(items.since).astype(jnp.int16),
    )


def strength(item: jax.Array, level: jax.Array, numbers: Numbers) -> jax.Array:
    """The one number that an item has: its attack, its defence, or what it restores."""
    value = jnp.zeros(item.shape, jnp.int32)
    level = level.astype(jnp.int32)
    for applies, base, for_each_level in (
        (is_armor, numbers.armor_base, numbers.armor_level),
        (is_weapon, numbers.weapon_base, numbers.weapon_level),
        (is_tool, numbers.tool_base, numbers.tool_level),
        (is_ammunition, numbers.ammunition_base, numbers.ammunition_level),
        (is_consumable, numbers.consumable_base, numbers.consumable_level),
    ):
        value = jnp.where(applies(item), base + for_each_level * level, value)
    return jnp.minimum(value, ITEM_STAT_CAP)


def skill_of(item: jax.Array) -> jax.Array:
    """The Skill that an item needs, or NOBODY if it needs the overall level."""
    skill = jnp.where(is_ammunition(item), item - Item.WHETSTONE, np.int32(NOBODY))
    return jnp.where(is_weapon(item) | is_tool(item), item - Item.SPEAR, skill)


def level_for(item: jax.Array, levels: jax.Array) -> jax.Array:
    """The level that counts for an item, of someone with `levels[skill, ...]`."""
    level, needed = levels.max(axis=0), skill_of(item)
    for skill in Skill:
        level = jnp.where(needed == skill, levels[skill], level)
    return level


def body_part(item: jax.Array) -> jax.Array:
    """A number that is equal for items which displace each other when they are equipped."""
    part = jnp.where(is_ammunition(item), np.int32(Item.WHETSTONE), item)
    return jnp.where(is_weapon(item) | is_tool(item), np.int32(Item.SPEAR), part)


def entry_indices(items: Items) -> np.ndarray:
    """`int32[entry, 1]`: the index of each entry, to compare with one entry for each player."""
    return np.arange(items.type.shape[-2], dtype=np.int32)[:, None]


def item_at(items: Items, entry: jax.Array) -> Items:
    """Each player's item in its `entry`, as `[player]`."""
    return Items(*(pick(column, entry) for column in items))


def filled_bits(items: Items) -> jax.Array:
    """`uint32[..., player]`: a bit for each entry that holds an item."""
    return jnp.where(items.type > 0, 1 << entry_indices(items).astype(np.uint32), 0).sum(
        axis=-2, dtype=jnp.uint32
    )


def entry_of_row(filled: jax.Array, row: Any) -> jax.Array:
    """The entry that a `row` of the Inventory table shows, or NOBODY for a row of its padding.

    The table leaves out the empty entries, so it is the set bit of that rank in `filled_bits`.
    """
    exists = row < jax.lax.population_count(filled).astype(jnp.int32)
    return jnp.where(exists, nth_set_bit(jnp.broadcast_to(filled, exists.shape), row), np.int32(NOBODY))


def written(column: jax.Array, value: jax.Array, where: jax.Array) -> jax.Array:
    """A column of Items with `value` in some entries, in the type that it had."""
    return jnp.where(where, jnp.asarray(value).astype(column.dtype), column)


def without(items: Items, gone: jax.Array) -> Items:
    """The inventories, emptied where `gone` holds. It is `bool[entry, player]` or `bool[player]`."""
    return Items(*(jnp.where(gone, np.zeros((), column.dtype), column) for column in items))


def without_entry(items: Items, entry: jax.Array, where: jax.Array) -> Items:
    """The inventories with one `entry[player]` emptied, for the players that `where` marks."""
    return without(items, where & (entry_indices(items) == entry))


def parcel_from(held: Items, sender: jax.Array) -> Parcel:
    """For each player, the item at the index `sender` of `held`, whose fields have one axis."""
    return Parcel(take(held.type, sender), take(held.level, sender), take(held.quantity, sender))


def has_free_entry(items: Items) -> jax.Array:
    """`bool[player]`: whose inventory is not full."""
    return (items.type == Item.NONE).any(axis=0)


def stack_for(items: Items, parcel: Parcel) -> jax.Array:
    """`bool[entry, player]`: the stack of ammunition that each parcel would join."""
    return is_ammunition(parcel.type) & (items.type == parcel.type) & (items.level == parcel.level)


class Receipt(NamedTuple):
    """What came of offering a Parcel to each player."""

    items: Items
    """The inventories afterwards."""

    taken: jax.Array
    """`bool[player]`. There was a free entry or a matching stack."""

    took_entry: jax.Array
    """`bool[player]`. The item filled a free entry."""


def receive(items: Items, parcel: Parcel, offered: jax.Array, tick: jax.Array) -> Receipt:
    """Add the parcels that `offered[player]` marks, each to its stack or else to the first free entry.

    `tick` is `state.steps`. An item in a new entry can be handled from the next step on.
    """
    # Once for each player, and not again for each entry of its inventory.
    parcel, offered = materialize((parcel, offered))
    stack = offered & stack_for(items, parcel)
    free = first_true(items.type == Item.NONE)
    merges = stack.any(axis=0)
    took_entry = offered & ~merges & (free < len(items.type))
    new = took_entry & (entry_indices(items) == free)
    items = items._replace(
        type=written(items.type, parcel.type, new),
        level=written(items.level, parcel.level, new),
        quantity=jnp.where(new | stack, items.quantity + parcel.quantity, items.quantity),
        since=written(items.since, tick + 1, new),
    )
    return Receipt(items, merges | took_entry, took_entry)


def equipped_total(items: Items, values: jax.Array) -> jax.Array:
    """`int32[player]`: the sum of `values[entry, player]` over the equipped items."""
    return jnp.where(items.equipped, values, 0).sum(axis=0, dtype=jnp.int32)


def attack_and_defense(items: Items, style: jax.Array, numbers: Numbers) -> tuple[jax.Array, jax.Array]:
    """What the equipped items add to an attack in `style`, and to the defence against any."""
    suits = (items.type == Item.SPEAR + style) | (items.type == Item.WHETSTONE + style)
    protects = is_armor(items.type) | is_tool(items.type)
    value = items.equipped * strength(items.type, items.level, numbers)
    # Fused into the sum, these terms would take a CPU ten times as long.
    both = materialize(suits * value + (protects * value << _HALF_BITS)).sum(axis=0, dtype=jnp.int32)
    return both & _LOW_HALF, both >> _HALF_BITS
