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
from jaxenv.kit import CellList, larger_magnitude, materialize, put, repeat_while, take

_CHUNK = 8  # units planned per turn of the loop
# A key `(distance << _AGE_BITS) | age` is least for the nearest unit, and among those for the oldest.
_AGE_BITS = 23
_AGE_MASK = 2**_AGE_BITS - 1
# The order in which one tick's new plans join the queue. Bases and barracks go first, as their UnitType.
_SOLDIER_TURN, _BUILD_BASE_TURN, _BUILD_BARRACKS_TURN, _GATHER_TURN, _FIGHTING_WORKER_TURN = range(3, 8)
_TURNS_PER_TICK = 16


class Task(IntEnum):
    """What a plan tells its unit to do."""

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
    """Whose plan it is."""

    task: jax.Array
    """A Task."""

    rank: jax.Array
    """Its place in the queue. The lower goes first, and of equals the older unit."""

    target: jax.Array
    """The enemy, the pile, or a builder's site as a cell."""

    base: jax.Array
    """The base to which a gatherer returns."""

    @classmethod
    def of(cls, rows: jax.Array) -> "Plan":
        """The plans that are stored in `int32[..., 5]`."""
        return cls(*jnp.moveaxis(rows, -1, 0))

    @property
    def builds(self) -> jax.Array:
        """Whether the task is to put up a building."""
        return (self.task == Task.BUILD_BASE) | (self.task == Task.BUILD_BARRACKS)


def no_plans(num_cells: int) -> jax.Array:
    """`int32[cell, 5]`, without a plan for any unit."""
    return jnp.full((num_cells, len(Plan._fields)), -1, jnp.int32)


class _Roles(NamedTuple):
    """What follows from the position as a whole."""

    trains_workers: jax.Array  # bool[]
    builders: jax.Array  # int32[2]; the cells of the workers who build a Base and a Barracks, or -1
    sites: jax.Array  # int32[2]
    first_gatherer: jax.Array  # int32[]; the cell of the oldest worker who does not build a Base


class _Progress(NamedTuple):
    visited: jax.Array  # int32[]; own units so far
    plans: jax.Array  # int32[cell, 5]


class _Surroundings(NamedTuple):
    """What listed units find round them. Each nearest unit is named by its age, or is -1."""

    enemy: jax.Array
    pile: jax.Array
    base: jax.Array  # an own one
    target_gone: jax.Array  # bool; the old plan's target is no longer in the scene
    base_gone: jax.Array  # bool; likewise for its base


