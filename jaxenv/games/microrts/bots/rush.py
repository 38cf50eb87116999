"""The original's four rushes, move for move."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.grids import materialize, take
from jaxenv.core.policies import StateView
from jaxenv.core.slots import rarely, repeat_while
from jaxenv.games.microrts.bots.rush_plans import Plan, Task, make_plans, no_plans
from jaxenv.games.microrts.bots.scene import (
    NOWHERE,
    Bot,
    Scene,
    attack_target,
    count,
    first_cell,
    is_cell,
    least,
    table_of,
    waiting,
)
from jaxenv.games.microrts.bots.search import NO_STEP, first_step
from jaxenv.games.microrts.config.units import DX, DY, ActionType, UnitTable, UnitType, lookup
from jaxenv.games.microrts.rules.orders import make_order
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.geometry import cell_at, direction_of, step_of


class RushParams(NamedTuple):
    army: Any  # int32[]; a UnitType
    scouts: Any  # bool[]; under fog, a fighter who sees no enemy heads for the nearest unseen cell


class RushMemory(NamedTuple):
    plans: jax.Array  # int32[cell, 5]
    planned_at: jax.Array  # int32[]; the tick
    sites: jax.Array  # int32[2]; cells
    census: jax.Array  # int32[3]; own units, enemies and occupied sites when the plans were made


@dataclass(frozen=True)
class Rush(Bot):
    """One gatherer and an endless stream of one type of fighter, each of which attacks the nearest enemy."""

    shape: tuple[int, int]
    army: UnitType
    scouts: bool = False

    @property
    def params(self) -> RushParams:
        return RushParams(np.int32(self.army), np.bool_(self.scouts))

    @property
    def family(self) -> tuple[type, tuple[int, int]]:
        return type(self), self.shape

    def init(self, key: jax.Array) -> RushMemory:
        nothing = partial(jnp.full, fill_value=-1, dtype=jnp.int32)
        return RushMemory(no_plans(self.shape[0] * self.shape[1]), nothing(()), nothing(2), nothing(3))

    def act(
        self, params: RushParams, memory: RushMemory, key: jax.Array, view: StateView
    ) -> tuple[jax.Array, RushMemory]:
        return _act(table_of(view), params, memory, Scene.of(view))


@partial(jax.jit, static_argnums=0)
def _act(
    table: UnitTable, params: RushParams, memory: RushMemory, scene: Scene
) -> tuple[jax.Array, RushMemory]:
    def think(turn: Any, scene: Scene, params: RushParams) -> tuple[jax.Array, RushMemory]:
        plans, sites = make_plans(table, scene, *params, turn[1].plans, turn[1].planned_at)
        census = jnp.stack([*count(scene.own, scene.enemy), _occupied(scene, sites)])
        return _orders(table, scene, params.army, plans), RushMemory(plans, scene.time, sites, census)

    unchanged = jnp.zeros_like(scene.orders), memory
    if scene.unseen is not None:
        return think(unchanged, scene, params)
    # The original plans on every tick, but in full view its plans change only on these events.
    own, enemies, idle = count(scene.own, scene.enemy, scene.idle)
    deaths, lost_site = (own != memory.census[0]) | (enemies != memory.census[1]), memory.census[2] > 0
    news = (idle > 0) | deaths | lost_site | (_occupied(scene, memory.sites) > 0)
    return rarely(news, think, unchanged, scene, params, one_in=4)


def _occupied(scene: Scene, sites: jax.Array) -> jax.Array:
    return jnp.sum((sites >= 0) & (take(scene.units.ravel(), sites) != 0), dtype=jnp.int32)


class _Turn(NamedTuple):
    cell: jax.Array  # int32[]; of the unit that is next, or -1
    orders: jax.Array  # uint32[H, W]
    unserved: jax.Array  # bool[H, W]
    unwished: jax.Array  # bool[H, W]; free, and no earlier unit's destination
    granted: jax.Array  # bool[H, W]; the destinations of the wishes that made the list
    spent: jax.Array  # int32[]
    length: jax.Array  # int32[]; of the list


def _orders(table: UnitTable, scene: Scene, army: jax.Array, plans: jax.Array) -> jax.Array:
    """Turn the plans of idle units into orders, one unit after another by rank."""
    shape, everyone = scene.units.shape, Plan.of(plans)
    rank, unserved = everyone.rank.reshape(shape), scene.idle & (everyone.task.reshape(shape) > Task.NONE)
    free, committed, rank = materialize((scene.free, scene.committed(table), rank))

    def serve(turn: _Turn) -> _Turn:
        plan = Plan.of(take(plans, turn.cell))
        plan = plan._replace(task=jnp.where(turn.cell >= 0, plan.task, Task.NONE))
        action, parameter, product = materialize(
            _wish(table, scene, army, plan, turn.cell, free, turn.unwished)
        )

        (x, y), (dx, dy) = scene.position(turn.cell), step_of(parameter & 3)
        produces = action == ActionType.PRODUCE
        destination = jnp.where(produces | (action == ActionType.MOVE), cell_at(shape, x + dx, y + dy), -1)
        cost = produces * lookup(table.cost, product)
        withdrawn = (destination >= 0) & ~take(free.ravel(), destination)
        withdrawn |= produces & (committed > 0) & (committed + cost > scene.stock)
        dropped = (destination >= 0) & take(turn.granted.ravel(), destination) | produces & (
            turn.spent + cost > scene.stock
        )
        listed = (action != ActionType.WAIT) & ~withdrawn & ~dropped
        order, listed, wished = materialize(
            (
                make_order(action, parameter, product, turn.length),
                listed,
                jnp.where(withdrawn, -1, destination),
            )
        )
        unserved = turn.unserved & ~is_cell(free, turn.cell)
        return _Turn(
            cell=first_cell(unserved, rank, scene.age),
            orders=jnp.where(listed & is_cell(free, turn.cell), order, turn.orders),
            unserved=unserved,
            unwished=turn.unwished & ~is_cell(free, wished),
            granted=turn.granted | listed & is_cell(free, wished),
            spent=turn.spent + listed * cost,
            length=turn.length + listed,
        )

    first = first_cell(unserved, rank, scene.age)
    start = _Turn(first, waiting(scene), unserved, free, jnp.zeros_like(free), committed, jnp.int32(0))
    return repeat_while(lambda turn: turn.cell >= 0, serve, start, scene, plans).orders


def _wish(
    table: UnitTable,
    scene: Scene,
    army: jax.Array,
    plan: Plan,
    cell: jax.Array,
    free: jax.Array,
    unwished: jax.Array,
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """One unit's action type, parameter and product. WAIT means that it has no wish."""
    unit, (x, y) = take(scene.units.ravel(), cell), scene.position(cell)
    unit_type, loaded = words.TYPE.get(unit), words.CARRIED.get(unit) > 0
    builds = (plan.task == Task.BUILD_BASE) | (plan.task == Task.BUILD_BARRACKS)
    attacks, gathers, trains, scouts = (
        plan.task == task for task in (Task.ATTACK, Task.GATHER, Task.TRAIN, Task.SCOUT)
    )

    aim = jnp.where(gathers & loaded, plan.base, plan.target)
    goal = jnp.where(builds, plan.target, first_cell((scene.age == aim) & (scene.unit_type >= 0)))
    if scene.unseen is not None:
        dx, dy = scene.offsets_from(x, y)
        goal = jnp.where(scouts, first_cell(scene.unseen, dx * dx + dy * dy), goal)
    # A builder who found no site aims, as in the original, at the point (-1, 0).
    goal_x, goal_y = scene.position(jnp.maximum(goal, 0))
    goal_x -= goal < 0
    reach = jnp.where(attacks, lookup(table.attack_range, unit_type), ~scouts)
    dx, dy = goal_x - x, goal_y - y
    travels = attacks | gathers | builds | scouts & (goal >= 0)
    arrived = travels & (dx * dx + dy * dy <= reach * reach)
    step = first_step(travels & ~arrived, unwished, cell, goal_x, goal_y, reach)

    product = jnp.where(unit_type == UnitType.BASE, UnitType.WORKER, army)
    product = jnp.where(builds, UnitType.BASE + (plan.task == Task.BUILD_BARRACKS), product)
    door = _best_door(scene, x, y, free, for_worker=unit_type == UnitType.BASE)
    gathering = jnp.where(loaded, ActionType.RETURN, ActionType.HARVEST)
    at_goal = jnp.where(attacks, ActionType.ATTACK, jnp.where(gathers, gathering, ActionType.PRODUCE))
    action = jnp.where(arrived, at_goal, jnp.where(step != NO_STEP, ActionType.MOVE, ActionType.WAIT))
    parameter = jnp.where(arrived, jnp.where(attacks, attack_target(dx, dy), direction_of(dx, dy)), step)
    action = jnp.where(trains & (door >= 0), ActionType.PRODUCE, action)
    return action.astype(jnp.int32), jnp.where(trains, door, parameter), product.astype(jnp.int32)


def _best_door(scene: Scene, x: jax.Array, y: jax.Array, free: jax.Array, for_worker: jax.Array) -> jax.Array:
    """The direction of the free neighbour that is nearest to a pile, or for a soldier to an enemy; or -1."""
    dx, dy = scene.offsets_from(x + DX, y + DY)
    attractions = jnp.where(for_worker, scene.unit_type == UnitType.RESOURCE, scene.enemy)
    (distance,) = least(jnp.where(attractions, abs(dx) + abs(dy), 999))
    doors = cell_at(free.shape, x + DX, y + DY)
    best = jnp.where(
        (doors >= 0) & take(free.ravel(), doors), 4 * distance + np.arange(4, dtype=np.int32), NOWHERE
    ).min()
    return jnp.where(best == NOWHERE, -1, best & 3)
