"""Any game as a JaxMARL `MultiAgentEnv`."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.adapters.extras import needs_extra
from jaxenv.adapters.host_actions import require_names
from jaxenv.adapters.pure import restarted_if, to_jax_space
from jaxenv.adapters.seats import player_name, seated, with_other_seats
from jaxenv.core.actions import opened_masks, plain_dicts
from jaxenv.core.environment import Environment
from jaxenv.core.layout import seen_by
from jaxenv.core.registry import as_environment
from jaxenv.kit import CodeOwner, jit_with_env, trees

with needs_extra("jaxmarl"):
    from jaxmarl.environments import multi_agent_env, spaces

__all__ = ["MultiAgentEnv"]


class MultiAgentEnv(CodeOwner, multi_agent_env.MultiAgentEnv):
    """Agents are `player_0`, `player_1` and so on. An agent's `done` stays true until the episode restarts.

    Leaves of `infos` are `[agent, ...]`. They include "terminated" and "truncated", and unless it is switched
    off "final_observation", from before any restart. `world_state` adds the global observation to each `obs`.
    """

    def __init__(
        self,
        env: Environment | str,
        *,
        world_state: bool = False,
        final_observation: bool = True,
        **options: Any,
    ) -> None:
        self.game, self._learners = seated(as_environment(env, options))
        super().__init__(len(self._learners))
        self._world_state, self._final_observation = world_state, final_observation
        self.agents = [player_name(player) for player in self._learners]
        self.observation_spaces = {
            name: to_jax_space(self.game.observation_spec, spaces) for name in self.agents
        }
        self.action_spaces = {name: to_jax_space(self.game.action_spec, spaces) for name in self.agents}
        self.world_state_space = to_jax_space(self.game.global_observation_spec, spaces)

    @property
    def name(self) -> str:
        return type(self.game.unwrapped).__name__

    @property
    def agent_classes(self) -> dict[str, list[str]]:
        """The teams."""
        classes: dict[str, list[str]] = {}
        for player in self._learners:
            classes.setdefault(f"team_{self.game.teams[player]}", []).append(player_name(player))
        return classes

    @jit_with_env(static_argnums=0)
    def reset(self, key: jax.Array) -> tuple[Any, Any]:
        state = self.game.reset(key)[0]
        return self.get_obs(state), state

    @jit_with_env(static_argnums=0)
    def step(self, key: jax.Array, state: Any, actions: Mapping[str, Any], reset_state: Any = None) -> Any:
        step_key, reset_key = jax.random.split(key)
        _, state, rewards, dones, infos = self.step_env(step_key, state, actions)
        if reset_state is None:
            state = restarted_if(dones["__all__"], self.game, reset_key, state, self.game.params)
        else:
            state = trees.select(dones["__all__"], reset_state, state)
        return self.get_obs(state), state, rewards, dones, infos

    def step_env(self, key: jax.Array, state: Any, actions: Mapping[str, Any]) -> Any:
        require_names(actions, self.agents, self.agents)
        action = jax.tree.map(
            lambda *rows: jnp.stack(rows), *(plain_dicts(actions[name]) for name in self.agents)
        )
        state, ts = self.game.step(key, state, with_other_seats(self.game, self._learners, action))
        learners, obs = np.array(self._learners), self.get_obs(state)
        infos = jax.tree.map(
            lambda leaf: leaf[learners] if leaf.ndim else jnp.full(self.num_agents, leaf),
            {**ts.info, "terminated": ts.terminated, "truncated": ts.truncated},
        )
        if self._final_observation:
            infos["final_observation"] = jax.tree.map(
                lambda *rows: jnp.stack(rows), *map(obs.get, self.agents)
            )
        dones = {**self._by_agent(~ts.active), "__all__": ~ts.active.any()}
        return obs, state, self._by_agent(ts.reward), dones, infos

    def get_obs(self, state: Any) -> dict[str, Any]:
        every = self.game.observe(state, self.game.params)
        obs = {
            player_name(player): seen_by(player, self.game.observation_spec, every)
            for player in self._learners
        }
        if self._world_state:
            obs["world_state"] = self.game.global_observation(state, self.game.params)
        return obs

    @jit_with_env(static_argnums=0)
    def get_avail_actions(self, state: Any) -> dict[str, Any]:
        """Unpacked masks, in which a component that allows nothing allows its 0."""
        masks = self.game.expand_mask(self.game.action_mask(state, self.game.params))
        return self._by_agent(opened_masks(self.game.action_spec, masks))

    def _by_agent(self, tree: Any) -> dict[str, Any]:
        return {player_name(player): trees.index(tree, player) for player in self._learners}
