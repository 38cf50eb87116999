"""The second half of a rush's turn: the plans of idle units become orders, one unit after another by rank."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.microrts.bots.rush_plans import Plan, Task
from jaxenv.games.microrts.bots.scene import (
    NOWHERE,
    Scene,
    attack_target,
    direction_in,
    first_cell,
    is_cell,
    least,
    waiting,
)
from jaxenv.games.microrts.bots.search import NO_STEP, Route, Search, continue_search, no_search, start_search
from jaxenv.games.microrts.config.units import DX, DY, ActionType, UnitTable, UnitType, lookup
from jaxenv.games.microrts.rules.orders import make_order
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.geometry import cell_at, direction_of, step_of
from jaxenv.kit import materialize, repeat_while, take, trees

_FAR = 999  # farther than any two cells are apart


class _Turn(NamedTuple):
    """The state of the loop over idle units."""

    cell: jax.Array  # int32[]; of the unit that is being served, or -1
    search: Search  # that unit's, if it is not over
    orders: jax.Array  # uint32[H, W]
    unserved: jax.Array  # bool[H, W]
    unwished: jax.Array  # bool[H, W]; free, and no earlier unit's destination
    granted: jax.Array  # bool[H, W]; the destinations of the wishes that made the list
    spent: jax.Array  # int32[]
    length: jax.Array  # int32[]; of the list


class _Wish(NamedTuple):
    """What a unit would do. Every field is `int32[]`."""

    action: jax.Array  # an ActionType; WAIT means that it has no wish
    parameter: jax.Array
    product: jax.Array


class _Trip(NamedTuple):
    """Where a unit's plan takes it."""

    route: Route
    travels: jax.Array  # bool[]; the plan has a goal at all
    arrived: jax.Array  # bool[]; the unit is within reach of it


@jax.named_scope("rush_orders")
def make_orders(table: UnitTable, scene: Scene, army: jax.Array, plans: jax.Array) -> jax.Array:
    """The order list, `uint32[H, W]`. Each unit goes round the cells that earlier ones wished for.

    Args:
        table: The unit table in play.
        scene: What the player knows.
        army: `int32[]`. The UnitType that its barracks train.
        plans: `int32[cell, 5]`. This tick's plans, from `make_plans`.
    """
    shape = scene.units.shape
    everyone = Plan.of(plans)
    rank = everyone.rank.reshape(shape)
    unserved = scene.idle & (everyone.task.reshape(shape) > Task.NONE)
    free = scene.free
    committed = scene.committed(table)

    def serve(turn: _Turn) -> _Turn:
        plan = Plan.of(take(plans, turn.cell))
        plan = plan._replace(task=jnp.where(turn.cell >= 0, plan.task, Task.NONE))
        route, travels, arrived = materialize(_trip(table, scene, plan, turn.cell))
        new_search = start_search(travels & ~arrived, turn.unwished, route)
        search = continue_search(trees.select(turn.search.is_over, new_search, turn.search), route)
        wish = materialize(_wish(scene, army, plan, route, arrived, search.step, free))
        # A unit whose search goes on has no wish yet, and stays first in the queue.
        served = jnp.where(search.is_over, turn.cell, -1)
        turn = _grant(table, scene, free, committed, turn, wish)
        unserved = turn.unserved & ~is_cell(free, served)
        return turn._replace(cell=first_cell(unserved, rank, scene.age), search=search, unserved=unserved)

    start = _Turn(
        cell=first_cell(unserved, rank, scene.age),
        search=no_search(free),
        orders=waiting(scene),
        unserved=unserved,
        unwished=free,
        granted=jnp.zeros_like(free),
        spent=committed,
        length=jnp.int32(0),
    )
    return repeat_while(lambda turn: turn.cell >= 0, serve, start, scene, plans).orders


def _trip(table: UnitTable, scene: Scene, plan: Plan, cell: jax.Array) -> _Trip:
    unit = take(scene.units.ravel(), cell)
    x, y = scene.position(cell)
    attacks, gathers, scouts = (plan.task == task for task in (Task.ATTACK, Task.GATHER, Task.SCOUT))
    aim = jnp.where(gathers & (words.CARRIED.get(unit) > 0), plan.base, plan.target)
    goal = jnp.where(plan.builds, plan.target, first_cell((scene.age == aim) & (scene.unit_type >= 0)))
    if scene.unseen is not None:
        dx, dy = scene.offsets_from(x, y)
        goal = jnp.where(scouts, first_cell(scene.unseen, dx * dx + dy * dy), goal)
    # A builder who found no site aims, as in the original, at the point (-1, 0).
    goal_x, goal_y = scene.position(jnp.maximum(goal, 0))
    goal_x -= goal < 0
    # A scout goes to its cell itself, and a gatherer or a builder next to it.
    reach = jnp.where(attacks, lookup(table.attack_range, words.TYPE.get(unit)), ~scouts)
    travels = attacks | gathers | plan.builds | (scouts & (goal >= 0))
    arrived = travels & ((goal_x - x) ** 2 + (goal_y - y) ** 2 <= reach**2)
    return _Trip(Route(cell, goal_x, goal_y, reach), travels, arrived)


