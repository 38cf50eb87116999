"""The seven StarCraft II mini-games of PySC2, on a small engine that is calibrated against the real one."""

from jaxenv.games.sc2.config import Alliance, Kind, Result
from jaxenv.games.sc2.config.columns import PLAYER_COLUMNS, SCORE_COLUMNS, UNIT_COLUMNS
from jaxenv.games.sc2.env import SC2
from jaxenv.games.sc2.state import SC2State

__all__ = ["PLAYER_COLUMNS", "SC2", "SCORE_COLUMNS", "UNIT_COLUMNS", "Alliance", "Kind", "Result", "SC2State"]
