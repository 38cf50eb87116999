"""What the bots share: the board as one player sees it, and visiting units one at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv import Policy, StateView
from jaxenv.games.microrts.config.units import ATTACK_SIDE, MAX_RANGE, UNIT_TABLES, ActionType, UnitTable
from jaxenv.games.microrts.rules import fog
from jaxenv.games.microrts.rules.orders import cost_of, make_order
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.geometry import at_destinations, cell_indices, coordinates
from jaxenv.kit import reduce_together

LONG_WAIT = 10  # the original's bots look again only after this many ticks
NOWHERE = np.int32(2**31 - 1)  # a key that loses to every real one


class Bot(Policy):
    """A scripted player. Its action is `uint32[H, W]`, from `make_order`."""

    views_state: ClassVar[bool] = True
    acts_inner: ClassVar[bool] = True


class Scene(NamedTuple):
    """One player's knowledge of a position. Under fog, hidden units are left out."""

    units: jax.Array
    """`uint32[H, W]`. The unit words of what it sees, and of all walls."""

    orders: jax.Array
    """`uint32[H, W]`. The running orders of those units."""

    age: jax.Array
    """`int32[H, W]`. As in the state."""

    unseen: jax.Array | None
    """`bool[H, W]`. The cells of the map that are out of sight. It is None without fog."""

    player: jax.Array
    """`int32[]`. Whose knowledge this is."""

    stock: jax.Array
    """`int32[]`. That player's resources."""

    time: jax.Array
    """`int32[]`. The tick."""

    @classmethod
    def of(cls, view: StateView) -> Self:
        """What the player of `view` knows."""
        state = view.state
        is_player_1 = view.player == 1
        units = state.units
        orders = state.orders
        unseen = None
        if state.seen is not None:
            seen = jnp.where(is_player_1, state.seen[1], state.seen[0])
            units = jnp.where(seen | state.walls, units, np.uint32(0))
            orders = orders * seen
            unseen = ~seen & fog.on_map(units.shape, state.size)
        stock = jnp.where(is_player_1, state.stock[1], state.stock[0])
        return cls(units, orders, state.age, unseen, jnp.asarray(view.player, jnp.int32), stock, state.time)

    @property
    def unit_type(self) -> jax.Array:
        """A UnitType for each cell, or -1."""
        return words.TYPE.get(self.units)

    @property
    def own(self) -> jax.Array:
        """Where the player's units stand."""
        return words.OWNER.get(self.units) == self.player

    @property
    def enemy(self) -> jax.Array:
        """Where the opponent's units stand."""
        return words.OWNER.get(self.units) == 1 - self.player

    @property
    def idle(self) -> jax.Array:
        """The player's own units that await an order."""
        return self.own & (self.orders == 0)

    @property
    def free(self) -> jax.Array:
        """Cells without a wall, a unit or a claim."""
        return (self.units == 0) & (at_destinations(self.orders, 1) == 0)

    def committed(self, table: UnitTable) -> jax.Array:
        """The part of `stock` that the player's running productions will cost."""
        return count(self.own * cost_of(table, self.orders))[0]

    def offsets_from(self, x: jax.Array, y: jax.Array) -> tuple[jax.Array, jax.Array]:
        """`(dx, dy)` of every cell from each given point, as `[..., H, W]`."""
        rows, columns = np.indices(self.units.shape, np.int32)
        return columns - x[..., None, None], rows - y[..., None, None]

    def position(self, cell: jax.Array) -> tuple[jax.Array, jax.Array]:
        """`(x, y)` of cells."""
        return coordinates(cell, self.units.shape[1])


def _over_board(
    planes: Sequence[jax.Array], identity: int | np.int32, combine: Callable[..., jax.Array]
) -> tuple[jax.Array, ...]:
    flat = [plane.astype(jnp.int32).reshape(*plane.shape[:-2], -1) for plane in planes]
    return tuple(reduce_together(flat, identity, combine))


def count(*planes: jax.Array) -> tuple[jax.Array, ...]:
    """The sum of each plane."""
    return _over_board(planes, 0, lax.add)


def least(*planes: jax.Array) -> tuple[jax.Array, ...]:
    """The minimum of each plane."""
    return _over_board(planes, NOWHERE, lax.min)


def first_cell(among: jax.Array, *keys: jax.Array) -> jax.Array:
    """The cell of `among` with the least keys, then the least index; or -1 if there is none."""
    for key in keys:
        among &= key == least(jnp.where(among, key, NOWHERE))[0]
    (cell,) = least(jnp.where(among, cell_indices(among), NOWHERE))
    return jnp.where(cell == NOWHERE, -1, cell)


def is_cell(plane: jax.Array, cell: jax.Array) -> jax.Array:
    """`bool[H, W]`, true at `cell` alone, and nowhere for -1."""
    return cell_indices(plane) == cell


def direction_in(value: jax.Array) -> jax.Array:
    """The two lowest bits, which hold the direction in a key `4 * cost + direction`. Any value gives one."""
    return value & 0b11


def attack_target(dx: jax.Array, dy: jax.Array) -> jax.Array:
    """The parameter of an attack on the cell at that offset."""
    return (dy + MAX_RANGE) * ATTACK_SIDE + dx + MAX_RANGE


def waiting(scene: Scene, ticks: int = LONG_WAIT) -> jax.Array:
    """The order list in which every idle unit waits."""
    return scene.idle * make_order(ActionType.WAIT, ticks, position=words.POSITION.most)


def table_of(view: StateView) -> UnitTable:
    """The unit table of the game in `view`."""
    return UNIT_TABLES[view.state.unit_table]


@dataclass(frozen=True)
class Passive(Bot):
    """The original's PassiveAI, whose units only wait."""

    def act(self, params: None, memory: None, key: jax.Array, view: StateView) -> tuple[jax.Array, None]:
        return waiting(Scene.of(view)), memory
