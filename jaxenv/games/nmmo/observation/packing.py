"""What both observations are built with: int16 tables, and items packed for quick look-ups."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config.constants import MAX_VALUE, NOBODY
from jaxenv.games.nmmo.rules import inventory
from jaxenv.games.nmmo.state import Items
from jaxenv.games.nmmo.state.geometry import take_in_worlds
from jaxenv.kit import materialize
from jaxenv.specs import Box

# An item's word has a byte each for its type, its level, its price, and whether it is equipped.
_LEVEL_SHIFT, _PRICE_SHIFT, _EQUIPPED_SHIFT = 8, 16, 24
_BYTE = 0xFF


def table_spec(*shape: int, shared: bool = False) -> Box:
    """The spec of an int16 table. One that is `shared` has no player axis."""
    return Box(-MAX_VALUE, MAX_VALUE, shape, np.int16, shared=shared)


def as_table(columns: Sequence[jax.Array]) -> jax.Array:
    """The columns, broadcast and stacked as `int16[..., column]`. Larger values are held at its limits."""
    narrow = [jnp.clip(jnp.int32(column), -MAX_VALUE, MAX_VALUE).astype(jnp.int16) for column in columns]
    return jnp.stack(jnp.broadcast_arrays(*narrow), axis=-1)


class PackedItems(NamedTuple):
    """The items of a batch of worlds, packed so that reading one takes two look-ups."""

    words: jax.Array
    """`int32[world, item]`. The type, level, price and `equipped` of each of the flattened items."""

    quantities: jax.Array
    """`int32[world, item]`. The quantity, which no byte would hold."""

    filled: jax.Array
    """`uint32[world, player]`. It has a bit for each entry of the inventory that holds an item."""

    @classmethod
    def of(cls, items: Items) -> Self:
        """Pack inventories whose fields are `[world, entry, player]`."""
        words = (
            items.type
            | (items.level << _LEVEL_SHIFT)
            | (items.price << _PRICE_SHIFT)
            | (items.equipped.astype(jnp.int32) << _EQUIPPED_SHIFT)
        )
        filled = inventory.filled_bits(items)
        return cls(words.reshape(len(words), -1), items.quantity.reshape(len(words), -1), filled)

    def at(self, world: jax.Array, index: jax.Array) -> Items:
        """The items at `index[i, row]` of `world[i]`, without `since`. NOBODY gives zeros."""
        columns = self.words, self.quantities
        # Each item is fetched once, and not again for each column of its row.
        word, quantity = materialize(
            [jnp.where(index == NOBODY, 0, take_in_worlds(each, world[:, None], index)) for each in columns]
        )
        return Items(
            type=word & _BYTE,
            level=(word >> _LEVEL_SHIFT) & _BYTE,
            quantity=quantity,
            equipped=(word >> _EQUIPPED_SHIFT) > 0,
            price=(word >> _PRICE_SHIFT) & _BYTE,
            since=jnp.zeros_like(word),
        )
