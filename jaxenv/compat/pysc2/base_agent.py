"""The base of scripted agents."""

from typing import Any

from jaxenv.compat.pysc2.actions import FUNCTIONS, FunctionCall
from jaxenv.compat.pysc2.environment import TimeStep


class BaseAgent:
    """Counts its episodes, steps and reward, and does nothing. A subclass calls `super().step(obs)` first."""

    def __init__(self) -> None:
        self.episodes = self.steps = 0
        self.reward: float = 0
        self.obs_spec: Any = None
        self.action_spec: Any = None

    def setup(self, obs_spec: Any, action_spec: Any) -> None:
        """Take this agent's entries of the environment's two specs."""
        self.obs_spec, self.action_spec = obs_spec, action_spec

    def reset(self) -> None:
        """An episode begins."""
        self.episodes += 1

    def step(self, obs: TimeStep) -> FunctionCall:
        """The action for `obs`."""
        self.reward += obs.reward
        self.steps += 1
        return FUNCTIONS.no_op()
