"""What JaxMARL's IPPO, MAPPO and QMIX scripts ask of an environment."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jaxmarl.wrappers.baselines import LogWrapper

from jaxenv import specs
from jaxenv.adapters.jaxmarl import CTRolloutManager, MultiAgentEnv, make
from tests.helpers import KEY
from tests.toys import Drift, Fuses

SLOTS = 3


@dataclass(frozen=True, kw_only=True)
class TwoParts(Fuses):
    """A reward is 1 plus ten times `tens` plus `units`. Only an odd `units` is allowed."""

    @property
    def action_spec(self):
        return {"tens": specs.Discrete(3), "units": specs.Discrete(4)}

    def transition(self, key, state, action, params):
        return super().transition(key, state, 10 * action["tens"] + action["units"], params)

    def action_mask(self, state, params):
        return {"tens": jnp.ones((2, 3), bool), "units": jnp.tile(jnp.arange(4) % 2 == 1, (2, 1))}


GAMES = {
    "parts": (TwoParts(), {}),
    "discrete": ("pistonball", {"n_pistons": 3, "observation": "vector", "continuous": False}),
    "continuous": ("pistonball", {"n_pistons": 3, "observation": "vector"}),
    "grid": ("microrts", {"map": "basesWorkers4x4", "observation": "compact"}),
}


@pytest.mark.parametrize("name", GAMES)
def test_a_step_has_the_shapes_that_the_actor_critic_scripts_reshape(name):
    env = LogWrapper(make(GAMES[name][0], world_state=True, **GAMES[name][1]))
    keys = jax.random.split(KEY, SLOTS)
    _, state = jax.vmap(env.reset)(keys)
    actions = {
        agent: jax.vmap(env.action_space(agent).sample)(keys).reshape(SLOTS, -1) for agent in env.agents
    }
    obs, state, _, _, info = jax.vmap(env.step)(keys, state, actions)
    (size,) = env.observation_space("player_0").shape
    assert (obs["player_0"].shape, obs["player_0"].dtype) == ((SLOTS, size), np.float32)
    assert obs["world_state"].shape == (SLOTS, env.num_agents, env.world_state_size())
    np.testing.assert_array_equal(obs["world_state"][0, :, -env.num_agents :], np.eye(env.num_agents))
    assert {leaf.shape for leaf in jax.tree.leaves(info)} == {(SLOTS, env.num_agents)}
    assert not info["invalid_action"].any()


def test_a_few_components_are_one_discrete_action_with_one_mask():
    env = make(TwoParts())
    _, state = env.reset(KEY)
    assert env.action_space("player_0").n == 12
    assert np.flatnonzero(env.get_avail_actions(state)["player_1"]).tolist() == [1, 3, 5, 7, 9, 11]
    _, _, rewards, _, info = env.step(KEY, state, {"player_0": jnp.array([9]), "player_1": jnp.array([12])})
    assert rewards["player_0"] == 1 + 21
    assert info["invalid_action"].tolist() == [False, True]


def test_a_grid_is_one_multi_discrete_action_with_its_masks_side_by_side():
    env = make("microrts", map="basesWorkers4x4")
    assert env.action_space("player_0").shape == (16 * 7,)
    assert env.get_avail_actions(env.reset(KEY)[1])["player_0"].shape == (16 * 78,)


def test_the_plain_adapter_also_takes_a_scalar_action_with_an_axis():
    env = MultiAgentEnv(Fuses())
    rewards = env.step(KEY, env.reset(KEY)[1], dict.fromkeys(env.agents, jnp.array([2])))[2]
    assert rewards["player_1"] == 3


@pytest.mark.parametrize("world_state", [False, True])
def test_the_q_learning_manager_sees_the_masks_and_a_global_state(world_state):
    env = make(Fuses(), world_state=world_state)
    manager = CTRolloutManager(LogWrapper(env), batch_size=SLOTS)
    _, state = manager.batch_reset(KEY)
    actions = {agent: manager.batch_sample(KEY, agent) for agent in env.agents}
    obs, state, *_ = manager.batch_step(KEY, state, actions)
    assert manager.get_valid_actions(state.env_state)["player_0"].tolist() == [[1, 0, 1, 1]] * SLOTS
    assert obs["__all__"].shape == (SLOTS, env.world_state_size() - 2 if world_state else 2 * 5)


def test_discrete_and_continuous_parts_together_are_refused():
    with pytest.raises(ValueError, match="several parts"):
        make(Drift())
