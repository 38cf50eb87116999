"""StarCraft II's seven mini-games, battles for two and scenarios of your own, on a calibrated engine."""

from jaxenv.games.sc2.config import Alliance, Kind, Result
from jaxenv.games.sc2.config.columns import PLAYER_COLUMNS, SCORE_COLUMNS, UNIT_COLUMNS
from jaxenv.games.sc2.env import SC2
from jaxenv.games.sc2.levels.description import Scenario, Score, UnitGroup, Wave
from jaxenv.games.sc2.levels.reading import load_scenario
from jaxenv.games.sc2.state import SC2State

__all__ = [
    "PLAYER_COLUMNS",
    "SC2",
    "SCORE_COLUMNS",
    "UNIT_COLUMNS",
    "Alliance",
    "Kind",
    "Result",
    "SC2State",
    "Scenario",
    "Score",
    "UnitGroup",
    "Wave",
    "load_scenario",
]
