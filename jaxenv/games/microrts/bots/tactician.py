"""A strong bot of our own design. It keeps no memory, so it can also advise on any position.

One or two workers gather, the rest press the enemy, and a safe lead buys a barracks. Its edge is timing: it
strikes only what will still be there, never twice at what is doomed, and steps up to an oncoming enemy at the
moment when that enemy will be caught in mid-stride.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import StateView
from jaxenv.games.microrts.bots.scene import (
    Bot,
    Scene,
    attack_target,
    count,
    direction_in,
    first_cell,
    is_cell,
    table_of,
)
from jaxenv.games.microrts.bots.strategy import FAR, THROUGH_UNIT, Strategy, plan_strategy
from jaxenv.games.microrts.config.units import DX, DY, ActionType, UnitTable, UnitType, lookup
from jaxenv.games.microrts.rules.orders import make_order
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.geometry import AROUND_DX, AROUND_DY, aimed_cells, cell_at, offset_of
from jaxenv.kit import materialize, repeat_while, take

_STRIKE_TICKS = 5  # every fighter's attack time, in all three tables
_PATIENCE = 128  # it is bold on one tick in this many, whatever its lead
_BOLD_LEAD = 3  # from here on, even trades are welcome
# What a choice is worth, found by playing against the worker rush.
_PROGRESS = 4
_CLEAN_KILL = 24
_MISTIMED = 10
_EXPOSED = 6
_DEATH = 100

_STAY = 4  # after the four directions, the entry for standing still


@dataclass(frozen=True)
class Tactician(Bot):
    """Plans a Strategy for the position, and then gives its idle units their orders, oldest first."""

    def act(self, params: None, memory: None, key: jax.Array, view: StateView) -> tuple[jax.Array, None]:
        return _act(table_of(view), key, Scene.of(view), view.state.size), memory


class _Turn(NamedTuple):
    """The state of the loop over idle units."""

    cell: jax.Array  # int32[]; of the unit that is next, or -1
    orders: jax.Array  # uint32[H, W]
    unserved: jax.Array  # bool[H, W]
    free: jax.Array  # bool[H, W]
    health: jax.Array  # int32[H, W]; less the blows that are on their way
    budget: jax.Array  # int32[]
    length: jax.Array  # int32[]; of the list


class _Errand(NamedTuple):
    """What a unit does when it is not fighting. Every field is `int32[]`."""

    action: jax.Array
    direction: jax.Array
    product: jax.Array


@partial(jax.jit, static_argnums=0)
@jax.named_scope("tactician")
def _act(table: UnitTable, key: jax.Array, scene: Scene, size: jax.Array) -> jax.Array:
    strategy = plan_strategy(table, scene, size)
    damage = lookup(np.add(table.min_damage, table.max_damage) // 2, scene.unit_type)
    blows = damage * (scene.own & (words.ACTION.get(scene.orders) == ActionType.ATTACK))
    health = words.HP.get(scene.units).ravel().at[aimed_cells(scene.orders)].add(-blows, mode="clip")
    health = health.reshape(blows.shape)
    draws = jax.random.randint(key, (5,), 0, _PATIENCE, jnp.int32)
    tie_breaks = draws[:4] & 0b11  # from 0 to 3, for each direction
    # Against an enemy who only stands ready, waiting for a clean kill would last for ever.
    bold = (draws[4] == 0) | (strategy.lead >= _BOLD_LEAD)

    def serve(turn: _Turn) -> _Turn:
        x, y = scene.position(turn.cell)
        unit = take(scene.units.ravel(), turn.cell)
        victim = _victim(table, scene, turn.health, unit, x, y)
        prospects = _prospects(table, scene, strategy, turn.health, turn.cell, bold)
        action, direction, product = _errand(table, scene, strategy, turn, unit, prospects, tie_breaks)
        action = jnp.where(turn.cell < 0, ActionType.WAIT, jnp.where(victim >= 0, ActionType.ATTACK, action))
        action, direction, product, victim = materialize((action, direction, product, victim))

        victim_x, victim_y = scene.position(victim)
        attacks = action == ActionType.ATTACK
        produces = action == ActionType.PRODUCE
        parameter = jnp.where(attacks, attack_target(victim_x - x, victim_y - y), direction)
        order = make_order(action, jnp.where(action == ActionType.WAIT, 1, parameter), product, turn.length)
        claimed = cell_at(health.shape, x + take(DX, direction), y + take(DY, direction))
        claimed = jnp.where(produces | (action == ActionType.MOVE), claimed, -1)
        unserved = turn.unserved & ~is_cell(health, turn.cell)
        return _Turn(
            cell=first_cell(unserved, scene.age),
            orders=jnp.where(is_cell(health, turn.cell), order, turn.orders),
            unserved=unserved,
            free=turn.free & ~is_cell(health, claimed),
            health=turn.health - (attacks & is_cell(health, victim)) * take(damage.ravel(), turn.cell),
            budget=turn.budget - produces * lookup(table.cost, product),
            length=turn.length + 1,
        )

    start = _Turn(
        cell=first_cell(scene.idle, scene.age),
        orders=jnp.zeros_like(scene.orders),
        unserved=scene.idle,
        free=scene.free,
        health=health,
        budget=scene.stock - scene.committed(table),
        length=jnp.int32(0),
    )
    return repeat_while(lambda turn: turn.cell >= 0, serve, start, key, scene).orders


def _victim(
    table: UnitTable, scene: Scene, health: jax.Array, unit: jax.Array, x: jax.Array, y: jax.Array
) -> jax.Array:
    """The cell to strike, or -1: fighters before buildings, and the weakest first."""
    dx, dy = scene.offsets_from(x, y)
    in_range = dx * dx + dy * dy <= lookup(table.attack_range, words.TYPE.get(unit)) ** 2
    moving = words.ACTION.get(scene.orders) == ActionType.MOVE
    dodges = moving & (words.TICKS_LEFT.get(scene.orders) <= _STRIKE_TICKS)
    is_building = scene.unit_type < UnitType.WORKER
    preference = 2048 * is_building + 8 * health - lookup(table.max_damage, scene.unit_type)
    return first_cell(scene.enemy & in_range & ~dodges & (health > 0), preference)


def _prospects(
    table: UnitTable, scene: Scene, strategy: Strategy, health: jax.Array, cell: jax.Array, bold: jax.Array
) -> jax.Array:
    """`int32[5]`: what a step in each direction, and then standing still, is worth against enemies who chase.

    Two units that become neighbours while both are idle kill each other. One that arrives next to a busy
    enemy strikes first, and that is a clean kill.
    """
    unit = take(scene.units.ravel(), cell)
    x, y = scene.position(cell)
    running = words.ACTION.get(scene.orders)
    free_at = words.TICKS_LEFT.get(scene.orders)
    arrival = lookup(table.move_time, words.TYPE.get(unit))
    moving = running == ActionType.MOVE
    step_x, step_y = (moving * each for each in offset_of(scene.orders))
    dx, dy = scene.offsets_from(x + AROUND_DX, y + AROUND_DY)
    gap_now = abs(dx) + abs(dy)
    gap = abs(dx + step_x) + abs(dy + step_y)  # once the enemy's step has ended
    stays = np.arange(_STAY + 1)[:, None, None] == _STAY
    fighter = scene.enemy & (health > 0) & (scene.unit_type >= UnitType.WORKER)
    kills_at_once = lookup(table.max_damage, scene.unit_type) >= words.HP.get(unit)
    lethal = fighter & (scene.unit_type != UnitType.RANGED) & kills_at_once

    # An enemy who is free before we arrive starts another step, and stays where it is until that ends. One
    # who is next to a building of ours strikes it again and again instead.
    acts_again = free_at < arrival
    besieges = strategy.besieging
    next_step_ends = free_at + lookup(table.move_time, scene.unit_type)
    leaves_at = jnp.where(acts_again, next_step_ends, free_at)
    gets_away = (acts_again | moving) & (leaves_at <= arrival + _STRIKE_TICKS)
    in_mid_blow = (arrival - free_at) % _STRIKE_TICKS != 0
    held_up = ~gets_away & (free_at != arrival)
    busy = jnp.where(besieges & acts_again, in_mid_blow, held_up)
    clean_kill = ~stays & fighter & busy & (jnp.where(acts_again, gap, gap_now) == 1)

    standing = (running == ActionType.WAIT) & (strategy.distances[1] > THROUGH_UNIT)
    unloaded = words.CARRIED.get(scene.units) == 0
    approaches = gap[_STAY] < gap_now[_STAY]
    oncoming = lethal & ~besieges & unloaded & (standing | approaches)
    # These leave us two cells from an enemy who is about to be free, where only an even trade remains.
    mistimed = ~stays & oncoming & gets_away & (gap == 2 + acts_again)
    exposed = stays & oncoming & (gap == 2) & (free_at <= _STRIKE_TICKS)
    struck_leaving = ~stays & lethal & (gap[_STAY] == 1) & (free_at + _STRIKE_TICKS < arrival)
    kills, mistimings, exposures, deaths = (
        each > 0 for each in count(clean_kill, mistimed, exposed, struck_leaving)
    )
    return _CLEAN_KILL * kills - ~bold * (_MISTIMED * mistimings + _EXPOSED * exposures) - _DEATH * deaths


def _errand(
    table: UnitTable,
    scene: Scene,
    strategy: Strategy,
    turn: _Turn,
    unit: jax.Array,
    prospects: jax.Array,
    tie_breaks: jax.Array,
) -> _Errand:
    """The unit produces if it should, or else gathers, or else walks, or else waits."""
    unit_type = words.TYPE.get(unit)
    loaded = words.CARRIED.get(unit) > 0
    x, y = scene.position(turn.cell)
    cells = cell_at(scene.units.shape, x + DX, y + DY)
    free = (cells >= 0) & take(turn.free.ravel(), cells)
    to_enemy, to_pile, to_base = (take(field.ravel(), cells) for field in strategy.distances)
    enemy_gap, pile_gap, base_gap = (take(field.ravel(), turn.cell) for field in strategy.distances)

    def best(allowed: jax.Array, cost: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Whether any direction is allowed, and the cheapest of those, with ties broken at random."""
        ranked = jnp.where(allowed, 16 * cost + 4 * tie_breaks + np.arange(4, dtype=np.int32), 32 * FAR).min()
        return allowed.any(), direction_in(ranked)

    gathers = take(strategy.gatherers.ravel(), turn.cell)
    way = jnp.where(gathers, jnp.where(loaded, to_base, to_pile), to_enemy)
    remaining = jnp.where(gathers, jnp.where(loaded, base_gap, pile_gap), enemy_gap)
    # Of equal steps a gatherer takes the one that also suits the way back.
    detour = gathers * jnp.minimum(jnp.where(loaded, to_pile, to_base), 3)
    undisturbed = gathers & (enemy_gap > THROUGH_UNIT + 2)
    prospects = jnp.where(undisturbed, 0, prospects)
    worth = prospects[:_STAY] + jnp.where(way < remaining, _PROGRESS, -_PROGRESS)
    walk_cost = 4 * (jnp.clip(way - remaining, -6, 6) - 4 * worth) + detour
    can_walk, walk = best(free & (worth > prospects[_STAY]), walk_cost)
    can_work, work = best(undisturbed & (cells >= 0) & (way == 0), jnp.zeros_like(way))

    is_base = unit_type == UnitType.BASE
    is_worker = unit_type == UnitType.WORKER
    product = jnp.where(is_base, UnitType.WORKER, jnp.where(is_worker, strategy.building, strategy.soldier))
    wanted = jnp.where(
        is_worker,
        turn.cell == strategy.builder,
        jnp.where(is_base, strategy.wants_worker, unit_type == UnitType.BARRACKS),
    )
    # A barracks stays clear of the gatherers' way, and a base goes near the piles.
    site_cost = jnp.where(product == UnitType.BASE, to_pile, -jnp.minimum(to_pile + to_base, 6))
    door_cost = jnp.where(is_base & strategy.needs_gatherer, to_pile, to_enemy)
    clear = ~is_worker | (product == UnitType.BASE) | (to_pile > 2)
    can_place, place = best(free & clear, jnp.where(is_worker, site_cost + 6, door_cost))
    produces = wanted & can_place & (lookup(table.cost, product) <= turn.budget)

    walks = (unit_type >= UnitType.WORKER) & can_walk
    working = jnp.where(loaded, ActionType.RETURN, ActionType.HARVEST)
    action = jnp.where(produces, ActionType.PRODUCE, jnp.where(can_work, working, walks * ActionType.MOVE))
    direction = jnp.where(produces, place, jnp.where(can_work, work, walk))
    return _Errand(action.astype(jnp.int32), direction, product.astype(jnp.int32))
