"""The first half of a rush's turn: giving each unit a plan, and a rank in the queue of plans."""

from enum import IntEnum
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.microrts.bots.scene import NOWHERE, Scene, count, first_cell, is_cell, least
from jaxenv.games.microrts.config.units import UnitTable, UnitType, lookup
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.geometry import AROUND_DX, AROUND_DY, cell_at
from jaxenv.kit import CellList, materialize, put, repeat_while, take

_CHUNK = 8
_AGE_BITS = 23


class Task(IntEnum):
    NONE = 0
    TRAIN = 1
    ATTACK = 2
    GATHER = 3
    BUILD_BASE = 4
    BUILD_BARRACKS = 5
    SCOUT = 6


class Plan(NamedTuple):
    """Stored as one row of five int32 in the unit's cell. Units are named by their age, and -1 is none."""

    unit: jax.Array
    task: jax.Array
    rank: jax.Array  # lower goes first, and then the older unit
    target: jax.Array  # the enemy, the pile, or a builder's site as a cell
    base: jax.Array  # where a gatherer returns to

    @classmethod
    def of(cls, rows: jax.Array) -> "Plan":
        return cls(*jnp.moveaxis(rows, -1, 0))

    @property
    def builds(self) -> jax.Array:
        return (self.task == Task.BUILD_BASE) | (self.task == Task.BUILD_BARRACKS)


def no_plans(num_cells: int) -> jax.Array:
    return jnp.full((num_cells, len(Plan._fields)), -1, jnp.int32)


class _Roles(NamedTuple):
    """What follows from the position as a whole."""

    trains_workers: jax.Array  # bool[]
    builders: jax.Array  # int32[2]; the cells of the workers who build a Base and a Barracks, or -1
    sites: jax.Array  # int32[2]
    first_gatherer: jax.Array  # int32[]; the cell of the oldest worker who does not build a Base


