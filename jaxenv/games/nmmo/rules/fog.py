"""The death fog, which closes in from the edge."""

import jax
import jax.numpy as jnp

from jaxenv.games.nmmo.config.numbers import Numbers
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.state.geometry import Ints, distance


def fog_depth(game: Options, numbers: Numbers, tick: Ints, row: Ints, col: Ints) -> jax.Array:
    """The tiles by which a place lies within the fog at a `tick`. It is negative where the fog has yet to
    come."""
    assert numbers.fog_onset is not None
    size = game.map_size
    inward = jnp.minimum(jnp.minimum(row, col), size - 1 - jnp.maximum(row, col))
    depth = game.map_border - inward + numbers.fog_speed * jnp.maximum(tick - numbers.fog_onset + 1, 0)
    return jnp.where(distance(row, col, size // 2, size // 2) <= numbers.fog_final_size, -size, depth)


def fog_damage(game: Options, numbers: Numbers, tick: Ints, row: Ints, col: Ints) -> jax.Array:
    """The health that the fog takes at a place on that `tick`: its rounded depth, once it has set in."""
    assert numbers.fog_onset is not None
    damage = jnp.round(fog_depth(game, numbers, tick, row, col)).astype(jnp.int32)
    return jnp.where(tick >= numbers.fog_onset, jnp.maximum(damage, 0), 0)
