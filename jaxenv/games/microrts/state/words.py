"""How a cell's unit and its running action are each packed into one uint32.

The functions work on NumPy and JAX arrays alike.
"""

from typing import Any, NamedTuple

import numpy as np

from jaxenv.games.microrts.config.units import ActionType


class Field(NamedTuple):
    """A run of bits that holds `value - least`."""

    shift: int
    """The place of its lowest bit."""

    bits: int
    """How many bits it has."""

    least: int = 0
    """The value that all zeros stand for."""

    @property
    def most(self) -> int:
        """The greatest value that fits."""
        return self.least + 2**self.bits - 1

    def get(self, word: Any) -> Any:
        """The field's value in `word`, as int32."""
        return ((word >> self.shift) & (2**self.bits - 1)).astype(np.int32) + self.least

    def put(self, value: Any) -> Any:
        """A uint32 word that holds `value` in this field and zeros elsewhere. The value must fit."""
        if isinstance(value, int):
            return np.uint32((value - self.least) << self.shift)
        return (value.astype(np.int32) - self.least).astype(np.uint32) << self.shift

    def replace(self, word: Any, value: Any) -> Any:
        """`word`, with `value` in this field."""
        return (word & ~self.put(self.most)) | self.put(value)


# A unit word. Zero is an open cell.
TYPE = Field(0, 3, least=-1)  # a UnitType, or -1 for no unit
OWNER = Field(3, 2, least=-1)  # -1 for a pile and for no unit
WALL = Field(5, 1)
HP = Field(6, 10)
CARRIED = Field(16, 16)  # a worker's load, or what is left of a pile

# An order word. Zero is no order, so the unit is idle.
TICKS_LEFT = Field(0, 8)
ACTION = Field(8, 3)
TARGET = Field(11, 6)  # of an attack; other actions use these bits for the three fields below
DIRECTION = Field(11, 2)
PRODUCT = Field(13, 3)
HOLDS_TARGET = Field(16, 1)  # an illegal move or produce, now a wait, blocks its target during admission
POSITION = Field(17, 14)  # the place in its owner's list of the tick on which it was issued
FRESH = Field(31, 1)  # issued on this tick

# A sort key that ends in a cell's index tells, once it is the least, where it came from.
CELL_BITS = 14
CELL_MASK = 2**CELL_BITS - 1
QUEUE_BITS = POSITION.bits + 1


def claims_cell(order: Any) -> Any:
    """Whether the order reserves its destination."""
    action = ACTION.get(order)
    return (action == ActionType.MOVE) | (action == ActionType.PRODUCE)


def queue_place(unit: Any, order: Any) -> Any:
    """Sorts orders issued on one tick: player 0's list, then player 1's. It takes QUEUE_BITS bits."""
    is_player_1 = (OWNER.get(unit) == 1).astype(np.int32)
    return (is_player_1 << POSITION.bits) | POSITION.get(order)


def has_bit(word: Any, place: Any) -> Any:
    """Whether bit number `place` of `word` is set."""
    return ((word >> place) & 1) == 1