def make_plans(
    table: UnitTable,
    scene: Scene,
    army: jax.Array,
    scouts: jax.Array,
    plans: jax.Array,
    planned_at: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    """The plans of this tick, and the two building sites in use. A worker rush has WORKER as its `army`."""
    roles, own = _roles(table, scene, army, plans), CellList.of(scene.own.ravel())

    def next_chunk(carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        start, new_plans = carry
        _, cell, present = own.chunk(start, _CHUNK)
        old = _recall(scene, plans, cell)
        # A building keeps its rank only from one tick to the very next.
        old = old._replace(
            task=jnp.where((old.task == Task.TRAIN) & (planned_at != scene.time - 1), 0, old.task)
        )
        plan = materialize(_plan(table, scene, army, scouts, roles, cell, old))
        return start + _CHUNK, put(new_plans, cell, jnp.stack(plan, axis=-1), present)

    start = (jnp.int32(0), no_plans(scene.units.size))
    return repeat_while(lambda carry: carry[0] < own.length, next_chunk, start, scene, plans)[1], roles.sites


def _recall(scene: Scene, plans: jax.Array, cell: jax.Array) -> Plan:
    """The last plans of listed units. A unit has taken at most one step since they were made."""
    (x, y), age = scene.position(cell[:, None]), take(scene.age.ravel(), cell)
    nearby = materialize(cell_at(scene.units.shape, x + AROUND_DX, y + AROUND_DY))
    source = jnp.where(take(plans[:, 0], nearby) == age[:, None], nearby, -1).max(axis=1)
    old = Plan.of(take(plans, source))
    return materialize(old._replace(unit=age, task=jnp.where(source >= 0, old.task, Task.NONE)))


def _roles(table: UnitTable, scene: Scene, army: jax.Array, plans: jax.Array) -> _Roles:
    bases, barracks, workers = (
        scene.own & (scene.unit_type == each) for each in (UnitType.BASE, UnitType.BARRACKS, UnitType.WORKER)
    )
    num_bases, num_barracks, num_workers = count(bases, barracks, workers)
    oldest = first_cell(workers, scene.age)
    base_cost, barracks_cost = table.cost[UnitType.BASE], table.cost[UnitType.BARRACKS]
    builds_base = (num_bases == 0) & (scene.stock >= base_cost)
    following = first_cell(workers & ~(builds_base & is_cell(workers, oldest)), scene.age)
    builds_barracks = (army != UnitType.WORKER) & (num_barracks == 0)
    builds_barracks &= scene.stock >= barracks_cost + builds_base * base_cost
    builders = jnp.stack([jnp.where(builds_base, oldest, -1), jnp.where(builds_barracks, following, -1)])

    old = _recall(scene, plans, jnp.maximum(builders, 0))
    keeps = old.task == np.array([Task.BUILD_BASE, Task.BUILD_BARRACKS], np.int32)
    open_cells = scene.units == 0
    base_site = jnp.where(keeps[0], old.target[0], _new_site(scene, builders[0], open_cells))
    open_cells &= ~((builders[0] >= 0) & ~keeps[0] & is_cell(open_cells, base_site))
    barracks_site = jnp.where(keeps[1], old.target[1], _new_site(scene, builders[1], open_cells))
    sites = jnp.where(builders >= 0, jnp.stack([base_site, barracks_site]), -1)
    trains_workers = (scene.stock >= table.cost[UnitType.WORKER]) & (
        (army == UnitType.WORKER) | (num_workers == 0)
    )
    return materialize(_Roles(trains_workers, builders, sites, following))


def _new_site(scene: Scene, builder: jax.Array, open_cells: jax.Array) -> jax.Array:
    """The first open cell on square rings round the builder: top, right, bottom, left, each by cell index."""
    dx, dy = scene.offsets_from(*scene.position(builder))
    ring = jnp.maximum(abs(dx), abs(dy))
    side = jnp.where(dy == -ring, 0, jnp.where(dx == ring, 1, jnp.where(dy == ring, 2, 3)))
    return first_cell(open_cells, 4 * ring + side)


def _plan(
    table: UnitTable,
    scene: Scene,
    army: jax.Array,
    scouts: jax.Array,
    roles: _Roles,
    cell: jax.Array,
    old: Plan,
) -> Plan:
    unit, idle = take(scene.units.ravel(), cell), take(scene.orders.ravel(), cell) == 0
    unit_type, loaded = words.TYPE.get(unit), words.CARRIED.get(unit) > 0
    enemy, pile, base, target_gone, base_gone = _look_round(scene, cell, old)

    is_worker, rushes_workers = unit_type == UnitType.WORKER, army == UnitType.WORKER
    trains_army = ~rushes_workers & (scene.stock >= lookup(table.cost, army))
    trains = idle & (
        (unit_type == UnitType.BASE) & roles.trains_workers | (unit_type == UnitType.BARRACKS) & trains_army
    )
    builds_base, builds_barracks = cell == roles.builders[0], cell == roles.builders[1]
    may_gather = is_worker & (~rushes_workers | (cell == roles.first_gatherer))
    gathers = may_gather & (base >= 0) & (loaded | (pile >= 0))
    fights = is_worker | idle & (unit_type > UnitType.WORKER)
    # A worker rush's gatherer turns to fighting after all the others.
    fighting_turn = jnp.where(is_worker, 7 + (may_gather & rushes_workers), 3)
    kept_pile = jnp.where((old.task == Task.GATHER) & (old.base == base), old.target, -1)

    # The first that applies gives the task, its target, and its turn among the plans that are new on this
    # tick.
    choices = [
        (trains, Task.TRAIN, -1, unit_type),
        (builds_base, Task.BUILD_BASE, roles.sites[0], 4),
        (builds_barracks, Task.BUILD_BARRACKS, roles.sites[1], 5),
        (gathers, Task.GATHER, jnp.where(loaded, kept_pile, pile), 6),
        (fights & (enemy >= 0), Task.ATTACK, enemy, fighting_turn),
        (fights & scouts & (scene.unseen is not None), Task.SCOUT, -1, fighting_turn),
    ]
    task, target, turn, renewed = old.task, old.target, jnp.zeros_like(cell), jnp.zeros_like(idle)
    for applies, *chosen in reversed(choices):
        task, target, turn = (
            jnp.where(applies, new, kept) for new, kept in zip(chosen, (task, target, turn), strict=True)
        )
        renewed |= applies

    # Under fog a unit may get no new plan, and then follows its old one for as long as that makes sense.
    outdated = (task == Task.TRAIN) | (task == Task.ATTACK) & target_gone
    outdated |= (task == Task.GATHER) & jnp.where(loaded, base_gone, target_gone)
    builds = (task == Task.BUILD_BASE) | (task == Task.BUILD_BARRACKS)
    site_taken = builds & (target >= 0) & (take(scene.units.ravel(), target) != 0)
    return Plan(
        unit=old.unit,
        task=jnp.where(outdated & ~renewed | site_taken, Task.NONE, task),
        rank=jnp.where(old.task == Task.NONE, 16 * scene.time + turn, old.rank),
        target=target,
        base=jnp.where(renewed, base, old.base),
    )


def _look_round(scene: Scene, cell: jax.Array, old: Plan) -> tuple[jax.Array, ...]:
    """The nearest enemy, pile and own base, the oldest of equals; and whether the old targets are gone."""
    dx, dy = scene.offsets_from(*scene.position(cell))
    nearness = (abs(dx) + abs(dy)) << _AGE_BITS | scene.age
    kinds = scene.enemy, scene.unit_type == UnitType.RESOURCE, scene.own & (scene.unit_type == UnitType.BASE)
    others = [(scene.age != age[:, None, None]) | (scene.unit_type < 0) for age in (old.target, old.base)]
    *nearest, target_gone, base_gone = least(*(jnp.where(kind, nearness, NOWHERE) for kind in kinds), *others)
    ages = [jnp.where(key == NOWHERE, -1, key & 2**_AGE_BITS - 1) for key in nearest]
    return *ages, target_gone == 1, base_gone == 1
