"""Random maps that are fair, and on which each side can walk to the other."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import LevelGenerator
from jaxenv.games.microrts.config.options import MAX_SIDE, MAX_STOCK
from jaxenv.games.microrts.config.units import UnitType
from jaxenv.games.microrts.levels.level import Level
from jaxenv.games.microrts.state import words
from jaxenv.kit import require_int
from jaxenv.levels import ENDLESS

MIN_SIDE = 6
_LONGEST_WALL = 4


@dataclass(frozen=True)
class RandomMaps:
    """Maps that look the same to both players when turned half round.

    Each side has a base, a worker and two piles in a clearing near its corner. A road, which is never walled,
    joins the two clearings, and floor that cannot be reached from it is filled in.
    """

    width: int = 16
    """The number of columns, from 6 to 128."""

    height: int = 16
    """The number of rows, likewise."""

    wall_density: float = 0.15
    """About this share of the cells outside the clearings and the road is wall. It is at most 0.5."""

    stock: int = 5
    """The resources with which each player starts."""

    count: int = ENDLESS
    """How many level ids there are. Small maps may repeat among them."""

    seed: int = 0
    """It decides which map each id stands for."""

    def __post_init__(self) -> None:
        require_int("width", self.width, MIN_SIDE, MAX_SIDE)
        require_int("height", self.height, MIN_SIDE, MAX_SIDE)
        require_int("stock", self.stock, 0, MAX_STOCK)
        require_int("count", self.count, 1)
        require_int("seed", self.seed, 0, 2**32 - 1)
        if not 0 <= self.wall_density <= 0.5:
            raise ValueError(f"wall_density must be from 0 to 0.5, not {self.wall_density!r}")

    def source(self) -> LevelGenerator:
        """These maps in the form that `params.levels` holds."""
        # The function is compiled in, so the seed travels beside it.
        return LevelGenerator(replace(self, seed=0), self.count, np.uint32(self.seed))  # type: ignore[arg-type]

    def level(self, level_id: int) -> Level:
        """The map that an environment plays under this id."""
        return _jitted_get(self.source(), require_int("level_id", level_id, 0, self.count - 1))

    def __call__(self, key: jax.Array) -> Level:
        """Draws one map. It works under `jit`."""
        home_key, pile_key, road_key, wall_key, flip_key = jax.random.split(key, 5)
        y, x = np.indices((self.height, self.width), np.int32)
        # Player 0's clearing is a square, which lies wholly in the top left quarter.
        side = 3 if min(self.width, self.height) < 8 else 4
        room = np.array([self.width, self.height], np.int32) // 2 - side
        left, top = jax.random.randint(home_key, (2,), 0, (room + 1) // 2 + 1, jnp.int32)
        clearing = (x >= left) & (x < left + side) & (y >= top) & (y < top + side)

        amount = 5 * jax.random.randint(pile_key, (), 3, 7, jnp.int32)
        base = (2, side - 2) if side == 4 else (2, 0)
        pieces = [
            (UnitType.RESOURCE, 0, 0),
            (UnitType.RESOURCE, 0, 1),
            (UnitType.BASE, *base),
            (UnitType.WORKER, 1, 1),
        ]
        units = jnp.zeros(x.shape, jnp.uint32)
        age = jnp.zeros(x.shape, jnp.int32)
        for number, (unit_type, dx, dy) in enumerate(pieces):
            here = (x == left + dx) & (y == top + dy)
            for player, cell in enumerate((here, _turned(here))):
                extra = (
                    words.CARRIED.put(amount) if unit_type == UnitType.RESOURCE else words.OWNER.put(player)
                )
                units = jnp.where(cell, words.TYPE.put(int(unit_type)) | extra, units)
                age = jnp.where(cell, 2 * number + player, age)

        road = self._road(road_key, left + side - 1, top + side - 1)
        walls = self._walls(wall_key)
        floor = clearing | road | _turned(clearing | road) | ~(walls | _turned(walls))
        floor = _reachable(road, floor & (units == 0))
        units = jnp.where(floor | (units != 0), units, words.WALL.put(1))

        flip = jax.random.bernoulli(flip_key, np.float32(0.5))
        units, age = (jnp.where(flip, plane[:, ::-1], plane) for plane in (units, age))
        return Level(
            units, age, jnp.full(2, self.stock, jnp.int32), jnp.array([self.width, self.height], jnp.int32)
        )

    def _road(self, key: jax.Array, start_x: jax.Array, start_y: jax.Array) -> jax.Array:
        """From a clearing's inner corner to the opposite one's: along, across at a random column, along."""
        y, x = np.indices((self.height, self.width), np.int32)
        end_x, end_y = self.width - 1 - start_x, self.height - 1 - start_y
        turn = jax.random.randint(key, (), start_x, end_x + 1, jnp.int32)
        leaving = (y == start_y) & (x >= start_x) & (x <= turn)
        across = (x == turn) & (y >= start_y) & (y <= end_y)
        arriving = (y == end_y) & (x >= turn) & (x <= end_x)
        return leaving | across | arriving

    def _walls(self, key: jax.Array) -> jax.Array:
        """Straight pieces of wall, with half of the density, because they are then mirrored."""
        start_key, shape_key = jax.random.split(key)
        shape = (self.height, self.width)
        chance = -np.log1p(-self.wall_density) / (1 + _LONGEST_WALL)
        starts = jax.random.bernoulli(start_key, np.float32(chance), shape)
        # One draw gives both a piece's axis, as its remainder by 2, and its length.
        piece = jax.random.randint(shape_key, shape, 0, 2 * _LONGEST_WALL, jnp.int32)
        walls = starts
        for offset in range(1, _LONGEST_WALL):
            for axis in range(2):
                walls |= _shifted(starts & (piece % 2 == axis) & (piece // 2 >= offset), offset, axis)
        return walls


_jitted_get = jax.jit(LevelGenerator.get)


def _turned(plane: jax.Array) -> jax.Array:
    return plane[::-1, ::-1]


def _shifted(plane: jax.Array, offset: int, axis: int) -> jax.Array:
    padding = [(offset, -offset, 0) if each == axis else (0, 0, 0) for each in range(2)]
    return jax.lax.pad(plane, False, padding)


class _Flood(NamedTuple):
    reached: jax.Array  # bool[H, W]
    grew: jax.Array  # bool[]; on the last turn


def _reachable(sources: jax.Array, floor: jax.Array) -> jax.Array:
    """`sources`, and the cells of `floor` to which one can walk from them."""

    def grow(flood: _Flood) -> _Flood:
        grown = flood.reached
        for offset, axis in ((1, 0), (-1, 0), (1, 1), (-1, 1)):
            grown |= _shifted(flood.reached, offset, axis) & floor
        return _Flood(grown, (grown != flood.reached).any())

    return jax.lax.while_loop(lambda flood: flood.grew, grow, _Flood(sources, sources.any())).reached
