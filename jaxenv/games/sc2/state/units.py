"""Units, the tags that name them, and their orders. A `Layout` arranges the rows."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxenv.games.sc2.config import STATS, Verb
from jaxenv.games.sc2.state.arrays import replaced
from jaxenv.kit import take

# A tag is a row plus this for each unit that the row has held, so an order never passes to a newcomer.
TAG_STEP = 1024
NO_TAG = 0


class Units(NamedTuple):
    """What every object on the map has, be it a marine, a building, a resource or a pickup."""

    kind: jax.Array
    """`int32[unit]`. Its `Kind`, which is `Kind.NONE` in an empty row."""

    x: jax.Array
    """`float32[unit]`. The x of its centre, in world units."""

    y: jax.Array
    """`float32[unit]`. The y of its centre, which grows upwards."""

    health: jax.Array
    """`float32[unit]`. Its hit points."""

    tag: jax.Array
    """`int32[unit]`. The number by which orders name it, which no later unit of the episode gets."""

    selected: jax.Array
    """`bool[unit]`. Whether the player has selected it."""

    groups: jax.Array
    """`int32[unit]`. Bit `n` is set if it is in control group `n`."""

    def created(self, where: ArrayLike, kind: Any, x: ArrayLike, y: ArrayLike) -> "Units":
        """A copy with new units at full health in the rows `where`. Each argument broadcasts to `[unit]`."""
        return Units(
            kind=replaced(where, kind, self.kind),
            x=replaced(where, x, self.x),
            y=replaced(where, y, self.y),
            health=replaced(where, take(STATS.health, kind), self.health),
            tag=replaced(where, self.tag + TAG_STEP, self.tag),
            selected=replaced(where, False, self.selected),
            groups=replaced(where, 0, self.groups),
        )

    def removed(self, where: jax.Array) -> Self:
        """A copy in which the rows `where`, a `bool[unit]`, are empty."""
        return self._replace(
            kind=jnp.where(where, 0, self.kind),
            selected=self.selected & ~where,
            groups=jnp.where(where, 0, self.groups),
        )


class Order(NamedTuple):
    """What a unit has been told to do.

    In a state, each field has the axes of whatever holds the order. Elsewhere it may be a plain number.
    """

    verb: Any = Verb.IDLE
    """`int32`. Its `Verb`."""

    x: Any = 0.0
    """`float32`. The x of the point to go to."""

    y: Any = 0.0
    """`float32`. The y of that point."""

    target: Any = NO_TAG
    """`int32`. The tag of the unit to follow, attack, mine or build, or `NO_TAG`."""

    slack: Any = 0.0
    """`float32`. How near the point will do, as a group cannot all stand on it."""

    def where(self, condition: jax.Array, other: "Order") -> "Order":
        """`other` where `condition` holds, and this order elsewhere."""
        return Order._make(replaced(condition, new, old) for new, old in zip(other, self, strict=True))


class Movers(NamedTuple):
    """What only own units and enemies have."""

    order: Order
    """`[mover]`. Its current order."""

    first: jax.Array
    """`int32[mover]`. Where in the backlog its next order is."""

    waiting: jax.Array
    """`int32[mover]`. How many orders it has in the backlog."""

    home_x: jax.Array
    """`float32[mover]`. The x at which its order began. A patrol or a long chase returns there."""

    home_y: jax.Array
    """`float32[mover]`. The y at which its order began."""

    facing_x: jax.Array
    """`float32[mover]`. The x of the unit vector along which it faces."""

    facing_y: jax.Array
    """`float32[mover]`. The y of that vector."""

    foe: jax.Array
    """`int32[mover]`. The tag of the target that it found by itself, or `NO_TAG`."""

    hurt: jax.Array
    """`bool[mover]`. Whether it was hit on the last loop."""

    alarmed: jax.Array
    """`bool[mover]`. Whether it or an ally near it was hit."""

    cooldown: jax.Array
    """`float32[mover]`. The loops until it can attack again."""

    blow_in: jax.Array
    """`int32[mover]`. The loops until its attack lands, or 0 if none is under way."""

    blow_on: jax.Array
    """`int32[mover]`. The tag of the unit that it attacked last."""
