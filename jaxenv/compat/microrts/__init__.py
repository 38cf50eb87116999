"""MicroRTS-Py's vector environments, without Java.

Replace `gym_microrts` and `gym_microrts.envs.vec_env` by `jaxenv.compat.microrts` in a script's imports.
"""

from jaxenv.compat.microrts import microrts_ai
from jaxenv.compat.microrts.vec_env import MicroRTSBotVecEnv, MicroRTSGridModeVecEnv

__all__ = ["MicroRTSBotVecEnv", "MicroRTSGridModeVecEnv", "microrts_ai"]
