"""Maps as data: built in code, taken from play, or one of the built-in layouts."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxenv.games.microrts.config import MAX_SIDE, MAX_STOCK
from jaxenv.games.microrts.config.units import UnitType
from jaxenv.games.microrts.state import Board, MicroRTSState, words
from jaxenv.kit import require_int, unknown


class Unit(NamedTuple):
    """A unit to place on a map."""

    type: UnitType | str
    x: int
    y: int
    player: int = -1  # -1 for a resource pile
    resources: int = 0  # a pile's size, or a worker's load
    hp: int | None = None  # by default, full health under whichever unit table is played


class Level(struct.PyTreeNode, Board):
    """A starting position. The map lies in the top left corner of planes that may be padded with walls."""

    units: Any  # uint32[H, W]; unit words, in which 0 hit points stand for full health
    age: Any  # int32[H, W]; lower for units earlier in the list
    stock: Any  # int32[2]
    size: Any  # int32[2]; width and height without padding

    @classmethod
    def build(
        cls,
        width: int,
        height: int,
        units: Iterable[Unit],
        *,
        walls: Any = None,
        stock: Sequence[int] = (5, 5),
    ) -> Self:
        """A map from its units, oldest first. `walls` is `bool[height, width]`."""
        width, height = require_int("width", width, 1, MAX_SIDE), require_int("height", height, 1, MAX_SIDE)
        walls = np.zeros((height, width), bool) if walls is None else np.asarray(walls, bool)
        if walls.shape != (height, width):
            raise ValueError(f"walls must have shape (height, width) = {(height, width)}, not {walls.shape}")
        if np.shape(stock) != (2,):
            raise ValueError(f"stock must hold one amount for each of the two players, not {stock!r}")
        stocks = [require_int(f"player {p}'s resources", stock[p], 0, MAX_STOCK) for p in range(2)]
        cells, age = words.WALL.put(walls), np.zeros((height, width), np.int32)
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


BUILT_IN_MAPS = tuple(f"basesWorkers{side}x{side}" for side in (4, 8, 16, 24, 32, 64))


def bases_workers(name: str) -> Level:
    """One of BUILT_IN_MAPS: a base, a worker and piles in each of two opposite corners."""
    side = int(re.findall(r"\d+", name)[0])
    piles, amount, base = ([(0, 0)], 20, (2, 1)) if side <= 8 else ([(0, 0), (0, 1)], 25, (2, 2))

    def opposite(x: int, y: int) -> tuple[int, int]:
        return side - 1 - x, side - 1 - y

    piles += [opposite(*pile) for pile in reversed(piles)]
    units = [Unit(UnitType.RESOURCE, x, y, resources=amount) for x, y in piles]
    for unit_type, place in ((UnitType.BASE, base), (UnitType.WORKER, (1, 1))):
        units += [Unit(unit_type, *place, player=0), Unit(unit_type, *opposite(*place), player=1)]
    return Level.build(side, side, units)
