import jax
import numpy as np
import pytest
from jaxmarl.wrappers.baselines import LogWrapper

import jaxenv
from jaxenv.adapters.jaxmarl import MultiAgentEnv
from tests.helpers import KEY, assert_trees_equal, rollout
from tests.nmmo.worlds import OPTIONS
from tests.toys import NEVER, Drift, Fuses

pytestmark = pytest.mark.filterwarnings("error")

EARLY = Fuses(levels=((2, NEVER),), max_steps=4)


def play(env, steps, choose):
    def in_slot(key):
        def step(state, key):
            result = env.step(key, state, {agent: choose(agent, key) for agent in env.agents})
            return result[1], result

        return jax.lax.scan(step, env.reset(key)[1], jax.random.split(key, steps))[1]

    return jax.device_get(jax.jit(jax.vmap(in_slot))(jax.random.split(KEY, 3)))


def test_the_log_wrapper_agrees_with_the_native_figures():
    game = jaxenv.mock(EARLY, 3)
    info, native = (
        play(LogWrapper(MultiAgentEnv(game)), 7, lambda *_: 0)[4],
        rollout(jaxenv.Batch(game, 3), 7)[1],
    )
    ended = native.done.all(axis=1).T
    np.testing.assert_array_equal(info["returned_episode"][..., 0], ended)
    np.testing.assert_array_equal(
        info["returned_episode_lengths"][ended][:, 0], native.info["episode_length"].T[ended]
    )
    returns = native.info["episode_return"].transpose(2, 0, 1)
    np.testing.assert_array_equal(info["returned_episode_returns"][ended], returns[ended])


def test_a_dead_agent_stays_done_and_both_endings_are_told_apart():
    obs, _, rewards, dones, info = jax.tree.map(
        lambda leaf: leaf[0], play(LogWrapper(MultiAgentEnv(EARLY)), 5, lambda *_: 1)
    )
    assert dones["player_0"].tolist() == [False, True, True, True, False]
    assert dones["__all__"].tolist() == dones["player_1"].tolist() == [False, False, False, True, False]
    assert rewards["player_0"].tolist() == [2, 2, 0, 0, 2]
    assert info["returned_episode_returns"][3].tolist() == [4, 8]
    assert np.argwhere(info["terminated"]).tolist() == [[1, 0]]
    assert np.argwhere(info["truncated"]).tolist() == [[3, 1]]
    assert obs["player_1"]["step"][3] == 0
    assert info["final_observation"]["step"][3].tolist() == [4, 4]


@pytest.mark.parametrize(
    "game",
    [Drift(), jaxenv.make("pistonball", n_pistons=3, observation="vector", max_steps=3)],
    ids=["parts", "pistonball"],
)
def test_sampled_actions_play_and_infos_can_be_one_number_for_each_agent(game):
    env = MultiAgentEnv(game, world_state=True, final_observation=False)
    obs, _, _, dones, info = play(env, 7, lambda agent, key: env.action_space(agent).sample(key))
    assert env.observation_space("player_1").contains(obs["player_1"])
    assert dones["__all__"].any()
    assert obs["world_state"].shape[2:] == env.world_state_space.shape
    assert {leaf.shape for leaf in info.values()} == {(3, 7, 3)}
    assert not info["invalid_action"].any()


def test_a_given_reset_state_masks_and_names():
    env, actions = MultiAgentEnv(Fuses(max_steps=1)), {"player_0": 0, "player_1": 0}
    state, other = env.reset(KEY)[1], env.reset(jax.random.key(1))[1]
    assert_trees_equal(env.step(KEY, state, actions, other)[1], other)
    assert env.get_avail_actions(state)["player_1"].tolist() == [False, True, True, True]
    assert env.agent_classes == {"team_0": ["player_0"], "team_1": ["player_1"]}
    with pytest.raises(ValueError, match="Did you mean 'player_1'"):
        env.step(KEY, state, {"player_0": 0, "agent_1": 0})


def test_drives_empty_seats_are_done_throughout():
    env = MultiAgentEnv("drive", scenes="generated:3-3", max_controlled=14, road_rows=8, max_steps=3)
    _, _, _, dones, info = play(env, 7, lambda agent, key: env.action_space(agent).sample(key))
    assert dones["player_13"].all()
    assert (dones["player_0"] == dones["__all__"]).all()
    assert set(info["metrics"]["episode_length"][..., 0][dones["__all__"]].tolist()) == {3}


def test_neural_mmos_teams_are_its_agent_classes():
    env = MultiAgentEnv("nmmo", **{**OPTIONS, "max_steps": 3}, disabled=["combat", "item"])
    _, _, _, dones, info = play(env, 7, lambda agent, key: env.action_space(agent).sample(key))
    assert env.agent_classes["team_2"] == ["player_4", "player_5"]
    assert set(info["metrics"]["lifetime"][dones["__all__"]].ravel().tolist()) == {3}


def test_a_mini_game_has_one_agent_who_can_only_select_at_first():
    env = MultiAgentEnv("sc2", seconds=2, screen=8, functions=["no_op", "select_army", "Move_screen"])
    dones = play(env, 9, lambda agent, key: env.action_space(agent).sample(key))[3]
    assert np.flatnonzero(dones["__all__"][0]).tolist() == [3, 7]
    assert env.get_avail_actions(env.reset(KEY)[1])["player_0"][:3].tolist() == [True, True, False]
