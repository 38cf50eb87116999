"""Cheap random draws, for rules that need many on every step."""

import math
import zlib
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np


class Dice(NamedTuple):
    """Draws by name from one key. Threefry for each would cost as much as the rest of a game's rules."""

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
