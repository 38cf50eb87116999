"""Cheap random draws, for rules that need many on every step."""

import math
import zlib
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

_FLOAT_BITS = 24  # a float32 holds every integer of this many bits exactly


class Dice(NamedTuple):
    """Draws by name from one key. Threefry for each would cost as much as the rest of a game's rules.

    Each draw is a hash of the seed, a `purpose` and a position in the result. So the same purpose gives the
    same numbers again, and different purposes give independent ones.
    """

    seed: jax.Array
    """`uint32[2]`."""

    @classmethod
    def of(cls, key: jax.Array) -> Self:
        """The dice for a JAX random `key`."""
        return cls(jax.random.bits(key, (2,), jnp.uint32))

    def fork(self, number: jax.Array | int) -> Self:
        """Other dice for each integer `number`, such as a loop's counter. It is like `jax.random.fold_in`."""
        swapped = self.seed[::-1]  # so that each new word depends on both old ones
        numbered = _mixed(self.seed + jnp.asarray(number).astype(jnp.uint32))
        return type(self)(_mixed(swapped ^ numbered))

    def bits(self, purpose: str, *shape: int) -> jax.Array:
        """Random words for `purpose`, as `uint32[*shape]`."""
        return self._bits_at(purpose, jax.lax.iota(jnp.uint32, math.prod(shape)).reshape(shape))

    def uniform(self, purpose: str, *shape: int) -> jax.Array:
        """Numbers from 0 to just under 1 for `purpose`, as `float32[*shape]`."""
        return _as_uniform(self.bits(purpose, *shape))

    def uniform_at(self, purpose: str, positions: jax.Array) -> jax.Array:
        """What `uniform` would give at these `positions` of its flattened result, without the others."""
        return _as_uniform(self._bits_at(purpose, positions.astype(jnp.uint32)))

    def below(self, limit: ArrayLike, purpose: str, *shape: int) -> jax.Array:
        """Integers from 0 to `limit - 1` for `purpose`, as `int32[*shape]`. `limit` is at most 2**24."""
        return (self.uniform(purpose, *shape) * limit).astype(jnp.int32)

    def turns(self, purpose: str, count: int) -> jax.Array:
        """Random priorities for `purpose`, as `int32[count]`. None is negative, and no two are equal."""
        # The high bits are random, but for the sign. The low bits hold the index, which breaks ties.
        index_bits = count.bit_length()
        random_part = self.bits(purpose, count) >> (index_bits + 1)
        return (random_part << index_bits).astype(jnp.int32) | np.arange(count, dtype=np.int32)

    def _bits_at(self, purpose: str, positions: jax.Array) -> jax.Array:
        salt = np.uint32(zlib.crc32(purpose.encode()))  # unlike `hash`, it is the same in every process
        return _mixed(_mixed(positions + self.seed[0]) ^ self.seed[1] ^ salt)


def _as_uniform(bits: jax.Array) -> jax.Array:
    top_bits = bits >> (32 - _FLOAT_BITS)  # any more could round up to 1
    return top_bits.astype(jnp.int32).astype(jnp.float32) * 2.0**-_FLOAT_BITS


def _mixed(word: jax.Array) -> jax.Array:
    """The finaliser of MurmurHash3, after which each bit of a uint32 depends on all of them."""
    word = (word ^ (word >> 16)) * np.uint32(0x85EBCA6B)
    word = (word ^ (word >> 13)) * np.uint32(0xC2B2AE35)
    return word ^ (word >> 16)
