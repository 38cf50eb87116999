"""Finding out which functions a map offers."""

from typing import Any

from jaxenv.compat.pysc2.base_env_wrapper import BaseEnvWrapper


class AvailableActionsPrinter(BaseEnvWrapper):
    """Prints each function of `env`, with its arguments, after the first step that offers it."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._unprinted = {function.id: function for function in env.action_spec()[0].functions}

    def step(self, *args: Any, **kwargs: Any) -> Any:
        timesteps = super().step(*args, **kwargs)
        offered = [int(each) for timestep in timesteps for each in timestep.observation["available_actions"]]
        for function_id in offered:
            if function_id in self._unprinted:
                print(self._unprinted.pop(function_id).str(True))
        return timesteps
