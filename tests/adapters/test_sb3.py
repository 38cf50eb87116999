import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common import vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import jaxenv
from jaxenv import samplers
from jaxenv.adapters.sb3 import VecEnv
from jaxenv.wrappers import Flatten
from tests.toys import NEVER, Drift, Fuses

pytestmark = pytest.mark.filterwarnings("error")

SMALL = {"n_steps": 8, "batch_size": 8, "n_epochs": 1, "seed": 0, "device": "cpu"}
PISTONS = jaxenv.make("pistonball", n_pistons=5, observation="vector", max_steps=3, random_rotate=False)


class Watched(vec_env.VecEnvWrapper):
    """Keeps the rewards as they were given, and whether the masks allowed the actions."""

    def __init__(self, envs, masked=False):
        super().__init__(envs)
        self.rewards, self.allowed, self.masked = [], [], masked

    def reset(self):
        return self.venv.reset()

    def step_async(self, actions):
        if self.masked:
            sizes = getattr(self.action_space, "nvec", None)
            columns = actions[:, None] if sizes is None else actions + np.cumsum(sizes) - sizes
            self.allowed.append(np.take_along_axis(self.venv.action_masks(), columns, axis=1).all())
        self.venv.step_async(actions)

    def step_wait(self):
        result = self.venv.step_wait()
        self.rewards.append(result[1].copy())
        return result


def bootstrapped(model, envs):
    """`[step, row]`: where the learner added a final observation's value to the reward."""
    return model.rollout_buffer.rewards != np.array(envs.rewards)


def test_ppo_bootstraps_through_each_truncation():
    envs = Watched(VecEnv(PISTONS, 2))
    model = PPO("MlpPolicy", envs, **SMALL).learn(80)
    assert bootstrapped(model, envs).all(axis=1).tolist() == [False, False, True] * 2 + [False, False]
    assert {episode["l"] for episode in model.ep_info_buffer} == {3}


def test_maskable_ppo_obeys_the_masks_and_bootstraps_through_no_termination():
    envs = Watched(VecEnv(Flatten(Fuses(levels=((2, NEVER),), max_steps=4)), 1, packed=False), masked=True)
    model = MaskablePPO("MlpPolicy", envs, **SMALL).learn(16)
    assert np.argwhere(bootstrapped(model, envs)).tolist() == [[3, 1], [7, 1]]
    assert envs.allowed == [True] * 8


def test_unpacked_a_player_who_ends_early_is_flagged_once_with_its_real_final_observation():
    envs = VecEnv(Fuses(levels=((2, NEVER),), max_steps=4), 1, packed=False)
    envs.reset()
    obs, rewards, dones, infos = zip(*(envs.step(np.ones(2, int)) for _ in range(5)), strict=True)
    assert np.argwhere(dones).tolist() == [[1, 0], [3, 1]]
    assert np.transpose(rewards).tolist() == [[2, 2, 0, 0, 2], [2] * 5]
    assert [each[0]["active"] for each in infos] == [True, False, False, True, True]
    for (step, row), truncated in (((1, 0), False), ((3, 1), True)):
        info = infos[step][row]
        assert info["terminal_observation"]["step"] == step + 1
        assert info["TimeLimit.truncated"] is truncated
        assert info["episode"] == {"r": 2 * (step + 1), "l": step + 1}
    assert obs[3]["step"].tolist() == [[0], [0]]  # that library gives every feature an axis


def test_evaluation_under_the_stock_wrappers():
    envs = vec_env.VecFrameStack(
        vec_env.VecNormalize(vec_env.VecMonitor(VecEnv(jaxenv.mock(PISTONS, 4), 2))), 2
    )
    returns, lengths = evaluate_policy(PPO("MlpPolicy", envs, **SMALL), envs, 20, return_episode_rewards=True)
    assert returns == lengths == [4] * 20


def test_evaluation_returns_although_a_seat_is_always_padding():
    envs = vec_env.VecMonitor(VecEnv(Flatten(Fuses(levels=((3, 3, 0, 0),))), 1))
    _, lengths = evaluate_policy(PPO("MlpPolicy", envs, **SMALL), envs, 8, return_episode_rewards=True)
    assert lengths == [3] * 8


@pytest.mark.parametrize("packed", [False, True])
def test_reset_infos_describe_the_episodes_that_have_just_begun(packed):
    envs = VecEnv(Fuses(levels=((1, 1), (2, 2), (3, 3))), 2, sampler=samplers.Cyclic(), packed=packed)
    envs.reset()
    assert [info["level"] for info in envs.reset_infos] == [0, 0, 1, 1]
    infos = envs.step(np.zeros(4, int))[3]
    assert [info["level"] for info in infos] == [0, 0, 1, 1]
    assert [info["level"] for info in envs.reset_infos] == [2, 2, 1, 1]


def test_options_choose_the_levels_of_one_reset():
    envs = VecEnv(Fuses(levels=((1, 1), (2, 2), (3, 3))), 2, sampler=samplers.Fixed(0))
    envs.set_options({"level": 2})
    assert envs.reset()["fuse"].ravel().tolist() == [3] * 4
    envs.set_options([{"level": level} for level in (1, 1, 2, 2)])
    assert envs.reset()["fuse"].ravel().tolist() == [2, 2, 3, 3]
    assert envs.reset()["fuse"].ravel().tolist() == [1] * 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"levl": 0}, "Did you mean 'level'"),
        ({"level": 5}, "5"),
        ([{"level": 0}, {}], "every row"),
        ([{"level": 0}] * 4, "each of 2 rows"),
    ],
)
def test_bad_options_are_refused_at_once_and_spoil_no_reset(options, message):
    envs = VecEnv(Fuses(), 1)
    with pytest.raises(ValueError, match=message):
        envs.set_options(options)
    assert envs.reset()["fuse"].ravel().tolist() == [3, 3]


def test_the_attributes_that_the_library_asks_for():
    envs = vec_env.VecMonitor(VecEnv(PISTONS, 1))
    assert not envs.has_attr("action_masks")
    assert VecEnv(Fuses(), 1).has_attr("action_masks")
    spec = envs.get_attr("spec")[0]
    assert (
        spec.id,
        spec.max_episode_steps,
    ) == ("jaxenv/Pistonball-v0", 3)
    assert envs.get_attr("metadata")[0]["render_fps"] == 20


def test_a_cnn_takes_the_pixels():
    envs = VecEnv("pistonball", 1, n_pistons=2, observation="gray", size=(40, 40), max_steps=3)
    model = PPO("CnnPolicy", envs, **SMALL)
    before = torch.nn.utils.parameters_to_vector(model.policy.parameters())
    assert not torch.equal(before, torch.nn.utils.parameters_to_vector(model.learn(16).policy.parameters()))


def test_an_action_of_several_parts_is_refused():
    with pytest.raises(ValueError, match="several parts"):
        VecEnv(Drift())
