"""A position in play, and the numbers that users tune."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from flax import struct

from jaxenv import Params, State
from jaxenv.games.microrts.config.units import UnitType
from jaxenv.games.microrts.state import words


class Board:
    """Readable `[H, W]` planes, indexed `[y, x]`, of the packed `units` of a level or a state."""

    units: Any

    @property
    def unit_type(self) -> Any:
        """A UnitType, or -1 where there is no unit."""
        return words.TYPE.get(self.units)

    @property
    def owner(self) -> Any:
        """0 or 1, and -1 for a pile or no unit."""
        return words.OWNER.get(self.units)

    @property
    def hp(self) -> Any:
        return words.HP.get(self.units)

    @property
    def carried(self) -> Any:
        """A worker's load, or what is left of a pile."""
        return words.CARRIED.get(self.units)

    @property
    def walls(self) -> Any:
        """Padding counts as wall."""
        return words.WALL.get(self.units) == 1


class StaleView(struct.PyTreeNode):
    """What the original's fog shows: units chosen before the tick, drawn where they are after it."""

    units: jax.Array  # uint32[H, W]; as after the tick, but with those that it removed
    tags: jax.Array  # uint8[H, W]; four bits a player: whether the unit is shown, and with which action


class MicroRTSState(State, Board):
    """One game, stored per cell. Planes are as large as the environment's largest map."""

    units: jax.Array  # uint32[H, W]; unit words
    orders: jax.Array  # uint32[H, W]; order words, zero where no action runs
    age: jax.Array  # int32[H, W]; unique to a unit and lower for older ones; meaningless without a unit
    next_age: jax.Array  # int32[]
    stock: jax.Array  # int32[2]; still includes the cost of what is being produced
    size: jax.Array  # int32[2]; the map's own width and height
    cancel_contested: jax.Array  # bool[]; the contested-cell rule chosen for this episode
    unit_table: int = struct.field(pytree_node=False)
    seen: jax.Array | None = None  # bool[2, H, W]; under fog, the cells that each player sees now
    stale_view: StaleView | None = None

    @property
    def time(self) -> jax.Array:
        return self.steps

    @property
    def action_type(self) -> jax.Array:
        """The ActionType that runs in each cell. A wait and no action are both 0."""
        return words.ACTION.get(self.orders)

    @property
    def ticks_left(self) -> jax.Array:
        return words.TICKS_LEFT.get(self.orders)

    @property
    def idle(self) -> jax.Array:
        """Where a unit of either player awaits an order."""
        return (self.unit_type > UnitType.RESOURCE) & (self.orders == 0)

    @property
    def cancels_both(self) -> jax.Array:
        """Whether a contested cell cancels both orders, as it does in any game against a scripted seat."""
        return self.cancel_contested | jnp.any(self.scripted, axis=-1)


class MicroRTSParams(Params):
    reward_weight: jax.Array  # float32[6]; in the order of REWARD_NAMES
    cancel_contested: jax.Array  # bool[]; read when an episode starts

    limits: ClassVar = {"reward_weight": (-1e9, 1e9)}
