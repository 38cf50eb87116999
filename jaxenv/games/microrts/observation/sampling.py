"""Random legal actions. Only idle units draw, which is far cheaper than a draw for every cell."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.games.microrts.config.units import ACTION_SIZES, lookup
from jaxenv.games.microrts.observation.masks import FIRST_COLUMNS, HIGH_BITS, LOW_BITS, REACHABLE
from jaxenv.games.microrts.state.geometry import CHUNK
from jaxenv.kit import CellList, materialize, nth_set_bit, put, reduce_together, repeat_while, take

_FRACTION_BITS = 24  # of a draw, so that its product with a count of options fits a uint32


class _Progress(NamedTuple):
    visited: jax.Array  # int32[]; idle units so far, in each slot
    actions: jax.Array  # int32[player * env * cell, 7]


@jax.jit
@jax.named_scope("sample_actions")
def sample_actions(keys: jax.Array, masks: jax.Array) -> jax.Array:
    """`int32[2, env, H, W, 7]` from masks in either form, with each component uniform over its columns."""
    _, num_envs, height, width, columns = masks.shape
    rows = masks.reshape(-1, columns)
    # Waiting is always allowed, so the first column marks the units that act.
    acts = rows[:, 0] != 0
    idle = jax.vmap(CellList.of)(*acts.reshape(2, num_envs, -1))
    slots = np.arange(num_envs, dtype=np.int32)[:, None]

    def next_chunk(so_far: _Progress) -> _Progress:
        start = so_far.visited
        player, cell, present = jax.vmap(lambda idle: idle.chunk(start, CHUNK, 2))(idle)
        row = (player * num_envs + slots) * (height * width) + cell
        chosen = jax.vmap(_choose, (0, None, 0))(keys, start, take(rows, row))
        return _Progress(start + CHUNK, put(so_far.actions, row, chosen, present))

    start = _Progress(jnp.int32(0), jnp.zeros((len(rows), len(ACTION_SIZES)), jnp.int32))
    longest = idle.length.max()
    actions = repeat_while(
        lambda so_far: so_far.visited < longest, next_chunk, start, keys, masks, mostly_once=True
    ).actions
    return actions.reshape(2, num_envs, height, width, -1)


def _choose(key: jax.Array, start: jax.Array, rows: jax.Array) -> jax.Array:
    """`int32[unit, 7]` for one slot's chunk of mask rows, which begins at its idle unit number `start`."""
    if rows.shape[-1] == 2:
        low, high = rows.T
    else:
        low, high = reduce_together([(rows != 0) * LOW_BITS, (rows != 0) * HIGH_BITS], 0, lax.bitwise_or)
    firsts = np.array(FIRST_COLUMNS, np.uint32)[:, None]
    widths = np.array([2**size - 1 for size in ACTION_SIZES[:-1]] + [0], np.uint32)[:, None]
    is_target = widths == 0
    options = jnp.where(is_target, high, (low >> firsts) & widths)
    draws = jax.random.bits(jax.random.fold_in(key, start), options.shape, jnp.uint32)
    # A fraction in fixed point, times the number of options, picks one without a division.
    fraction = draws >> (32 - _FRACTION_BITS)
    rank = (fraction * lax.population_count(options)) >> _FRACTION_BITS
    choice = materialize(jnp.where(options == 0, -1, nth_set_bit(options, rank.astype(jnp.int32))))
    return jnp.where(choice < 0, 0, jnp.where(is_target, lookup(REACHABLE, choice), choice)).T
