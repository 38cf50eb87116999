"""The kit's figures for each player."""

from collections.abc import Callable, Iterable
from statistics import fmean
from typing import Any, Self

import numpy as np

from jaxenv.games.nmmo import ITEM_COLUMNS, Item, NMMOState, Skill

_PARTS = {
    "Hat": [Item.HAT],
    "Top": [Item.TOP],
    "Bottom": [Item.BOTTOM],
    "Held": range(Item.SPEAR, Item.WHETSTONE),
    "Ammunition": range(Item.WHETSTONE, Item.RATION),
}
_CONSUMED = {"Ration": "eat_ration", "Poultice": "drink_potion"}
_LEVEL, _TYPE, _EQUIPPED = map(ITEM_COLUMNS.index, ("level", "type_id", "equipped"))


class Metrics(dict[str, float]):
    @classmethod
    def reduce(cls, function: Callable[[list[float]], float], metrices: Iterable["Metrics"]) -> Self:
        each = list(metrices)
        return cls({name: function([one[name] for one in each]) for name in each[0]})


class Stat(dict[str, Metrics]):
    @classmethod
    def from_metrices(cls, metrices: Iterable[Metrics]) -> Self:
        each, functions = list(metrices), {"sum": sum, "max": max, "avg": fmean, "min": min}
        return cls({name: Metrics.reduce(function, each) for name, function in functions.items()})  # type: ignore[arg-type]


class Ledger:
    """What the state forgets: the inventories of the dead, and the levels of what was consumed."""

    def __init__(self, inventories: np.ndarray) -> None:
        self._inventories = inventories.copy()
        self._best = {name: np.zeros(len(inventories), np.int16) for name in _CONSUMED}

    def note(
        self, used: np.ndarray, events: dict[str, np.ndarray], inventories: np.ndarray, died: np.ndarray
    ) -> None:
        """`used` is each player's row in its Use."""
        levels = self._inventories[np.arange(len(used)), np.minimum(used, inventories.shape[1] - 1), _LEVEL]
        for name, event in _CONSUMED.items():
            self._best[name] = np.maximum(self._best[name], levels * events[event])
        self._inventories[~died] = inventories[~died]

    def metrics(self, state: NMMOState) -> list[Metrics]:
        """`state` holds NumPy arrays."""
        players, events = state.players, state.events
        worn = self._inventories * self._inventories[..., [_EQUIPPED]]
        totals = dict(zip(ITEM_COLUMNS, worn.sum(axis=1).T, strict=True))
        columns: dict[str, Any] = {
            "PlayerDefeats": events["kill_player"],
            "TimeAlive": players.time_alive,
            "DamageTaken": events["damage_taken"],
            "Profession": players.overall_level,
            **{f"{skill.name.title()}Level": players.level[skill] for skill in Skill},
            **{
                f"{part}Level": (worn[..., _LEVEL] * np.isin(worn[..., _TYPE], items)).sum(axis=1)
                for part, items in _PARTS.items()
            },
            **{name.title().replace("_", ""): totals[name] for name in ITEM_COLUMNS[6:12]},
            "Equipment": totals["level"],
            **{f"{name}Consumed": events[event] for name, event in _CONSUMED.items()},
            **{f"{name}LevelConsumed": best for name, best in self._best.items()},
            "Gold": players.gold,
            "Sells": events["earn_gold"],
            "Buys": events["buy_item"],
        }
        return [
            Metrics(zip(columns, row, strict=True))
            for row in np.array(list(columns.values()), float).T.tolist()
        ]
