"""Quotients that are the same on every device. A GPU divides floats approximately, which would move ties."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike

from jaxenv.games.nmmo.config.constants import MAX_VALUE
from jaxenv.kit import take

_FRACTION_BITS = 23  # of a float32
_ONE = np.uint32(1 << _FRACTION_BITS)
_EXPONENT_BIAS = 127
_RECIPROCALS = 1 / np.arange(1, MAX_VALUE + 1, dtype=np.float32)


def times_reciprocal(value: jax.Array, divisor: ArrayLike) -> jax.Array:
    """`value / max(divisor, 1)` for small integers, as a product, which every device rounds alike."""
    return value.astype(jnp.float32) * take(_RECIPROCALS, jnp.asarray(divisor).astype(jnp.int32) - 1)


def float_quotient(dividend: ArrayLike, divisor: ArrayLike) -> jax.Array:
    """The float32 nearest to a quotient of finite numbers, on any device. It must lie in float32's range."""
    dividend, divisor = jnp.asarray(dividend, jnp.float32), jnp.asarray(divisor, jnp.float32)
    top_exponent, top = _exponent_and_mantissa(dividend)
    bottom_exponent, bottom = _exponent_and_mantissa(divisor)
    is_smaller = (top < bottom).astype(jnp.uint32)

    # Long division in integers, with as many bits at a time as a word has room for.
    # Doubling a smaller dividend puts the quotient between 1 and 2, so that its leading bit is known.
    mantissa = jnp.ones_like(is_smaller)
    remainder = (top << is_smaller) - bottom
    for bits in (8, 8, 7):
        digit, remainder = jnp.divmod(remainder << bits, bottom)
        mantissa = (mantissa << bits) | digit
    mantissa += 2 * remainder > bottom  # no quotient lies halfway between two floats

    exponent = top_exponent - bottom_exponent - is_smaller + _EXPONENT_BIAS
    size = lax.bitcast_convert_type((exponent << _FRACTION_BITS) + mantissa - _ONE, jnp.float32)
    size = jnp.where(divisor == 0, np.float32(np.inf), jnp.where(dividend == 0, 0, size))
    return jnp.where((dividend < 0) != (divisor < 0), -size, size)


def _exponent_and_mantissa(value: jax.Array) -> tuple[jax.Array, jax.Array]:
    """A float32's biased exponent, and its mantissa with the leading 1 that the format leaves out."""
    bits = lax.bitcast_convert_type(jnp.abs(value), jnp.uint32)
    return bits >> _FRACTION_BITS, bits % _ONE + _ONE
