"""A strong bot of our own design. It keeps no memory, so it can also advise on any position.

One or two workers gather, the rest press the enemy, and a safe lead buys a barracks. Its edge is timing: it
strikes only what will still be there, never twice at what is doomed, and steps up to an oncoming enemy at the
moment when that enemy will be caught in mid-stride.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import StateView
from jaxenv.games.microrts.bots.scene import (
    Bot,
    Scene,
    attack_target,
    count,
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

_STRIKE_TICKS = 5
_PATIENCE = 128  # about this many ticks
_BOLD_LEAD = 3  # from here on, even trades are welcome
# What a choice is worth, found by playing against the worker rush.
_PROGRESS, _CLEAN_KILL, _MISTIMED, _EXPOSED, _DEATH = 4, 24, 10, 6, 100


@dataclass(frozen=True)
class Tactician(Bot):
    def act(self, params: Any, memory: Any, key: jax.Array, view: StateView) -> tuple[jax.Array, Any]:
        return _act(table_of(view), key, Scene.of(view), view.state.size), memory


class _Turn(NamedTuple):
    cell: jax.Array  # int32[]; of the unit that is next, or -1
    orders: jax.Array  # uint32[H, W]
    unserved: jax.Array  # bool[H, W]
    free: jax.Array  # bool[H, W]
    health: jax.Array  # int32[H, W]; less the blows that are on their way
    budget: jax.Array  # int32[]
    length: jax.Array  # int32[]; of the list


@partial(jax.jit, static_argnums=0)
def _act(table: UnitTable, key: jax.Array, scene: Scene, size: jax.Array) -> jax.Array:
    strategy = materialize(plan_strategy(table, scene, size))
    damage = lookup(np.add(table.min_damage, table.max_damage) // 2, scene.unit_type)
    blows = damage * (scene.own & (words.ACTION.get(scene.orders) == ActionType.ATTACK))
    health = words.HP.get(scene.units).ravel().at[aimed_cells(scene.orders)].add(-blows, mode="clip")
    health = health.reshape(blows.shape)
    draws = jax.random.randint(key, (5,), 0, _PATIENCE, jnp.int32)
    # Against an enemy who only stands ready, waiting for a clean kill would last for ever.
    tie_breaks, bold = draws[:4] & 3, (draws[4] == 0) | (strategy.lead >= _BOLD_LEAD)

    def serve(turn: _Turn) -> _Turn:
        x, y = scene.position(turn.cell)
        unit = take(scene.units.ravel(), turn.cell)
        victim = _victim(table, scene, turn.health, unit, x, y)
        prospects = _prospects(table, scene, strategy, turn.health, turn.cell, bold)
        action, direction, product = _errand(table, scene, strategy, turn, unit, prospects, tie_breaks)
        action = jnp.where(turn.cell < 0, ActionType.WAIT, jnp.where(victim >= 0, ActionType.ATTACK, action))
        action, direction, product, victim = materialize((action, direction, product, victim))

        victim_x, victim_y = scene.position(victim)
        attacks, produces = action == ActionType.ATTACK, action == ActionType.PRODUCE
        parameter = jnp.where(attacks, attack_target(victim_x - x, victim_y - y), direction)
        order = make_order(action, jnp.where(action == ActionType.WAIT, 1, parameter), product, turn.length)
        claimed = cell_at(health.shape, x + take(DX, direction), y + take(DY, direction))
        order, claimed = materialize((order, jnp.where(produces | (action == ActionType.MOVE), claimed, -1)))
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

    budget, nothing = scene.stock - scene.committed(table), jnp.zeros_like(scene.orders)
    start = _Turn(
        first_cell(scene.idle, scene.age), nothing, scene.idle, scene.free, health, budget, jnp.int32(0)
    )
    return repeat_while(lambda turn: turn.cell >= 0, serve, start, key, scene).orders


def _victim(
    table: UnitTable, scene: Scene, health: jax.Array, unit: jax.Array, x: jax.Array, y: jax.Array
) -> jax.Array:
    """The cell to strike, or -1: fighters before buildings, and the weakest first."""
    dx, dy = scene.offsets_from(x, y)
    in_range = dx * dx + dy * dy <= lookup(table.attack_range, words.TYPE.get(unit)) ** 2
    dodges = (words.ACTION.get(scene.orders) == ActionType.MOVE) & (
        words.TICKS_LEFT.get(scene.orders) <= _STRIKE_TICKS
    )
    preference = (
        2048 * (scene.unit_type < UnitType.WORKER) + 8 * health - lookup(table.max_damage, scene.unit_type)
    )
    return first_cell(scene.enemy & in_range & ~dodges & (health > 0), preference)


def _prospects(
    table: UnitTable, scene: Scene, strategy: Strategy, health: jax.Array, cell: jax.Array, bold: jax.Array
) -> jax.Array:
    """`int32[5]`: what a step in each direction, and then standing still, is worth against enemies who chase.

    Two units that become neighbours while both are idle kill each other. One that arrives next to a busy
    enemy strikes first, and that is a clean kill.
    """
    unit, (x, y) = take(scene.units.ravel(), cell), scene.position(cell)
    running, free_at = words.ACTION.get(scene.orders), words.TICKS_LEFT.get(scene.orders)
    arrival, moving = lookup(table.move_time, words.TYPE.get(unit)), running == ActionType.MOVE
    step_x, step_y = (moving * each for each in offset_of(scene.orders))
    dx, dy = scene.offsets_from(x + AROUND_DX, y + AROUND_DY)
    gap_now, gap = abs(dx) + abs(dy), abs(dx + step_x) + abs(dy + step_y)
    stays = np.arange(5)[:, None, None] == 4
    fighter = scene.enemy & (health > 0) & (scene.unit_type >= UnitType.WORKER)
    lethal = (
        fighter
        & (scene.unit_type != UnitType.RANGED)
        & (lookup(table.max_damage, scene.unit_type) >= words.HP.get(unit))
    )

    # An enemy who is free before we arrive starts another step, and stays where it is until that ends. One
    # who is next to a building of ours strikes it again and again instead.
    acts_again, besieges = free_at < arrival, strategy.besieging
    next_step_ends = free_at + lookup(table.move_time, scene.unit_type)
    gets_away = (acts_again | moving) & (
        jnp.where(acts_again, next_step_ends, free_at) <= arrival + _STRIKE_TICKS
    )
    busy = jnp.where(
        besieges & acts_again, (arrival - free_at) % _STRIKE_TICKS != 0, ~gets_away & (free_at != arrival)
    )
    clean_kill = ~stays & fighter & busy & (jnp.where(acts_again, gap, gap_now) == 1)

    standing = (running == ActionType.WAIT) & (strategy.distances[1] > THROUGH_UNIT)
    oncoming = lethal & ~besieges & (words.CARRIED.get(scene.units) == 0) & (standing | (gap[4] < gap_now[4]))
    # These leave us two cells from an enemy who is about to be free, where only an even trade remains.
    mistimed = ~stays & oncoming & gets_away & (gap == 2 + acts_again)
    exposed = stays & oncoming & (gap == 2) & (free_at <= _STRIKE_TICKS)
    struck_leaving = ~stays & lethal & (gap[4] == 1) & (free_at + _STRIKE_TICKS < arrival)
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
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """What a unit does when it is not fighting: an action type, a direction and a product."""
    unit_type, loaded = words.TYPE.get(unit), words.CARRIED.get(unit) > 0
    x, y = scene.position(turn.cell)
    cells = cell_at(scene.units.shape, x + DX, y + DY)
    free = (cells >= 0) & take(turn.free.ravel(), cells)
    to_enemy, to_pile, to_base = (take(field.ravel(), cells) for field in strategy.distances)
    here = [take(field.ravel(), turn.cell) for field in strategy.distances]

    def best(allowed: jax.Array, cost: jax.Array) -> tuple[jax.Array, jax.Array]:
        ranked = jnp.where(allowed, 16 * cost + 4 * tie_breaks + np.arange(4, dtype=np.int32), 32 * FAR).min()
        return allowed.any(), ranked & 3

    gathers = take(strategy.gatherers.ravel(), turn.cell)
    way = jnp.where(gathers, jnp.where(loaded, to_base, to_pile), to_enemy)
    remaining = jnp.where(gathers, jnp.where(loaded, here[2], here[1]), here[0])
    # Of equal steps a gatherer takes the one that also suits the way back.
    detour = gathers * jnp.minimum(jnp.where(loaded, to_pile, to_base), 3)
    undisturbed = gathers & (here[0] > THROUGH_UNIT + 2)
    prospects = jnp.where(undisturbed, 0, prospects)
    worth = prospects[:4] + jnp.where(way < remaining, _PROGRESS, -_PROGRESS)
    can_walk, walk = best(
        free & (worth > prospects[4]), 4 * (jnp.clip(way - remaining, -6, 6) - 4 * worth) + detour
    )
    can_work, work = best(undisturbed & (cells >= 0) & (way == 0), jnp.zeros_like(way))

    is_base, is_worker = unit_type == UnitType.BASE, unit_type == UnitType.WORKER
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
    return action.astype(jnp.int32), direction, product.astype(jnp.int32)
