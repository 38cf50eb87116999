"""The flood fill and the path search, from plain JAX or from Warp."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxenv.games.microrts.bots import flood, search
from jaxenv.games.microrts.bots.competition.situation import Situation


def flooded(
    situation: Situation,
    start: jax.Array,
    passable: jax.Array,
    *,
    stop_at: jax.Array | None = None,
    most_steps: ArrayLike | None = None,
) -> jax.Array:
    """As `flood.flood`. By default it goes on until it is hemmed in."""
    stop_at = jnp.zeros_like(start) if stop_at is None else stop_at
    most_steps = jnp.asarray(start.size if most_steps is None else most_steps, jnp.int32)
    fill = _warp().flood if situation.impl == "warp" else flood.flood
    return fill(start, passable, stop_at, most_steps)


def searched_step(
    situation: Situation,
    free: jax.Array,
    cell: jax.Array,
    goal: jax.Array,
    reach: ArrayLike,
    *,
    has_path: bool = False,
) -> jax.Array:
    """As `search.first_step`, from `cell` to within `reach` of `goal`. Nothing is sought for NO_CELL."""
    wanted = (cell >= 0) & (goal >= 0)
    route = search.Route(cell, *situation.scene.position(goal), jnp.asarray(reach, jnp.int32))
    if situation.impl == "warp":
        return _warp().first_step(wanted, free, route)
    return search.first_step(wanted, free, route, has_path=has_path)


def _warp() -> Any:
    from jaxenv.games.microrts.bots.warp_kernels import launch  # Warp is an extra

    return launch
