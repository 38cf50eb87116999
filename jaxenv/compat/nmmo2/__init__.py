"""A drop-in for nmmo 2.1.

Replace `import nmmo` by `import jaxenv.compat.nmmo2 as nmmo`. Each of the original's modules is here
under its last name, so `nmmo.task.task_spec` is `jaxenv.compat.nmmo2.task_spec`.
"""

from jaxenv.compat.nmmo2 import base_predicates, config, game_api, material, task_api, task_spec
from jaxenv.compat.nmmo2.env import Env

__all__ = ["Env", "base_predicates", "config", "game_api", "material", "task_api", "task_spec"]
