"""Calling the kernels from JAX. Each function has the arguments and the result of its plain namesake."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
import warp as wp

from jaxenv.games.microrts.bots.scene import Scene
from jaxenv.games.microrts.bots.search import Route
from jaxenv.games.microrts.bots.warp_kernels.board import OPEN, TAKEN
from jaxenv.games.microrts.bots.warp_kernels.flood import flood_each
from jaxenv.games.microrts.bots.warp_kernels.rush_orders import serve_units
from jaxenv.games.microrts.bots.warp_kernels.search import search_each
from jaxenv.games.microrts.config.units import UnitTable

# The threads of a block part ways at once, so small blocks, which spread over more of a GPU, lose nothing.
_THREADS_PER_BLOCK = 32


def make_orders(table: UnitTable, scene: Scene, army: jax.Array, plans: jax.Array) -> jax.Array:
    """As `rush_orders.make_orders`."""
    board = scene.units.shape
    unseen = jnp.zeros((1, 1), bool) if scene.unseen is None else scene.unseen
    numbers = _as_int32(scene.player, scene.stock, army, table.cost, table.attack_range)
    inputs = *numbers, scene.units, scene.orders, scene.age, unseen, plans
    return _launch(
        serve_units, inputs, new_orders=board, claims=board, links=board, queue=(scene.units.size,)
    )


def first_step(wanted: jax.Array, free: jax.Array, route: Route) -> jax.Array:
    """As `search.first_step`."""
    inputs = wanted, *_as_int32(jnp.where(free, OPEN, TAKEN), *route)
    return _launch(search_each, inputs, step=(), links=free.shape)


def flood(start: jax.Array, passable: jax.Array, stop_at: jax.Array, most_steps: jax.Array) -> jax.Array:
    """As `flood.flood`."""
    inputs = *_as_int32(most_steps), start, passable, stop_at
    return _launch(flood_each, inputs, reached=start.shape, queue=(start.size,)) != 0


def _as_int32(*values: Any) -> list[jax.Array]:
    return [jnp.asarray(value, np.int32) for value in values]


def _launch(kernel: Any, inputs: Sequence[jax.Array], **output_shapes: tuple[int, ...]) -> jax.Array:
    """The kernel's first output, for one slot. The others are its scratch space."""
    chex.assert_rank(inputs[0], 0)  # Warp starts a thread for each entry of the first input
    # Every array gets an axis for its one slot, into which Warp folds the axes of `vmap`.
    with_slot = {name: (1, *shape) for name, shape in output_shapes.items()}
    with wp.ScopedLogLevel(wp.LOG_WARNING):  # Warp would greet on standard output
        launcher = _launcher(kernel, len(output_shapes))
        return launcher(*(each[None] for each in inputs), output_dims=with_slot)[0][0]


@cache
def _launcher(kernel: Any, num_outputs: int) -> Any:
    every_device = wp.JaxModulePreloadMode.ALL_DEVICES
    return wp.jax_kernel(
        kernel, num_outputs=num_outputs, module_preload_mode=every_device, block_dim=_THREADS_PER_BLOCK
    )
