"""A game as a `MultiAgentEnv`, with its own observations and actions."""

from collections.abc import Mapping
from typing import Any, TypeAlias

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
from jaxenv.core.specs import PyTree
from jaxenv.core.state import State
from jaxenv.kit import CodeOwner, jit_with_env, trees

with needs_extra("jaxmarl"):
    from jaxmarl.environments import multi_agent_env, spaces

ByAgent: TypeAlias = dict[str, PyTree]
"""A value for each agent, by its name."""

StepResult: TypeAlias = tuple[ByAgent, State, ByAgent, ByAgent, dict[str, PyTree]]
"""Observations, the state, rewards, dones and infos. `dones["__all__"]` says that the episode is over."""


class MultiAgentEnv(CodeOwner, multi_agent_env.MultiAgentEnv):
    """Agents are `player_0`, `player_1` and so on. An agent's `done` stays true until the episode restarts.

    Leaves of `infos` are `[agent, ...]`. They include "terminated" and "truncated".

    Args:
        env: An Environment, or a game's name.
        world_state: Whether each `obs` also has the global observation, as "world_state".
        final_observation: Whether `infos` has "final_observation", from before any restart.
        options: The options of a game that is given by name.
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
        self._world_state = world_state
        self._final_observation = final_observation
        self.agents = [player_name(player) for player in self._learners]
        self.observation_spaces = {
            name: to_jax_space(self.game.observation_spec, spaces) for name in self.agents
        }
        self.action_spaces = {name: to_jax_space(self.game.action_spec, spaces) for name in self.agents}
        self.world_state_space = to_jax_space(self.game.global_observation_spec, spaces)

    @property
    def name(self) -> str:
        """The name of the game's class."""
        return type(self.game.unwrapped).__name__

    @property
    def agent_classes(self) -> dict[str, list[str]]:
        """The agents of each team, under the names `team_0`, `team_1` and so on."""
        classes: dict[str, list[str]] = {}
        for player in self._learners:
            classes.setdefault(f"team_{self.game.teams[player]}", []).append(player_name(player))
        return classes

    @jit_with_env(static_argnums=0)
    def reset(self, key: jax.Array) -> tuple[ByAgent, State]:
        """The observations and state of a new episode, which `key` decides."""
        state, _ = self.game.reset(key)
        return self.get_obs(state), state

    @jit_with_env(static_argnums=0)
    def step(
        self, key: jax.Array, state: State, actions: Mapping[str, PyTree], reset_state: State | None = None
    ) -> StepResult:
        """Play one step, and restart if the episode ends.

        Args:
            key: The random key of the step and the restart.
            state: The episode's state.
            actions: An action for every agent.
            reset_state: The state to restart from. By default it is a new episode's.
        """
        step_key, reset_key = jax.random.split(key)
        _, state, rewards, dones, infos = self.step_env(step_key, state, actions)
        if reset_state is None:
            state = restarted_if(dones["__all__"], self.game, reset_key, state, self.game.params)
        else:
            state = trees.select(dones["__all__"], reset_state, state)
        return self.get_obs(state), state, rewards, dones, infos

    def step_env(self, key: jax.Array, state: State, actions: Mapping[str, PyTree]) -> StepResult:
        """As `step`, without the restart."""
        require_names(actions, self.agents, self.agents)
        action = _stacked([plain_dicts(actions[name]) for name in self.agents])
        action = self._in_games_form(_without_extra_axes(self._agent_action_spec, action))
        state, timestep = self.game.step(key, state, with_other_seats(self.game, self._learners, action))
        obs = self.get_obs(state)

        def of_agents(leaf: jax.Array) -> jax.Array:
            return leaf[np.array(self._learners)] if leaf.ndim else jnp.full(self.num_agents, leaf)

        endings = {"terminated": timestep.terminated, "truncated": timestep.truncated}
        infos = jax.tree.map(of_agents, timestep.info | endings)
        if self._final_observation:
            infos["final_observation"] = _stacked([obs[name] for name in self.agents])
        dones = {**self._by_agent(~timestep.active), "__all__": ~timestep.active.any()}
        return obs, state, self._by_agent(timestep.reward), dones, infos

    def get_obs(self, state: State) -> ByAgent:
        """What each agent sees of `state`."""
        spec = self.game.observation_spec
        all_obs = self.game.observe(state, self.game.params)
        obs = {player_name(player): seen_by(player, spec, all_obs) for player in self._learners}
        if self._world_state:
            obs["world_state"] = self.game.global_observation(state, self.game.params)
        return obs

    @jit_with_env(static_argnums=0)
    def get_avail_actions(self, state: State) -> ByAgent:
        """Each agent's unpacked mask in `state`, in which a component that allows nothing allows its 0."""
        masks = self.game.expand_mask(self.game.action_mask(state, self.game.params))
        return self._by_agent(opened_masks(self.game.action_spec, masks))

    @property
    def _agent_action_spec(self) -> PyTree:
        return self.game.action_spec

    def _in_games_form(self, action: PyTree) -> PyTree:
        """`action`, whose leaves are `[agent, ...]` in `_agent_action_spec`, as the game takes it."""
        return action

    def _by_agent(self, tree: PyTree) -> ByAgent:
        return {player_name(player): trees.index(tree, player) for player in self._learners}


def _without_extra_axes(specs: PyTree, action: PyTree) -> PyTree:
    """JaxMARL's trainers send a scalar action with the shape `(1,)`. The game refuses any other misfit."""
    structure: Any = jax.tree.structure(specs)
    if structure != jax.tree.structure(action):
        return action
    return jax.tree.map(
        lambda spec, leaf: leaf[:, 0] if (spec.shape, leaf.shape[1:]) == ((), (1,)) else leaf, specs, action
    )


def _stacked(trees_by_agent: list[PyTree]) -> PyTree:
    """One tree with leaves `[agent, ...]`."""
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees_by_agent)
