"""Any game as a PettingZoo `ParallelEnv`. For AEC, pass it to `pettingzoo.utils.parallel_to_aec`."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import jax
import numpy as np

from jaxenv.adapters.extras import needs_extra
from jaxenv.adapters.host_actions import checked_rows, require_names
from jaxenv.adapters.host_batch import HostBatch
from jaxenv.adapters.reset_options import chosen_levels
from jaxenv.adapters.rows import Info, Rows
from jaxenv.adapters.seats import player_name
from jaxenv.core.environment import Environment
from jaxenv.core.registry import as_environment
from jaxenv.core.samplers import Sampler
from jaxenv.core.specs import PyTree
from jaxenv.kit import require_choice, trees

with needs_extra("pettingzoo"):
    import pettingzoo
    from gymnasium.spaces import Space

from jaxenv.adapters.spaces import as_sampling_mask, element_of_space, to_space

__all__ = ["ParallelEnv"]

StepResult: TypeAlias = tuple[
    dict[str, PyTree], dict[str, float], dict[str, bool], dict[str, bool], dict[str, Info]
]
"""Observations, rewards, terminations, truncations and infos, each by agent."""


class ParallelEnv(pettingzoo.ParallelEnv):
    """One episode at a time, whose agents are `player_0`, `player_1` and so on.

    Args:
        env: An Environment, or a game's name.
        sampler: What chooses each episode's level. By default all are equally likely.
        render_mode: "rgb_array", or None for no pictures.
        options: The options of a game that is given by name.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    """PettingZoo's description of the environment. An instance adds the game's "name" and "render_fps"."""

    def __init__(
        self,
        env: Environment | str,
        *,
        sampler: Sampler | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        require_choice("render_mode", render_mode, [None, *self.metadata["render_modes"]])
        env = as_environment(env, options)
        self.games = HostBatch.of(env, 1, "never", sampler=sampler)
        of_game = {"name": type(env.unwrapped).__name__.lower(), "render_fps": self.games.render_fps}
        self.metadata = {**of_game, **self.metadata, "is_parallelizable": True}
        self.render_mode = render_mode
        self.possible_agents = [self._name(player) for player in self.games.learners]
        self.agents: list[str] = []
        self._row_of = {agent: row for row, agent in enumerate(self.possible_agents)}
        game = self.games.env
        # One object for each agent, since seeding a space must not affect another's.
        self.observation_spaces = {agent: to_space(game.observation_spec) for agent in self._row_of}
        self.action_spaces = {agent: to_space(game.action_spec) for agent in self._row_of}
        self.state_space = to_space(game.global_observation_spec)

    def observation_space(self, agent: str) -> Space[Any]:
        """The space of `agent`'s observations."""
        require_choice("agent", agent, self._row_of)
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        """The space of `agent`'s actions. Its `sample` takes the "action_mask" of the agent's info."""
        require_choice("agent", agent, self._row_of)
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, PyTree], dict[str, Info]]:
        """Start an episode, and give the observations and infos by agent.

        Args:
            seed: It decides this episode and all that follow.
            options: `{"level": id}` chooses the level. Other keys are ignored, as PettingZoo requires.
        """
        rows = self.games.reset_with_seeds([seed], level_ids=chosen_levels(options))
        self.agents = self._active(rows)
        return self._observations(rows, self.agents), self._infos(rows, self.agents)

    def step(self, actions: Mapping[str, PyTree]) -> StepResult:
        """Play an action for each of `agents`, and give those agents' results.

        An action for an agent that is already out is ignored.
        """
        if not self.agents:
            raise RuntimeError("Call reset before the first step, and after an episode ends")
        require_names(actions, self.agents, self.possible_agents)
        rows = self.games.step(self._as_rows(actions)).rows
        acted = self.agents
        self.agents = self._active(rows)

        def by_agent(column: np.ndarray) -> dict[str, Any]:
            return {agent: column[self._row_of[agent]].item() for agent in acted}

        return (
            self._observations(rows, acted),
            by_agent(rows.reward),
            by_agent(rows.terminated),
            by_agent(rows.truncated),
            self._infos(rows, acted),
        )

    def state(self) -> PyTree:
        """The game's `global_observation`, an element of `state_space`."""
        return element_of_space(self.games.env.global_observation_spec, self.games.global_observations(), 0)

    def render(self) -> np.ndarray | None:
        """A picture as `uint8[height, width, 3]`, or None without a `render_mode`."""
        frames = self.games.frames(self.render_mode)
        return None if frames is None else frames[0]

    def _name(self, player: int) -> str:
        return player_name(player)

    def _active(self, rows: Rows) -> list[str]:
        return [agent for agent, row in self._row_of.items() if rows.info["active"][row]]

    def _as_rows(self, actions: Mapping[str, PyTree]) -> PyTree:
        specs = self.games.env.action_spec

        def one_row(agent: str) -> PyTree:
            if agent not in self.agents:
                return jax.tree.map(lambda spec: np.broadcast_to(spec.noop, (1, *spec.shape)), specs)
            return checked_rows(specs, actions[agent], np.ones(1, bool), lambda _: agent, batched=False)

        rows = [one_row(agent) for agent in self._row_of]
        return jax.tree.map(lambda *leaves: np.concatenate(leaves), *rows)

    def _observations(self, rows: Rows, agents: list[str]) -> dict[str, PyTree]:
        specs = self.games.env.observation_spec
        return {agent: element_of_space(specs, rows.obs, self._row_of[agent]) for agent in agents}

    def _infos(self, rows: Rows, agents: list[str]) -> dict[str, Info]:
        infos = {agent: trees.index(rows.info, self._row_of[agent]) for agent in agents}
        if "action_mask" in rows.info:
            for info in infos.values():
                info["action_mask"] = as_sampling_mask(self.games.env.action_spec, info["action_mask"])
        return infos
