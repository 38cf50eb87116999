"""Neural MMO, as version 2.1.2 plays it."""

from jaxenv.games.nmmo.bots import Scripted
from jaxenv.games.nmmo.config import predicates
from jaxenv.games.nmmo.config.chance import Births, Chance, Recruits
from jaxenv.games.nmmo.config.goals import Goal
from jaxenv.games.nmmo.config.numbers import NMMOParams
from jaxenv.games.nmmo.config.task_spec import TaskSpec
from jaxenv.games.nmmo.config.vocabulary import (
    COMMUNICATION_COLUMNS,
    ENTITY_COLUMNS,
    EVENTS,
    ITEM_COLUMNS,
    LOGGED_EVENTS,
    TILE_COLUMNS,
    Cause,
    Direction,
    Item,
    Kind,
    Material,
    Skill,
    Style,
)
from jaxenv.games.nmmo.env import NMMO
from jaxenv.games.nmmo.levels import Level, load_map
from jaxenv.games.nmmo.levels.curriculum import Curriculum, load_curriculum
from jaxenv.games.nmmo.observation.tables import row_of
from jaxenv.games.nmmo.rules.rewards import Count, Task
from jaxenv.games.nmmo.rules.scoring import competition_score
from jaxenv.games.nmmo.state import NMMOState

__all__ = [
    "COMMUNICATION_COLUMNS",
    "ENTITY_COLUMNS",
    "EVENTS",
    "ITEM_COLUMNS",
    "LOGGED_EVENTS",
    "NMMO",
    "TILE_COLUMNS",
    "Births",
    "Cause",
    "Chance",
    "Count",
    "Curriculum",
    "Direction",
    "Goal",
    "Item",
    "Kind",
    "Level",
    "Material",
    "NMMOParams",
    "NMMOState",
    "Recruits",
    "Scripted",
    "Skill",
    "Style",
    "Task",
    "TaskSpec",
    "competition_score",
    "load_curriculum",
    "load_map",
    "predicates",
    "row_of",
]
