"""CoacAI's builders, new gatherers and training."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.microrts.bots.competition.coac.plans import Briefing, Outlook, Task
from jaxenv.games.microrts.bots.competition.loops import for_each_unit
from jaxenv.games.microrts.bots.competition.situation import (
    DOWN,
    LEFT,
    NO_CELL,
    RIGHT,
    TABLE,
    UP,
    Best,
    Situation,
    at,
    best_direction,
)
from jaxenv.games.microrts.bots.scene import count
from jaxenv.games.microrts.config.units import ActionType, UnitType
from jaxenv.games.microrts.state import words
from jaxenv.kit import rarely, take

_STOCK_FOR_BARRACKS = 6
_SAFE_DISTANCE = 20  # of the nearest enemy from a base that may build
_RICH = 10  # a stock above this builds even near the enemy, unless the enemy has more
_GATHERERS_PER_BASE = 2
_SPARE_BUDGET = 15  # from which a base trains however many workers there are
_SMALL_WIDTH = 8  # up to which a base always trains, unless it is enclosed
_WORKER_COST, _SOLDIER_COST = TABLE.cost[UnitType.WORKER], TABLE.cost[UnitType.HEAVY]


def appoint_builders(briefing: Briefing, situation: Situation, outlook: Outlook, live: jax.Array) -> Briefing:
    """Until there is a barracks, each base may have one built. `live` marks the enemies not yet doomed."""
    barracks, workers = count(situation.own(UnitType.BARRACKS), unplanned_workers(briefing, situation))
    wanted = ~outlook.is_all_in & (situation.scene.stock >= _STOCK_FOR_BARRACKS) & (barracks == 0)
    return rarely(wanted & (workers > 0), _appoint_builders, briefing, situation, outlook, live, one_in=8)


def unplanned_workers(briefing: Briefing, situation: Situation) -> jax.Array:
    """`bool[H, W]`: the idle workers who have not been made builders on this tick."""
    return situation.scene.idle & situation.own(UnitType.WORKER) & (briefing.plans.task != Task.BUILD)


def _appoint_builders(
    briefing: Briefing, situation: Situation, outlook: Outlook, live: jax.Array
) -> Briefing:
    scene = situation.scene
    bases = situation.own(UnitType.BASE)
    produces = words.ACTION.get(scene.orders) == ActionType.PRODUCE
    at_work = scene.own & produces & (words.PRODUCT.get(scene.orders) == UnitType.BARRACKS)
    served = jnp.where(at_work, situation.nearest_to_each(bases).cell, NO_CELL)
    return for_each_unit(bases, scene.age, _appoint_builder, briefing, situation, outlook, live, served)


def _appoint_builder(
    briefing: Briefing,
    base: jax.Array,
    situation: Situation,
    outlook: Outlook,
    live: jax.Array,
    served: jax.Array,
) -> Briefing:
    """`served` has, for each worker who is putting up a barracks, the base that is nearest to it."""
    stock = situation.scene.stock
    is_safe = at(outlook.enclosed, base) | (situation.nearest(live, base).cost > _SAFE_DISTANCE)
    is_rich = (stock > _RICH) & (stock >= situation.enemy_stock)
    worker = situation.nearest(unplanned_workers(briefing, situation), base)
    enemy = situation.nearest(live, worker.cell)
    is_undisturbed = (worker.cost <= 2) & (enemy.cell >= 0) & (enemy.cost > 2)

    # As in the original, a wall or a reserved cell can be chosen.
    sites = situation.neighbours(worker.cell)
    dx, dy = situation.offset(sites)
    (piles_round,) = count(situation.piles & (abs(dx) <= 1) & (abs(dy) <= 1))
    suits = at(situation.scene.unit_type < 0, sites) & (piles_round == 0)
    from_enemy = situation.distance(enemy.cell, sites)
    cost = jnp.where(outlook.is_walled_in, from_enemy, -from_enemy)
    direction = best_direction(suits, (DOWN, UP, RIGHT, LEFT), cost)

    builds = (count(served == base)[0] == 0) & (is_safe | is_rich) & is_undisturbed & (direction >= 0)
    briefing = briefing._replace(budget=briefing.budget - builds * TABLE.cost[UnitType.BARRACKS])
    return briefing.give(
        situation, jnp.where(builds, worker.cell, NO_CELL), Task.BUILD, take(sites, direction)
    )


def appoint_gatherers(briefing: Briefing, situation: Situation, outlook: Outlook) -> Briefing:
    """Fills the vacancies of the bases, but at most as many on a tick as there are bases."""
    gatherers, homeless = count(briefing.plans.home >= 0, _homeless(briefing, situation))
    has_vacancy = gatherers < _GATHERERS_PER_BASE * situation.census.bases
    wanted = ~outlook.is_all_in & has_vacancy & (homeless > 0) & (situation.census.piles > 0)
    return rarely(wanted, _appoint_gatherers, briefing, situation, one_in=16)


def _homeless(briefing: Briefing, situation: Situation) -> jax.Array:
    return unplanned_workers(briefing, situation) & (briefing.plans.home < 0)


def _appoint_gatherers(briefing: Briefing, situation: Situation) -> Briefing:
    scene = situation.scene
    nearest_base = situation.nearest_to_each(scene.unit_type == UnitType.BASE).cell
    piles = situation.nearest_to_each(situation.piles & at(scene.own, nearest_base))
    bases = situation.own(UnitType.BASE)

    def appoint_one(briefing: Briefing, _base: jax.Array, situation: Situation, piles: Best) -> Briefing:
        homes = briefing.plans.home
        gatherers = jnp.zeros(homes.size, jnp.int32).at[homes].add(homes >= 0).reshape(homes.shape)
        vacancy = situation.nearest_to_each(situation.own(UnitType.BASE) & (gatherers < _GATHERERS_PER_BASE))
        candidates = _homeless(briefing, situation) & (vacancy.cell >= 0) & (piles.cell >= 0)
        worker = situation.best(candidates, vacancy.cost + piles.cost).cell
        briefing = briefing.with_home(worker, at(vacancy.cell, worker))
        return briefing.give(situation, worker, Task.GATHER, jnp.int32(NO_CELL))

    return for_each_unit(bases, scene.age, appoint_one, briefing, situation, piles)


def may_train(situation: Situation) -> jax.Array:
    """`bool[]`. It is false only if no building will get a plan."""
    census, stock = situation.census, situation.scene.stock
    wants_workers = (
        _lacks_workers(situation, 0) | (stock >= _SPARE_BUDGET) | (situation.width <= _SMALL_WIDTH)
    )
    bases_may = (census.busy_bases < census.bases) & (stock >= _WORKER_COST) & wants_workers
    return bases_may | ((census.idle_barracks > 0) & (stock >= _SOLDIER_COST))


def train(briefing: Briefing, situation: Situation, outlook: Outlook) -> Briefing:
    """Barracks spend first, then the bases of a small map, and then all bases, some for a second time."""
    return rarely(may_train(situation), _train, briefing, situation, outlook, one_in=8)


def _train(briefing: Briefing, situation: Situation, outlook: Outlook) -> Briefing:
    scene = situation.scene
    bases = scene.idle & situation.own(UnitType.BASE)
    eager_bases = bases & ~outlook.enclosed & (situation.width <= _SMALL_WIDTH)
    barracks = scene.idle & situation.own(UnitType.BARRACKS)
    briefing = for_each_unit(barracks | eager_bases, situation.keys(bases), _attempt, briefing, situation)
    return for_each_unit(bases, scene.age, _attempt_if_needed, briefing, situation)


def _lacks_workers(situation: Situation, earlier_bases: jax.Array | int) -> jax.Array:
    census = situation.census
    return census.workers + census.busy_bases + earlier_bases < _GATHERERS_PER_BASE * census.bases


def _attempt_if_needed(briefing: Briefing, base: jax.Array, situation: Situation) -> Briefing:
    age = situation.scene.age
    (earlier_bases,) = count(situation.own(UnitType.BASE) & (age < at(age, base)))
    needed = (briefing.budget >= _SPARE_BUDGET) | _lacks_workers(situation, earlier_bases)
    return _attempt(briefing, jnp.where(needed, base, NO_CELL), situation)


def _attempt(briefing: Briefing, building: jax.Array, situation: Situation) -> Briefing:
    """A building that is hemmed in gets no plan, but spends the budget all the same."""
    cost = jnp.where(situation.type_at(building) == UnitType.BASE, _WORKER_COST, _SOLDIER_COST)
    pays = (building >= 0) & (briefing.budget >= cost)
    enemy = situation.nearest(situation.scene.enemy, building).cell
    doors = situation.neighbours(building)
    door = best_direction(
        at(situation.free, doors), (UP, DOWN, LEFT, RIGHT), situation.distance(enemy, doors)
    )
    briefing = briefing._replace(budget=briefing.budget - pays * cost)
    trainer = jnp.where(pays & (door >= 0), building, NO_CELL)
    return briefing.give(situation, trainer, Task.TRAIN, take(doors, door))


def soldier_to_train(situation: Situation, outlook: Outlook) -> jax.Array:
    """The UnitType that all barracks make on this tick."""
    (heavies,) = count(situation.own(UnitType.HEAVY))
    has_enough = heavies >= jnp.where(outlook.on_standard_map, 1, 4)
    return jnp.where(outlook.is_walled_in | has_enough, np.int32(UnitType.RANGED), np.int32(UnitType.HEAVY))
