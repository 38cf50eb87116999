"""Drive through the host adapters and the trainer."""

import json

import numpy as np
import pytest
from dm_env import StepType
from stable_baselines3 import PPO

from jaxenv import training
from jaxenv.adapters import dm_env, pettingzoo, sb3
from jaxenv.adapters.gymnasium import VectorEnv
from jaxenv.cli.main import main
from jaxenv.training.runs.checkpoints import Checkpoint
from jaxenv.training.runs.snapshots import load_snapshot
from tests.drive.scenes import COAST, as_bin, car, scene, small
from tests.helpers import assert_trees_equal

pytestmark = pytest.mark.slow

# The second car leaves the road on step 3, and the last two seats are empty.
CRASH = small(scenes=scene(car(0), car(9, 1, np.pi / 2, 10)), offroad_behavior="remove", max_steps=5)


def test_an_unpacked_vector_env_flags_each_car_once_and_padding_never():
    envs = VectorEnv(CRASH, 1, "SameStep", packed=False)
    assert envs.reset(seed=0)[1]["active"].tolist() == [True, True, False, False]
    steps = [envs.step(np.full(4, COAST)) for _ in range(5)]
    assert np.argwhere([step[2] for step in steps]).tolist() == [[2, 1]]
    assert np.argwhere([step[3] for step in steps]).tolist() == [[4, 0]]
    assert steps[2][4]["metrics"]["offroad_rate"].tolist() == [0, 1, 0, 0]


def test_pettingzoo_has_the_cars_that_drive():
    env = pettingzoo.ParallelEnv(CRASH)
    assert list(env.reset(seed=0)[0]) == ["player_0", "player_1"]
    for _ in range(3):
        env.step(dict.fromkeys(env.agents, COAST))
    assert env.agents == ["player_0"]
    assert env.state_space.contains(env.state())


def test_dm_env_ends_with_the_last_car():
    env = dm_env.Env(CRASH)
    env.reset()
    steps = [env.step(np.full(4, COAST)) for _ in range(5)]
    assert [step.step_type for step in steps] == [StepType.MID] * 4 + [StepType.LAST]
    assert steps[-1].discount.tolist() == [1, 0, 0, 0]


def test_stable_baselines_learns_on_it():
    model = PPO("MlpPolicy", sb3.VecEnv(CRASH, 1), n_steps=10, batch_size=40, n_epochs=1, device="cpu").learn(
        40
    )
    assert sorted(episode["l"] for episode in model.ep_info_buffer)[-2:] == [5, 5]


CONFIG = """
network = {kind = "set", width = 16, channels = 8, memory = "lstm", central_critic = true}
ppo = {total_steps = 384, num_envs = 4, rollout_steps = 8, sequence_steps = 4}
levels = {refresh_every = 2}

[game]
name = "drive"
scenes = "streets"
pool_size = 4
max_steps = 6
max_objects = 4
road_rows = 8
observation = "parts"
reward_goal = 3
"""


@pytest.mark.long
def test_training_streams_a_folder_leaves_out_padding_and_resumes_exactly(tmp_path, capsys):
    (tmp_path / "streets").mkdir()
    for index in range(10):  # whatever they do, the first car is at its goal and the second is not
        street = scene(car(index, speed=20, goal=(index + 2.1, 0)), car(50), sdc=0)
        (tmp_path / "streets" / f"{index}.bin").write_bytes(as_bin(street))
    (tmp_path / "drive.toml").write_text(CONFIG)
    config = training.load_config(
        tmp_path / "drive.toml", {"game.goal_radius": 9, "ppo.final_learning_rate": 1e-3}
    )
    training.train(config, tmp_path / "whole", progress=False)
    rows = training.read_metrics(tmp_path / "whole")
    assert {(row["game/completion_rate"], row["game/episode_length"]) for row in rows} == {(0.5, 6)}
    assert rows[-1]["agent_steps"] == 2 * 384
    assert all(row["episode_return"] == pytest.approx(row["game/episode_return"], abs=1e-4) for row in rows)

    def cut(config, steps):
        return config.model_copy(
            update={"ppo": config.ppo.model_copy(update={"total_steps": steps}), "run": quiet}
        )

    quiet = config.run.model_copy(update={"gif": False})
    training.train(cut(config, 7 * 32), tmp_path / "parts", progress=False)
    training.train(cut(config, 384), tmp_path / "parts", resume=True, progress=False)
    whole, parts = (
        load_snapshot(Checkpoint.open(tmp_path / run), training.make_trainer(config))
        for run in ("whole", "parts")
    )
    assert whole.stream.held.max() > 7
    assert_trees_equal(whole[:2], parts[:2])

    assert (
        main(
            ["eval", str(tmp_path / "whole"), "--games", "6", "--opponent", "random", "--per-game", "--json"]
        )
        == 0
    )
    games = json.loads(capsys.readouterr().out)
    assert [(game["team"], game["game/completion_rate"]) for game in games] == [(0, 1), (1, 0)] * 3
    assert (tmp_path / "whole" / "policy.gif").exists()
