"""Any game as a PettingZoo `ParallelEnv`. For AEC, pass it to `pettingzoo.utils.parallel_to_aec`."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxenv.adapters.extras import needs_extra
from jaxenv.adapters.host_actions import checked_rows, require_names
from jaxenv.adapters.rows import HostBatch, Rows
from jaxenv.adapters.seats import player_name
from jaxenv.core.environment import Environment
from jaxenv.core.registry import as_environment
from jaxenv.core.samplers import Sampler
from jaxenv.kit import require_choice, trees

with needs_extra("pettingzoo"):
    import pettingzoo

from jaxenv.adapters.spaces import as_sampling_mask, element_of_space, to_space

__all__ = ["ParallelEnv"]


class ParallelEnv(pettingzoo.ParallelEnv):
    """One game, whose agents are `player_0`, `player_1` and so on.

    `env` is an Environment, or a game's name followed by its options. `reset` takes `options={"level": id}`.
    """

    metadata: dict[str, Any] = {"name": "jaxenv", "render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012

    def __init__(
        self,
        env: Environment | str,
        *,
        sampler: Sampler | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        require_choice("render_mode", render_mode, [None, *self.metadata["render_modes"]])
        self.metadata, self.render_mode = {**self.metadata, "is_parallelizable": True}, render_mode
        self.games = HostBatch.of(as_environment(env, options), 1, "never", sampler=sampler)
        self.possible_agents = [self._name(player) for player in self.games.learners]
        self.agents: list[str] = []
        self._rows = {agent: row for row, agent in enumerate(self.possible_agents)}
        game = self.games.env
        # One object for each agent, since seeding a space must not affect another's.
        self.observation_spaces = {agent: to_space(game.observation_spec) for agent in self._rows}
        self.action_spaces = {agent: to_space(game.action_spec) for agent in self._rows}
        self.state_space = to_space(game.global_observation_spec)

    def observation_space(self, agent: str) -> Any:
        require_choice("agent", agent, self._rows)
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        require_choice("agent", agent, self._rows)
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
        rows = self.games.reset_with_seeds([seed], level_ids=(options or {}).get("level"))
        self.agents = self._active(rows)
        return self._observations(rows, self.agents), self._infos(rows, self.agents)

    def step(self, actions: Mapping[str, Any]) -> tuple[Any, Any, Any, Any, Any]:
        """An action for an agent that is already out is ignored."""
        if not self.agents:
            raise RuntimeError("Call reset before the first step, and after an episode ends")
        require_names(actions, self.agents, self.possible_agents)
        rows = self.games.step(self._as_rows(actions))[0]
        acted, self.agents = self.agents, self._active(rows)
        reward, terminated, truncated = (
            {agent: column[self._rows[agent]].item() for agent in acted}
            for column in (rows.reward, rows.terminated, rows.truncated)
        )
        return self._observations(rows, acted), reward, terminated, truncated, self._infos(rows, acted)

    def state(self) -> Any:
        """The game's `global_observation`."""
        return element_of_space(self.games.env.global_observation_spec, self.games.global_observations(), 0)

    def render(self) -> Any:
        frames = self.games.frames(self.render_mode)
        return frames and frames[0]

    def _name(self, player: int) -> str:
        return player_name(player)

    def _active(self, rows: Rows) -> list[str]:
        return [agent for agent, row in self._rows.items() if rows.info["active"][row]]

    def _as_rows(self, actions: Mapping[str, Any]) -> Any:
        def checked(agent: str) -> Any:
            specs = self.games.env.action_spec
            if agent not in self.agents:
                return jax.tree.map(lambda spec: np.broadcast_to(spec.noop, (1, *spec.shape)), specs)
            return checked_rows(specs, actions[agent], np.ones(1, bool), lambda _: agent, batched=False)

        return jax.tree.map(lambda *leaves: np.concatenate(leaves), *map(checked, self._rows))

    def _observations(self, rows: Rows, agents: list[str]) -> dict[str, Any]:
        specs = self.games.env.observation_spec
        return {agent: element_of_space(specs, rows.obs, self._rows[agent]) for agent in agents}

    def _infos(self, rows: Rows, agents: list[str]) -> dict[str, dict[str, Any]]:
        infos = {agent: trees.index(rows.info, self._rows[agent]) for agent in agents}
        for info in infos.values() if "action_mask" in rows.info else ():
            info["action_mask"] = as_sampling_mask(self.games.env.action_spec, info["action_mask"])
        return infos
