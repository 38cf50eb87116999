"""The original's predicates, as functions of `(gs, subject, ...)`.

They read neither of those two, and give a Goal in place of a number. So a function of your own that adds up,
subtracts or multiplies predicates works as it is, and runs on the device.
"""

from collections.abc import Callable
from typing import Any

from jaxenv.games.nmmo import Goal, predicates


def norm(progress: Goal) -> Goal:
    """A Goal's progress is between 0 and 1 already."""
    return progress


def _function(predicate: Callable[..., Goal]) -> Callable[..., Goal]:
    def plain(argument: Any) -> Any:
        return argument.__name__ if isinstance(argument, type) else argument

    def function(gs: object, subject: object, *args: Any, **kwargs: Any) -> Goal:
        return predicate(*map(plain, args), **{name: plain(each) for name, each in kwargs.items()})

    function.__name__ = function.__qualname__ = predicate.__name__
    function.__doc__ = predicate.__doc__
    return function


Success = _function(predicates.Success)
TickGE = _function(predicates.TickGE)
StayAlive = _function(predicates.StayAlive)
AllDead = _function(predicates.AllDead)
CheckAgentStatus = _function(predicates.CheckAgentStatus)
ProtectLeader = _function(predicates.ProtectLeader)
CanSeeTile = _function(predicates.CanSeeTile)
CanSeeAgent = _function(predicates.CanSeeAgent)
CanSeeGroup = _function(predicates.CanSeeGroup)
OccupyTile = _function(predicates.OccupyTile)
DistanceTraveled = _function(predicates.DistanceTraveled)
ProgressTowardCenter = _function(predicates.ProgressTowardCenter)
AllMembersWithinRange = _function(predicates.AllMembersWithinRange)
SeizeTile = _function(predicates.SeizeTile)
SeizeCenter = _function(predicates.SeizeCenter)
SeizeQuadCenter = _function(predicates.SeizeQuadCenter)
AttainSkill = _function(predicates.AttainSkill)
GainExperience = _function(predicates.GainExperience)
CountEvent = _function(predicates.CountEvent)
ScoreHit = _function(predicates.ScoreHit)
DefeatEntity = _function(predicates.DefeatEntity)
HoardGold = _function(predicates.HoardGold)
EarnGold = _function(predicates.EarnGold)
SpendGold = _function(predicates.SpendGold)
MakeProfit = _function(predicates.MakeProfit)
InventorySpaceGE = _function(predicates.InventorySpaceGE)
EquipItem = _function(predicates.EquipItem)
FullyArmed = _function(predicates.FullyArmed)
OwnItem = _function(predicates.OwnItem)
ConsumeItem = _function(predicates.ConsumeItem)
HarvestItem = _function(predicates.HarvestItem)
FireAmmo = _function(predicates.FireAmmo)
ListItem = _function(predicates.ListItem)
BuyItem = _function(predicates.BuyItem)
