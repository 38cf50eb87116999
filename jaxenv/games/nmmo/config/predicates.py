"""The predicates of nmmo 2.1.2, with their names and arguments.

A predicate is about its *subject*: the player, or its team if the task rewards the team. Amounts are summed
over the subject, and what is held or seen counts only for its living members. Progress is the share of the
amount that has been reached, or else 0 or 1.
"""

import dataclasses
from dataclasses import dataclass
from typing import ClassVar

from jaxenv.games.nmmo.config.goals import Goal
from jaxenv.games.nmmo.config.predicate_arguments import Choice, Target, checked_argument
from jaxenv.games.nmmo.config.vocabulary import System


@dataclass(frozen=True)
class Predicate(Goal):
    """The base of all predicates. It checks their arguments by name."""

    needs: ClassVar[System | None] = None
    """The system without which it makes no progress."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is not field.default:
                object.__setattr__(self, field.name, checked_argument(field.name, value))

    def __str__(self) -> str:
        given = (
            field.name for field in dataclasses.fields(self) if getattr(self, field.name) != field.default
        )
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in given)})"


# Time and life.


@dataclass(frozen=True)
class Success(Predicate):
    """It always holds."""


@dataclass(frozen=True)
class TickGE(Predicate):
    """The episode has lasted so many ticks, or by default `max_steps`."""

    num_tick: int | None = None


@dataclass(frozen=True)
class StayAlive(Predicate):
    """All of the subject are alive, or with a `target`, all of those."""

    target: Target | None = None


@dataclass(frozen=True)
class AllDead(Predicate):
    """The share of the `target` that has died."""

    target: Target


@dataclass(frozen=True)
class CheckAgentStatus(Predicate):
    """The share of the `target` that is "alive", or that is "dead"."""

    target: Target
    status: Choice


@dataclass(frozen=True)
class ProtectLeader(Predicate):
    """The share of the episode that has passed, for as long as `target_protect` lives."""

    target_protect: Target
    target_destroy: Target | None = None  # it only informs, as in the original


# Places and sight.


@dataclass(frozen=True)
class CanSeeTile(Predicate):
    """A tile of that Material is in sight."""

    tile_type: Choice


@dataclass(frozen=True)
class CanSeeAgent(Predicate):
    """The `target` is in sight."""

    target: Target


@dataclass(frozen=True)
class CanSeeGroup(Predicate):
    """One of the `target` is in sight."""

    target: Target


@dataclass(frozen=True)
class OccupyTile(Predicate):
    """A member stands on that tile."""

    row: int
    col: int


@dataclass(frozen=True)
class DistanceTraveled(Predicate):
    """The members are so many tiles from their spawn places."""

    dist: int


@dataclass(frozen=True)
class ProgressTowardCenter(Predicate):
    """The nearest member's share of the way from the edge to the centre."""


@dataclass(frozen=True)
class AllMembersWithinRange(Predicate):
    """No two members are more than `dist` apart. Until then, progress grows as they gather."""

    dist: int


@dataclass(frozen=True)
class SeizeTile(Predicate):
    """The subject holds one of the game's `seize_targets` for so many ticks.

    Coming nearer is worth up to `progress_bonus`, seizing it `seize_bonus`, and holding it the rest.
    """

    row: int
    col: int
    num_ticks: int
    progress_bonus: float = 0.4
    seize_bonus: float = 0.3


@dataclass(frozen=True)
class SeizeCenter(Predicate):
    """`SeizeTile` for the centre."""

    num_ticks: int
    progress_bonus: float = 0.3


@dataclass(frozen=True)
class SeizeQuadCenter(Predicate):
    """`SeizeTile` for the middle of the "first", "second", "third" or "fourth" quadrant."""

    num_ticks: int
    quadrant: Choice
    progress_bonus: float = 0.3


# Skills and events.


@dataclass(frozen=True)
class AttainSkill(Predicate):
    """As many levels have been gained as bring `num_agent` members to that `level`."""

    skill: Choice
    level: int
    num_agent: int = 1
    needs = "progression"


@dataclass(frozen=True)
class GainExperience(Predicate):
    """The experience in a skill is `experience` times `num_agent`."""

    skill: Choice
    experience: int
    num_agent: int = 1
    needs = "progression"


@dataclass(frozen=True)
class CountEvent(Predicate):
    """One of `LOGGED_EVENTS` has happened `N` times."""

    event: Choice
    N: int


@dataclass(frozen=True)
class ScoreHit(Predicate):
    """`N` attacks in that style have landed."""

    combat_style: Choice
    N: int
    needs = "combat"


@dataclass(frozen=True)
class DefeatEntity(Predicate):
    """So many of the type "player" or "npc" have been killed, each with at least that level in a style."""

    agent_type: Choice
    level: int
    num_agent: int = 1
    needs = "combat"


# Gold.


@dataclass(frozen=True)
class GoldPredicate(Predicate):
    """The base of the predicates about an amount of gold."""

    amount: int
    needs = "exchange"


class HoardGold(GoldPredicate):
    """So much gold is held."""


class EarnGold(GoldPredicate):
    """So much gold has come from sales and from loot."""


class SpendGold(GoldPredicate):
    """So much gold has been spent on the market."""


class MakeProfit(GoldPredicate):
    """So much more gold has been earned than spent."""


# Items.


@dataclass(frozen=True)
class InventorySpaceGE(Predicate):
    """Every member has so many free entries."""

    space: int
    needs = "item"


@dataclass(frozen=True)
class EquipItem(Predicate):
    """So many members have that item equipped, at that level or above."""

    item: Choice
    level: int
    num_agent: int = 1
    needs = "item"


@dataclass(frozen=True)
class FullyArmed(Predicate):
    """So many members wear all armour, with a style's weapon and ammunition, at that level or above."""

    combat_style: Choice
    level: int
    num_agent: int = 1
    needs = "item"


@dataclass(frozen=True)
class ItemPredicate(Predicate):
    """The base of the predicates about a quantity of one Item, at a level or above."""

    item: Choice
    level: int
    quantity: int
    needs: ClassVar[System | None] = "item"


class OwnItem(ItemPredicate):
    """So many are held."""


class ConsumeItem(ItemPredicate):
    """So many rations or potions have been used."""


class HarvestItem(ItemPredicate):
    """So many have been harvested."""

    needs = "profession"


class FireAmmo(ItemPredicate):
    """So many pieces of ammunition have been fired."""

    needs = "equipment"


class ListItem(ItemPredicate):
    """So many have been put on the market."""

    needs = "exchange"


class BuyItem(ItemPredicate):
    """So many have been bought."""

    needs = "exchange"


PREDICATES: tuple[type[Predicate], ...] = (
    *(Success, TickGE, StayAlive, AllDead, CheckAgentStatus, ProtectLeader),
    *(CanSeeTile, CanSeeAgent, CanSeeGroup, OccupyTile, DistanceTraveled, ProgressTowardCenter),
    *(AllMembersWithinRange, SeizeTile, SeizeCenter, SeizeQuadCenter),
    *(AttainSkill, GainExperience, CountEvent, ScoreHit, DefeatEntity),
    *(HoardGold, EarnGold, SpendGold, MakeProfit),
    *(
        InventorySpaceGE,
        EquipItem,
        FullyArmed,
        OwnItem,
        ConsumeItem,
        HarvestItem,
        FireAmmo,
        ListItem,
        BuyItem,
    ),
)
"""Every predicate. A task's arrays and its code name one by its place here."""
