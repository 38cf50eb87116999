"""MicroRTS-Py's PettingZoo class. It has the interface of PettingZoo before 1.21, as its scripts expect."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jaxenv.compat.microrts.envs.base import gym_spaces
from jaxenv.compat.microrts.envs.vec_env import MicroRTSGridModeSharedMemVecEnv

Observation = dict[str, np.ndarray]


class PettingZooMicroRTSGridModeSharedMemVecEnv:
    """Each row of a vector environment is an agent. They choose in turn, and a tick passes after the last.

    The agents are `player_0` and so on for the self-play rows, and then `bot_0` and so on for the rows that
    play against a bot. One whose game has ended leaves, by `step(None)`, until the next `reset`.

    Args:
        args: As for `MicroRTSGridModeSharedMemVecEnv`.
        kwargs: Likewise.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._envs = envs = MicroRTSGridModeSharedMemVecEnv(*args, **kwargs)
        self.metadata = {"render.modes": ["human"], "name": "micrortsEnv-v0"}
        self.possible_agents = [f"player_{row}" for row in range(envs.num_selfplay_envs)]
        self.possible_agents += [f"bot_{row}" for row in range(envs.num_bot_envs)]
        self.agent_name_mapping = {agent: row for row, agent in enumerate(self.possible_agents)}

        spaces = gym_spaces()
        masks = spaces.Box(0, 1, (envs.height * envs.width, sum(envs.action_space_dims)), np.int32)
        observations = spaces.Dict({"obs": envs.observation_space, "action_masks": masks})
        self.agent_observation_space = envs.observation_space
        self.agent_action_space = envs.action_space
        self.observation_spaces = dict.fromkeys(self.possible_agents, observations)
        self.action_spaces = dict.fromkeys(self.possible_agents, envs.action_space)
        self.agents: list[str] = []

    def __getattr__(self, name: str) -> Any:
        """The original is a vector environment too, and so has its attributes."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._envs, name)

    @property
    def num_agents(self) -> int:
        """How many have not left."""
        return len(self.agents)

    @property
    def max_num_agents(self) -> int:
        """How many there are after a `reset`."""
        return len(self.possible_agents)

    @property
    def agent_selection(self) -> str:
        """Whose turn it is. Those who are done come first."""
        if not self.agents:
            raise RuntimeError("No agent is playing; call reset")
        done = (agent for agent in self.agents if self.dones[agent])
        return next(done, None) or next(agent for agent in self.agents if agent not in self._actions)

    def observation_space(self, agent: str) -> Any:
        """A Dict of "obs" and "action_masks"."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        """Seven components for each cell."""
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None) -> None:
        """Restart every game. A `seed` is for the random bots."""
        if seed is not None:
            self._envs.seed(seed)
        self._obs = self._envs.reset()
        self._masks = self._envs.get_action_mask()
        self.agents = list(self.possible_agents)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self.dones = dict.fromkeys(self.agents, False)
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in self.agents}
        self.num_moves = 0
        self._last_rewards = dict(self.rewards)
        self._actions: dict[str, np.ndarray] = {}

    def agent_iter(self, max_iter: int = 2**63) -> Iterator[str]:
        """The agents in turn, until all have left."""
        for _ in range(max_iter):
            if not self.agents:
                return
            yield self.agent_selection

    def observe(self, agent: str) -> Observation:
        """The agent's row of the observations and of the masks, as arrays of its own."""
        row = self.agent_name_mapping[agent]
        return {"obs": self._obs[row].copy(), "action_masks": self._masks[row].copy()}

    def last(self, observe: bool = True) -> tuple[Observation | None, float, bool, dict[str, Any]]:
        """The observation, reward, done and info of the agent whose turn it is."""
        agent = self.agent_selection
        observation = self.observe(agent) if observe else None
        return observation, self._last_rewards[agent], self.dones[agent], self.infos[agent]

    def step(self, action: ArrayLike | None) -> None:
        """Take the action of the agent whose turn it is, which must be None if that agent is done."""
        agent = self.agent_selection
        if self.dones[agent] != (action is None):
            raise ValueError(f"The action of {agent} must be None if, and only if, that agent is done")
        if action is None:
            self.agents.remove(agent)
            for table in (self.rewards, self.dones, self.infos):
                del table[agent]
        elif np.size(action) != self._action_size:
            raise ValueError(f"An action must hold {self._action_size} numbers, not {np.size(action)}")
        elif len(self._actions) + 1 == len(self.agents):
            self._play_tick({**self._actions, agent: np.ravel(action)})
            return
        else:
            self._actions[agent] = np.array(action).ravel()
        self.rewards = dict.fromkeys(self.agents, 0.0)

    @property
    def _action_size(self) -> int:
        return len(self.agent_action_space.nvec)

    def _play_tick(self, actions: dict[str, np.ndarray]) -> None:
        no_orders = np.zeros(self._action_size, np.int32)
        self._obs, rewards, dones, _ = self._envs.step(
            [actions.get(agent, no_orders) for agent in self.possible_agents]
        )
        self._masks = self._envs.get_action_mask()
        rows = {agent: self.agent_name_mapping[agent] for agent in self.agents}
        self.rewards = {agent: float(rewards[row]) for agent, row in rows.items()}
        self.dones = {agent: bool(dones[row]) for agent, row in rows.items()}
        self._last_rewards = dict(self.rewards)
        self._actions = {}
        self.num_moves += 1
