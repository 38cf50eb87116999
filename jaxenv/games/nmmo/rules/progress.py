"""How far each player is with one predicate of its task.

Every predicate is worked out for every player, and its own is then chosen, so no task compiles anything.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config import predicates as p
from jaxenv.games.nmmo.config.constants import MAX_VALUE, NOBODY
from jaxenv.games.nmmo.config.numbers import NMMOParams
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.predicate_arguments import CHOICES, TARGETS
from jaxenv.games.nmmo.config.task_arrays import LISTED_PLAYERS, Term
from jaxenv.games.nmmo.config.vocabulary import Item
from jaxenv.games.nmmo.rules import inventory
from jaxenv.games.nmmo.rules.division import float_quotient
from jaxenv.games.nmmo.state import NMMOState
from jaxenv.games.nmmo.state.geometry import distance, has_bit, pick
from jaxenv.games.nmmo.state.tasks import HARVESTS
from jaxenv.kit import materialize, take

ByPredicate: TypeAlias = Mapping[type[p.Predicate], Any]

_WHOLE_OUTFIT = 5  # three pieces of armour, a weapon and its ammunition
_SEIZING = p.SeizeTile, p.SeizeCenter, p.SeizeQuadCenter
# The original reads these from a player's observation, which it keeps after that player's death.
_READ_FROM_OBSERVATION = p.CanSeeTile, p.CanSeeAgent, p.CanSeeGroup, p.InventorySpaceGE


class Tick(NamedTuple):
    """What a step has left, as all predicates read it."""

    state: NMMOState
    """The state after it, with its `deeds`."""

    events: jax.Array
    """`int32[event, player]`. How often each of LOGGED_EVENTS has happened in it."""

    materials_in_sight: jax.Array
    """`int32[player]`. It has a bit for each Material that the player sees."""


def over_subject(
    game: Options, is_teams: jax.Array, reduce: Callable[..., jax.Array], own: jax.Array
) -> jax.Array:
    """`own[player]`, but reduced over the whole team for the players whose task is their team's."""
    if game.team_size == 1:
        return own
    of_teams = reduce(own.reshape(game.num_teams, game.team_size), axis=1).astype(own.dtype)
    return jnp.where(is_teams, of_teams.repeat(game.team_size), own)


