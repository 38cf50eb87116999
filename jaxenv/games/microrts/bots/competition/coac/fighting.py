"""The plans of CoacAI's idle workers and soldiers: to gather, or one of the ways to fight."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxenv.games.microrts.bots.competition.coac.economy import unplanned_workers
from jaxenv.games.microrts.bots.competition.coac.plans import Briefing, Outlook, Task
from jaxenv.games.microrts.bots.competition.loops import for_each_unit
from jaxenv.games.microrts.bots.competition.situation import (
    DOWN,
    LEFT,
    NO_CELL,
    RIGHT,
    UP,
    Situation,
    at,
    best_direction,
    damage_of,
    range_of,
)
from jaxenv.games.microrts.bots.scene import count, is_cell
from jaxenv.games.microrts.config.units import UnitType
from jaxenv.kit import take

_GATHERING_PEACE = 2  # a gatherer turns to fight an enemy within this distance
_CHASING_DISTANCE = 5
_GROUP_RADIUS = 3  # a fighter within this of the group's centre does not wait for the others
_DECISIVE_LEAD = 3  # in soldiers
_NO_KILL = 100  # more than any overkill
# After a tick that depends on the map's width, nobody waits for the group.
_WIDTHS_UP_TO = np.array([8, 16, 24, 32, 64], np.int32)
_PATIENCE = np.array([1500, 2000, 2500, 3000, 4000, 6000], np.int32)


class _Group(NamedTuple):
    """All soldiers, and the workers who have been sent to fight on this tick. Each field is `int32[]`."""

    size: jax.Array
    sum_x: jax.Array
    sum_y: jax.Array


class _Battle(NamedTuple):
    """The state of the loop over idle units."""

    briefing: Briefing
    damage_due: jax.Array  # int32[H, W]
    group: _Group


class _Plan(NamedTuple):
    task: jax.Array  # int32[]
    aim: jax.Array  # int32[]


def live_enemies(situation: Situation, damage_due: jax.Array) -> jax.Array:
    """`bool[H, W]`: those whom the blows that are under way or planned will not kill."""
    return situation.scene.enemy & (damage_due < situation.hp)


def plan_mobile_units(
    briefing: Briefing, situation: Situation, outlook: Outlook, damage_due: jax.Array
) -> Briefing:
    """Gives a plan to each idle worker who is no builder, and then to each idle soldier."""
    scene = situation.scene
    is_soldier = scene.unit_type > UnitType.WORKER
    soldiers = scene.own & is_soldier
    y, x = np.indices(soldiers.shape, np.int32)
    *group, enemy_soldiers = count(soldiers, soldiers * x, soldiers * y, scene.enemy & is_soldier)
    battle = _Battle(briefing, damage_due, _Group(*group))

    patience = take(_PATIENCE, jnp.sum(situation.width > _WIDTHS_UP_TO))
    presses_on = (battle.group.size >= enemy_soldiers + _DECISIVE_LEAD) | (scene.time > patience)
    units = unplanned_workers(briefing, situation) | (soldiers & scene.idle)
    shared = situation, outlook.is_all_in, presses_on
    return for_each_unit(
        units, situation.keys(is_soldier), _plan_one, battle, *shared, is_costly=True
    ).briefing


def _plan_one(
    battle: _Battle, cell: jax.Array, situation: Situation, is_all_in: jax.Array, presses_on: jax.Array
) -> _Battle:
    briefing, damage_due, group = battle
    unit_type = situation.type_at(cell)
    has_peace = situation.nearest(live_enemies(situation, damage_due), cell).cost > _GATHERING_PEACE
    gathers = ~is_all_in & (at(briefing.plans.home, cell) >= 0) & has_peace
    joins = ~is_all_in & ~gathers & (unit_type == UnitType.WORKER)
    x, y = situation.scene.position(cell)
    group = _Group(group.size + joins, group.sum_x + joins * x, group.sum_y + joins * y)

    fight = _fight(situation, cell, damage_due, group, presses_on)
    task = jnp.where(gathers, Task.GATHER, fight.task)
    aim = jnp.where(gathers, situation.nearest(situation.piles, cell).cell, fight.aim)
    briefing = briefing.with_home(jnp.where(joins, cell, NO_CELL), NO_CELL).give(situation, cell, task, aim)
    is_struck = (task == Task.STRIKE) & is_cell(damage_due, aim)
    return _Battle(briefing, damage_due + is_struck * damage_of(unit_type), group)


def _fight(
    situation: Situation, cell: jax.Array, damage_due: jax.Array, group: _Group, presses_on: jax.Array
) -> _Plan:
    unit_type = situation.type_at(cell)
    live = live_enemies(situation, damage_due)
    in_range = live & situation.within(range_of(unit_type), cell)
    overkill = damage_due + damage_of(unit_type) - situation.hp
    blow_cost = jnp.where(overkill >= 0, overkill, _NO_KILL + situation.distance(cell))
    victim = situation.best(in_range & ~situation.will_dodge, blow_cost).cell
    next_distance = situation.distance(cell, situation.next_cell)
    dodger = situation.best(in_range, next_distance).cell
    refuge = _refuge(situation, cell, dodger)
    quarry = situation.best(live, next_distance).cell

    size = jnp.maximum(group.size, 1)
    centre = group.sum_y // size * damage_due.shape[1] + group.sum_x // size
    # The first that applies gives the plan.
    choices: list[tuple[jax.Array, Task, ArrayLike]] = [
        (quarry < 0, Task.STAND, NO_CELL),
        (victim >= 0, Task.STRIKE, victim),
        ((unit_type == UnitType.RANGED) & (refuge >= 0), Task.FLEE, refuge),
        (dodger >= 0, Task.STAND, NO_CELL),
        (presses_on | (situation.distance(cell, quarry) <= _CHASING_DISTANCE), Task.CHASE, quarry),
        (group.size == 0, Task.STAND, NO_CELL),
        (situation.distance(cell, centre) <= _GROUP_RADIUS, Task.CHASE, quarry),
    ]
    plan = _Plan(jnp.int32(Task.RALLY), centre)
    for applies, task, aim in reversed(choices):
        plan = _Plan(jnp.where(applies, task, plan.task), jnp.where(applies, aim, plan.aim))
    return plan


def _refuge(situation: Situation, cell: jax.Array, dodger: jax.Array) -> jax.Array:
    """The neighbour to which a unit backs away from an enemy who will not yet reach it; or NO_CELL."""
    threat = at(situation.next_cell, dodger)
    is_safe = (dodger >= 0) & ~situation.within(range_of(situation.type_at(dodger)), threat, cell)
    neighbours = situation.neighbours(cell)
    is_farther = situation.distance(threat, neighbours) > situation.distance(threat, cell)
    allowed = is_safe & at(situation.scene.units == 0, neighbours) & is_farther
    along_row = best_direction(allowed, (RIGHT, LEFT, UP, DOWN))
    along_column = best_direction(allowed, (UP, DOWN, RIGHT, LEFT))
    direction = jnp.where(situation.offset(cell, threat)[1] == 0, along_row, along_column)
    return jnp.where(direction >= 0, take(neighbours, direction), NO_CELL)