def _wish(
    scene: Scene,
    army: jax.Array,
    plan: Plan,
    route: Route,
    arrived: jax.Array,
    step: jax.Array,
    free: jax.Array,
) -> _Wish:
    """The action that carries out a plan: its work if the unit has `arrived`, and else the search's
    `step`."""
    unit = take(scene.units.ravel(), route.start)
    x, y = scene.position(route.start)
    is_base = words.TYPE.get(unit) == UnitType.BASE
    loaded = words.CARRIED.get(unit) > 0
    attacks, gathers, trains = (plan.task == task for task in (Task.ATTACK, Task.GATHER, Task.TRAIN))
    dx, dy = route.goal_x - x, route.goal_y - y

    product = jnp.where(is_base, UnitType.WORKER, army)
    product = jnp.where(plan.builds, UnitType.BASE + (plan.task == Task.BUILD_BARRACKS), product)
    door = _best_door(scene, x, y, free, for_worker=is_base)
    gathering = jnp.where(loaded, ActionType.RETURN, ActionType.HARVEST)
    at_goal = jnp.where(attacks, ActionType.ATTACK, jnp.where(gathers, gathering, ActionType.PRODUCE))
    action = jnp.where(arrived, at_goal, jnp.where(step != NO_STEP, ActionType.MOVE, ActionType.WAIT))
    parameter = jnp.where(arrived, jnp.where(attacks, attack_target(dx, dy), direction_of(dx, dy)), step)
    action = jnp.where(trains & (door >= 0), ActionType.PRODUCE, action)
    return _Wish(action.astype(jnp.int32), jnp.where(trains, door, parameter), product.astype(jnp.int32))


def _best_door(scene: Scene, x: jax.Array, y: jax.Array, free: jax.Array, for_worker: jax.Array) -> jax.Array:
    """The direction of the free neighbour that is nearest to a pile, or for a soldier to an enemy; or -1."""
    dx, dy = scene.offsets_from(x + DX, y + DY)
    attractions = jnp.where(for_worker, scene.unit_type == UnitType.RESOURCE, scene.enemy)
    (distance,) = least(jnp.where(attractions, abs(dx) + abs(dy), _FAR))
    doors = cell_at(free.shape, x + DX, y + DY)
    is_free = (doors >= 0) & take(free.ravel(), doors)
    best = jnp.where(is_free, 4 * distance + np.arange(4, dtype=np.int32), NOWHERE).min()
    return jnp.where(best == NOWHERE, -1, direction_in(best))


def _grant(
    table: UnitTable, scene: Scene, free: jax.Array, committed: jax.Array, turn: _Turn, wish: _Wish
) -> _Turn:
    """Puts a wish on the list, unless a running order or an earlier wish has its cell or its funds."""
    x, y = scene.position(turn.cell)
    dx, dy = step_of(direction_in(wish.parameter))
    produces = wish.action == ActionType.PRODUCE
    moves = wish.action == ActionType.MOVE
    destination = jnp.where(produces | moves, cell_at(free.shape, x + dx, y + dy), -1)
    cost = produces * lookup(table.cost, wish.product)

    # A wish that is withdrawn leaves no trace. One that is dropped still bars its cell to later searches.
    withdrawn = (destination >= 0) & ~take(free.ravel(), destination)
    withdrawn |= produces & (committed > 0) & (committed + cost > scene.stock)
    dropped = (destination >= 0) & take(turn.granted.ravel(), destination)
    dropped |= produces & (turn.spent + cost > scene.stock)
    listed = (wish.action != ActionType.WAIT) & ~withdrawn & ~dropped
    wished = jnp.where(withdrawn, -1, destination)
    order, listed, wished = materialize((make_order(*wish, turn.length), listed, wished))
    return turn._replace(
        orders=jnp.where(listed & is_cell(free, turn.cell), order, turn.orders),
        unwished=turn.unwished & ~is_cell(free, wished),
        granted=turn.granted | (listed & is_cell(free, wished)),
        spent=turn.spent + listed * cost,
        length=turn.length + listed,
    )