@jax.named_scope("rush_plans")
def make_plans(
    table: UnitTable,
    scene: Scene,
    army: jax.Array,
    scouts: jax.Array,
    plans: jax.Array,
    planned_at: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    """The plans of this tick, `int32[cell, 5]`, and the cells of the two building sites, `int32[2]`.

    Args:
        table: The unit table in play.
        scene: What the player knows.
        army: `int32[]`. The UnitType of the fighters, which for a worker rush is WORKER.
        scouts: `bool[]`. Whether fighters who see no enemy explore.
        plans: `int32[cell, 5]`. The last plans.
        planned_at: `int32[]`. The tick on which those were made.
    """
    roles = _roles(table, scene, army, plans)
    own = CellList.of(scene.own.ravel())

    def next_chunk(so_far: _Progress) -> _Progress:
        _, cell, present = own.chunk(so_far.visited, _CHUNK)
        old = _recall(scene, plans, cell)
        # A building keeps its rank only from one tick to the very next.
        lapsed = (old.task == Task.TRAIN) & (planned_at != scene.time - 1)
        old = old._replace(task=jnp.where(lapsed, int(Task.NONE), old.task))
        plan = materialize(_plan(table, scene, army, scouts, roles, cell, old))
        return _Progress(so_far.visited + _CHUNK, put(so_far.plans, cell, jnp.stack(plan, axis=-1), present))

    start = _Progress(jnp.int32(0), no_plans(scene.units.size))
    end = repeat_while(lambda so_far: so_far.visited < own.length, next_chunk, start, scene, plans)
    return end.plans, roles.sites


def _recall(scene: Scene, plans: jax.Array, cell: jax.Array) -> Plan:
    """The last plans of listed units. A unit has taken at most one step since they were made."""
    x, y = scene.position(cell[:, None])
    age = take(scene.age.ravel(), cell)
    nearby = cell_at(scene.units.shape, x + AROUND_DX, y + AROUND_DY)
    source = jnp.where(take(plans[:, 0], nearby) == age[:, None], nearby, -1).max(axis=1)
    old = Plan.of(take(plans, source))
    return old._replace(unit=age, task=jnp.where(source >= 0, old.task, Task.NONE))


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
    base_site_is_new = (builders[0] >= 0) & ~keeps[0]
    open_cells &= ~(base_site_is_new & is_cell(open_cells, base_site))
    barracks_site = jnp.where(keeps[1], old.target[1], _new_site(scene, builders[1], open_cells))
    sites = jnp.where(builders >= 0, jnp.stack([base_site, barracks_site]), -1)
    wants_workers = (army == UnitType.WORKER) | (num_workers == 0)
    trains_workers = (scene.stock >= table.cost[UnitType.WORKER]) & wants_workers
    return _Roles(trains_workers, builders, sites, following)


def _new_site(scene: Scene, builder: jax.Array, open_cells: jax.Array) -> jax.Array:
    """The first open cell on square rings round the builder: top, right, bottom, left, each by cell index."""
    dx, dy = scene.offsets_from(*scene.position(builder))
    ring = larger_magnitude(dx, dy)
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
    """The new plans of the units in the listed cells, given their `old` ones."""
    unit = take(scene.units.ravel(), cell)
    idle = take(scene.orders.ravel(), cell) == 0
    unit_type = words.TYPE.get(unit)
    loaded = words.CARRIED.get(unit) > 0
    enemy, pile, base, target_gone, base_gone = _look_round(scene, cell, old)

    is_worker = unit_type == UnitType.WORKER
    rushes_workers = army == UnitType.WORKER
    trains_army = ~rushes_workers & (scene.stock >= lookup(table.cost, army))
    base_trains = (unit_type == UnitType.BASE) & roles.trains_workers
    barracks_trains = (unit_type == UnitType.BARRACKS) & trains_army
    trains = idle & (base_trains | barracks_trains)
    builds_base, builds_barracks = cell == roles.builders[0], cell == roles.builders[1]
    may_gather = is_worker & (~rushes_workers | (cell == roles.first_gatherer))
    gathers = may_gather & (base >= 0) & (loaded | (pile >= 0))
    fights = is_worker | (idle & (unit_type > UnitType.WORKER))
    # A worker rush's gatherer turns to fighting after all the others.
    fighting_turn = jnp.where(is_worker, _FIGHTING_WORKER_TURN + (may_gather & rushes_workers), _SOLDIER_TURN)
    kept_pile = jnp.where((old.task == Task.GATHER) & (old.base == base), old.target, -1)

    # The first that applies gives the task, its target, and its turn among this tick's new plans.
    choices = [
        (trains, Task.TRAIN, -1, unit_type),
        (builds_base, Task.BUILD_BASE, roles.sites[0], _BUILD_BASE_TURN),
        (builds_barracks, Task.BUILD_BARRACKS, roles.sites[1], _BUILD_BARRACKS_TURN),
        (gathers, Task.GATHER, jnp.where(loaded, kept_pile, pile), _GATHER_TURN),
        (fights & (enemy >= 0), Task.ATTACK, enemy, fighting_turn),
        (fights & scouts & (scene.unseen is not None), Task.SCOUT, -1, fighting_turn),
    ]
    task, target = old.task, old.target
    turn = jnp.zeros_like(cell)
    renewed = jnp.zeros_like(idle)
    for applies, *chosen in reversed(choices):
        task, target, turn = (
            jnp.where(applies, new, kept) for new, kept in zip(chosen, (task, target, turn), strict=True)
        )
        renewed |= applies

    # Under fog a unit may get no new plan, and then follows its old one for as long as that makes sense.
    outdated = (task == Task.TRAIN) | ((task == Task.ATTACK) & target_gone)
    outdated |= (task == Task.GATHER) & jnp.where(loaded, base_gone, target_gone)
    builds = (task == Task.BUILD_BASE) | (task == Task.BUILD_BARRACKS)
    site_taken = builds & (target >= 0) & (take(scene.units.ravel(), target) != 0)
    return Plan(
        unit=old.unit,
        task=jnp.where((outdated & ~renewed) | site_taken, Task.NONE, task),
        rank=jnp.where(old.task == Task.NONE, _TURNS_PER_TICK * scene.time + turn, old.rank),
        target=target,
        base=jnp.where(renewed, base, old.base),
    )


def _look_round(scene: Scene, cell: jax.Array, old: Plan) -> _Surroundings:
    """The nearest enemy, pile and own base, the oldest of equals; and whether the old targets are gone."""
    dx, dy = scene.offsets_from(*scene.position(cell))
    nearness = ((abs(dx) + abs(dy)) << _AGE_BITS) | scene.age
    kinds = scene.enemy, scene.unit_type == UnitType.RESOURCE, scene.own & (scene.unit_type == UnitType.BASE)
    others = [(scene.age != age[:, None, None]) | (scene.unit_type < 0) for age in (old.target, old.base)]
    *nearest, target_gone, base_gone = least(*(jnp.where(kind, nearness, NOWHERE) for kind in kinds), *others)
    enemy, pile, base = (jnp.where(key == NOWHERE, -1, key & _AGE_MASK) for key in nearest)
    return _Surroundings(enemy, pile, base, target_gone == 1, base_gone == 1)
