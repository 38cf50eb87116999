"""The plans of CoacAI's idle units become orders, one unit after another by rank."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxenv.games.microrts.bots.competition.base import WAIT_TICKS
from jaxenv.games.microrts.bots.competition.coac.plans import Briefing, Task
from jaxenv.games.microrts.bots.competition.draws import clockwise_direction
from jaxenv.games.microrts.bots.competition.loops import for_each_unit
from jaxenv.games.microrts.bots.competition.paths import searched_step
from jaxenv.games.microrts.bots.competition.situation import NO_CELL, TABLE, Situation, at, range_of
from jaxenv.games.microrts.bots.scene import attack_target, is_cell, waiting
from jaxenv.games.microrts.config.units import ActionType, UnitType, lookup
from jaxenv.games.microrts.rules.orders import make_order
from jaxenv.kit import materialize, take

_NO_WISH = -1  # in place of an ActionType. Unlike one who wishes to wait, the unit goes last in the list.


class _List(NamedTuple):
    """The state of the loop over idle units."""

    orders: jax.Array  # uint32[H, W]
    unwished: jax.Array  # bool[H, W]; free, and no earlier unit's destination
    granted: jax.Array  # bool[H, W]; the destinations of the wishes that made the list
    spent: jax.Array  # int32[]
    length: jax.Array  # int32[]


class _Errands(NamedTuple):
    """The plans of idle units."""

    task: jax.Array  # int32[H, W]
    goal: jax.Array  # int32[H, W]; the plan's aim, or a loaded gatherer's home
    soldier: jax.Array  # int32[]; the UnitType that barracks train


class _Wish(NamedTuple):
    """What a unit would do. Every field is `int32[]`."""

    action: jax.Array
    parameter: jax.Array
    product: jax.Array


def make_orders(briefing: Briefing, situation: Situation, soldier: jax.Array) -> jax.Array:
    """The order list, `uint32[H, W]`. `soldier` is the UnitType that barracks train."""
    plans, free = briefing.plans, situation.free
    goal = jnp.where((plans.task == Task.GATHER) & situation.loaded, plans.home, briefing.aim)
    errands = _Errands(plans.task, goal, soldier)
    pending = situation.census.pending
    empty = _List(waiting(situation.scene, WAIT_TICKS), free, jnp.zeros_like(free), pending, jnp.int32(0))
    units = situation.scene.idle & (plans.task != Task.NONE)
    return for_each_unit(units, plans.rank, _serve, empty, situation, errands, is_costly=True).orders


def _serve(so_far: _List, cell: jax.Array, situation: Situation, errands: _Errands) -> _List:
    """Puts a unit's wish on the list, unless an earlier one has its cell or its funds."""
    wish: _Wish = materialize(_wish(situation, errands, cell, so_far.unwished))
    produces = wish.action == ActionType.PRODUCE
    has_destination = produces | (wish.action == ActionType.MOVE)
    destination = jnp.where(has_destination, take(situation.neighbours(cell), wish.parameter), NO_CELL)
    cost = produces * lookup(TABLE.cost, wish.product)
    is_too_dear = produces & (so_far.spent + cost > situation.scene.stock)
    listed = (wish.action != _NO_WISH) & ~at(so_far.granted, destination) & ~is_too_dear
    order, listed, destination = materialize((make_order(*wish, so_far.length), listed, destination))

    wished = is_cell(so_far.orders, destination)
    return _List(
        orders=jnp.where(listed & is_cell(so_far.orders, cell), order, so_far.orders),
        unwished=so_far.unwished & ~wished,
        granted=so_far.granted | (listed & wished),
        spent=so_far.spent + listed * cost,
        length=so_far.length + listed,
    )


def _wish(situation: Situation, errands: _Errands, cell: jax.Array, unwished: jax.Array) -> _Wish:
    task, goal = at(errands.task, cell), at(errands.goal, cell)
    unit_type = situation.type_at(cell)
    chases, gathers, rallies = (task == each for each in (Task.CHASE, Task.GATHER, Task.RALLY))
    lies_in_wait = chases & situation.within(range_of(unit_type), cell, at(situation.next_cell, goal))
    has_arrived = gathers & (situation.distance(cell, goal) == 1)
    travels = (chases & ~lies_in_wait) | (gathers & ~has_arrived) | rallies
    reach = jnp.where(rallies, 0, range_of(unit_type))
    step = searched_step(situation, unwished, *materialize((cell, jnp.where(travels, goal, NO_CELL), reach)))
    random_step = clockwise_direction(situation, cell, at(situation.free, situation.neighbours(cell)))

    produces = (task == Task.BUILD) | (task == Task.TRAIN)
    product = jnp.where(unit_type == UnitType.BASE, UnitType.WORKER, errands.soldier)
    product = jnp.where(task == Task.BUILD, UnitType.BARRACKS, product)
    pending = situation.census.pending
    lacks_funds = (pending > 0) & (pending + lookup(TABLE.cost, product) > situation.scene.stock)
    can_produce = produces & (at(situation.reserved, goal) == 0) & ~lacks_funds

    towards_goal = situation.direction(cell, goal)
    gathering = jnp.where(at(situation.loaded, cell), ActionType.RETURN, ActionType.HARVEST)
    # The first that applies gives the action and its parameter.
    choices: list[tuple[jax.Array, ArrayLike, ArrayLike]] = [
        (task == Task.STRIKE, ActionType.ATTACK, attack_target(*situation.offset(cell, goal))),
        (has_arrived, gathering, towards_goal),
        (can_produce, ActionType.PRODUCE, towards_goal),
        ((task == Task.FLEE) & at(unwished, goal), ActionType.MOVE, towards_goal),
        (step >= 0, ActionType.MOVE, step),
        (chases & travels & (random_step >= 0), ActionType.MOVE, random_step),
        (chases | produces | (task == Task.STAND), ActionType.WAIT, WAIT_TICKS),
    ]
    wish = _Wish(jnp.int32(_NO_WISH), jnp.int32(0), product.astype(jnp.int32))
    for applies, action, parameter in reversed(choices):
        wish = wish._replace(
            action=jnp.where(applies, action, wish.action),
            parameter=jnp.where(applies, parameter, wish.parameter),
        )
    return wish
