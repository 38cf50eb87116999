"""The tactician's view of the whole position: who gathers, what to build, and the way to everything."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.microrts.bots.scene import Scene, count, first_cell, is_cell, least
from jaxenv.games.microrts.config.units import DX, DY, ActionType, UnitTable, UnitType, lookup
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.geometry import aimed_cells, beside, cell_indices
from jaxenv.kit import materialize, repeat_while, take

FAR = 10_000  # the distance to what cannot be reached; twice this still fits an int16
_GATHERERS = 2  # at most
# The farther apart the bases are, the smaller the lead with which it dares to spare workers from the fight.
_ROOMS = (11, 16, 22)
_LEAD_FOR_GATHERER = (2, 1, -FAR, -FAR)
_LEAD_FOR_BARRACKS = (5, 4, 2, -FAR)
_CELLS_PER_WORKER = 12  # a front this much farther away counts as one more worker
_TICKS_PER_WORKER = 400  # so that an even fight, which would last until the limit, gets its barracks too
_BUILDING_DETOUR = 8  # fighters are worth this many more steps than buildings
# What crossing a cell costs: a unit may move on, while a pile or a building is there to stay.
THROUGH_UNIT = 4
_THROUGH_OBSTACLE = 60


class Strategy(NamedTuple):
    """What all of the tactician's units go by on one tick."""

    distances: jax.Array
    """`int32[3, H, W]`. The cost of the way from each cell to an enemy, to a pile, and to an own base."""

    gatherers: jax.Array
    """`bool[H, W]`. The workers who gather."""

    needs_gatherer: jax.Array
    """`bool[]`. Whether there are fewer of those than it wants."""

    wants_worker: jax.Array
    """`bool[]`. Whether a base should train a worker."""

    besieging: jax.Array
    """`bool[H, W]`. The enemies who are next to an own building, or will be after their step."""

    lead: jax.Array
    """`int32[]`. How far it is ahead, in workers. A soldier counts as two."""

    builder: jax.Array
    """`int32[]`. The cell of the worker who should build, or -1."""

    building: jax.Array
    """`int32[]`. The UnitType to build."""

    soldier: jax.Array
    """`int32[]`. The UnitType that barracks should train."""


class _Relaxation(NamedTuple):
    distances: jax.Array  # int16[goal, H, W]; the best that are known
    improved: jax.Array  # bool[]; on the last turn


