"""Mayari's first phase: units strike, lie in wait, or close in on an enemy who can shoot them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.games.microrts.bots.competition.base import WAIT_TICKS
from jaxenv.games.microrts.bots.competition.loops import for_each_unit
from jaxenv.games.microrts.bots.competition.mayari.turn import Turn, most_enemies_tried, walk
from jaxenv.games.microrts.bots.competition.paths import flooded
from jaxenv.games.microrts.bots.competition.situation import (
    NO_CELL,
    TABLE,
    Situation,
    at,
    damage_of,
    least_key,
    range_of,
)
from jaxenv.games.microrts.bots.scene import NOWHERE, attack_target, count, is_cell
from jaxenv.games.microrts.config.units import ActionType, UnitType, lookup
from jaxenv.kit import materialize, rarely

_NOTICED_WITHIN = 6  # enemies who are farther off in a straight line come last
_ACTS_WITHIN = 5  # steps, from an enemy who is about to move into a Ranged unit's range
_NONE_TRIED = -NOWHERE


class _Combat(NamedTuple):
    """The state of the loop over available units."""

    turn: Turn
    damage_due: jax.Array  # int32[H, W]
    last_tried: jax.Array  # int32[]; the key of the enemy to whom the unit could not walk, or _NONE_TRIED


def fight_at_close_range(turn: Turn, situation: Situation) -> Turn:
    """Each mobile unit goes down its ranking of the enemies, until one gives it something to do."""
    enemies = situation.scene.enemy
    near_enemy = flooded(situation, enemies, jnp.ones_like(enemies), most_steps=_ACTS_WITHIN)
    units = turn.available & situation.mobile & near_enemy
    return rarely(count(units)[0] > 0, _fight, turn, situation, units, one_in=2, accelerator_one_in=1)


def _fight(turn: Turn, situation: Situation, units: jax.Array) -> Turn:
    first = _Combat(turn, situation.damage_due(), jnp.int32(_NONE_TRIED))
    return for_each_unit(
        units,
        situation.scene.age,
        _try_next_enemy,
        first,
        situation,
        most_enemies_tried(situation),
        stays=lambda combat: combat.last_tried != _NONE_TRIED,
        is_costly=True,
    ).turn


def _try_next_enemy(combat: _Combat, cell: jax.Array, situation: Situation, most_tried: jax.Array) -> _Combat:
    turn, damage_due, last_tried = combat
    scene = situation.scene
    unit_type = situation.type_at(cell)
    is_sure_hit = situation.within(range_of(unit_type), cell) & ~situation.will_dodge
    comes_into_range = situation.within(range_of(unit_type), cell, situation.next_cell)
    threatens = situation.within(range_of(scene.unit_type), cell)
    points = (
        1000 * is_sure_hit
        + 100 * (damage_of(unit_type) > situation.hp)
        + 10 * damage_of(scene.unit_type)
        + 10 * ((unit_type == UnitType.RANGED) & (scene.unit_type == UnitType.WORKER))
        + threatens
    )
    matters = (damage_due < situation.hp) & situation.within(_NOTICED_WITHIN, cell)
    ranking = materialize(situation.keys(-points * matters))
    offers_action = scene.enemy & (is_sure_hit | comes_into_range | threatens)
    enemy = least_key(offers_action & (ranking > last_tried), ranking)
    (place,) = count(scene.enemy & (ranking < enemy.key))
    target = jnp.where((cell >= 0) & (place < most_tried), enemy.cell, NO_CELL)

    attacks = at(is_sure_hit, target)
    waits = ~attacks & at(comes_into_range, target)
    goal = jnp.where(attacks | waits, NO_CELL, target)
    step = walk(situation, turn, cell, goal).direction
    action = jnp.where(attacks, ActionType.ATTACK, jnp.where(waits, ActionType.WAIT, ActionType.MOVE))
    parameter = jnp.where(attacks, attack_target(*situation.offset(cell, target)), step)
    turn = turn.give(situation, cell, action, jnp.where(waits, WAIT_TICKS, parameter))
    # As in the original, a blow counts with the attacker's full hit points, and not with its damage.
    damage_due += (attacks & is_cell(damage_due, target)) * lookup(TABLE.hp, unit_type)
    return _Combat(turn, damage_due, jnp.where((goal >= 0) & (step < 0), enemy.key, _NONE_TRIED))
