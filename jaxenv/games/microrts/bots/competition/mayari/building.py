"""Mayari's second and third phases: a barracks for each base, and a new base if none is left."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.microrts.bots.competition.loops import for_each_unit
from jaxenv.games.microrts.bots.competition.mayari.turn import USUAL_TIES, Turn, is_cut_off, walk
from jaxenv.games.microrts.bots.competition.situation import (
    NO_CELL,
    NO_DIRECTION,
    TABLE,
    Best,
    Situation,
    at,
    best_direction,
)
from jaxenv.games.microrts.bots.scene import NOWHERE, count, is_cell
from jaxenv.games.microrts.config.units import ActionType, UnitType
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.geometry import at_destinations
from jaxenv.kit import rarely, repeat_while, take, trees

_BUDGET_FOR_BARRACKS = 6
_SITES_TRIED = 2
_SAFE_DISTANCE = 32  # from which an enemy is no danger to a site
# The sites round a base, in the order that breaks ties.
_SITE_DX = np.array([-1, 0, 0, 1, -2, -1, -1, 0, 0, 1, 1, 2], np.int32)
_SITE_DY = np.array([0, 1, -1, 0, 0, 1, -1, 2, -2, 1, -1, 0], np.int32)


class _Bases(NamedTuple):
    """What is known of the bases once each has been looked at."""

    cut_off: jax.Array  # bool[H, W]
    spacing: jax.Array  # int32[H, W]; half of each one's distance to a barracks, or 0 if there is none
    need_barracks: jax.Array  # bool[]; some base has none near it


class _Sites(NamedTuple):
    """Places for a barracks. Each field is `int32[site]`."""

    cost: jax.Array  # NOWHERE if the place is ruled out
    cell: jax.Array
    builder: jax.Array


class _Attempts(NamedTuple):
    turn: Turn
    made: jax.Array  # int32[]; _SITES_TRIED once one has succeeded


def build_barracks(turn: Turn, situation: Situation) -> Turn:
    """The best site's builder starts there, or walks there. Nothing is remembered, so the site can change."""
    barracks, sites, workers = count(
        situation.own(UnitType.BARRACKS), _builders_at_work(situation), _available_workers(turn, situation)
    )
    wanted = (
        (turn.budget >= _BUDGET_FOR_BARRACKS) & (workers > 0) & (barracks + sites < situation.census.bases)
    )
    return rarely(wanted, _build_barracks, turn, situation)


def build_base(turn: Turn, situation: Situation) -> Turn:
    """Without a base, the worker who is nearest to a pile starts one where it stands."""

    def build(turn: Turn, situation: Situation) -> Turn:
        from_pile = situation.nearest_to_each(situation.piles).cost
        worker = situation.best(_available_workers(turn, situation), from_pile).cell
        direction = best_direction(turn.open_doors(situation, worker), USUAL_TIES)
        return turn.give(situation, worker, ActionType.PRODUCE, direction, UnitType.BASE)

    census = situation.census
    wanted = (census.bases == 0) & (census.piles > 0) & (turn.budget >= TABLE.cost[UnitType.BASE])
    return rarely(wanted, build, turn, situation)


def _available_workers(turn: Turn, situation: Situation) -> jax.Array:
    return turn.available & situation.own(UnitType.WORKER)


def _builders_at_work(situation: Situation) -> jax.Array:
    orders = situation.scene.orders
    produces = words.ACTION.get(orders) == ActionType.PRODUCE
    return situation.scene.own & produces & (words.PRODUCT.get(orders) == UnitType.BARRACKS)


