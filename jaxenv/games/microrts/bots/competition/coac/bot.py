"""CoacAI's tick, and the upkeep of its memory."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.games.microrts.bots.competition.base import CompetitionBot, Decision, carried_along, own_ages
from jaxenv.games.microrts.bots.competition.coac import economy
from jaxenv.games.microrts.bots.competition.coac.fighting import live_enemies, plan_mobile_units
from jaxenv.games.microrts.bots.competition.coac.orders import make_orders
from jaxenv.games.microrts.bots.competition.coac.plans import UNRANKED, Briefing, Outlook, Plans, Task
from jaxenv.games.microrts.bots.competition.paths import flooded
from jaxenv.games.microrts.bots.competition.situation import NO_CELL, TABLE, Situation, at
from jaxenv.games.microrts.bots.scene import count
from jaxenv.games.microrts.config.units import UnitType, lookup
from jaxenv.games.microrts.levels.built_in import bases_workers
from jaxenv.games.microrts.state import words
from jaxenv.kit import rarely

_NARROW_WIDTH = 9  # on wider maps no base counts as enclosed


class CoacMemory(NamedTuple):
    """What CoacAI keeps from the last tick on which it thought."""

    plans: Plans
    """In the cells where the units then stood."""

    ages: jax.Array
    """`int32[H, W]`. Which own unit stood in each."""

    outlook: Outlook

    next_rank: jax.Array
    """`int32[]`. The first that has not been given."""

    thought_at: jax.Array
    """`int32[]`. That tick, or -1."""

    removals: jax.Array
    """`int32[]`. How many units and piles were gone by then, or -1."""


class _Review(NamedTuple):
    """The part of the memory that a removal can outdate."""

    plans: Plans
    outlook: Outlook


@dataclass(frozen=True)
class CoacAI(CompetitionBot):
    """Two gatherers for each base, one barracks, and Heavy and Ranged units that keep together."""

    def init(self, key: jax.Array) -> CoacMemory:
        nobody = jnp.full(self.shape, -1, jnp.int32)
        never = jnp.bool_(False)
        outlook = Outlook(never, never, never, enclosed=jnp.zeros(self.shape, bool))
        plans = Plans(*[nobody] * len(Plans._fields))
        return CoacMemory(plans, nobody, outlook, jnp.int32(0), jnp.int32(-1), jnp.int32(-1))

    def has_work(self, memory: CoacMemory, situation: Situation) -> jax.Array:
        has_news = (_removals(situation) != memory.removals) | (
            _is_ruined(situation) & ~memory.outlook.is_all_in
        )
        return has_news | (situation.census.standing > 0) | economy.may_train(situation)

    def think(self, memory: CoacMemory, situation: Situation) -> Decision:
        scene = situation.scene
        plans, outlook = _recall(memory, situation)
        (idle_units,) = count(scene.idle)
        no_aims = jnp.full(self.shape, NO_CELL, jnp.int32)
        briefing = Briefing(plans, no_aims, scene.stock, memory.next_rank, idle_units)

        damage_due = situation.damage_due()
        briefing = economy.appoint_builders(briefing, situation, outlook, live_enemies(situation, damage_due))
        briefing = economy.appoint_gatherers(briefing, situation, outlook)
        briefing = plan_mobile_units(briefing, situation, outlook, damage_due)
        briefing = economy.train(briefing, situation, outlook)

        plans = briefing.plans
        lacks_pile = (plans.task == Task.GATHER) & ~situation.loaded & (plans.target < 0)
        task = jnp.where(lacks_pile, Task.NONE, plans.task)
        plans = plans._replace(task=task, rank=jnp.where(task == Task.NONE, UNRANKED, plans.rank))
        soldier = economy.soldier_to_train(situation, outlook)
        orders = make_orders(briefing._replace(plans=plans), situation, soldier)
        ranks_given = briefing.rank_after_tick
        memory = CoacMemory(plans, own_ages(scene), outlook, ranks_given, scene.time, _removals(situation))
        return Decision(orders, memory)


def _removals(situation: Situation) -> jax.Array:
    return situation.births - situation.census.units


def _is_ruined(situation: Situation) -> jax.Array:
    return (situation.scene.stock == 0) & (situation.census.piles == 0)


def _recall(memory: CoacMemory, situation: Situation) -> _Review:
    """The memory as of this tick. Idle units and buildings have no task yet, but still their rank."""
    scene = situation.scene
    plans = Plans(*carried_along(scene, memory.ages, jnp.stack(memory.plans)))
    # A building loses its rank on any tick without a plan, such as one on which the bot did not think.
    has_lapsed = ~situation.mobile & (memory.thought_at != scene.time - 1)
    plans = plans._replace(
        task=jnp.where(scene.idle | ~situation.mobile, Task.NONE, plans.task),
        rank=jnp.where(has_lapsed, UNRANKED, plans.rank),
    )
    review = _Review(
        plans, memory.outlook._replace(is_all_in=memory.outlook.is_all_in | _is_ruined(situation))
    )

    (lost_sites,) = count((plans.task == Task.BUILD) & (situation.reserved.ravel()[plans.target] == 0))
    is_due = (_removals(situation) != memory.removals) | (lost_sites > 0)
    return rarely(is_due, _reviewed, review, situation, memory.thought_at < 0, one_in=8)


def _reviewed(review: _Review, situation: Situation, is_first_tick: jax.Array) -> _Review:
    """Without the plans and homes whose object is gone, and with the bases that are now enclosed."""
    plans, outlook = review
    scene = situation.scene
    present = jnp.where(scene.unit_type >= 0, scene.age, -1)
    hunts = (plans.task == Task.STRIKE) | (plans.task == Task.CHASE)
    fetches = (plans.task == Task.GATHER) & ~situation.loaded
    lost_target = (hunts | fetches) & ~jnp.isin(plans.target, present, method="binary_search")
    lost_site = (plans.task == Task.BUILD) & at(scene.unit_type >= 0, plans.target)
    bases = situation.own(UnitType.BASE)
    plans = plans._replace(
        task=jnp.where(lost_target | lost_site, Task.NONE, plans.task),
        home=jnp.where(at(bases, plans.home), plans.home, NO_CELL),
    )

    # Units never leave the region that walls and piles enclose, so only a removal changes this.
    is_narrow = situation.width <= _NARROW_WIDTH
    passable = (words.WALL.get(scene.units) == 0) & ~situation.piles
    enclosed = is_narrow & ~flooded(situation, scene.enemy & is_narrow, passable)
    outlook = outlook._replace(
        on_standard_map=jnp.where(is_first_tick, _is_standard_start(situation), outlook.on_standard_map),
        is_walled_in=outlook.is_walled_in | (count(bases & enclosed)[0] > 0),
        enclosed=enclosed,
    )
    return _Review(plans, outlook)


def _is_standard_start(situation: Situation) -> jax.Array:
    """Whether the stocks and the units are those of basesWorkers16x16, whatever the size and walls."""
    scene = situation.scene
    level = bases_workers("basesWorkers16x16")
    height, width = level.units.shape
    if scene.units.shape[0] < height or scene.units.shape[1] < width:
        return jnp.bool_(False)
    is_unit = level.unit_type >= 0
    units = words.HP.replace(level.units, lookup(TABLE.hp, jnp.asarray(level.unit_type)))
    is_same = (scene.units[:height, :width] == units) & (scene.age[:height, :width] == level.age)
    has_same_units = (count(is_unit & is_same)[0] == is_unit.sum()) & (
        situation.census.units == is_unit.sum()
    )
    return has_same_units & (scene.stock == level.stock[0]) & (situation.enemy_stock == level.stock[1])
