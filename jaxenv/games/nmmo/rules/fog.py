"""The death fog, which closes in from the edge."""

from typing import Any

import jax
import jax.numpy as jnp

from jaxenv.games.nmmo.config.options import Numbers, Options
from jaxenv.games.nmmo.state.geometry import distance


def fog_depth(game: Options, numbers: Numbers, tick: Any, row: Any, col: Any) -> jax.Array:
    """How far a place lies within the fog. Rounded, it is the damage there, once the fog has set in."""
    assert numbers.fog_onset is not None
    size = game.map_size
    inward = jnp.minimum(jnp.minimum(row, col), size - 1 - jnp.maximum(row, col))
    depth = game.map_border - inward + numbers.fog_speed * jnp.maximum(tick - numbers.fog_onset + 1, 0)
    return jnp.where(distance(row, col, size // 2, size // 2) <= numbers.fog_final_size, -size, depth)


def fog_damage(game: Options, numbers: Numbers, tick: Any, row: Any, col: Any) -> jax.Array:
    damage = jnp.round(fog_depth(game, numbers, tick, row, col)).astype(jnp.int32)
    return jnp.where(tick >= numbers.fog_onset, jnp.maximum(damage, 0), 0)
