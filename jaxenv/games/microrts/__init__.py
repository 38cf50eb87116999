"""microRTS, as MicroRTS-Py plays it."""

from jaxenv.games.microrts.bots.labels import GridLabels
from jaxenv.games.microrts.config.units import REWARD_NAMES, ActionType, UnitType
from jaxenv.games.microrts.env import MicroRTS
from jaxenv.games.microrts.levels.built_in import BUILT_IN_MAPS
from jaxenv.games.microrts.levels.engine_positions import state_from_engine
from jaxenv.games.microrts.levels.generator import RandomMaps
from jaxenv.games.microrts.levels.level import Level, Unit
from jaxenv.games.microrts.levels.map_files import load_map, parse_map
from jaxenv.games.microrts.observation.masks import expand_mask
from jaxenv.games.microrts.observation.planes import expand_observation
from jaxenv.games.microrts.rules.orders import InnerAction, make_order
from jaxenv.games.microrts.state.game_state import MicroRTSState
from jaxenv.games.microrts.state.params import MicroRTSParams

__all__ = [
    "BUILT_IN_MAPS",
    "REWARD_NAMES",
    "ActionType",
    "GridLabels",
    "InnerAction",
    "Level",
    "MicroRTS",
    "MicroRTSParams",
    "MicroRTSState",
    "RandomMaps",
    "Unit",
    "UnitType",
    "expand_mask",
    "expand_observation",
    "load_map",
    "make_order",
    "parse_map",
    "state_from_engine",
]
