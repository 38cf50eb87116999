"""The tactician's view of the whole position: who gathers, what to build, and the way to everything."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.microrts.bots.scene import Scene, count, first_cell, is_cell, least
from jaxenv.games.microrts.config.units import DX, DY, ActionType, UnitTable, UnitType, lookup
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.geometry import aimed_cells, cell_indices
from jaxenv.kit import materialize, repeat_while, take

FAR = 10_000
_GATHERERS = 2
# The farther apart the bases are, the smaller the lead with which it dares to spare workers from the fight.
_ROOMS = (11, 16, 22)
_LEAD_FOR_GATHERER, _LEAD_FOR_BARRACKS = (2, 1, -FAR, -FAR), (5, 4, 2, -FAR)
_CELLS_PER_WORKER = 12  # a front this much farther away counts as one more worker
_TICKS_PER_WORKER = 400  # so that an even fight, which would last until the limit, gets its barracks too
_BUILDING_DETOUR = 8  # fighters are worth this many more steps than buildings
# What crossing a cell costs: a unit may move on, while a pile or a building is there to stay.
THROUGH_UNIT, _THROUGH_OBSTACLE = 4, 60


class Strategy(NamedTuple):
    distances: jax.Array  # int32[3, H, W]; to an enemy, to a pile, and to an own base
    gatherers: jax.Array  # bool[H, W]
    needs_gatherer: jax.Array  # bool[]
    wants_worker: jax.Array  # bool[]
    besieging: jax.Array  # bool[H, W]; enemies who are, or will be after their step, next to an own building
    lead: jax.Array  # int32[]; in workers, a soldier being two
    builder: jax.Array  # int32[]; a worker's cell, or -1
    building: jax.Array  # int32[]; a UnitType
    soldier: jax.Array  # int32[]; a UnitType


def plan_strategy(table: UnitTable, scene: Scene, size: jax.Array) -> Strategy:
    unit_type = scene.unit_type
    making = jnp.where(
        words.ACTION.get(scene.orders) == ActionType.PRODUCE, words.PRODUCT.get(scene.orders), -1
    )
    piles, bases = unit_type == UnitType.RESOURCE, scene.own & (unit_type == UnitType.BASE)
    distances = _distances(scene, jnp.stack([_enemy_goals(scene, bases, size), ~piles * FAR, ~bases * FAR]))
    to_enemy, to_pile, to_base = distances

    def started(side: jax.Array, *types: UnitType) -> jax.Array:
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
    builder = first_cell(
        workers & ~loaded & scene.idle & (to_enemy > 4) & (to_base <= 6) | workers & (num_bases == 0), to_base
    )
    can_spare = (
        (num_workers > _GATHERERS)
        & (lead + scene.time // _TICKS_PER_WORKER >= lookup(_LEAD_FOR_BARRACKS, room))
        & (scene.stock > table.cost[UnitType.BARRACKS])
    )
    builds = (num_bases == 0) | (num_barracks == 0) & can_spare
    soldier = jnp.where(
        walled_off, UnitType.RANGED, jnp.where(enemy_melee > enemy_ranged, UnitType.HEAVY, UnitType.LIGHT)
    )
    rich = scene.stock >= 2 * table.cost[UnitType.HEAVY]
    return Strategy(
        distances=distances,
        gatherers=gatherers,
        needs_gatherer=count(gatherers)[0] < wanted_gatherers,
        besieging=_besieging(scene),
        lead=lead,
        wants_worker=(num_workers < _GATHERERS + enemy_workers) | ~walled_off & ((num_barracks == 0) | rich),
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
    buildings = jnp.pad(scene.own & (scene.unit_type < UnitType.WORKER), 1)
    beside = buildings[:-2, 1:-1] | buildings[2:, 1:-1] | buildings[1:-1, :-2] | buildings[1:-1, 2:]
    moving = words.ACTION.get(scene.orders) == ActionType.MOVE
    return scene.enemy & take(
        beside.ravel(), jnp.where(moving, aimed_cells(scene.orders), cell_indices(beside))
    )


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
    toll = jnp.where(words.WALL.get(scene.units) == 1, FAR, jnp.where(scene.units == 0, 1, toll)).astype(
        jnp.int16
    )

    def relax(carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        known = carry[0]
        padded = materialize(jnp.pad(known, ((0, 0), (1, 1), (1, 1)), constant_values=FAR))
        improved = known
        for dx, dy in zip(DX, DY, strict=True):
            improved = jnp.minimum(
                improved, padded[:, 1 + dy : 1 + dy + height, 1 + dx : 1 + dx + width] + toll
            )
        improved = materialize(improved)
        return improved, jnp.stack(count(*(improved != known))).any()

    start = (goals.astype(np.int16), scene.idle.any())
    return repeat_while(lambda carry: carry[1], relax, start, scene)[0].astype(jnp.int32)
