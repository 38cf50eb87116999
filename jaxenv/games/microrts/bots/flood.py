"""A flood fill on rows of bits, so that one step of it is a few shifts."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.kit import materialize, on_accelerator, reduce_together, repeat_while

_WORD = 32  # cells
_STEPS_AT_ONCE = 16  # on an accelerator, between two waits for the loop's condition


class _Flood(NamedTuple):
    reached: jax.Array  # uint32[word, H]
    steps: jax.Array  # int32[]
    goes_on: jax.Array  # bool[]


@jax.named_scope("flood")
def flood(start: jax.Array, passable: jax.Array, stop_at: jax.Array, most_steps: jax.Array) -> jax.Array:
    """`bool[H, W]`: the cells that a breadth-first search has reached when it ends.

    Args:
        start: `bool[H, W]`. The cells that are reached after no step. They need not be passable.
        passable: `bool[H, W]`. The cells that it may enter.
        stop_at: `bool[H, W]`. It ends with the step that reaches any of these, so all of them that it has
            reached are equally far from the start.
        most_steps: `int32[]`. It ends after this many.
    """
    width = start.shape[1]
    start, passable, stop_at = _as_bits(start, passable, stop_at)

    def judged(reached: jax.Array, before: jax.Array, steps: jax.Array) -> _Flood:
        flat = [(reached ^ before).ravel(), (reached & stop_at).ravel()]
        new, met = reduce_together(flat, 0, lax.bitwise_or)
        return _Flood(reached, steps, (new != 0) & (met == 0) & (steps < most_steps))

    def step(so_far: _Flood) -> _Flood:
        grown = so_far.reached | (_beside(so_far.reached) & passable)
        return judged(jnp.where(so_far.goes_on, grown, so_far.reached), so_far.reached, so_far.steps + 1)

    def steps_at_once(so_far: _Flood) -> _Flood:
        return lax.fori_loop(0, _STEPS_AT_ONCE, lambda _, each: materialize(step(each)), so_far, unroll=4)

    first = judged(start, jnp.zeros_like(start), jnp.int32(0))
    turn = steps_at_once if on_accelerator() else step
    end = repeat_while(lambda so_far: so_far.goes_on, turn, first, passable)
    return _as_cells(end.reached, width)


def _as_bits(*planes: jax.Array) -> tuple[jax.Array, ...]:
    """Each plane as `uint32[word, H]`. Column `x` is bit `x % 32` of word `x // 32`."""
    height, width = planes[0].shape
    bits = min(width, _WORD)
    bit_values = np.uint32(1) << np.arange(bits, dtype=np.uint32)
    by_word = [jnp.pad(plane, ((0, 0), (0, -width % bits))).reshape(height, -1, bits) for plane in planes]
    rows = reduce_together([cells * bit_values for cells in by_word], 0, lax.bitwise_or)
    return tuple(each.T for each in rows)


def _as_cells(rows: jax.Array, width: int) -> jax.Array:
    places = np.arange(min(width, _WORD), dtype=np.uint32)
    cells = (rows.T[..., None] >> places) & 1
    return cells.reshape(rows.shape[1], -1)[:, :width] == 1


def _beside(rows: jax.Array) -> jax.Array:
    """The cells that have a set cell among their four neighbours."""
    padded = jnp.pad(rows, ((0, 0), (1, 1)))
    beside = padded[:, :-2] | padded[:, 2:] | (rows << 1) | (rows >> 1)
    if len(rows) == 1:
        return beside
    padded = jnp.pad(rows, ((1, 1), (0, 0)))
    return beside | (padded[:-2] >> (_WORD - 1)) | (padded[2:] << (_WORD - 1))