def _build_barracks(turn: Turn, situation: Situation) -> Turn:
    scene = situation.scene
    own_bases = situation.own(UnitType.BASE)
    sites_in_progress = at_destinations(scene.orders * _builders_at_work(situation), 1) > 0
    nothing = _Bases(jnp.zeros_like(own_bases), jnp.zeros_like(scene.age), jnp.bool_(False))
    bases = for_each_unit(own_bases, scene.age, _look_at_base, nothing, situation, turn, sites_in_progress)
    no_sites = _Sites(*(jnp.full(_SITES_TRIED, value, jnp.int32) for value in (NOWHERE, NO_CELL, NO_CELL)))
    needy = own_bases & bases.need_barracks  # if one base is in need, the sites round all of them compete
    sites = for_each_unit(needy, scene.age, _keep_best_sites, no_sites, situation, turn, bases)

    def attempt(so_far: _Attempts) -> _Attempts:
        turn, made = so_far
        cost, site, builder = (take(field, made) for field in sites)
        builder = jnp.where((made < _SITES_TRIED) & (cost < NOWHERE), builder, NO_CELL)
        is_there = situation.distance(builder, site) == 1
        into_site = jnp.where(
            at(turn.open(situation), site), situation.direction(builder, site), NO_DIRECTION
        )
        direction = jnp.where(is_there, into_site, walk(situation, turn, builder, site).direction)
        action = jnp.where(is_there, ActionType.PRODUCE, ActionType.MOVE)
        turn = turn.give(situation, builder, action, direction, UnitType.BARRACKS)
        return _Attempts(turn, jnp.where((builder >= 0) & (direction < 0), made + 1, _SITES_TRIED))

    first = _Attempts(turn, jnp.int32(0))
    return repeat_while(lambda so_far: so_far.made < _SITES_TRIED, attempt, first, situation).turn


def _look_at_base(
    bases: _Bases, base: jax.Array, situation: Situation, turn: Turn, sites_in_progress: jax.Array
) -> _Bases:
    distance = situation.distance(base)
    to_site = jnp.where(sites_in_progress, distance, NOWHERE).min()
    to_barracks = jnp.where(situation.own(UnitType.BARRACKS), distance, NOWHERE).min()
    near = situation.width // 4
    to_either = jnp.minimum(to_site, to_barracks)
    here = is_cell(distance, base)
    return _Bases(
        cut_off=bases.cut_off | (here & is_cut_off(situation, turn, base)),
        spacing=jnp.where(here & (to_either < NOWHERE), to_either // 2, bases.spacing),
        need_barracks=bases.need_barracks | ((to_site > near) & (to_barracks >= near)),
    )


def _keep_best_sites(
    best: _Sites, base: jax.Array, situation: Situation, turn: Turn, bases: _Bases
) -> _Sites:
    """The best of those so far and those round this base. A cell near two bases counts twice."""
    scene = situation.scene
    cells = situation.shifted(base, _SITE_DX, _SITE_DY)
    is_building = (scene.unit_type == UnitType.BASE) | (scene.unit_type == UnitType.BARRACKS)
    is_possible = at(~is_building & (words.WALL.get(scene.units) == 0), cells)

    distance = situation.distance(cells)  # [site, H, W]
    obstacles = situation.piles | (scene.unit_type == UnitType.BASE)
    beside_site, near_site = count(obstacles & (distance == 1), obstacles & (distance == 2))
    builder = _fittest_builder(situation, turn, cells)
    home = situation.nearest(situation.own(UnitType.BASE), cells).cell
    cost = 4 * beside_site + jnp.where(
        at(bases.cut_off, home), near_site, builder.cost - at(bases.spacing, home)
    )

    new = _Sites(jnp.where(is_possible, cost, NOWHERE), cells, builder.cell)
    both = jax.tree.map(lambda *fields: jnp.concatenate(fields), best, new)
    return trees.index(both, jnp.argsort(both.cost, stable=True)[:_SITES_TRIED])


def _fittest_builder(situation: Situation, turn: Turn, sites: jax.Array) -> Best:
    """For each site the worker with the least sum of travel and danger."""
    enemy = situation.nearest(situation.scene.enemy, sites)
    danger = 2 * _SAFE_DISTANCE // jnp.maximum(enemy.cost, 1)
    worker_dx, worker_dy = situation.offset(sites)  # [site, H, W]
    enemy_dx, enemy_dy = (each[:, None, None] for each in situation.offset(sites, enemy.cell))
    lies_between = (worker_dx * enemy_dx <= 0) & (worker_dy * enemy_dy <= 0)
    is_in_danger = (enemy.cost < _SAFE_DISTANCE)[:, None, None]
    danger = is_in_danger * (danger[:, None, None] - 3 * lies_between)
    return situation.best(_available_workers(turn, situation), situation.distance(sites) // 2 + danger)
