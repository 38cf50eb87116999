"""The vocabulary of the mini-games: units, constants, maps and PySC2's functions."""

from jaxenv.games.sc2.config.constants import LOOPS_PER_SECOND, MAP_SIZE
from jaxenv.games.sc2.config.enums import Alliance, Kind, Result, Verb
from jaxenv.games.sc2.config.stats import STATS

__all__ = ["LOOPS_PER_SECOND", "MAP_SIZE", "STATS", "Alliance", "Kind", "Result", "Verb"]
