"""The kit's metrics for each player."""

from collections.abc import Callable, Iterable
from statistics import fmean
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from jaxenv.compat.nmmo.tables import COMBAT_COLUMNS
from jaxenv.games.nmmo import ITEM_COLUMNS, Item, NMMOState, Skill

_EQUIPMENT = {
    "Hat": [Item.HAT],
    "Top": [Item.TOP],
    "Bottom": [Item.BOTTOM],
    "Held": range(Item.SPEAR, Item.WHETSTONE),
    "Ammunition": range(Item.WHETSTONE, Item.RATION),
}
_CONSUMED = {"Ration": "eat_ration", "Poultice": "drink_potion"}
_LEVEL = ITEM_COLUMNS.index("level")
_TYPE = ITEM_COLUMNS.index("type_id")
_EQUIPPED = ITEM_COLUMNS.index("equipped")


class Metrics(dict[str, float]):
    """One player's numbers under the kit's names, such as "TimeAlive", "PlayerDefeats" and "Gold"."""

    @classmethod
    def reduce(cls, function: Callable[[list[float]], float], metrices: Iterable["Metrics"]) -> Self:
        """For each name, `function` of its values in `metrices`, which has an entry for each player."""
        players = list(metrices)
        return cls({name: function([player[name] for player in players]) for name in players[0]})


class Stat(dict[str, Metrics]):
    """The "sum", "max", "avg" and "min" of several players' metrics."""

    @classmethod
    def from_metrices(cls, metrices: Iterable[Metrics]) -> Self:
        """The summary of `metrices`, which has an entry for each player."""
        players = list(metrices)
        return cls(
            sum=Metrics.reduce(sum, players),
            max=Metrics.reduce(max, players),
            avg=Metrics.reduce(fmean, players),
            min=Metrics.reduce(min, players),
        )


class Ledger:
    """What the state forgets: the inventories of the dead, and the levels of what was consumed.

    Args:
        inventories: `[player, row, column]`. The Inventory tables at the episode's start.
    """

    def __init__(self, inventories: np.ndarray) -> None:
        self._inventories = inventories.copy()
        self._best = {name: np.zeros(len(inventories), np.int16) for name in _CONSUMED}

    def note(
        self, used: np.ndarray, events: dict[str, np.ndarray], inventories: np.ndarray, dead: np.ndarray
    ) -> None:
        """Take in one step.

        Args:
            used: `int[player]`. The row of its inventory that each player's Use named.
            events: `[player]`. How often each event happened on this step.
            inventories: `[player, row, column]`. The Inventory tables after the step.
            dead: `bool[player]`. These players keep the inventory that they last saw.
        """
        num_players, num_rows, _ = inventories.shape
        used = np.minimum(used, num_rows - 1)  # one past the last row uses nothing, and causes no event
        levels = self._inventories[np.arange(num_players), used, _LEVEL]
        for name, event in _CONSUMED.items():
            self._best[name] = np.maximum(self._best[name], levels * events[event])
        self._inventories[~dead] = inventories[~dead]

    def metrics(self, state: NMMOState) -> list[Metrics]:
        """Each player's metrics so far. `state` is one episode's, and holds NumPy arrays."""
        players = state.players
        events = state.events
        worn = self._inventories * self._inventories[..., [_EQUIPPED]]
        totals = dict(zip(ITEM_COLUMNS, worn.sum(axis=1).T, strict=True))
        columns: dict[str, ArrayLike] = {
            "PlayerDefeats": events["kill_player"],
            "TimeAlive": players.time_alive,
            "DamageTaken": events["damage_taken"],
            "Profession": players.overall_level,
            **{f"{skill.name.title()}Level": players.level[skill] for skill in Skill},
            **{
                f"{part}Level": (worn[..., _LEVEL] * np.isin(worn[..., _TYPE], items)).sum(axis=1)
                for part, items in _EQUIPMENT.items()
            },
            **{name.title().replace("_", ""): totals[name] for name in COMBAT_COLUMNS},
            "Equipment": totals["level"],
            **{f"{name}Consumed": events[event] for name, event in _CONSUMED.items()},
            **{f"{name}LevelConsumed": best for name, best in self._best.items()},
            "Gold": players.gold,
            "Sells": events["earn_gold"],
            "Buys": events["buy_item"],
        }
        by_player = np.array(list(columns.values()), float).T.tolist()
        return [Metrics(zip(columns, values, strict=True)) for values in by_player]
