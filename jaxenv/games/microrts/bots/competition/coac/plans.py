"""CoacAI's plans, and what it remembers."""

from enum import IntEnum
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxenv.games.microrts.bots.competition.situation import Situation, at
from jaxenv.games.microrts.bots.scene import is_cell
from jaxenv.games.microrts.config.units import UnitType

UNRANKED = -1


class Task(IntEnum):
    """What a plan tells its unit to do. The comments name the cell at which it aims."""

    NONE = -1
    STAND = 0
    STRIKE = 1  # an enemy's
    CHASE = 2  # an enemy's
    FLEE = 3  # the neighbour to step to
    RALLY = 4  # the group's centre
    GATHER = 5  # a pile's, if there is one
    BUILD = 6  # the site of a barracks
    TRAIN = 7  # the neighbour in which the new unit appears


class Plans(NamedTuple):
    """Each field is `int32[H, W]`, with a unit's value in its cell, and -1 for none."""

    task: jax.Array
    """A Task."""

    target: jax.Array
    """The age of the enemy or the pile at which the plan aims, or a builder's site."""

    home: jax.Array
    """The cell of the base for which a worker gathers."""

    rank: jax.Array
    """The lower goes first. A unit keeps its rank for as long as it always has a plan."""


class Outlook(NamedTuple):
    """What CoacAI has concluded about the game. The flags are `bool[]`, and stay set."""

    on_standard_map: jax.Array
    """The game began as basesWorkers16x16 does, for which the bot has a rule of its own."""

    is_all_in: jax.Array
    """There was a tick with no stock and no pile."""

    is_walled_in: jax.Array
    """There was a tick on which a base was enclosed."""

    enclosed: jax.Array
    """`bool[H, W]`. On a narrow map, the cells that walls and piles now part from every enemy."""


class Briefing(NamedTuple):
    """One tick's plans, while they are being given."""

    plans: Plans

    aim: jax.Array
    """`int32[H, W]`. The cell at which each new plan aims."""

    budget: jax.Array
    """`int32[]`. The stock, less what the new plans cost. Running productions are not taken off."""

    next_rank: jax.Array
    """`int32[]`. For the next worker who needs one."""

    idle_units: jax.Array
    """`int32[]`. No more ranks than this are given on the tick."""

    def give(self, situation: Situation, cell: jax.Array, task: ArrayLike, aim: jax.Array) -> Self:
        """With a new plan for the unit in `cell`, or unchanged for NO_CELL."""
        plans = self.plans
        here = is_cell(plans.task, cell)
        aimed_unit = jnp.where(aim >= 0, at(situation.scene.age, aim), -1)
        target = jnp.where(task == Task.BUILD, aim, aimed_unit)
        # Buildings queue behind this tick's workers and soldiers behind both, whichever are planned first.
        unit_type = situation.type_at(cell)
        stage = jnp.where(unit_type == UnitType.WORKER, 0, jnp.where(unit_type < UnitType.WORKER, 1, 2))
        rank = self.next_rank + stage * self.idle_units
        needs_rank = (cell >= 0) & (at(plans.rank, cell) == UNRANKED)
        plans = plans._replace(
            task=jnp.where(here, task, plans.task),
            target=jnp.where(here, target, plans.target),
            rank=jnp.where(here & needs_rank, rank, plans.rank),
        )
        aims = jnp.where(here, aim, self.aim)
        return self._replace(plans=plans, aim=aims, next_rank=self.next_rank + needs_rank)

    def with_home(self, cell: jax.Array, home: ArrayLike) -> Self:
        """With another home for the worker in `cell`."""
        homes = jnp.where(is_cell(self.aim, cell), home, self.plans.home)
        return self._replace(plans=self.plans._replace(home=homes))

    @property
    def rank_after_tick(self) -> jax.Array:
        """One that is greater than all that have been given."""
        return self.next_rank + 2 * self.idle_units
