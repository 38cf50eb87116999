"""Sines and cosines that round as the original's do, whichever ones XLA has.

The original calls `sinf` and `cosf` of the GNU C library. They evaluate short polynomials in float64, and one
result in 75 is not the nearest float32. XLA calls the C library in jax 0.10, and has its own in jax 0.12.
"""

import jax
import jax.numpy as jnp
import numpy as np

# The library's coefficients for angles up to an eighth of a turn, in descending powers of the angle's square.
_SINE_OVER_ANGLE = (-0.00019517298981385725, 0.008332178146138854, -0.16666654943701084, 1.0)
_COSINE = (2.4390450703564542e-05, -0.001388676379437604, 0.041666623324344516, -0.49999999725108224, 1.0)
_QUARTER_TURN = np.pi / 2


def sin_cos_as_in_c(angle: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The sine and cosine of float32 angles. An accelerator keeps its own, since its float64 is slow."""
    return jax.lax.platform_dependent(angle, cpu=_by_polynomials, default=sin_cos)


def sin_cos(angle: jax.Array) -> tuple[jax.Array, jax.Array]:
    """XLA's own sine and cosine."""
    return jnp.sin(angle), jnp.cos(angle)


def _by_polynomials(angle: jax.Array) -> tuple[jax.Array, jax.Array]:
    with jax.enable_x64():
        wide = angle.astype(jnp.float64)
        quarter_turns = jnp.round(wide / _QUARTER_TURN)
        rest = wide - quarter_turns * _QUARTER_TURN
        sin = (rest * _polynomial(_SINE_OVER_ANGLE, rest * rest)).astype(jnp.float32)
        cos = _polynomial(_COSINE, rest * rest).astype(jnp.float32)
        quadrant = quarter_turns.astype(jnp.int32) % 4

    # A quarter turn takes (cos, sin) to (-sin, cos), and a half turn changes both signs.
    is_odd = quadrant % 2 == 1
    sin, cos = jnp.where(is_odd, cos, sin), jnp.where(is_odd, -sin, cos)
    is_behind = quadrant >= 2
    return jnp.where(is_behind, -sin, sin), jnp.where(is_behind, -cos, cos)


def _polynomial(coefficients: tuple[float, ...], x: jax.Array) -> jax.Array:
    total = jnp.full_like(x, coefficients[0])
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total
