"""The team API of the NeurIPS 2022 Neural MMO competition, on the preset `competition2022`.

Replace `neurips2022nmmo` by `jaxenv.compat.nmmo` in a script's imports, and take `action` from here too.
"""

from jaxenv.compat.nmmo import action, analyzer, scripted
from jaxenv.compat.nmmo.analyzer import TeamResult
from jaxenv.compat.nmmo.config import CompetitionConfig
from jaxenv.compat.nmmo.metrics import Metrics, Stat
from jaxenv.compat.nmmo.rollout import RollOut
from jaxenv.compat.nmmo.team import Team
from jaxenv.compat.nmmo.team_based_env import TeamBasedEnv

__all__ = [
    "CompetitionConfig",
    "Metrics",
    "RollOut",
    "Stat",
    "Team",
    "TeamBasedEnv",
    "TeamResult",
    "action",
    "analyzer",
    "scripted",
]
