"""What CoacAI and Mayari read off the board.

A cell is its index, and -1 is none. A distance is Manhattan's, and ignores walls. Wherever the best unit is
chosen, the oldest wins a tie.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import lax
from jax.typing import ArrayLike

from jaxenv.games.microrts.bots.scene import NOWHERE, Scene, count
from jaxenv.games.microrts.config.options import Impl
from jaxenv.games.microrts.config.units import DX, DY, UNIT_TABLES, ActionType, UnitType, lookup
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.geometry import aimed_cells, cell_indices, direction_of
from jaxenv.kit import take

TABLE = UNIT_TABLES[1]
"""The only unit table for which the two bots are known."""

UP, RIGHT, DOWN, LEFT = range(4)
NO_CELL = NO_DIRECTION = -1
BY_MOVE, BY_PRODUCTION = 1, 2  # what has reserved a cell

# A key `(cost << _AGE_BITS) | age` is least for the cheapest unit, and among those for the oldest.
_AGE_BITS = 20
_FAR = 1000  # the distance to a unit that does not exist
_DODGING_TICKS = 5  # a move that ends within this many escapes a blow that begins now


class Best(NamedTuple):
    """The unit with the least cost. Both fields are `int32[]`, or one for each cell that asked."""

    key: jax.Array
    """It sorts units by cost, and then by age."""

    cell: jax.Array
    """Where the unit stands, or NO_CELL if there is none."""

    @property
    def cost(self) -> jax.Array:
        """Such as a distance. Without a unit it is greater than any."""
        return self.key >> _AGE_BITS


class Census(NamedTuple):
    """The counts that are taken on every tick, each `int32[]`. They are the bot's own unless named so."""

    bases: jax.Array
    busy_bases: jax.Array
    idle_barracks: jax.Array
    workers: jax.Array
    standing: jax.Array  # workers and soldiers who are idle or wait
    pending: jax.Array  # the cost of the running productions
    enemy_bases: jax.Array
    enemy_workers: jax.Array
    piles: jax.Array
    units: jax.Array  # of both players, and piles


class Situation(struct.PyTreeNode):
    """One player's view of a position. Its planes are `[H, W]`."""

    scene: Scene
    """The units and their running orders."""

    size: jax.Array
    """`int32[2]`. The map's own width and height, without padding."""

    enemy_stock: jax.Array
    """`int32[]`. The opponent's resources."""

    births: jax.Array
    """`int32[]`. How many units and piles there have ever been."""

    impl: Impl = struct.field(pytree_node=False)
    """Whether plain JAX or Warp finds paths."""

    census: Census = None  # type: ignore[assignment]
    """From `counted`."""

    reserved: jax.Array = None  # type: ignore[assignment]
    """`uint8[H, W]`. BY_MOVE, BY_PRODUCTION or 0. It is there only on a tick on which the bot thinks."""

    draws: jax.Array = None  # type: ignore[assignment]
    """`uint8[2, H, W]`. Each unit's two draws on such a tick; see `draws.py`."""

    def counted(self) -> Self:
        """With its `census`."""
        scene = self.scene
        is_busy = scene.orders != 0
        action = words.ACTION.get(scene.orders)
        produces = scene.own & (action == ActionType.PRODUCE)
        planes = Census(
            bases=self.own(UnitType.BASE),
            busy_bases=self.own(UnitType.BASE) & is_busy,
            idle_barracks=self.own(UnitType.BARRACKS) & ~is_busy,
            workers=self.own(UnitType.WORKER),
            standing=scene.own & self.mobile & (action == ActionType.WAIT),
            pending=produces * lookup(TABLE.cost, words.PRODUCT.get(scene.orders)),
            enemy_bases=self.enemy(UnitType.BASE),
            enemy_workers=self.enemy(UnitType.WORKER),
            piles=self.piles,
            units=scene.unit_type >= 0,
        )
        return self.replace(census=Census(*count(*planes)))

    # Planes.

    def own(self, unit_type: UnitType) -> jax.Array:
        """Where the bot has a finished unit of that type."""
        return self.scene.own & (self.scene.unit_type == unit_type)

    def enemy(self, unit_type: UnitType) -> jax.Array:
        """Where its opponent has one."""
        return self.scene.enemy & (self.scene.unit_type == unit_type)

    @property
    def piles(self) -> jax.Array:
        return self.scene.unit_type == UnitType.RESOURCE

    @property
    def mobile(self) -> jax.Array:
        """Where a worker or a soldier of either player stands."""
        return self.scene.unit_type >= UnitType.WORKER

    @property
    def loaded(self) -> jax.Array:
        return words.CARRIED.get(self.scene.units) > 0

    @property
    def hp(self) -> jax.Array:
        return words.HP.get(self.scene.units)

    @property
    def free(self) -> jax.Array:
        """Cells without a wall, a unit or a reservation."""
        return (self.scene.units == 0) & (self.reserved == 0)

    @property
    def next_cell(self) -> jax.Array:
        """The destination of each unit's running move, and otherwise its own cell."""
        orders = self.scene.orders
        moves = words.ACTION.get(orders) == ActionType.MOVE
        return jnp.where(moves, aimed_cells(orders), cell_indices(orders))

    @property
    def will_dodge(self) -> jax.Array:
        orders = self.scene.orders
        return (words.ACTION.get(orders) == ActionType.MOVE) & (
            words.TICKS_LEFT.get(orders) <= _DODGING_TICKS
        )

    def damage_due(self) -> jax.Array:
        """The damage that the bot's running attacks will do to each cell."""
        orders = self.scene.orders
        attacks = self.scene.own & (words.ACTION.get(orders) == ActionType.ATTACK)
        aimed_at = jnp.where(attacks, aimed_cells(orders), orders.size)
        return (
            jnp.zeros(orders.size, jnp.int32)
            .at[aimed_at]
            .add(damage_of(self.scene.unit_type), mode="drop")
            .reshape(orders.shape)
        )

    # Geometry. Where the second cell is left out, the result is a plane with an entry for every cell.

    @property
    def width(self) -> jax.Array:
        return self.size[0]

    def offset(self, cell: jax.Array, other: jax.Array | None = None) -> tuple[jax.Array, jax.Array]:
        """`(dx, dy)` from `cell` to `other`."""
        x, y = self.scene.position(cell)
        if other is None:
            return self.scene.offsets_from(x, y)
        other_x, other_y = self.scene.position(other)
        return other_x - x, other_y - y

    def distance(self, cell: jax.Array, other: jax.Array | None = None) -> jax.Array:
        dx, dy = self.offset(cell, other)
        return abs(dx) + abs(dy)

    def within(self, reach: ArrayLike, cell: jax.Array, other: jax.Array | None = None) -> jax.Array:
        """Whether a straight line between the two is at most `reach` long."""
        dx, dy = self.offset(cell, other)
        return dx * dx + dy * dy <= reach * reach

    def direction(self, cell: jax.Array, neighbour: jax.Array) -> jax.Array:
        return direction_of(*self.offset(cell, neighbour))

    def shifted(self, cell: jax.Array, dx: ArrayLike, dy: ArrayLike) -> jax.Array:
        """The cells at those offsets from `cell`, and NO_CELL off the map. Padding is off the map."""
        x, y = self.scene.position(cell)
        x, y = x + dx, y + dy
        is_on_map = (cell >= 0) & (x >= 0) & (x < self.size[0]) & (y >= 0) & (y < self.size[1])
        return jnp.where(is_on_map, y * self.scene.units.shape[1] + x, NO_CELL)

    def neighbours(self, cell: jax.Array) -> jax.Array:
        """`int32[4]`, by direction."""
        return self.shifted(cell, DX, DY)

    # Choosing units.

    def type_at(self, cell: jax.Array) -> jax.Array:
        return words.TYPE.get(at(self.scene.units, cell))

    def keys(self, cost: ArrayLike) -> jax.Array:
        """A plane that sorts units by `cost`, which lies within 2,000 of 0, and then by age."""
        return (jnp.asarray(cost, jnp.int32) << _AGE_BITS) | self.scene.age

    def best(self, among: jax.Array, cost: ArrayLike) -> Best:
        """The unit of `among` with the least `cost`."""
        return least_key(among, self.keys(cost))

    def nearest(self, among: jax.Array, cell: jax.Array) -> Best:
        """The unit of `among` that is nearest to `cell`, or to each of several cells."""
        return self.best(among, self.distance(cell))

    def nearest_to_each(self, among: jax.Array) -> Best:
        """`nearest` for every cell of the board. A distance is a sum over the axes, so they take turns."""
        height, width = among.shape
        keys = jnp.where(among, self.scene.age, _FAR << _AGE_BITS)
        cells = jnp.where(among, cell_indices(among), NO_CELL)
        in_row = _least(keys[:, None, :] + _steps_between(width), cells[:, None, :])  # [y, x]
        return _least(in_row.key.T + _steps_between(height)[:, None, :], in_row.cell.T)


