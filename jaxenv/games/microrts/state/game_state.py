"""A position in play."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct

from jaxenv import State
from jaxenv.games.microrts.config.units import UnitType
from jaxenv.games.microrts.state import words


class Board:
    """Readable `[H, W]` planes, indexed `[y, x]`, of the packed `units` of a level or a state."""

    units: Any
    """`uint32[H, W]`. The unit words, as a NumPy or a JAX array. The planes below are of the same kind."""

    @property
    def unit_type(self) -> jax.Array:
        """A UnitType, or -1 where there is no unit."""
        return words.TYPE.get(self.units)

    @property
    def owner(self) -> jax.Array:
        """0 or 1, and -1 for a pile or no unit."""
        return words.OWNER.get(self.units)

    @property
    def hp(self) -> jax.Array:
        """The hit points that a unit has left."""
        return words.HP.get(self.units)

    @property
    def carried(self) -> jax.Array:
        """A worker's load, or what is left of a pile."""
        return words.CARRIED.get(self.units)

    @property
    def walls(self) -> jax.Array:
        """Where no unit can ever stand. Padding counts as wall."""
        return words.WALL.get(self.units) == 1


class StaleView(struct.PyTreeNode):
    """What the original's fog shows: units chosen before the tick, drawn where they are after it."""

    units: jax.Array
    """`uint32[H, W]`. The unit words after the tick, with the units that it removed still there."""

    tags: jax.Array
    """`uint8[H, W]`. Four bits for each player: whether it is shown the unit, and with which action."""


class MicroRTSState(State, Board):
    """One game, stored per cell. Planes are as large as the environment's largest map."""

    units: jax.Array
    """`uint32[H, W]`. Each cell's unit or wall, as a word. Read it through `unit_type`, `owner` and the
    like."""

    orders: jax.Array
    """`uint32[H, W]`. The action that runs in each cell, as a word, and zero where none does."""

    age: jax.Array
    """`int32[H, W]`. Each unit's own number, which is lower for older units. It is meaningless elsewhere."""

    next_age: jax.Array
    """`int32[]`. The number that the next unit to be born gets."""

    stock: jax.Array
    """`int32[2]`. Each player's resources, which still include the cost of what is being produced."""

    size: jax.Array
    """`int32[2]`. The map's own width and height, without padding."""

    cancel_contested: jax.Array
    """`bool[]`. The value that `params.cancel_contested` had when the episode started."""

    unit_table: int = struct.field(pytree_node=False)
    """The option of that name, so that bots and pictures need only the state. It is static."""

    seen: jax.Array | None = None
    """`bool[2, H, W]`. The cells that each player sees now. It is None without fog."""

    stale_view: StaleView | None = None
    """What the observation shows with `fog="stale"`, and otherwise None."""

    @property
    def time(self) -> jax.Array:
        """`int32[]`. The ticks since the episode started."""
        return self.steps

    @property
    def action_type(self) -> jax.Array:
        """The ActionType that runs in each cell. A wait and no action are both 0."""
        return words.ACTION.get(self.orders)

    @property
    def ticks_left(self) -> jax.Array:
        """The ticks until each cell's action ends, and 0 where none runs."""
        return words.TICKS_LEFT.get(self.orders)

    @property
    def idle(self) -> jax.Array:
        """Where a unit of either player awaits an order."""
        return (self.unit_type > UnitType.RESOURCE) & (self.orders == 0)

    @property
    def cancels_both(self) -> jax.Array:
        """Whether a contested cell cancels both orders, as it does in any game against a scripted seat."""
        return self.cancel_contested | jnp.any(self.scripted, axis=-1)
