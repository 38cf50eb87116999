"""Maps as data: built in code, or taken from play."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from numpy.typing import ArrayLike

from jaxenv.games.microrts.config.options import MAX_SIDE, MAX_STOCK
from jaxenv.games.microrts.config.units import UnitType
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.game_state import Board, MicroRTSState
from jaxenv.kit import require_int, unknown


class Unit(NamedTuple):
    """A unit to place on a map."""

    type: UnitType | str
    """Its kind, as a UnitType or by name, such as "Worker"."""

    x: int
    """Its column, from 0 at the left."""

    y: int
    """Its row, from 0 at the top."""

    player: int = -1
    """Its owner, 0 or 1. A pile of resources has -1."""

    resources: int = 0
    """A pile's size, or a worker's load."""

    hp: int | None = None
    """Its hit points. By default it has full health under whichever unit table is played."""


class Level(struct.PyTreeNode, Board):
    """A starting position. The map lies in the top left corner of planes that may be padded with walls."""

    units: Any
    """`uint32[H, W]`. Each cell's unit or wall, as a word in which 0 hit points stand for full health."""

    age: Any
    """`int32[H, W]`. Each unit's place in the map's list of units."""

    stock: Any
    """`int32[2]`. The resources with which each player starts."""

    size: Any
    """`int32[2]`. The width and height without padding."""

    @classmethod
    def build(
        cls,
        width: int,
        height: int,
        units: Iterable[Unit],
        *,
        walls: ArrayLike | None = None,
        stock: Sequence[int] = (5, 5),
    ) -> Self:
        """Makes a map on the host. A unit that cannot stand where it is raises a ValueError.

        Args:
            width: The number of columns.
            height: The number of rows.
            units: The units and piles, oldest first.
            walls: `bool[height, width]`. By default there are none.
            stock: The resources with which each player starts.
        """
        width = require_int("width", width, 1, MAX_SIDE)
        height = require_int("height", height, 1, MAX_SIDE)
        walls = np.zeros((height, width), bool) if walls is None else np.asarray(walls, bool)
        if walls.shape != (height, width):
            raise ValueError(f"walls must have shape (height, width) = {(height, width)}, not {walls.shape}")
        if np.shape(stock) != (2,):
            raise ValueError(f"stock must hold one amount for each of the two players, not {stock!r}")
        stocks = [require_int(f"player {p}'s resources", stock[p], 0, MAX_STOCK) for p in range(2)]
        cells = words.WALL.put(walls)
        age = np.zeros((height, width), np.int32)
        for number, unit in enumerate(units):
            try:
                cells[unit.y, unit.x] = _unit_word(unit, cells)
            except ValueError as error:
                raise ValueError(f"unit {number + 1}, at ({unit.x}, {unit.y}): {error}") from None
            age[unit.y, unit.x] = number
        return cls(cells, age, np.array(stocks, np.int32), np.array([width, height], np.int32))

    @classmethod
    def from_state(cls, state: MicroRTSState) -> Self:
        """The position of one game, with every unit idle and the clock at 0. It also works under `jit`."""
        return cls(state.units, jnp.where(state.unit_type >= 0, state.age, 0), state.stock, state.size)

    def padded(self, width: int, height: int) -> Self:
        """The same map in larger planes, so that it can share a batch with larger maps."""
        own_height, own_width = self.units.shape
        if own_width > width or own_height > height:
            raise ValueError(f"A level of {own_width}x{own_height} does not fit a board of {width}x{height}")
        padding = ((0, height - own_height), (0, width - own_width))
        pad = jnp.pad if isinstance(self.units, jax.Array) else np.pad
        units = pad(self.units, padding, constant_values=words.WALL.put(1))
        return self.replace(units=units, age=pad(self.age, padding))


def _unit_word(unit: Unit, cells: np.ndarray) -> np.uint32:
    """The word of `unit`, after checking it against the `cells` that are filled so far."""
    names = {member.name.capitalize(): member for member in UnitType}
    name = (
        unit.type.strip().capitalize()
        if isinstance(unit.type, str)
        else UnitType(unit.type).name.capitalize()
    )
    if name not in names:
        raise ValueError(unknown("unit type", unit.type, names))
    height, width = cells.shape
    x, y = (require_int(axis, getattr(unit, axis), -(2**31)) for axis in "xy")
    if not (0 <= x < width and 0 <= y < height):
        raise ValueError(f"the {name} is off the {width}x{height} board")
    if cells[y, x]:
        raise ValueError(
            f"the {name} stands on a wall" if words.WALL.get(cells[y, x]) else "two units in one cell"
        )
    owners = (-1, -1) if names[name] == UnitType.RESOURCE else (0, 1)
    return np.uint32(
        words.TYPE.put(int(names[name]))
        | words.OWNER.put(require_int(f"a {name}'s player", unit.player, *owners))
        | words.HP.put(0 if unit.hp is None else require_int("hitpoints", unit.hp, 1, words.HP.most))
        | words.CARRIED.put(require_int("resources", unit.resources, 0, words.CARRIED.most))
    )
