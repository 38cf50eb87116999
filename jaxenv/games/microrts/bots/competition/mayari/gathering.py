"""Mayari's sixth phase: gatherers fetch from the piles, and loaded workers bring their loads home."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.games.microrts.bots.competition.loops import for_each_unit
from jaxenv.games.microrts.bots.competition.mayari.turn import Turn, random_step, walk
from jaxenv.games.microrts.bots.competition.situation import NO_CELL, Situation, at
from jaxenv.games.microrts.bots.scene import count, is_cell
from jaxenv.games.microrts.config.units import ActionType, UnitType
from jaxenv.kit import rarely, repeat_while

_GATHERERS_PER_BASE = 2  # but one on a crowded map
_CROWDED_WIDTH = 12  # wider maps never count as crowded


class _Appointing(NamedTuple):
    """The state of the loop over new gatherers."""

    gatherers: jax.Array  # int32[H, W]
    short: jax.Array  # bool[H, W]; the bases that lack gatherers
    goes_on: jax.Array  # bool[]


def appoint_gatherers(gatherers: jax.Array, turn: Turn, situation: Situation) -> jax.Array:
    """`gatherers`, which is `int32[H, W]` with each one's number and elsewhere -1, and any new ones."""
    census = situation.census
    appointed, candidates = count(gatherers >= 0, _candidates(gatherers, turn, situation))
    may_be_short = (census.bases > 1) | ((census.bases == 1) & (appointed < _GATHERERS_PER_BASE))
    wanted = may_be_short & (candidates > 0) & (census.piles > 0)
    return rarely(wanted, _appoint_gatherers, gatherers, turn, situation, one_in=16)


def _candidates(gatherers: jax.Array, turn: Turn, situation: Situation) -> jax.Array:
    return turn.available & situation.own(UnitType.WORKER) & ~situation.loaded & (gatherers < 0)


def _appoint_gatherers(gatherers: jax.Array, turn: Turn, situation: Situation) -> jax.Array:
    census = situation.census
    room = situation.size[0] * situation.size[1] * 10 // 29  # the area over 2.9
    is_crowded = (situation.width <= _CROWDED_WIDTH) & (
        census.units + census.workers + census.enemy_workers > room
    )
    bases = situation.own(UnitType.BASE)
    homes = situation.nearest_to_each(bases).cell
    staff = jnp.zeros(homes.size, jnp.int32).at[homes].add(gatherers >= 0).reshape(homes.shape)
    from_pile = situation.nearest_to_each(situation.piles).cost

    def appoint_one(so_far: _Appointing) -> _Appointing:
        gatherers, short, _ = so_far
        base = situation.nearest_to_each(short)
        candidates = _candidates(gatherers, turn, situation) & (base.cell >= 0)
        worker = situation.best(candidates, base.cost + from_pile).cell
        # As in the original, on any other map the base stays short, so every candidate is appointed.
        is_filled = is_crowded & (worker >= 0) & is_cell(short, at(base.cell, worker))
        gatherers = jnp.where(is_cell(short, worker), gatherers.max() + 1, gatherers)
        return _Appointing(gatherers, short & ~is_filled, worker >= 0)

    short = bases & (staff < jnp.where(is_crowded, 1, _GATHERERS_PER_BASE))
    first = _Appointing(gatherers, short, count(short)[0] > 0)
    return repeat_while(lambda so_far: so_far.goes_on, appoint_one, first, situation, turn).gatherers


def gather(turn: Turn, situation: Situation, gatherers: jax.Array) -> Turn:
    """Empty gatherers go first, in the order of their appointment, and then all loaded workers by age."""
    census, loaded = situation.census, situation.loaded
    has_errand = jnp.where(loaded, census.bases > 0, (gatherers >= 0) & (census.piles > 0))
    workers = turn.available & situation.own(UnitType.WORKER) & has_errand
    order = jnp.where(loaded, situation.keys(1), gatherers)
    return for_each_unit(workers, order, _gather_one, turn, situation, is_costly=True)


def _gather_one(turn: Turn, worker: jax.Array, situation: Situation) -> Turn:
    is_loaded = at(situation.loaded, worker)
    goal = situation.nearest(jnp.where(is_loaded, situation.own(UnitType.BASE), situation.piles), worker)
    is_there = goal.cost == 1
    step = walk(situation, turn, worker, jnp.where(is_there, NO_CELL, goal.cell)).direction
    step = jnp.where((step < 0) & ~is_loaded, random_step(situation, turn, worker), step)
    work = jnp.where(is_loaded, ActionType.RETURN, ActionType.HARVEST)
    direction = jnp.where(is_there, situation.direction(worker, goal.cell), step)
    return turn.give(situation, worker, jnp.where(is_there, work, ActionType.MOVE), direction)
