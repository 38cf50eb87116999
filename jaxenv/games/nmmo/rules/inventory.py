"""What items are, and how they enter and leave inventories."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config import ITEM_STAT_CAP, NOBODY, Item, Skill
from jaxenv.games.nmmo.config.options import Numbers
from jaxenv.games.nmmo.state import Items
from jaxenv.games.nmmo.state.geometry import first_true, pick
from jaxenv.kit import materialize, nth_set_bit, take


def _among(first: Item, last: Item) -> Any:
    return lambda item: (item >= first) & (item <= last)


is_armor, is_weapon = _among(Item.HAT, Item.BOTTOM), _among(Item.SPEAR, Item.WAND)
is_tool, is_ammunition = _among(Item.ROD, Item.CHISEL), _among(Item.WHETSTONE, Item.RUNES)
is_consumable = _among(Item.RATION, Item.POTION)


class Parcel(NamedTuple):
    """One item for each player, on its way into the inventory."""

    type: Any
    level: Any
    quantity: Any = np.int32(1)


def empty_items(slots: int, players: int) -> Items:
    zeros = jnp.zeros((slots, players), jnp.int32)
    return Items(zeros, zeros, zeros, jnp.zeros((slots, players), bool), zeros, zeros)


def narrowed(items: Items) -> Items:
    """In the smallest types that hold them. A step rewrites all inventories a dozen times."""
    types = Items(*map(np.dtype, ("int8", "int8", "int32", "bool", "int8", "int16")))  # type: ignore[arg-type]
    return Items(*(jnp.asarray(column).astype(dtype) for column, dtype in zip(items, types, strict=True)))


def strength(item: jax.Array, level: jax.Array, numbers: Numbers) -> jax.Array:
    """An item's one figure: its attack, its defence, or what it restores."""
    value, level = jnp.zeros(item.shape, jnp.int32), level.astype(jnp.int32)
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
    """Equal for items that displace each other."""
    part = jnp.where(is_ammunition(item), np.int32(Item.WHETSTONE), item)
    return jnp.where(is_weapon(item) | is_tool(item), np.int32(Item.SPEAR), part)


def slots_of(items: Items) -> np.ndarray:
    return np.arange(items.type.shape[-2], dtype=np.int32)[:, None]


def in_slot(items: Items, slot: jax.Array) -> Items:
    """Each player's item in its `slot`, as `[player]`."""
    return Items(*(pick(column, slot) for column in items))


def filled_bits(items: Items) -> jax.Array:
    """`uint32[..., player]`."""
    return jnp.where(items.type > 0, 1 << slots_of(items).astype(np.uint32), 0).sum(axis=-2, dtype=jnp.uint32)


def slot_of_row(filled: jax.Array, row: Any) -> jax.Array:
    """The Inventory table leaves out the empty slots. NOBODY for a row of its padding."""
    exists = row < jax.lax.population_count(filled).astype(jnp.int32)
    return jnp.where(exists, nth_set_bit(jnp.broadcast_to(filled, exists.shape), row), np.int32(NOBODY))


def written(column: jax.Array, value: Any, where: jax.Array) -> jax.Array:
    """A column of Items with `value` in some slots, in the type that it had."""
    return jnp.where(where, jnp.asarray(value).astype(column.dtype), column)


def without(items: Items, gone: jax.Array) -> Items:
    return Items(*(jnp.where(gone, np.zeros((), column.dtype), column) for column in items))


def without_slot(items: Items, slot: jax.Array, where: jax.Array) -> Items:
    return without(items, where & (slots_of(items) == slot))


def parcel_from(held: Items, sender: jax.Array) -> Parcel:
    return Parcel(*(take(column, sender) for column in held[:3]))


def has_free_slot(items: Items) -> jax.Array:
    return (items.type == Item.NONE).any(axis=0)


def stack_for(items: Items, parcel: Parcel) -> jax.Array:
    """`bool[slot, player]`."""
    return is_ammunition(parcel.type) & (items.type == parcel.type) & (items.level == parcel.level)


class Receipt(NamedTuple):
    items: Items
    taken: jax.Array  # bool[player]; there was a free slot or a matching stack
    took_slot: jax.Array  # bool[player]


def receive(items: Items, parcel: Parcel, offered: jax.Array, tick: jax.Array) -> Receipt:
    parcel, offered = materialize((parcel, offered))
    stack = offered & stack_for(items, parcel)
    free, merges = first_true(items.type == Item.NONE), stack.any(axis=0)
    took_slot = offered & ~merges & (free < len(items.type))
    new = took_slot & (slots_of(items) == free)
    items = items._replace(
        type=written(items.type, parcel.type, new),
        level=written(items.level, parcel.level, new),
        quantity=jnp.where(new | stack, items.quantity + parcel.quantity, items.quantity),
        since=written(items.since, tick + 1, new),
    )
    return Receipt(items, merges | took_slot, took_slot)


def equipped_total(items: Items, values: jax.Array) -> jax.Array:
    return jnp.where(items.equipped, values, 0).sum(axis=0, dtype=jnp.int32)


def attack_and_defense(items: Items, style: Any, numbers: Numbers) -> tuple[jax.Array, jax.Array]:
    """What the equipped items add to an attack in `style`, and to the defence against any."""
    suits = (items.type == Item.SPEAR + style) | (items.type == Item.WHETSTONE + style)
    protects = is_armor(items.type) | is_tool(items.type)
    value = items.equipped * strength(items.type, items.level, numbers)
    both = materialize(suits * value + (protects * value << 16)).sum(axis=0, dtype=jnp.int32)
    return both & 0xFFFF, both >> 16