def least_key(among: jax.Array, keys: jax.Array) -> Best:
    """The cell of `among` with the least of `keys`, which must differ. Both may have leading axes."""
    keys = jnp.where(among, keys, NOWHERE)
    key, cell = _least(keys.reshape(*keys.shape[:-2], -1), np.arange(keys.shape[-2] * keys.shape[-1]))
    return Best(key, jnp.where(key == NOWHERE, NO_CELL, cell))


def _least(keys: jax.Array, cells: ArrayLike) -> Best:
    """Over the last axis."""

    def better(one: tuple[jax.Array, ...], other: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        return lax.min(one[0], other[0]), lax.select(one[0] <= other[0], one[1], other[1])

    cells = jnp.broadcast_to(jnp.asarray(cells, jnp.int32), keys.shape)
    return Best(*lax.reduce((keys, cells), (NOWHERE, np.int32(NO_CELL)), better, (keys.ndim - 1,)))


def _steps_between(length: int) -> np.ndarray:
    """`int32[length, length]`: what the distance between two places on one axis adds to a key."""
    places = np.arange(length, dtype=np.int32)
    return abs(places[:, None] - places) << _AGE_BITS


def at(plane: jax.Array, cell: jax.Array) -> jax.Array:
    """A plane's values in listed cells. A plane of flags is false at NO_CELL."""
    values = take(plane.ravel(), cell)
    return values & (cell >= 0) if plane.dtype == bool else values


def best_direction(allowed: jax.Array, ties: Sequence[int], cost: ArrayLike = 0) -> jax.Array:
    """The `allowed` direction with the least `cost`, and of equals the first in `ties`; or NO_DIRECTION."""
    place = np.argsort(ties).astype(np.int32)
    keys = jnp.where(allowed, (4 * jnp.asarray(cost) + place) * 4 + np.arange(4, dtype=np.int32), NOWHERE)
    least = keys.min()
    return jnp.where(least == NOWHERE, NO_DIRECTION, least % 4)


def damage_of(unit_type: jax.Array) -> jax.Array:
    """To these bots, a building does 1 damage."""
    return lookup(np.maximum(TABLE.min_damage, 1), unit_type)


def range_of(unit_type: jax.Array) -> jax.Array:
    """To these bots, a building has the range 1."""
    return lookup(np.maximum(TABLE.attack_range, 1), unit_type)
