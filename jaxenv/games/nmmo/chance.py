"""The random outcomes of a step: drawn from its key, or given by the caller."""

import math
import zlib
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np


class Births(NamedTuple):
    """New NPCs, oldest first. Every field is `int32[attempt]`. The place fixes the kind and the level."""

    born: Any  # bool
    row: Any
    col: Any
    style: Any
    item_level: Any
    offense: Any
    defense: Any
    armor: Any  # the Item that it drops
    tool: Any


class Chance(NamedTuple):
    """Outcomes to play in place of draws, as `params.chance`. What is None is still drawn."""

    regrows: Any = None  # bool[row, col]; counts on harvested tiles only
    weapon_drops: Any = None  # bool[player]; counts on a harvest of ammunition only
    buy_turns: Any = None  # int32[player]; all different, and the lowest buys first
    loot_order: Any = None  # int32[2, turn, player]; the type and level of what a victim yields on each turn
    wander: Any = None  # int32[npc]; the Direction of an NPC that has no target
    births: Births | None = None


class Dice(NamedTuple):
    """Draws by name from one key. Threefry for every tile would cost as much as the rest of the rules."""

    seed: jax.Array  # uint32[2]

    @classmethod
    def of(cls, key: jax.Array) -> Self:
        return cls(jax.random.bits(key, (2,), jnp.uint32))

    def fork(self, number: jax.Array | int) -> Self:
        return type(self)(
            _mixed(self.seed[::-1] ^ _mixed(self.seed + jnp.asarray(number).astype(jnp.uint32)))
        )

    def bits(self, purpose: str, *shape: int) -> jax.Array:
        counter = jax.lax.iota(jnp.uint32, math.prod(shape)).reshape(shape)
        return _mixed(_mixed(counter + self.seed[0]) ^ self.seed[1] ^ np.uint32(zlib.crc32(purpose.encode())))

    def uniform(self, purpose: str, *shape: int) -> jax.Array:
        return (self.bits(purpose, *shape) >> 8).astype(jnp.int32).astype(jnp.float32) * 2.0**-24

    def below(self, limit: Any, purpose: str, *shape: int) -> jax.Array:
        return (self.uniform(purpose, *shape) * limit).astype(jnp.int32)

    def turns(self, purpose: str, count: int) -> jax.Array:
        """Different numbers, in a random order."""
        spare = count.bit_length()
        return (self.bits(purpose, count) >> spare + 1 << spare).astype(jnp.int32) | np.arange(
            count, dtype=np.int32
        )


def _mixed(word: jax.Array) -> jax.Array:
    """The finaliser of MurmurHash3."""
    word = (word ^ word >> 16) * np.uint32(0x85EBCA6B)
    word = (word ^ word >> 13) * np.uint32(0xC2B2AE35)
    return word ^ word >> 16
