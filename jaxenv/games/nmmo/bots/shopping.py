"""What one of the eight professions uses, sells and buys."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.bots.senses import Role, Senses
from jaxenv.games.nmmo.config.constants import NOBODY
from jaxenv.games.nmmo.config.numbers import Numbers
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import Item
from jaxenv.games.nmmo.rules import inventory
from jaxenv.games.nmmo.rules.division import times_reciprocal
from jaxenv.games.nmmo.state.geometry import Ints, first_true
from jaxenv.kit import Dice

# How many to keep of each wanted item: hat, top, bottom, weapon or tool, ammunition, ration and potion.
# Where it is 0, a player keeps its best and buys only a better one.
_FIGHTERS_STOCK = np.array([0, 0, 0, 0, 10, 2, 2], np.int32)
_GATHERERS_STOCK = np.array([0, 0, 0, 0, 0, 1, 1], np.int32)
_RATION, _POTION = 5, 6  # in the list of wanted items; those before them are worn


class Shopping(NamedTuple):
    """What one player does with items in a step."""

    use: Ints
    """The Inventory row to use, or NOBODY."""

    sell: Ints
    """The Inventory row to list, or NOBODY."""

    buy: Ints
    """The Market row to buy, or NOBODY."""

    price: Ints
    """The gold to ask for the listed item."""


def shop(
    game: Options, numbers: Numbers, mended: bool, role: jax.Array, senses: Senses, dice: Dice
) -> Shopping:
    """Use the best of what the role wants, sell what it can spare, and buy one thing that it lacks.

    Arrays with two axes are `[wanted item, row]`.
    """
    me, carried = senses.me, senses.carried
    assert carried is not None
    fights = role <= Role.MAGE
    ammunition = jnp.where(fights, Item.WHETSTONE + role, NOBODY)
    wanted = jnp.array(
        [Item.HAT, Item.TOP, Item.BOTTOM, Item.SPEAR + role, ammunition, Item.RATION, Item.POTION], jnp.int32
    )
    stock = jnp.where(fights, _FIGHTERS_STOCK, _GATHERERS_STOCK)
    is_worn = np.arange(len(wanted)) < _RATION

    def usable_up_to(item: jax.Array) -> jax.Array:
        level = inventory.level_for(item, me.level)
        return (
            level if mended else jnp.where(inventory.skill_of(item) == NOBODY, jnp.minimum(level, 1), level)
        )

    usable = (
        (carried.type != Item.NONE) & (carried.price == 0) & (carried.level <= usable_up_to(carried.type))
    )
    owned = usable & (carried.type == wanted[:, None])
    has = owned.any(axis=1)
    count = (owned * carried.quantity).sum(axis=1)
    best_level = (owned * carried.level).max(axis=1)
    best = jnp.where(has, first_true((owned & (carried.level == best_level[:, None])).T), NOBODY)
    is_best = best[:, None] == np.arange(len(usable))

    best_is_off = (is_best & ~carried.equipped).any(axis=1)
    wear = jnp.where(game.has("equipment") & is_worn & best_is_off, best, NOBODY).max()
    consume = jnp.where(jnp.minimum(me.food, me.water) == 0, best[_RATION], NOBODY)
    consume = jnp.where((me.health <= numbers.max_health // 2) & has[_POTION], best[_POTION], consume)
    first, second = (consume, wear) if mended else (wear, consume)
    use = jnp.where(first != NOBODY, first, second)
    if senses.offers is None:
        return Shopping(use, sell=NOBODY, buy=NOBODY, price=1)

    is_stock = owned & (count <= stock)[:, None]
    is_best_to_wear = is_best & is_worn[:, None]
    kept = (is_stock | is_best_to_wear).any(axis=0)
    spare = usable & ~carried.equipped & ~kept
    sell = jnp.where(spare.any(), first_true(spare), NOBODY)

    offers = senses.offers
    affordable = (offers.price <= me.gold) & ~(offers.is_own & mended)
    suits = affordable & (offers.type == wanted[:, None]) & (offers.level <= usable_up_to(wanted)[:, None])
    gain = offers.level - best_level[:, None]
    can_restock = suits.any(axis=1) & (count < stock)
    can_upgrade = (suits & (gain > 0)).any(axis=1)
    needed = jnp.where(stock > 0, can_restock, can_upgrade)
    choice = jnp.where(needed, dice.uniform("shopping", len(wanted)), -1).argmax()
    bargain = best_value(offers.level - best_level[choice], offers.price, suits[choice])
    buy = jnp.where(needed.any() & (usable.sum() < game.inventory_size), bargain, NOBODY)
    return Shopping(use, sell, buy, price=jnp.maximum(carried.level[sell], 1))


def best_value(gain: jax.Array, price: jax.Array, among: jax.Array) -> jax.Array:
    """The first row with the most `gain` for its `price`."""
    return jnp.where(among, times_reciprocal(gain, price), -jnp.inf).argmax()
