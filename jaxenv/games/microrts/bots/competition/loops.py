"""Serving units one after another, as the two bots do."""

from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp

from jaxenv.games.microrts.bots.competition.situation import NO_CELL, least_key
from jaxenv.games.microrts.bots.scene import is_cell
from jaxenv.kit import rarely, repeat_while, trees

T = TypeVar("T")

_ONE_IN = 8  # of the slots that think, a CPU serves this share at a time


class _Queue(NamedTuple, Generic[T]):
    cell: jax.Array  # int32[]; of the unit whose turn it is, or NO_CELL
    waiting: jax.Array  # bool[H, W]; it, and those after it
    value: T


def for_each_unit(
    among: jax.Array,
    order: jax.Array,
    serve: Callable[..., T],
    value: T,
    *args: Any,
    stays: Callable[[T], jax.Array] | None = None,
    is_costly: bool = False,
) -> T:
    """`value = serve(value, cell, *args)` for each unit in turn.

    Args:
        among: `bool[H, W]`. Where the units stand.
        order: `int32[H, W]`. The unit with the least value goes first.
        serve: It must not close over traced values. In a slot that has no unit left it may be called with
            NO_CELL, and its result is then dropped.
        value: A tree of arrays.
        args: All else that `serve` reads.
        stays: Whether, by the value that it left, a unit gets another turn at once.
        is_costly: Whether a CPU gains by gathering, for each turn, the slots that still have a unit.
    """

    def turn(queue: _Queue[T], order: jax.Array, *args: Any) -> _Queue[T]:
        value = serve(queue.value, queue.cell, *args)
        served = queue.cell if stays is None else jnp.where(stays(value), NO_CELL, queue.cell)
        waiting = queue.waiting & ~is_cell(queue.waiting, served)
        return _Queue(least_key(waiting, order).cell, waiting, value)

    def turn_where_needed(queue: _Queue[T]) -> _Queue[T]:
        if is_costly:
            return rarely(queue.cell >= 0, turn, queue, order, *args, one_in=_ONE_IN, accelerator_one_in=1)
        return trees.select(queue.cell >= 0, turn(queue, order, *args), queue)

    first = _Queue(least_key(among, order).cell, among, value)
    return repeat_while(lambda queue: queue.cell >= 0, turn_where_needed, first, args).value