@jax.named_scope("strategy")
def plan_strategy(table: UnitTable, scene: Scene, size: jax.Array) -> Strategy:
    """The strategy for `scene`, on a map whose own width and height are `size`."""
    unit_type = scene.unit_type
    making = jnp.where(
        words.ACTION.get(scene.orders) == ActionType.PRODUCE, words.PRODUCT.get(scene.orders), -1
    )
    piles = unit_type == UnitType.RESOURCE
    bases = scene.own & (unit_type == UnitType.BASE)
    distances = _distances(scene, jnp.stack([_enemy_goals(scene, bases, size), ~piles * FAR, ~bases * FAR]))
    to_enemy, to_pile, to_base = distances

    def started(side: jax.Array, *types: UnitType) -> jax.Array:
        """For each cell of `side`, how many units of these types it holds or is producing."""
        return side * sum((unit_type == each).astype(jnp.int32) + (making == each) for each in types)

    num_bases, num_barracks, num_workers, soldiers, enemy_workers, enemy_melee, enemy_ranged = count(
        started(scene.own, UnitType.BASE),
        started(scene.own, UnitType.BARRACKS),
        started(scene.own, UnitType.WORKER),
        started(scene.own, UnitType.LIGHT, UnitType.HEAVY, UnitType.RANGED),
        started(scene.enemy, UnitType.WORKER),
        started(scene.enemy, UnitType.LIGHT, UnitType.HEAVY),
        started(scene.enemy, UnitType.RANGED),
    )
    workers = scene.own & (unit_type == UnitType.WORKER) & (making < 0)
    loaded = words.CARRIED.get(scene.units) > 0
    round_trip = to_pile + to_base
    able = workers & (to_base < FAR) & (loaded | (to_pile < FAR))
    gatherers = jnp.zeros_like(workers)
    (front,) = least(jnp.where(bases, to_enemy - _THROUGH_OBSTACLE, FAR))
    walled_off = (front > _THROUGH_OBSTACLE + size.sum() // 2) & (front < FAR)
    room = jnp.where(
        walled_off, len(_ROOMS), sum(_base_distance(scene, bases, size) >= each for each in _ROOMS)
    )
    lead = num_workers - enemy_workers + 2 * (soldiers - enemy_melee - enemy_ranged)
    lead += jnp.minimum(front, size.sum()) // _CELLS_PER_WORKER
    wanted_gatherers = 1 + (lead >= lookup(_LEAD_FOR_GATHERER, room))
    for number in range(_GATHERERS):
        nearest = first_cell(able & ~gatherers, round_trip - 8 * loaded, scene.age)
        gatherers |= is_cell(workers, nearest) & (number < wanted_gatherers)

    building = jnp.where(num_bases == 0, UnitType.BASE, UnitType.BARRACKS)
    safe_at_home = workers & ~loaded & scene.idle & (to_enemy > 4) & (to_base <= 6)
    builder = first_cell(safe_at_home | (workers & (num_bases == 0)), to_base)
    leads_enough = lead + scene.time // _TICKS_PER_WORKER >= lookup(_LEAD_FOR_BARRACKS, room)
    can_pay = scene.stock > table.cost[UnitType.BARRACKS]
    can_spare = (num_workers > _GATHERERS) & leads_enough & can_pay
    builds = (num_bases == 0) | ((num_barracks == 0) & can_spare)
    soldier = jnp.where(
        walled_off, UnitType.RANGED, jnp.where(enemy_melee > enemy_ranged, UnitType.HEAVY, UnitType.LIGHT)
    )
    rich = scene.stock >= 2 * table.cost[UnitType.HEAVY]
    short_of_workers = num_workers < _GATHERERS + enemy_workers
    workers_can_fight = ~walled_off & ((num_barracks == 0) | rich)
    return Strategy(
        distances=distances,
        gatherers=gatherers,
        needs_gatherer=count(gatherers)[0] < wanted_gatherers,
        besieging=_besieging(scene),
        lead=lead,
        wants_worker=short_of_workers | workers_can_fight,
        builder=jnp.where(builds & (take(to_enemy.ravel(), builder) > 2), builder, -1),
        building=building.astype(jnp.int32),
        soldier=soldier.astype(jnp.int32),
    )


def _base_distance(scene: Scene, bases: jax.Array, size: jax.Array) -> jax.Array:
    """From our base to the enemy's, or while that is unknown, to the opposite point of the map."""
    x, y = scene.position(jnp.maximum(first_cell(bases), 0))
    dx, dy = scene.offsets_from(x, y)
    (known,) = least(jnp.where(scene.enemy & (scene.unit_type == UnitType.BASE), abs(dx) + abs(dy), FAR))
    return jnp.where(known < FAR, known, abs(size[0] - 1 - 2 * x) + abs(size[1] - 1 - 2 * y))


def _besieging(scene: Scene) -> jax.Array:
    at_buildings = beside(scene.own & (scene.unit_type < UnitType.WORKER))
    moving = words.ACTION.get(scene.orders) == ActionType.MOVE
    next_cell = jnp.where(moving, aimed_cells(scene.orders), cell_indices(at_buildings))
    return scene.enemy & take(at_buildings.ravel(), next_cell)


def _enemy_goals(scene: Scene, bases: jax.Array, size: jax.Array) -> jax.Array:
    """What it is worth to reach each cell, lower being better. Under fog it looks opposite its own base."""
    goals = jnp.where(scene.enemy, _BUILDING_DETOUR * (scene.unit_type < UnitType.WORKER), FAR)
    if scene.unseen is None:
        return goals
    home_x, home_y = scene.position(jnp.maximum(first_cell(bases), 0))
    dx, dy = scene.offsets_from(size[0] - 1 - home_x, size[1] - 1 - home_y)
    return jnp.where(scene.unseen & (scene.units == 0), 20 + 3 * (abs(dx) + abs(dy)), goals)


def _distances(scene: Scene, goals: jax.Array) -> jax.Array:
    """For each plane of `goals`, the least cost of getting from each cell to a goal, plus that goal's own."""
    height, width = scene.units.shape
    toll = jnp.where(scene.unit_type >= UnitType.WORKER, THROUGH_UNIT, _THROUGH_OBSTACLE)
    toll = jnp.where(scene.units == 0, 1, toll)
    toll = jnp.where(words.WALL.get(scene.units) == 1, FAR, toll).astype(jnp.int16)

    def relax(so_far: _Relaxation) -> _Relaxation:
        known = so_far.distances
        padded = materialize(jnp.pad(known, ((0, 0), (1, 1), (1, 1)), constant_values=FAR))
        improved = known
        for dx, dy in zip(DX, DY, strict=True):
            neighbours = padded[:, 1 + dy : 1 + dy + height, 1 + dx : 1 + dx + width]
            improved = jnp.minimum(improved, neighbours + toll)
        return _Relaxation(improved, jnp.stack(count(*(improved != known))).any())

    # A player without an idle unit has no use for distances, and so never prolongs the loop.
    start = _Relaxation(goals.astype(np.int16), scene.idle.any())
    return repeat_while(lambda so_far: so_far.improved, relax, start, scene).distances.astype(jnp.int32)
