"""Work on the inventories of the few players who need it.

Most of a world's players are dead, and few of the living handle an item on a given tick. So a CPU lists those
across the whole batch, and leaves all other inventories untouched.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.rules import inventory
from jaxenv.games.nmmo.state import Items
from jaxenv.kit import across_slots, fold_flagged, on_accelerator, take

# Chunks of players: for what few of a batch do on a tick, and for what most of the living do.
FEW, MANY = 32, 128
FEW_WORLDS = 4  # a chunk for `rarely`, since a world has much to gather

Update: TypeAlias = Callable[[Items, jax.Array, Any, Any], tuple[Items, Any]]


class _Players(NamedTuple):
    """Each leaf is `[..., player]`, and has a world axis in front while they are listed."""

    flags: jax.Array
    items: Items
    inputs: Any


def for_flagged_players(
    flags: jax.Array, update: Update, items: Items, inputs: Any, numbers: Any = None, chunk: int = FEW
) -> tuple[Items, Any]:
    """`update(items, flags, inputs, numbers)`, at the cost of only the flagged players.

    Args:
        flags: `bool[player]`.
        update: It gives the new items and its results, whose leaves are `[..., player]`. It must treat each
            player alone, and give a player who is not flagged the same items and zeros. It must not close
            over traced values.
        items: The inventories.
        inputs: Whatever else it reads of each player. A leaf is `[..., player]`, or a scalar for all.
        numbers: What it reads of `params`.
        chunk: The players of one turn of a CPU's loop.
    """
    if on_accelerator():
        return update(items, flags, inputs, numbers)
    inputs = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, jnp.shape(leaf) or flags.shape), inputs)
    return across_slots(partial(_in_chunks, update, chunk), _Players(flags, items, inputs), numbers)


def emptied(items: Items, flags: jax.Array) -> Items:
    """The inventories, of which those that `flags[player]` marks are empty."""
    return for_flagged_players(flags, _empty, items, None)[0]


def _empty(items: Items, flags: jax.Array, *_: None) -> tuple[Items, None]:
    return inventory.without(items, flags), None


def _in_chunks(update: Update, chunk: int, everyone: _Players, numbers: Any) -> tuple[Items, Any]:
    worlds, players = everyone.flags.shape

    def places(leaf: Any, listed: jax.Array) -> jax.Array:
        """Where the listed players lie in a flattened leaf. With two indices, XLA would transpose it."""
        inner = leaf.shape[1:-1]
        offsets = np.arange(np.prod(inner, dtype=int), dtype=np.int32).reshape(*inner, 1)
        return (listed // players * offsets.size + offsets) * players + listed % players

    def of_chunk(items: Items, listed: jax.Array) -> tuple[Items, Items, Any]:
        """The listed players' items before and after, and their results."""
        old, inputs = jax.tree.map(
            lambda leaf: take(leaf.ravel(), places(leaf, listed)), (items, everyone.inputs)
        )
        return old, *update(old, listed < worlds * players, inputs, numbers)

    def next_chunk(so_far: tuple[Items, Any], listed: jax.Array) -> tuple[Items, Any]:
        def write(leaf: jax.Array, new: jax.Array) -> jax.Array:
            flat = leaf.ravel().at[places(leaf, listed)]
            return flat.set(new.astype(leaf.dtype), mode="drop", wrap_negative_indices=False).reshape(
                leaf.shape
            )

        items, results = so_far
        old, new, found = of_chunk(items, listed)
        columns = zip(items, old, new, strict=True)
        items = Items._make(
            whole if after is before else write(whole, after) for whole, before, after in columns
        )
        return items, jax.tree.map(write, results, found)

    *_, shapes = jax.eval_shape(of_chunk, everyone.items, jnp.zeros(1, jnp.int32))
    blank = jax.tree.map(lambda leaf: jnp.zeros((worlds, *leaf.shape[:-1], players), leaf.dtype), shapes)
    return fold_flagged(everyone.flags.ravel(), next_chunk, (everyone.items, blank), chunk)
