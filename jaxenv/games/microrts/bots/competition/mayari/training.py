"""Mayari's fourth and fifth phases: barracks train soldiers, and then bases train workers."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.games.microrts.bots.competition.loops import for_each_unit
from jaxenv.games.microrts.bots.competition.mayari.turn import USUAL_TIES, Turn, is_cut_off
from jaxenv.games.microrts.bots.competition.situation import (
    NO_CELL,
    NO_DIRECTION,
    TABLE,
    Situation,
    at,
    best_direction,
)
from jaxenv.games.microrts.config.units import DX, DY, ActionType, UnitType
from jaxenv.kit import rarely

_WORKER_COST, _SOLDIER_COST = TABLE.cost[UnitType.WORKER], TABLE.cost[UnitType.HEAVY]
_LEAST_QUOTA = 2  # of workers for each base
_QUOTA_FROM_WIDTH = 9  # on narrower maps the bases never stop
# On wider maps, and later in the game, the bot no longer keeps up with the enemy's workers.
_RACE_WIDTH, _RACE_TICKS = 16, 1000


class _Training(NamedTuple):
    """The state of the loop over buildings."""

    turn: Turn
    workers_begun: jax.Array  # int32[]; on this tick


def may_train(situation: Situation, budget: jax.Array) -> jax.Array:
    """`bool[]`. It is false only if no building will get an order."""
    census = situation.census
    wants_worker = _spends_last(situation, budget) | _is_below_quota(situation, 0, jnp.bool_(False))
    bases_may = (census.busy_bases < census.bases) & (budget >= _WORKER_COST) & wants_worker
    return bases_may | ((census.idle_barracks > 0) & (budget >= _SOLDIER_COST))


def train(turn: Turn, situation: Situation) -> Turn:
    """Gives orders to the idle buildings that the budget allows."""

    def train_all(turn: Turn, situation: Situation) -> Turn:
        buildings = turn.available & ~situation.mobile
        order = situation.keys(situation.own(UnitType.BASE))
        return for_each_unit(buildings, order, _train_one, _Training(turn, jnp.int32(0)), situation).turn

    return rarely(may_train(situation, turn.budget), train_all, turn, situation, one_in=8)


def _spends_last(situation: Situation, budget: jax.Array) -> jax.Array:
    return (situation.census.piles == 0) & (budget == _WORKER_COST)


def _is_below_quota(situation: Situation, workers_begun: jax.Array | int, cut_off: jax.Array) -> jax.Array:
    census = situation.census
    races = (situation.width <= _RACE_WIDTH) & (situation.scene.time <= _RACE_TICKS) & ~cut_off
    quota = jnp.maximum(races * (census.enemy_workers // jnp.maximum(census.enemy_bases, 1)), _LEAST_QUOTA)
    is_below = census.workers + census.busy_bases + workers_begun < quota * census.bases
    return is_below | (situation.width < _QUOTA_FROM_WIDTH)


def _train_one(training: _Training, building: jax.Array, situation: Situation) -> _Training:
    turn, workers_begun = training
    is_base = situation.type_at(building) == UnitType.BASE
    building = jnp.where(turn.budget >= jnp.where(is_base, _WORKER_COST, _SOLDIER_COST), building, NO_CELL)
    cut_off = is_cut_off(situation, turn, building)
    open_doors = turn.open_doors(situation, building)
    from_enemy = situation.nearest(situation.scene.enemy, situation.neighbours(building)).cost
    for_soldier = best_direction(open_doors, USUAL_TIES, from_enemy)

    spends_last = _spends_last(situation, turn.budget)
    fills_quota = ~spends_last & _is_below_quota(situation, workers_begun, cut_off)
    is_preferred = fills_quota & (jnp.arange(4) == _preferred_door(situation, turn, building))
    for_worker = best_direction(open_doors & (spends_last | fills_quota), USUAL_TIES, ~is_preferred)

    direction = jnp.where(is_base, for_worker, for_soldier)
    product = jnp.where(is_base, UnitType.WORKER, jnp.where(cut_off, UnitType.RANGED, UnitType.HEAVY))
    turn = turn.give(situation, building, ActionType.PRODUCE, direction, product)
    return _Training(turn, workers_begun + (is_base & fills_quota & (direction != NO_DIRECTION)))


def _preferred_door(situation: Situation, turn: Turn, base: jax.Array) -> jax.Array:
    """Of the directions with room to walk on, that to a pile, or with enough workers to an enemy."""
    census = situation.census
    doors = situation.neighbours(base)
    beyond = situation.shifted(base, 2 * DX, 2 * DY)
    has_room = at(turn.crossable(situation), jnp.where(beyond >= 0, beyond, doors))
    goes_to_war = (census.piles == 0) | (census.workers >= _LEAST_QUOTA * census.bases)
    goal = situation.nearest(jnp.where(goes_to_war, situation.scene.enemy, situation.piles), base).cell
    allowed = at(situation.scene.units == 0, doors) & has_room
    return best_direction(allowed, USUAL_TIES, situation.distance(goal, doors))
