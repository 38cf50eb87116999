"""Unit types, action types and the three unit tables."""

import dataclasses
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.kit import take


class UnitType(IntEnum):
    RESOURCE = 0
    BASE = 1
    BARRACKS = 2
    WORKER = 3
    LIGHT = 4
    HEAVY = 5
    RANGED = 6


class ActionType(IntEnum):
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
ATTACK_DY, ATTACK_DX = (
    np.mgrid[-MAX_RANGE : MAX_RANGE + 1, -MAX_RANGE : MAX_RANGE + 1].reshape(2, -1).astype(np.int32)
)
ATTACK_DISTANCE2 = ATTACK_DX**2 + ATTACK_DY**2

# Type; the direction of a move, harvest, return and produce; the product; the attack's target.
ACTION_SIZES = (len(ActionType), 4, 4, 4, 4, len(UnitType), len(ATTACK_DX))
# The action type that reads each component after the first.
READ_BY = (*list(ActionType)[ActionType.MOVE : ActionType.ATTACK], ActionType.PRODUCE, ActionType.ATTACK)
READS = np.array([[True, *(kind == reader for reader in READ_BY)] for kind in ActionType])

REWARD_NAMES = ("win_loss", "gather", "produce_worker", "produce_building", "attack", "produce_army")

PRODUCER = (-1, UnitType.WORKER, UnitType.WORKER, UnitType.BASE, *[UnitType.BARRACKS] * 3)


@dataclass(frozen=True)
class UnitTable:
    """One entry for each UnitType. Times of what a type cannot do set the wait after such an order."""

    cost: tuple[int, ...] = (1, 10, 5, 1, 2, 2, 2)
    hp: tuple[int, ...] = (1, 10, 4, 1, 4, 4, 1)
    min_damage: tuple[int, ...] = (0, 0, 0, 1, 2, 4, 1)
    max_damage: tuple[int, ...] = (0, 0, 0, 1, 2, 4, 1)
    attack_range: tuple[int, ...] = (0, 0, 0, 1, 1, 1, 3)
    sight: tuple[int, ...] = (0, 5, 3, 3, 2, 2, 3)
    build_time: tuple[int, ...] = (10, 250, 200, 50, 80, 120, 100)
    move_time: tuple[int, ...] = (10, 10, 10, 10, 8, 12, 10)
    attack_time: tuple[int, ...] = (10, 10, 10, 5, 5, 5, 5)
    harvest_time: tuple[int, ...] = (10, 10, 10, 20, 10, 10, 10)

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
            (1,) * 7,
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


def lookup(column: Any, index: jax.Array) -> jax.Array:
    """Entries of a constant table. An index outside it reads the nearest end."""
    values = np.asarray(column, np.int32)
    if len(values) > 8 or np.ptp(values) > 15:
        return take(values, index)
    # A small table fits one word, and a shift vectorises where a gather does not.
    word = np.uint32(sum(int(value - values.min()) << 4 * place for place, value in enumerate(values)))
    shift = 4 * jnp.clip(index, 0, len(values) - 1).astype(jnp.uint32)
    return (word >> shift & 15).astype(jnp.int32) + values.min()
