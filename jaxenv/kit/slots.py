"""Control flow that stays cheap under `vmap`.

A vmapped `cond` runs both branches for every slot, and a vmapped `while_loop` copies its whole carry on every
turn. These functions see the batch axis, and so avoid both.
"""

import math
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import chex
import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap

from jaxenv.kit import trees
from jaxenv.kit.code_paths import on_accelerator
from jaxenv.kit.grids import CellList, materialize, put

T = TypeVar("T")

_LEAST_CHUNK = 16  # below this, a turn of the loop costs much the same whatever it holds
_LEAST_SEARCHED = 2048  # rows; a CPU lists fewer sooner than it would search them


@custom_vmap
def any_slot(flag: jax.Array) -> jax.Array:
    """`flag`, which is `bool[]`, or under `vmap` whether it holds in any slot.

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


class _Sweep(NamedTuple, Generic[T]):
    """The loop state of `fold_flagged`."""

    start: jax.Array  # int32[]; the position in the queue of the next chunk
    tree: T


def update_slots(
    flags: jax.Array, update: Callable[[T, jax.Array], T], tree: T, chunk: int, *, mostly_once: bool = False
) -> T:
    """Rewrite the flagged rows of `tree`, `chunk` at a time, and touch no others.

    Args:
        flags: `bool[row]`. A row is a batch's slot, or anything else that is listed, such as a player.
        update: `update(rows, indices)` gets `chunk` rows of the tree and their `int32[chunk]` indices, and
            returns the new rows. A last chunk that is not full repeats a row.
        tree: Its leaves are `[row, ...]`.
        chunk: The rows of one turn of the loop, as from `chunk_for`.
        mostly_once: As in `repeat_while`.
    """
    size = len(flags)
    chex.assert_tree_shape_prefix(tree, (size,))  # a gather would clamp its indices, and raise nothing

    def update_chunk(tree: T, indices: jax.Array) -> T:
        # Spare places repeat the first row, so that they never prolong a loop inside `update`.
        read = jnp.where(indices < size, indices, indices[0])
        read = jnp.minimum(read, size - 1)  # with nothing flagged, the first place is spare too
        rows = update(trees.index(tree, read), read)

        def write(leaf: jax.Array, new: jax.Array) -> jax.Array:
            # Without the promise, a GPU writes each element of a small type in a compare-and-swap loop.
            return leaf.at[indices].set(new, mode="drop", unique_indices=True)

        return jax.tree.map(write, tree, rows)

    return fold_flagged(flags, update_chunk, tree, chunk, mostly_once=mostly_once)


def fold_flagged(
    flags: jax.Array, visit: Callable[[T, jax.Array], T], carry: T, chunk: int, *, mostly_once: bool = False
) -> T:
    """The loop of `update_slots`, for a carry whose rows do not lie along its first axis.

    Args:
        flags: `bool[row]`.
        visit: `visit(carry, indices)` gets `int32[chunk]` flagged rows, and returns the next carry. A last
            chunk that is not full has indices from `len(flags)` up, which all differ.
        carry: The first one.
        chunk: The rows of one turn of the loop.
        mostly_once: As in `repeat_while`.
    """
    chex.assert_rank(flags, 1)
    chunk = min(chunk, len(flags))
    queue = _queue_in_advance if on_accelerator() or len(flags) < _LEAST_SEARCHED else _queue_by_search
    num_flagged, chunk_at = queue(flags, chunk)

    def next_chunk(sweep: _Sweep[T]) -> _Sweep[T]:
        return _Sweep(sweep.start + chunk, visit(sweep.tree, chunk_at(sweep.start)))

    first = _Sweep(jnp.int32(0), varying_like(carry, flags))
    return _while_any_slot(lambda sweep: sweep.start < num_flagged, next_chunk, first, mostly_once).tree


_Queue: TypeAlias = tuple[jax.Array, Callable[[jax.Array], jax.Array]]
"""The number of flagged rows, and what gives the chunk of them that starts at some position."""


def _queue_in_advance(flags: jax.Array, chunk: int) -> _Queue:
    size = len(flags)
    flagged_so_far = jnp.cumsum(flags, dtype=jnp.int32)
    # With room for one chunk only, XLA would lift the update out of the loop, and so always run it.
    room = max(math.ceil(size / chunk), 2) * chunk
    queue = size + jnp.arange(room, dtype=jnp.int32)
    queue = put(queue, flagged_so_far - 1, jnp.arange(size, dtype=jnp.int32), flags)
    return flagged_so_far[-1], lambda start: lax.dynamic_slice_in_dim(queue, start, chunk)


def _queue_by_search(flags: jax.Array, chunk: int) -> _Queue:
    """It searches the flags, packed into words, for each chunk, so other rows cost next to nothing."""
    listed = materialize(CellList.of(materialize(flags)))

    def chunk_at(start: jax.Array) -> jax.Array:
        wanted = start + jnp.arange(chunk, dtype=jnp.int32)
        return materialize(jnp.where(wanted < listed.length, listed.cells_at(wanted), len(flags) + wanted))

    return listed.length, chunk_at


def chunk_for(size: int, on_cpu: int, one_in: float = 4) -> int:
    """A chunk for `update_slots`: on a CPU what fits its cache, and elsewhere enough for few turns.

    Args:
        size: The number of rows, flagged or not.
        on_cpu: The chunk on a CPU, and the least on an accelerator.
        one_in: An accelerator's chunk holds one in this many of the rows.
    """
    return max(on_cpu, math.ceil(size / one_in)) if on_accelerator() else on_cpu


def update_cheaply(flags: jax.Array, update: Callable[[T, jax.Array], T], tree: T, cpu_chunk: int) -> T:
    """`update_slots` for what is cheap and safe in any row. An accelerator does all rows, with no loop.

    Args:
        flags: `bool[row]`; the rows that take the result.
        update: As in `update_slots`.
        tree: Its leaves are `[row, ...]`.
        cpu_chunk: The rows of one turn of a CPU's loop.
    """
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
    least_chunk: int = _LEAST_CHUNK,
) -> T:
    """`update(value, *args)` if `flag`, else `value`. Under `vmap` only flagged slots pay for it.

    Args:
        flag: `bool[]`.
        update: It returns a tree like `value`, and must not close over traced values.
        value: One episode's tree of arrays.
        args: All else that `update` reads.
        one_in: A CPU gathers the flagged slots into chunks of the batch size over this.
        accelerator_one_in: The same for an accelerator. There every chunk costs the launches and waits of
            `update` again, so one chunk should hold them all. At 1 there is no loop: every slot is updated,
            which must be safe.
        least_chunk: The least chunk. Lower it where one slot's update is much work.
    """
    chex.assert_rank(flag, 0)
    if accelerator_one_in == 1 and on_accelerator():
        return trees.select(flag, update(value, *args), value)

    @custom_vmap
    def run(flag: jax.Array, value: T, args: tuple[Any, ...]) -> T:
        return lax.cond(flag, update, lambda value, *_: value, value, *args)

    @run.def_vmap
    def run_batched(size: int, batched: Any, flag: jax.Array, value: T, args: Any) -> tuple[T, Any]:
        flag_batched, value_batched, args_batched = batched
        flag = _with_slot_axis(size, flag, flag_batched)
        value = _with_slot_axis(size, value, value_batched)
        axes = jax.tree.map(lambda has_axis: 0 if has_axis else None, args_batched)
        update_rows = jax.vmap(update, in_axes=(0, *axes))

        def update_chunk(rows: T, slots: jax.Array) -> T:
            return update_rows(rows, *_of_slots(slots, args, args_batched))

        cpu_chunk = max(math.ceil(size / one_in), least_chunk)
        value = update_slots(flag, update_chunk, value, chunk_for(size, cpu_chunk, accelerator_one_in))
        return value, _all_batched(value)

    return run(flag, varying_like(value, flag, args), args)


def repeat_while(
    more: Callable[[T], jax.Array], body: Callable[[T], T], carry: T, *inputs: Any, mostly_once: bool = False
) -> T:
    """`lax.while_loop` for a `body` that changes nothing in a slot for which `more` is false.

    Args:
        more: From one episode's carry to `bool[]`. The loop turns for as long as it holds in any slot.
        body: From a carry to the next.
        carry: The first one.
        inputs: The arrays that the body reads, from which the carry takes its type inside `shard_map`.
        mostly_once: Whether an accelerator takes the first turn without waiting for the condition.
    """
    return _while_any_slot(more, body, varying_like(carry, carry, inputs), mostly_once)


def _while_any_slot(more: Callable[[T], jax.Array], body: Callable[[T], T], carry: T, mostly_once: bool) -> T:
    if mostly_once and on_accelerator():
        carry = body(carry)
    return lax.while_loop(lambda carry: any_slot(more(carry)), body, carry)


def across_slots(function: Callable[[Any, Any], T], own: Any, shared: Any) -> T:
    """One slot's result of a function that sees the whole batch.

    Under `vmap` it gets all slots at once, so it can list the players who matter and skip the padding.

    Args:
        function: `function(own, shared)` takes `own` with leaves `[env, ...]`, and returns such leaves. It
            must not close over traced values.
        own: This slot's arrays, without an env axis.
        shared: What all slots read alike, such as a pool of levels.
    """

    @custom_vmap
    def run(own: Any, shared: Any) -> T:
        return function(own, shared)

    @run.def_vmap
    def run_batched(size: int, batched: Any, own: Any, shared: Any) -> tuple[T, Any]:
        own_batched, shared_batched = batched
        own = _with_slot_axis(size, own, own_batched)

        def in_turn(index: jax.Array) -> T:
            return run(_of_slots(index, own, _all_batched(own)), _of_slots(index, shared, shared_batched))

        if any(jax.tree.leaves(shared_batched)):  # as under a `vmap` over params
            result = lax.map(in_turn, jnp.arange(size))
        else:
            merged = jax.tree.map(
                lambda leaf: lax.collapse(leaf, 0, 2), own
            )  # the new axis joins the env axis
            result = run(merged, shared)
            result = jax.tree.map(lambda leaf: leaf.reshape(size, len(leaf) // size, *leaf.shape[1:]), result)
        return result, _all_batched(result)

    batch_of_one = trees.index(own, None)
    return trees.index(run(batch_of_one, shared), 0)


def _all_batched(tree: Any) -> Any:
    """How a `custom_vmap` rule says that every leaf has the batch axis."""
    return jax.tree.map(lambda _: True, tree)


def _with_slot_axis(size: int, tree: T, batched: Any) -> T:
    """`tree`, in which each leaf that is not `batched` is repeated for `size` slots."""
    return jax.tree.map(
        lambda leaf, has_axis: leaf if has_axis else jnp.broadcast_to(leaf, (size, *leaf.shape)),
        tree,
        batched,
    )


def _of_slots(slots: jax.Array, tree: T, batched: Any) -> T:
    """Those `slots` of each leaf that is `batched`, and the other leaves whole."""
    return jax.tree.map(lambda leaf, has_axis: jnp.asarray(leaf)[slots] if has_axis else leaf, tree, batched)
