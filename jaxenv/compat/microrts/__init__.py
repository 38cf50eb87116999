"""MicroRTS-Py's environments, without Java.

Replace `gym_microrts` by `jaxenv.compat.microrts` in a script's imports.
"""

from jaxenv.compat.microrts import microrts_ai, microrts_maps
from jaxenv.compat.microrts.envs.vec_env import (
    MicroRTSBotVecEnv,
    MicroRTSGridModeSharedMemVecEnv,
    MicroRTSGridModeVecEnv,
)
from jaxenv.compat.microrts.petting_zoo_api import PettingZooMicroRTSGridModeSharedMemVecEnv

__all__ = [
    "MicroRTSBotVecEnv",
    "MicroRTSGridModeSharedMemVecEnv",
    "MicroRTSGridModeVecEnv",
    "PettingZooMicroRTSGridModeSharedMemVecEnv",
    "microrts_ai",
    "microrts_maps",
]
