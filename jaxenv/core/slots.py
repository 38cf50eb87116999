"""Control flow that stays cheap under `vmap`.

A vmapped `cond` runs both branches for every slot, and a vmapped `while_loop` copies its whole carry on every
turn. These functions see the batch axis, and so avoid both.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap

from jaxenv.core.grids import put

T = TypeVar("T")

_LEAST_CHUNK = 16  # below this, a turn of the loop costs much the same whatever it holds


@custom_vmap
def any_slot(flag: jax.Array) -> jax.Array:
    """`flag`, or under `vmap` whether it holds in any slot.

    As a loop's condition it keeps the loop unbatched. The body must then be harmless to slots that are done.
    """
    return flag


@any_slot.def_vmap
def _any_slot_batched(_size: int, _batched: Any, flag: jax.Array) -> tuple[jax.Array, bool]:
    return any_slot(flag.any(axis=0)), False


def varying_like(tree: T, *sources: Any) -> T:
    """`tree`, typed to differ between devices where `sources` do. A loop's carry in `shard_map` needs it."""
    axes = set().union(*(_varying_axes(leaf) for leaf in jax.tree.leaves(sources)))

    def cast(leaf: Any) -> Any:
        missing = tuple(axes - _varying_axes(leaf))
        return lax.pcast(leaf, missing, to="varying") if missing else leaf

    return jax.tree.map(cast, tree) if axes else tree


def _varying_axes(leaf: Any) -> frozenset[Any]:
    return frozenset(jax.typeof(leaf).manual_axis_type.varying)


def update_slots(flags: jax.Array, update: Callable[[T, jax.Array], T], tree: T, chunk: int) -> T:
    """Rewrite the flagged rows of `tree`, `chunk` at a time, and touch no others.

    `update(rows, slots)` gets a chunk of rows with their indices, and returns the new rows.
    """
    size = len(flags)
    chunk = min(chunk, size)
    flagged_so_far = jnp.cumsum(flags, dtype=jnp.int32)
    # With room for one chunk only, XLA would lift the update out of the loop, and so always run it.
    queue = jnp.full(max(-(-size // chunk), 2) * chunk, size, jnp.int32)
    queue = put(queue, flagged_so_far - 1, jnp.arange(size, dtype=jnp.int32), flags)
    count = flagged_so_far[-1]

    def next_chunk(carry: tuple[jax.Array, T]) -> tuple[jax.Array, T]:
        start, tree = carry
        slots = lax.dynamic_slice_in_dim(queue, start, chunk)
        # Spare places repeat the first slot, so that they never prolong a loop inside `update`.
        read = jnp.minimum(jnp.where(slots < size, slots, slots[0]), size - 1)
        rows = update(jax.tree.map(lambda leaf: leaf[read], tree), read)
        return start + chunk, jax.tree.map(lambda leaf, new: leaf.at[slots].set(new, mode="drop"), tree, rows)

    start = (jnp.int32(0), varying_like(tree, flags))
    return lax.while_loop(lambda carry: any_slot(carry[0] < count), next_chunk, start)[1]


def rarely(flag: jax.Array, update: Callable[..., T], value: T, *args: Any, one_in: int = 32) -> T:
    """`update(value, *args)` if `flag`, else `value`. Under `vmap` only flagged slots pay for it.

    They are gathered into chunks of the batch size over `one_in`. `update` must not close over traced values.
    """

    @custom_vmap
    def run(flag: jax.Array, value: T, args: tuple[Any, ...]) -> T:
        return lax.cond(flag, update, lambda value, *_: value, value, *args)

    @run.def_vmap
    def run_batched(size: int, batched: Any, flag: jax.Array, value: T, args: Any) -> tuple[T, Any]:
        def with_slot_axis(leaf: jax.Array, has_axis: bool) -> jax.Array:
            return leaf if has_axis else jnp.broadcast_to(leaf, (size, *leaf.shape))

        flag, value = jax.tree.map(with_slot_axis, (flag, value), tuple(batched[:2]))
        axes = jax.tree.map(lambda has_axis: 0 if has_axis else None, batched[2])
        update_rows = jax.vmap(update, in_axes=(0, *axes))

        def update_chunk(rows: T, slots: jax.Array) -> T:
            own = jax.tree.map(lambda leaf, has_axis: leaf[slots] if has_axis else leaf, args, batched[2])
            return update_rows(rows, *own)

        value = update_slots(flag, update_chunk, value, max(-(-size // one_in), _LEAST_CHUNK))
        return value, jax.tree.map(lambda _: True, value)

    return run(flag, varying_like(value, flag, args), args)


def repeat_while(more: Callable[[T], jax.Array], body: Callable[[T], T], carry: T, *inputs: Any) -> T:
    """`lax.while_loop` for a `body` that changes nothing in a slot for which `more` is false.

    `inputs` are the arrays that the body reads, from which the carry takes its type inside `shard_map`.
    """
    return lax.while_loop(lambda carry: any_slot(more(carry)), body, varying_like(carry, carry, inputs))