@dataclass(frozen=True)
class TermProgress:
    """One term of every player's task on one tick. Its arrays are `[player]`."""

    game: Options
    params: NMMOParams
    tick: Tick
    term: Term
    is_teams: jax.Array

    def after(self, tally: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The new tally, and the progress from 0 to 1."""
        held = self._chosen(self._held() | self._carried())
        is_kept = self._is(*_READ_FROM_OBSERVATION) & (not self.game.mended_tasks)
        gained = self._gained()
        tally = jnp.where(
            self._is(*gained), tally + self._chosen(gained), jnp.where(self._alive, held, tally * is_kept)
        )
        tally = materialize(tally)
        reached, asked = self._fraction(self._over_subject(jnp.sum, tally))
        share = float_quotient(jnp.clip(reached, 0, asked), asked)
        progress = self._chosen({**self._seizing(share), p.AllMembersWithinRange: self._gathering()}, share)
        return tally, jnp.clip(progress, 0, 1)

    # What each player adds to its subject's total.

    def _held(self) -> dict[type[p.Predicate], Any]:
        """What counts for as long as the player lives."""
        term, state = self.term, self.tick.state
        players = state.players
        assert state.tasks is not None
        apart = distance(players.row[:, None], players.col[:, None], players.row, players.col)
        sees_target = (self._targets & self._alive & (apart <= self.game.vision)).any(axis=1)
        return {
            p.CanSeeTile: has_bit(self.tick.materials_in_sight, term.choice),
            p.CanSeeAgent: sees_target,
            p.CanSeeGroup: sees_target,
            p.OccupyTile: (players.row == term.row) & (players.col == term.col),
            p.DistanceTraveled: distance(players.row, players.col, *state.tasks.spawn),
            p.AttainSkill: pick(players.level, term.choice) - 1,  # everyone starts at level 1
            p.GainExperience: pick(players.experience, term.choice),
            p.HoardGold: players.gold,
        }

    def _carried(self) -> dict[type[p.Predicate], Any]:
        """The same, for what lies in its inventory."""
        term, items = self.term, self.tick.state.items
        if items is None:
            return {}
        is_high_enough = items.level >= term.level
        is_asked_for = is_high_enough & (items.type == term.choice)
        suits_style = (items.type == Item.SPEAR + term.choice) | (items.type == Item.WHETSTONE + term.choice)
        outfit = items.equipped & is_high_enough & (inventory.is_armor(items.type) | suits_style)
        return {
            p.InventorySpaceGE: (items.type == Item.NONE).sum(axis=0) < term.amount,  # it counts who lacks it
            p.OwnItem: jnp.where(is_asked_for, items.quantity, 0).sum(axis=0),
            p.EquipItem: (is_asked_for & items.equipped).any(axis=0),
            p.FullyArmed: outfit.sum(axis=0) == _WHOLE_OUTFIT,
        }

    def _gained(self) -> dict[type[p.Predicate], Any]:
        """What this tick adds to a count, which outlasts the player."""
        term, deeds = self.term, self.tick.state.deeds
        assert deeds is not None

        def is_asked_for(name: str) -> jax.Array:
            deed = deeds[name]
            return deed.happened & (deed.type == term.choice) & (deed.level >= term.level)

        def quantity(*names: str) -> Any:
            return sum(is_asked_for(name) * deeds[name].number for name in names)

        kill = deeds["kill"]
        wants_npcs = term.choice == CHOICES["agent_type"]["npc"]
        earned = deeds["earn_gold"].gold + deeds["loot_gold"].gold
        return {
            p.CountEvent: pick(self.tick.events, term.choice),
            p.ScoreHit: is_asked_for("hit"),
            p.DefeatEntity: kill.happened & ((kill.other < 0) == wants_npcs) & (kill.level >= term.level),
            p.EarnGold: earned,
            p.SpendGold: deeds["buy"].gold,
            p.MakeProfit: earned - deeds["buy"].gold,
            p.ConsumeItem: quantity("consume"),
            p.HarvestItem: quantity(*HARVESTS),
            # For each shot, the original counts the pieces that are left.
            p.FireAmmo: is_asked_for("fire") if self.game.mended_tasks else quantity("fire"),
            p.ListItem: quantity("list"),
            p.BuyItem: quantity("buy"),
        }

    # From totals to progress.

    def _fraction(self, total: jax.Array) -> tuple[jax.Array, jax.Array]:
        """What is reached and what is asked for, as integers, so that a whole amount gives exactly 1."""
        term, state, horizon = self.term, self.tick.state, self.params.max_steps
        targets = self._targets.sum(axis=1, dtype=jnp.int32)
        living = (self._targets & self._alive).sum(axis=1, dtype=jnp.int32)
        wants_alive = term.choice == CHOICES["status"]["alive"]
        levels_to_gain = term.amount * (term.level - 1)
        radius = self.game.map_center // 2
        own_distance = distance(state.players.row, state.players.col, term.row, term.col)
        nearest = self._over_subject(jnp.min, jnp.where(self._alive, own_distance, MAX_VALUE))
        fractions: ByPredicate = {
            p.Success: (1, 1),
            p.TickGE: (state.steps, jnp.where(term.amount > 0, term.amount, horizon)),
            p.StayAlive: (living == targets, 1),
            p.AllDead: (targets - living, targets),
            p.CheckAgentStatus: (jnp.where(wants_alive, living, targets - living), targets),
            p.ProtectLeader: (state.steps * (living == targets), horizon),
            p.AttainSkill: (jnp.where(levels_to_gain > 0, total, 1), levels_to_gain),
            p.InventorySpaceGE: (total == 0, 1),
            **dict.fromkeys((p.ProgressTowardCenter, *_SEIZING), (radius - nearest, radius)),
        }
        reached = self._chosen({kind: each[0] for kind, each in fractions.items()}, total)
        asked = self._chosen({kind: each[1] for kind, each in fractions.items()}, term.amount)
        return materialize((reached, jnp.maximum(asked, 1)))

    def _seizing(self, nearness: jax.Array) -> ByPredicate:
        """`nearness` is the share of the way from the edge to the tile."""
        term, state = self.term, self.tick.state
        progress = term.progress_bonus * nearness
        if state.seizures is not None:
            holder, since = jnp.full((2, self.game.players), NOBODY)
            for index, (row, col) in enumerate(self.game.seize_places):
                is_asked_for = (term.row == row) & (term.col == col)
                holder = jnp.where(is_asked_for, state.seizures.holder[index], holder)
                since = jnp.where(is_asked_for, state.seizures.since[index], since)
            holds = self._over_subject(jnp.any, holder == np.arange(self.game.players)) & self._any_alive
            seized = term.progress_bonus + term.seize_bonus
            held = seized + (1 - seized) * float_quotient(state.steps - since, jnp.maximum(term.amount, 1))
            progress = jnp.where(holds, held, progress)
        return dict.fromkeys(_SEIZING, progress)

    def _gathering(self) -> jax.Array:
        """The mean of three scores: for the subject's extent, and for its spread along each axis."""
        if self.game.team_size == 1:
            return self._alive.astype(jnp.float32)
        players, within = self.tick.state.players, self.term.amount

        def over_living(reduce: Callable[..., jax.Array], own: jax.Array, neutral: int) -> jax.Array:
            return self._over_subject(reduce, jnp.where(self._alive, own, neutral))

        count = jnp.maximum(over_living(jnp.sum, jnp.ones_like(within), 0), 1)
        extent, scores = jnp.int32(0), jnp.float32(0)
        for place in (players.row, players.col):
            extent = jnp.maximum(
                extent, over_living(jnp.max, place, 0) - over_living(jnp.min, place, MAX_VALUE)
            )
            offset = place - over_living(jnp.sum, place, 0) / count
            deviation = jnp.sqrt(over_living(jnp.sum, offset**2, 0) / count)
            scores += within / jnp.maximum(3 * deviation, jnp.maximum(within, 1))
        side = self.game.map_center
        scores += (side - extent) / jnp.maximum(side - within, 1)
        return self._any_alive * jnp.where(extent <= within, 1, scores / 3)

    # Who is meant.

    @cached_property
    def _targets(self) -> jax.Array:
        """`bool[player, other]`: the term's `target`, or else the subject."""
        game, term = self.game, self.term
        other = np.arange(game.players, dtype=np.int32)
        team = other // game.team_size

        def by_target(of_names: Callable[[str], Any]) -> jax.Array:
            return take(np.array([*map(of_names, TARGETS), 0, 0]), term.target)[:, None]

        shift = by_target(lambda name: name.startswith("left") - name.startswith("right"))
        in_team = (team[:, None] + shift) % game.num_teams == team
        named = in_team != by_target(lambda name: name.startswith("all")).astype(bool)
        named &= (by_target(lambda name: "leader" in name) == 0) | (other % game.team_size == 0)
        listed = (other >= term.first[:, None]) & (other <= term.last[:, None])
        subject = jnp.where(self.is_teams[:, None], in_team, other[:, None] == other)
        target = term.target[:, None]
        return jnp.where(target < LISTED_PLAYERS, named, jnp.where(target == LISTED_PLAYERS, listed, subject))

    @property
    def _alive(self) -> jax.Array:
        return self.tick.state.players.alive

    @property
    def _any_alive(self) -> jax.Array:
        return self._over_subject(jnp.any, self._alive)

    def _over_subject(self, reduce: Callable[..., jax.Array], own: jax.Array) -> jax.Array:
        return over_subject(self.game, self.is_teams, reduce, own)

    def _is(self, *kinds: type[p.Predicate]) -> jax.Array:
        return take(np.array([each in kinds for each in p.PREDICATES]), self.term.predicate)

    def _chosen(self, values: ByPredicate, otherwise: Any = None) -> jax.Array:
        """For each player, the value of its own predicate, in the type of `otherwise`, or else as int32."""
        chosen = jnp.zeros_like(self.term.predicate) if otherwise is None else otherwise
        for kind, value in values.items():
            is_own = self.term.predicate == p.PREDICATES.index(kind)
            chosen = jnp.where(is_own, jnp.asarray(value).astype(chosen.dtype), chosen)
        return chosen
