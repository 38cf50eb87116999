"""Harvested tiles grow back."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.games.nmmo.config.numbers import NMMOParams
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import Material
from jaxenv.kit import Dice, across_slots, on_accelerator, reduce_together, update_slots

_PURPOSE = "regrowth"
_CPU_CHUNK = 512  # stretches


@jax.named_scope("regrow")
def regrow(game: Options, tiles: jax.Array, dice: Dice, params: NMMOParams) -> jax.Array:
    """The tiles after each harvested one has had its chance to grow back, to the next higher Material."""
    rates: dict[Material, Any] = {Material.SCRUB: params.foliage_regrowth} if game.has("resource") else {}
    if game.has("profession"):
        rates |= {
            Material.SLAG: params.ore_regrowth,
            Material.STUMP: params.tree_regrowth,
            Material.FRAGMENT: params.crystal_regrowth,
            Material.WEEDS: params.herb_regrowth,
            Material.OCEAN: params.fish_regrowth,
        }
    given = params.given.regrows
    if not rates:
        return tiles
    if given is not None or on_accelerator():
        rates = rates if given is None else dict.fromkeys(rates, given)
        return _grown(tiles, dice.uniform(_PURPOSE, *tiles.shape), rates)
    return across_slots(partial(_where_harvested, _stretch(tiles.size)), (tiles, dice), rates)


def _grown(tiles: jax.Array, draws: jax.Array, rates: dict[Material, Any]) -> jax.Array:
    chance = jnp.zeros(tiles.shape, jnp.float32)
    for material, rate in rates.items():
        chance = jnp.where(tiles == np.int8(material), rate, chance)
    return tiles + (draws < chance)


def _stretch(num_tiles: int) -> int:
    """How many consecutive tiles are looked at together. A map's side is even, so 4 always divides it."""
    return next(length for length in (32, 16, 4) if num_tiles % length == 0)


def _where_harvested(length: int, own: tuple[jax.Array, Dice], rates: dict[Material, Any]) -> jax.Array:
    """The same draws for a batch of maps, made only in the stretches of tiles that have a harvested one."""
    tiles, dice = own
    stretches = tiles.reshape(-1, length)
    in_a_world = len(stretches) // len(tiles)

    def grow(rows: jax.Array, listed: jax.Array) -> jax.Array:
        world, stretch = jnp.divmod(listed, in_a_world)
        cells = stretch[:, None] * length + np.arange(length, dtype=np.int32)
        draws = jax.vmap(lambda dice, cells: dice.uniform_at(_PURPOSE, cells))(Dice(dice.seed[world]), cells)
        return _grown(rows, draws, rates)

    is_harvested = jnp.zeros(stretches.shape, bool)
    for material in rates:
        is_harvested |= stretches == np.int8(material)
    (has_harvested,) = reduce_together([is_harvested], False, lax.bitwise_or)
    return update_slots(has_harvested, grow, stretches, _CPU_CHUNK).reshape(tiles.shape)
