"""A drop-in for PySC2 on mini-games and scenarios, and for its mock. Its modules have PySC2's names."""

from jaxenv.compat.pysc2.actions import FUNCTIONS, RAW_FUNCTIONS, ActionSpace, FunctionCall
from jaxenv.compat.pysc2.environment import StepType, TimeStep
from jaxenv.compat.pysc2.formats import AgentInterfaceFormat, Dimensions, parse_agent_interface_format
from jaxenv.compat.pysc2.mock_sc2_env import SC2TestEnv
from jaxenv.compat.pysc2.players import Agent, Bot, BotBuild, Difficulty, Race
from jaxenv.compat.pysc2.sc2_env import SC2Env

__all__ = [
    "FUNCTIONS",
    "RAW_FUNCTIONS",
    "ActionSpace",
    "Agent",
    "AgentInterfaceFormat",
    "Bot",
    "BotBuild",
    "Difficulty",
    "Dimensions",
    "FunctionCall",
    "Race",
    "SC2Env",
    "SC2TestEnv",
    "StepType",
    "TimeStep",
    "parse_agent_interface_format",
]
