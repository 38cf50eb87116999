"""Mayari's last two phases: the workers and the soldiers who have nothing else to do march on the enemy."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.games.microrts.bots.competition.draws import CLOSING_STEP, uniform_direction
from jaxenv.games.microrts.bots.competition.loops import for_each_unit
from jaxenv.games.microrts.bots.competition.mayari.turn import Turn, most_enemies_tried, random_step, walk
from jaxenv.games.microrts.bots.competition.situation import NO_CELL, Situation, at, damage_of, least_key
from jaxenv.games.microrts.bots.scene import count, is_cell
from jaxenv.games.microrts.config.units import ActionType, UnitType, lookup
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.geometry import beside
from jaxenv.kit import materialize, rarely

_MARCHING_ORDER = (0, 0, 0, 0, 3, 1, 2)  # by UnitType: workers, Heavy, Ranged and then Light units
_WORKER_WAR_WIDTH = 12  # up to which workers always advance
_DUEL_WIDTH, _DUEL_DISCOUNT = 10, 2  # from that width on, a Ranged unit favours its like
_SIEGE_WIDTH = 16  # from which Heavy and Ranged units favour a barracks
_WEAK_HP = 3  # of a Heavy that workers dare to face


class _Advance(NamedTuple):
    """The state of the loop over available units."""

    turn: Turn
    ruled_out: jax.Array  # bool[H, W]; the enemies to whom the present unit cannot walk
    tries_again: jax.Array  # bool[]


class _Strategy(NamedTuple):
    """What holds for all units on this tick."""

    workers_advance: jax.Array  # bool[]
    most_tried: jax.Array  # int32[]
    has_few_enemies: jax.Array  # bool[]; a unit can try them all
    is_stronger: jax.Array  # bool[]; by the summed damage of the mobile units


def advance(turn: Turn, situation: Situation) -> Turn:
    """Each unit walks towards the first enemy of its ranking to whom it finds a way."""
    scene = situation.scene
    damage = situation.mobile * damage_of(scene.unit_type)
    enemies, own_damage, enemy_damage = count(scene.enemy, scene.own * damage, scene.enemy * damage)
    most_tried = most_enemies_tried(situation)
    workers_advance = _workers_advance(turn, situation)
    strategy = _Strategy(workers_advance, most_tried, enemies <= most_tried, own_damage > enemy_damage)

    # A worker who stays at home only makes room.
    is_at_rest = situation.own(UnitType.WORKER) & ~workers_advance & ~beside(scene.unit_type >= 0)
    return for_each_unit(
        turn.available & situation.mobile & ~is_at_rest,
        situation.keys(lookup(_MARCHING_ORDER, scene.unit_type)),
        _try_next_enemy,
        _Advance(turn, jnp.zeros_like(turn.claimed), jnp.bool_(False)),
        situation,
        strategy,
        stays=lambda advance: advance.tries_again,
        is_costly=True,
    ).turn


def _workers_advance(turn: Turn, situation: Situation) -> jax.Array:
    """`bool[]`: on a small map always, and elsewhere if neither side has soldiers nor the enemy means to."""
    scene = situation.scene
    orders = jnp.where(scene.idle, turn.orders, scene.orders)
    produces = words.ACTION.get(orders) == ActionType.PRODUCE
    trains_heavy = produces & (words.PRODUCT.get(orders) == UnitType.HEAVY)
    enemy_heavies = situation.enemy(UnitType.HEAVY)
    is_deterrent = trains_heavy | (scene.unit_type == UnitType.RANGED) | situation.own(UnitType.HEAVY)
    is_deterrent |= enemy_heavies & (situation.hp > _WEAK_HP)
    available_workers = turn.available & situation.own(UnitType.WORKER)
    deterrents, heavies, workers = count(is_deterrent, enemy_heavies, available_workers)

    is_small = situation.width <= _WORKER_WAR_WIDTH
    dares = (deterrents == 0) & (heavies <= 1) & (situation.enemy_stock < 2)
    return rarely(~is_small & dares & (workers > 0), _is_enemy_poor, is_small, situation, one_in=8)


def _is_enemy_poor(_: jax.Array, situation: Situation) -> jax.Array:
    """Whether its stock stays below a soldier's price, even with the loads that will soon come in."""
    base = situation.nearest_to_each(situation.enemy(UnitType.BASE))
    pile = situation.nearest_to_each(situation.piles)
    near = situation.width // 2
    fetches_soon = (base.cell < 0) | (pile.cell < 0) | (base.cost + pile.cost < near)
    is_close = jnp.where(situation.loaded, base.cost < near, fetches_soon)
    return situation.enemy_stock + count(situation.enemy(UnitType.WORKER) & is_close)[0] < 2


def _try_next_enemy(
    advance: _Advance, cell: jax.Array, situation: Situation, strategy: _Strategy
) -> _Advance:
    turn, ruled_out, _ = advance
    enemies = situation.scene.enemy
    unit_type = situation.type_at(cell)
    stays_home = (unit_type == UnitType.WORKER) & ~strategy.workers_advance
    ranking = materialize(_ranking(situation, cell))
    enemy = least_key(enemies & ~ruled_out, ranking)
    (place,) = count(enemies & (ranking < enemy.key))
    tries = (enemy.cell >= 0) & (place < strategy.most_tried) & ~stays_home
    step, out_of_reach = walk(
        situation, turn, cell, jnp.where(tries, at(situation.next_cell, enemy.cell), NO_CELL)
    )

    ruled_out |= is_cell(enemies, enemy.cell) | at(out_of_reach, situation.next_cell)
    tries_again = tries & (step < 0) & (count(enemies & ~ruled_out)[0] > 0)
    # A Ranged unit that finds no way may still get a shot, so it shuffles about and edges closer.
    is_stuck = (unit_type == UnitType.RANGED) & (step < 0) & ~tries_again & strategy.has_few_enemies
    shuffles = stays_home | (is_stuck & strategy.is_stronger)
    step = jnp.where(shuffles, random_step(situation, turn, cell), step)
    turn = turn.give(situation, cell, ActionType.MOVE, step)

    first_enemy = least_key(enemies, ranking).cell
    is_closer = situation.distance(first_enemy, situation.neighbours(cell)) < situation.distance(
        first_enemy, cell
    )
    allowed = is_stuck & (first_enemy >= 0) & is_closer & turn.open_doors(situation, cell)
    turn = turn.give(
        situation, cell, ActionType.MOVE, uniform_direction(situation, CLOSING_STEP, cell, allowed)
    )
    return _Advance(turn, ruled_out & tries_again, tries_again)


def _ranking(situation: Situation, cell: jax.Array) -> jax.Array:
    """Keys that sort the enemies by their distance from the unit in `cell`, less its preferences."""
    unit_type, enemy_type, width = situation.type_at(cell), situation.scene.unit_type, situation.width
    is_duel = (unit_type == UnitType.RANGED) & (enemy_type == UnitType.RANGED) & (width >= _DUEL_WIDTH)
    is_siege = (unit_type >= UnitType.HEAVY) & (enemy_type == UnitType.BARRACKS) & (width >= _SIEGE_WIDTH)
    return situation.keys(situation.distance(cell) - is_duel * _DUEL_DISCOUNT - is_siege * width)
