"""Calling the kernel from JAX."""

from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import warp as wp

from jaxenv.games.microrts.bots.scene import Scene
from jaxenv.games.microrts.bots.warp_rush.orders import serve_units
from jaxenv.games.microrts.config.units import UnitTable

# The threads of a block part ways at once, so small blocks, which spread over more of a GPU, lose nothing.
_THREADS_PER_BLOCK = 32


def make_orders(table: UnitTable, scene: Scene, army: jax.Array, plans: jax.Array) -> jax.Array:
    """One game's order list, `uint32[H, W]`, with the arguments and result of `rush_orders.make_orders`."""
    height, width = scene.units.shape
    unseen = jnp.zeros((1, 1), bool) if scene.unseen is None else scene.unseen
    numbers = scene.player, scene.stock, army, table.cost, table.attack_range
    inputs = (
        *(jnp.asarray(each, np.int32) for each in numbers),
        scene.units,
        scene.orders,
        scene.age,
        unseen,
        plans,
    )
    shapes = {
        "new_orders": (1, height, width),
        "claims": (1, height, width),
        "links": (1, height, width),
        "queue": (1, height * width),
    }
    # Every array gets an axis for its one slot, into which Warp folds the axes of `vmap`.
    with wp.ScopedLogLevel(wp.LOG_WARNING):  # Warp would greet on standard output
        return _launcher()(*(each[None] for each in inputs), output_dims=shapes)[0][0]


@cache
def _launcher() -> Any:
    every_device = wp.JaxModulePreloadMode.ALL_DEVICES
    return wp.jax_kernel(
        serve_units, num_outputs=4, module_preload_mode=every_device, block_dim=_THREADS_PER_BLOCK
    )
