"""Any game as a JaxMARL `MultiAgentEnv`."""

from jaxenv.adapters.jaxmarl.baselines import CTRolloutManager, FlatEnv, make
from jaxenv.adapters.jaxmarl.env import MultiAgentEnv

__all__ = ["CTRolloutManager", "FlatEnv", "MultiAgentEnv", "make"]
