"""What one of the eight professions uses, sells and buys."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.bots.senses import Role, Senses
from jaxenv.games.nmmo.config import NOBODY, Item
from jaxenv.games.nmmo.config.options import Numbers, Options
from jaxenv.games.nmmo.rules import inventory
from jaxenv.games.nmmo.rules.division import times_reciprocal
from jaxenv.games.nmmo.state.geometry import first_true
from jaxenv.kit import Dice

_FIGHTERS_STOCK, _GATHERERS_STOCK = np.array([[0, 0, 0, 0, 10, 2, 2], [0, 0, 0, 0, 0, 1, 1]], np.int32)
_RATION, _POTION = 5, 6  # in the list of wanted items; those before them are worn


def shop(game: Options, numbers: Numbers, mended: bool, role: jax.Array, senses: Senses, dice: Dice) -> Any:
    """The rows to use, sell and buy, or NOBODY, and the price to ask. Lists are `[wanted item, row]`."""
    me, carried, fights = senses.me, senses.carried, role <= Role.MAGE
    assert carried is not None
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
    has, count = owned.any(axis=1), (owned * carried.quantity).sum(axis=1)
    best_level = (owned * carried.level).max(axis=1)
    best = jnp.where(has, first_true((owned & (carried.level == best_level[:, None])).T), NOBODY)
    is_best = best[:, None] == np.arange(len(usable))

    wear = jnp.where(
        game.has("equipment") & is_worn & (is_best & ~carried.equipped).any(axis=1), best, NOBODY
    ).max()
    consume = jnp.where(jnp.minimum(me.food, me.water) == 0, best[_RATION], NOBODY)
    consume = jnp.where((me.health <= numbers.max_health // 2) & has[_POTION], best[_POTION], consume)
    first, second = (consume, wear) if mended else (wear, consume)
    use = jnp.where(first != NOBODY, first, second)
    if senses.offers is None:
        return use, NOBODY, NOBODY, 1

    kept = (owned & (count <= stock)[:, None] | is_best & is_worn[:, None]).any(axis=0)
    spare = usable & ~carried.equipped & ~kept
    sell = jnp.where(spare.any(), first_true(spare), NOBODY)

    offers = senses.offers
    affordable = (offers.price <= me.gold) & ~(offers.is_own & mended)
    suits = affordable & (offers.type == wanted[:, None]) & (offers.level <= usable_up_to(wanted)[:, None])
    gain = offers.level - best_level[:, None]
    needed = jnp.where(stock > 0, suits.any(axis=1) & (count < stock), (suits & (gain > 0)).any(axis=1))
    choice = jnp.where(needed, dice.uniform("shopping", len(wanted)), -1).argmax()
    bargain = best_value(offers.level - best_level[choice], offers.price, suits[choice])
    buy = jnp.where(needed.any() & (usable.sum() < game.inventory_size), bargain, NOBODY)
    return use, sell, buy, jnp.maximum(carried.level[sell], 1)


def best_value(gain: jax.Array, price: jax.Array, among: jax.Array) -> jax.Array:
    """The first row with the most `gain` for its `price`."""
    return jnp.where(among, times_reciprocal(gain, price), -jnp.inf).argmax()
