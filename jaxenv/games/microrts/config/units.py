"""Unit types, action types and the three unit tables."""

import dataclasses
from dataclasses import dataclass
from enum import IntEnum

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from jaxenv.kit import take


class UnitType(IntEnum):
    """The kinds of unit. A pile of resources and the two buildings come first, and then those that move."""

    RESOURCE = 0
    BASE = 1
    BARRACKS = 2
    WORKER = 3
    LIGHT = 4
    HEAVY = 5
    RANGED = 6


class ActionType(IntEnum):
    """What a unit can be ordered to do, which is the first component of a cell's action."""

    WAIT = 0
    MOVE = 1
    HARVEST = 2
    RETURN = 3
    PRODUCE = 4
    ATTACK = 5


# Directions are up, right, down, left.
DX = np.array([0, 1, 0, -1], np.int32)
DY = np.array([-1, 0, 1, 0], np.int32)

# An attack names its target as a cell of the 7x7 square round the unit.
MAX_RANGE = 3
ATTACK_SIDE = 2 * MAX_RANGE + 1
ATTACK_DY, ATTACK_DX = (
    np.mgrid[-MAX_RANGE : MAX_RANGE + 1, -MAX_RANGE : MAX_RANGE + 1].reshape(2, -1).astype(np.int32)
)
ATTACK_DISTANCE2 = ATTACK_DX**2 + ATTACK_DY**2

# Type; the direction of a move, harvest, return and produce; the product; the attack's target.
ACTION_SIZES = (len(ActionType), 4, 4, 4, 4, len(UnitType), len(ATTACK_DX))
# The action type that reads each component after the first.
READ_BY = (*list(ActionType)[ActionType.MOVE : ActionType.ATTACK], ActionType.PRODUCE, ActionType.ATTACK)
# `bool[action type, component]`: which components each type reads.
READS = np.array([[True, *(kind == reader for reader in READ_BY)] for kind in ActionType])

REWARD_NAMES = ("win_loss", "gather", "produce_worker", "produce_building", "attack", "produce_army")
"""The raw rewards, in the order of `info["raw_rewards"]` and of `reward_weight`."""


# By UnitType: the type that makes it, or -1.
PRODUCER = (-1, UnitType.WORKER, UnitType.WORKER, UnitType.BASE, *[UnitType.BARRACKS] * 3)


@dataclass(frozen=True)
class UnitTable:
    """The numbers of the game, with one entry for each UnitType in every field.

    A type that cannot do something still has a time for it, which it waits after such an order.
    """

    cost: tuple[int, ...] = (1, 10, 5, 1, 2, 2, 2)
    """The resources that it takes to produce."""

    hp: tuple[int, ...] = (1, 10, 4, 1, 4, 4, 1)
    """Its hit points at full health."""

    min_damage: tuple[int, ...] = (0, 0, 0, 1, 2, 4, 1)
    """The fewest hit points that its blow takes."""

    max_damage: tuple[int, ...] = (0, 0, 0, 1, 2, 4, 1)
    """The most. Damage is drawn uniformly from one to the other, both included."""

    attack_range: tuple[int, ...] = (0, 0, 0, 1, 1, 1, 3)
    """How far it strikes, as a Euclidean distance in cells."""

    sight: tuple[int, ...] = (0, 5, 3, 3, 2, 2, 3)
    """How far it sees under fog, likewise."""

    build_time: tuple[int, ...] = (10, 250, 200, 50, 80, 120, 100)
    """The ticks that it takes to produce."""

    move_time: tuple[int, ...] = (10, 10, 10, 10, 8, 12, 10)
    """The ticks that it needs for a step, or to return its load."""

    attack_time: tuple[int, ...] = (10, 10, 10, 5, 5, 5, 5)
    """The ticks that it needs for a blow."""

    harvest_time: tuple[int, ...] = (10, 10, 10, 20, 10, 10, 10)
    """The ticks that it needs to take a load from a pile."""

    @property
    def least_stock_to_act(self) -> list[int]:
        """For a building the cost of its cheapest product, and 0 for the other types."""
        least = [0] * len(UnitType)
        for building in (UnitType.BASE, UnitType.BARRACKS):
            least[building] = min(self.cost[made] for made in UnitType if PRODUCER[made] == building)
        return least

    def duration(self, unit_type: jax.Array, action_type: jax.Array, product: jax.Array) -> jax.Array:
        """The ticks that an action takes. A return takes the move time, and a wait one tick."""
        rows = (
            (1,) * len(UnitType),
            self.move_time,
            self.harvest_time,
            self.move_time,
            self.build_time,
            self.attack_time,
        )
        column = jnp.where(action_type == ActionType.PRODUCE, product, unit_type)
        return lookup(np.ravel(rows), action_type * len(UnitType) + column)


_ORIGINAL = UnitTable()
_FINE_TUNED = dataclasses.replace(
    _ORIGINAL,
    cost=(1, 10, 5, 1, 2, 3, 2),
    hp=(1, 10, 4, 1, 4, 8, 1),
    build_time=(10, 200, 100, 50, 80, 120, 100),
    move_time=(10, 10, 10, 10, 8, 10, 10),
)
_RANDOM_DAMAGE = dataclasses.replace(
    _FINE_TUNED,
    build_time=(10, 10, 100, 50, 80, 120, 100),  # the original forgets to set the Base's time
    min_damage=(0, 0, 0, 0, 1, 0, 1),
    max_damage=(0, 0, 0, 2, 3, 6, 2),
)
UNIT_TABLES = {1: _ORIGINAL, 2: _FINE_TUNED, 3: _RANDOM_DAMAGE}

# The size of an entry in a table that `lookup` packs into one word.
_ENTRY_BITS = 4
_ENTRY_MASK = 2**_ENTRY_BITS - 1


def lookup(column: ArrayLike, index: jax.Array) -> jax.Array:
    """`column[index]` as int32, for a table that is known while tracing. An index outside it is clamped."""
    values = np.asarray(column, np.int32)
    if len(values) * _ENTRY_BITS > 32 or np.ptp(values) > _ENTRY_MASK:
        return take(values, index)
    # A small table fits one word, and a shift vectorises where a gather does not.
    least = values.min()
    word = np.uint32(sum(int(value - least) << (_ENTRY_BITS * place) for place, value in enumerate(values)))
    shift = _ENTRY_BITS * jnp.clip(index, 0, len(values) - 1).astype(jnp.uint32)
    return ((word >> shift) & _ENTRY_MASK).astype(jnp.int32) + least
