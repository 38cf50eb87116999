"""The games in the form that JaxMARL's own IPPO, MAPPO and QMIX scripts take."""

import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.adapters.extras import needs_extra
from jaxenv.adapters.flat_actions import flat_spec, unflattened
from jaxenv.adapters.jaxmarl.env import ByAgent, MultiAgentEnv, StepResult
from jaxenv.adapters.pure import to_jax_space
from jaxenv.core.environment import Environment
from jaxenv.core.registry import as_environment
from jaxenv.core.specs import Categorical, Discrete, MultiDiscrete, PyTree, Spec
from jaxenv.core.state import State
from jaxenv.wrappers.observations import Cast, Expand, Flatten

with needs_extra("jaxmarl"):
    from jaxmarl.environments import spaces
    from jaxmarl.wrappers import baselines

MOST_JOINT_ACTIONS = 4096
"""Up to so many combinations of an action's components are offered as one Discrete."""


class FlatEnv(MultiAgentEnv):
    """Each observation is one vector of floats, each action is flat, and each info is one number an agent.

    Several discrete components are one Discrete of all their combinations if those are few enough, and
    otherwise one MultiDiscrete. A mask is one vector too.

    Args:
        env: An Environment, or a game's name.
        world_state: Whether `obs` also has "world_state", `[agent, world_state_size()]`, as MAPPO's critic
            takes it: the global observation, followed by a one-hot of the agent.
        options: The options of a game that is given by name.
    """

    def __init__(self, env: Environment | str, *, world_state: bool = False, **options: Any) -> None:
        game = Cast(Flatten(Expand(as_environment(env, options))), np.float32)
        super().__init__(game, world_state=world_state, final_observation=False)
        self._flat_spec = flat_spec(game.action_spec, "JaxMARL")
        has_components = isinstance(self._flat_spec, MultiDiscrete)
        self._joint_sizes: tuple[int, ...] = ()
        if has_components and math.prod(self._sizes) <= MOST_JOINT_ACTIONS:
            self._joint_sizes = self._sizes
            self._flat_spec = Discrete(math.prod(self._joint_sizes))
        self.action_spaces = {name: to_jax_space(self._flat_spec, spaces) for name in self.agents}
        self.world_state_space = spaces.Box(-np.inf, np.inf, (self.world_state_size(),))

    def world_state_size(self) -> int:
        """The length of one agent's row of "world_state"."""
        return sum(map(_num_features, jax.tree.leaves(self.game.global_observation_spec))) + self.num_agents

    def step_env(self, key: jax.Array, state: State, actions: Mapping[str, PyTree]) -> StepResult:
        obs, state, rewards, dones, infos = super().step_env(key, state, actions)
        return obs, state, rewards, dones, _only_numbers(infos)

    def get_obs(self, state: State) -> ByAgent:
        obs = super().get_obs(state)
        if "world_state" in obs:
            parts = jax.tree.map(_features, self.game.global_observation_spec, obs["world_state"])
            world = jnp.concatenate(jax.tree.leaves(parts))
            obs["world_state"] = jnp.hstack([jnp.tile(world, (self.num_agents, 1)), jnp.eye(self.num_agents)])
        return obs

    def get_avail_actions(self, state: State) -> ByAgent:
        """Each agent's mask: a value for each action of a Discrete, or the components' masks side by side."""
        return {name: self._flat_mask(mask) for name, mask in super().get_avail_actions(state).items()}

    @property
    def _sizes(self) -> tuple[int, ...]:
        assert isinstance(self._flat_spec, Categorical)
        return self._flat_spec.sizes

    @property
    def _agent_action_spec(self) -> PyTree:
        return self._flat_spec

    def _in_games_form(self, action: jax.Array) -> PyTree:
        if self._joint_sizes:
            is_in_range = (action >= 0) & (action < math.prod(self._joint_sizes))
            components = jnp.stack(jnp.unravel_index(action, self._joint_sizes), axis=1)
            action = jnp.where(is_in_range[:, None], components, -1)  # which the game flags as invalid
        return unflattened(self.game.action_spec, action.reshape(self.num_agents, -1))

    def _flat_mask(self, mask: PyTree) -> jax.Array | None:
        parts = [part.ravel() for part in jax.tree.leaves(mask)]
        if not parts:
            return None
        columns = jnp.concatenate(parts)
        if not self._joint_sizes:
            return columns
        values = np.indices(self._joint_sizes).reshape(len(self._joint_sizes), -1)  # [component, action]
        first_columns = np.cumsum(self._joint_sizes) - self._joint_sizes
        return columns[first_columns[:, None] + values].all(axis=0)


def make(env_id: Environment | str, **env_kwargs: Any) -> FlatEnv:
    """In place of `jaxmarl.make`: a FlatEnv of a game's name and its options."""
    return FlatEnv(env_id, **env_kwargs)


class CTRolloutManager(baselines.CTRolloutManager):
    """In place of JaxMARL's, which reads the masks and the world state of its own games only.

    Args:
        env: A FlatEnv, wrapped or not.
        args: As in JaxMARL's.
        kwargs: Likewise.
    """

    global_state: Any
    """From an episode's observations and state to what the mixing network sees."""

    def __init__(self, env: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(env, *args, **kwargs)
        all_observations = self.global_state

        def global_state(obs: ByAgent, state: State) -> jax.Array:
            if "world_state" not in obs:
                return all_observations(obs, state)
            return obs["world_state"][0, : -env.num_agents]

        self.global_state = global_state
        self.get_valid_actions = jax.vmap(env.get_avail_actions)


def _num_features(spec: Spec) -> int:
    return math.prod(spec.mask_shape if isinstance(spec, Categorical) else spec.shape)


def _features(spec: Spec, value: jax.Array) -> jax.Array:
    return (spec.one_hot(value) if isinstance(spec, Categorical) else value).ravel().astype(jnp.float32)


def _only_numbers(infos: dict[str, PyTree]) -> dict[str, PyTree]:
    """Without the entries that have several numbers for each agent, which the scripts cannot reshape."""
    return {
        name: _only_numbers(entry) if isinstance(entry, dict) else entry
        for name, entry in infos.items()
        if isinstance(entry, dict) or entry.ndim == 1
    }
