"""Mayari's order list while it grows, and the moves that all its phases are made of."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxenv.games.microrts.bots.competition.base import WAIT_TICKS
from jaxenv.games.microrts.bots.competition.draws import RANDOM_STEP, uniform_direction
from jaxenv.games.microrts.bots.competition.paths import flooded, searched_step
from jaxenv.games.microrts.bots.competition.situation import (
    BY_PRODUCTION,
    DOWN,
    LEFT,
    NO_CELL,
    NO_DIRECTION,
    RIGHT,
    TABLE,
    UP,
    Situation,
    at,
    best_direction,
)
from jaxenv.games.microrts.bots.scene import count, is_cell, waiting
from jaxenv.games.microrts.config.units import ActionType, lookup
from jaxenv.games.microrts.rules.orders import make_order
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.geometry import beside
from jaxenv.kit import materialize, take

USUAL_TIES = (UP, DOWN, LEFT, RIGHT)

# A walk's distance field is this deep, or less so if the map holds many units.
_DEPTH, _CROWDED_DEPTH, _CROWD = 64, 42, 32


class Turn(NamedTuple):
    """One tick's list so far."""

    orders: jax.Array
    """`uint32[H, W]`. Units that are still available wait, at the end of the list."""

    available: jax.Array
    """`bool[H, W]`. The idle units that have no order yet."""

    claimed: jax.Array
    """`bool[H, W]`. The destinations of this tick's moves and productions."""

    length: jax.Array
    """`int32[]`. Of the list."""

    budget: jax.Array
    """`int32[]`. The stock, less the running productions and those of this tick."""

    @classmethod
    def empty(cls, situation: Situation) -> Self:
        """The turn before any order."""
        scene = situation.scene
        budget = scene.stock - situation.census.pending
        return cls(waiting(scene, WAIT_TICKS), scene.idle, jnp.zeros_like(scene.idle), jnp.int32(0), budget)

    def open(self, situation: Situation) -> jax.Array:
        """`bool[H, W]`: the free cells that have not been claimed."""
        return situation.free & ~self.claimed

    def crossable(self, situation: Situation) -> jax.Array:
        """`bool[H, W]`: the cells that would be open if running moves reserved nothing."""
        return (situation.scene.units == 0) & (situation.reserved != BY_PRODUCTION) & ~self.claimed

    def open_doors(self, situation: Situation, cell: jax.Array) -> jax.Array:
        """`bool[4]`: the directions in which `cell` has an open neighbour."""
        return at(self.open(situation), situation.neighbours(cell))

    def give(
        self,
        situation: Situation,
        cell: jax.Array,
        action: ArrayLike,
        parameter: jax.Array,
        product: ArrayLike = 0,
    ) -> Self:
        """With an order for the unit in `cell`, or unchanged for NO_CELL or a parameter of NO_DIRECTION.

        A unit's second order takes the place of its first, whose cell stays claimed.
        """
        cell = jnp.where(parameter >= 0, cell, NO_CELL)
        is_first = at(self.available, cell)
        position = jnp.where(is_first, self.length, words.POSITION.get(at(self.orders, cell)))
        order = make_order(action, parameter, product, position)
        destination = jnp.where(
            words.claims_cell(order), take(situation.neighbours(cell), parameter), NO_CELL
        )
        cost = ((action == ActionType.PRODUCE) & is_first) * lookup(TABLE.cost, jnp.asarray(product))
        cell, order, destination = materialize((cell, order, destination))
        here = is_cell(self.orders, cell)
        return type(self)(
            orders=jnp.where(here, order, self.orders),
            available=self.available & ~here,
            claimed=self.claimed | is_cell(self.orders, destination),
            length=self.length + is_first,
            budget=self.budget - cost,
        )


class Walk(NamedTuple):
    """The outcome of an attempt to walk."""

    direction: jax.Array
    """`int32[]`. The step, or NO_DIRECTION if the walk fails."""

    out_of_reach: jax.Array
    """`bool[H, W]`. Goals to which this unit is now known to have no way."""


@jax.jit
@jax.named_scope("walk")
def walk(situation: Situation, turn: Turn, cell: jax.Array, goal: jax.Array) -> Walk:
    """A step towards `goal`, which needs an open way but may lead through cells that units are moving into.

    It fails for NO_CELL, for a goal beside the unit, and if the best step is itself such a cell.
    """
    wanted = (cell >= 0) & (goal >= 0) & (situation.distance(cell, goal) >= 2)
    distance = situation.distance(cell)
    doors = wanted & (distance == 1)
    open_cells = turn.open(situation)
    by_goal = situation.distance(goal) == 1
    region = flooded(situation, doors & open_cells, open_cells, stop_at=by_goal)
    has_way = count(region & by_goal)[0] > 0

    depth = jnp.where(situation.census.units > _CROWD, _CROWDED_DEPTH, _DEPTH)
    source = has_way & is_cell(doors, goal)
    field = flooded(situation, source, turn.crossable(situation), stop_at=doors, most_steps=depth)
    neighbours = situation.neighbours(cell)
    direction = best_direction(
        at(field, neighbours),
        (LEFT, DOWN, UP, RIGHT),
        _straight_distance(*situation.offset(goal, neighbours)),
    )
    far_goal = jnp.where(has_way & (direction < 0), goal, NO_CELL)
    searched = searched_step(situation, open_cells, cell, far_goal, 1, has_path=True)
    is_open = at(open_cells, take(neighbours, direction))
    direction = jnp.where(direction < 0, searched, jnp.where(is_open, direction, NO_DIRECTION))
    # Only a flood that missed the goal has filled the unit's whole region.
    return Walk(direction, (distance < 2) | (wanted & ~has_way & ~beside(region)))


def _straight_distance(dx: jax.Array, dy: jax.Array) -> jax.Array:
    """Rounded down. The half keeps a square root that is a little off on the right side of a whole number."""
    return jnp.sqrt((dx * dx + dy * dy).astype(jnp.float32) + 0.5).astype(jnp.int32)


def random_step(situation: Situation, turn: Turn, cell: jax.Array) -> jax.Array:
    """The direction of any open neighbour, or NO_DIRECTION."""
    return uniform_direction(situation, RANDOM_STEP, cell, turn.open_doors(situation, cell))


@jax.jit
def is_cut_off(situation: Situation, turn: Turn, building: jax.Array) -> jax.Array:
    """Whether no open way leads from a building to an enemy. One who is beside it does not count."""
    distance = situation.distance(building)
    open_cells = turn.open(situation)
    by_enemy = beside(situation.scene.enemy & (distance >= 2))
    region = flooded(situation, (building >= 0) & (distance == 1) & open_cells, open_cells, stop_at=by_enemy)
    return count(region & by_enemy)[0] == 0


def most_enemies_tried(situation: Situation) -> jax.Array:
    """How far a unit goes down its ranking of the enemies."""
    (mobile_enemies,) = count(situation.scene.enemy & situation.mobile)
    return jnp.where(mobile_enemies > 24, 12, 24)
