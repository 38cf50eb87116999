"""Control flow that stays cheap under `vmap`.

A vmapped `cond` runs both branches for every slot, and a vmapped `while_loop` copies its whole carry on every
turn. These functions see the batch axis, and so avoid both.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap

from jaxenv.kit import trees
from jaxenv.kit.code_paths import on_accelerator
from jaxenv.kit.grids import put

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


def update_slots(
    flags: jax.Array, update: Callable[[T, jax.Array], T], tree: T, chunk: int, *, mostly_once: bool = False
) -> T:
    """Rewrite the flagged rows of `tree`, `chunk` at a time, and touch no others.

    `update(rows, slots)` gets a chunk of rows with their indices, and returns the new rows. `mostly_once` is
    as in `repeat_while`.
    """
    size = len(flags)
    chunk = min(chunk, size)
    flagged_so_far = jnp.cumsum(flags, dtype=jnp.int32)
    # With room for one chunk only, XLA would lift the update out of the loop, and so always run it.
    room = max(-(-size // chunk), 2) * chunk
    # Spare places lie past the end, each at an index of its own, so that a chunk's indices are unique.
    queue = size + jnp.arange(room, dtype=jnp.int32)
    queue = put(queue, flagged_so_far - 1, jnp.arange(size, dtype=jnp.int32), flags)
    count = flagged_so_far[-1]

    def next_chunk(carry: tuple[jax.Array, T]) -> tuple[jax.Array, T]:
        start, tree = carry
        slots = lax.dynamic_slice_in_dim(queue, start, chunk)
        # Spare places repeat the first slot, so that they never prolong a loop inside `update`.
        read = jnp.minimum(jnp.where(slots < size, slots, slots[0]), size - 1)
        rows = update(jax.tree.map(lambda leaf: leaf[read], tree), read)

        def write(leaf: jax.Array, new: jax.Array) -> jax.Array:
            # Without the promise, a GPU writes each element of a small type in a compare-and-swap loop.
            return leaf.at[slots].set(new, mode="drop", unique_indices=True)

        return start + chunk, jax.tree.map(write, tree, rows)

    start = (jnp.int32(0), varying_like(tree, flags))
    return _while_any_slot(lambda carry: carry[0] < count, next_chunk, start, mostly_once)[1]


def chunk_for(size: int, on_cpu: int, one_in: float = 4) -> int:
    """A chunk for `update_slots`: on a CPU what fits its cache, and elsewhere enough for few turns."""
    return max(on_cpu, math.ceil(size / one_in)) if on_accelerator() else on_cpu


def update_cheaply(flags: jax.Array, update: Callable[[T, jax.Array], T], tree: T, cpu_chunk: int) -> T:
    """`update_slots` for what is cheap and safe in any row. An accelerator does all rows, with no loop."""
    if on_accelerator():
        return trees.select(flags, update(tree, jnp.arange(len(flags), dtype=jnp.int32)), tree)
    return update_slots(flags, update, tree, cpu_chunk)


def rarely(
    flag: jax.Array,
    update: Callable[..., T],
    value: T,
    *args: Any,
    one_in: int = 32,
    accelerator_one_in: float = 4,
) -> T:
    """`update(value, *args)` if `flag`, else `value`. Under `vmap` only flagged slots pay for it.

    They are gathered into chunks of the batch size over `one_in`. `update` must not close over traced values.

    On an accelerator every chunk costs the launches and waits of `update` again, so `accelerator_one_in`
    should let one chunk hold them all. At 1 there is no loop: every slot is updated, which must be safe.
    """
    if accelerator_one_in == 1 and on_accelerator():
        return trees.select(flag, update(value, *args), value)

    @custom_vmap
    def run(flag: jax.Array, value: T, args: tuple[Any, ...]) -> T:
        return lax.cond(flag, update, lambda value, *_: value, value, *args)

    @run.def_vmap
    def run_batched(size: int, batched: Any, flag: jax.Array, value: T, args: Any) -> tuple[T, Any]:
        flag, value = _with_slot_axis(size, (flag, value), tuple(batched[:2]))
        axes = jax.tree.map(lambda has_axis: 0 if has_axis else None, batched[2])
        update_rows = jax.vmap(update, in_axes=(0, *axes))

        def update_chunk(rows: T, slots: jax.Array) -> T:
            return update_rows(rows, *_of_slots(slots, args, batched[2]))

        chunk = chunk_for(size, max(math.ceil(size / one_in), _LEAST_CHUNK), accelerator_one_in)
        value = update_slots(flag, update_chunk, value, chunk)
        return value, jax.tree.map(lambda _: True, value)

    return run(flag, varying_like(value, flag, args), args)


def repeat_while(
    more: Callable[[T], jax.Array], body: Callable[[T], T], carry: T, *inputs: Any, mostly_once: bool = False
) -> T:
    """`lax.while_loop` for a `body` that changes nothing in a slot for which `more` is false.

    `inputs` are the arrays that the body reads, from which the carry takes its type inside `shard_map`. For a
    loop that turns `mostly_once`, an accelerator takes the first turn without waiting for the condition.
    """
    return _while_any_slot(more, body, varying_like(carry, carry, inputs), mostly_once)


def _while_any_slot(more: Callable[[T], jax.Array], body: Callable[[T], T], carry: T, mostly_once: bool) -> T:
    if mostly_once and on_accelerator():
        carry = body(carry)
    return lax.while_loop(lambda carry: any_slot(more(carry)), body, carry)


def across_slots(function: Callable[[Any, Any], T], own: Any, shared: Any) -> T:
    """One slot's result of `function(own, shared)`, which takes and gives leaves with a leading slot axis.

    Under `vmap` it gets all slots at once, so it can list the players who matter and skip the padding.
    `function` must not close over traced values.
    """

    @custom_vmap
    def run(own: Any, shared: Any) -> T:
        return function(own, shared)

    @run.def_vmap
    def run_batched(size: int, batched: Any, own: Any, shared: Any) -> tuple[T, Any]:
        own = _with_slot_axis(size, own, batched[0])
        if any(jax.tree.leaves(batched[1])):

            def in_turn(index: jax.Array) -> T:
                return run(*_of_slots(index, (own, shared), (jax.tree.map(lambda _: True, own), batched[1])))

            result = lax.map(in_turn, jnp.arange(size))
        else:
            result = run(jax.tree.map(lambda leaf: lax.collapse(leaf, 0, 2), own), shared)
            result = jax.tree.map(lambda leaf: leaf.reshape(size, len(leaf) // size, *leaf.shape[1:]), result)
        return result, jax.tree.map(lambda _: True, result)

    return trees.index(run(trees.index(own, None), shared), 0)


def _with_slot_axis(size: int, tree: T, batched: Any) -> T:
    return jax.tree.map(
        lambda leaf, has_axis: leaf if has_axis else jnp.broadcast_to(leaf, (size, *leaf.shape)),
        tree,
        batched,
    )


def _of_slots(slots: jax.Array, tree: T, batched: Any) -> T:
    return jax.tree.map(lambda leaf, has_axis: jnp.asarray(leaf)[slots] if has_axis else leaf, tree, batched)
