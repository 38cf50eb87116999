"""RLlib's PPO learns Pistonball, through its PettingZoo wrapper.

    pip install "ray[tune]" dm-tree lz4 ormsgpack torch ".[pettingzoo]"
    python examples/rllib_ppo.py

Those are the packages of `ray[rllib]`, without its pin to a Gymnasium that is too old for jaxenv.
"""

import argparse
import os
from typing import Any

# RLlib always starts Ray. These keep that to this machine's loopback interface, and must precede the import.
os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")

import ray
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv
from ray.tune.registry import register_env

from jaxenv.adapters.pettingzoo import ParallelEnv

PISTONS = 6


def make_env(_config: Any) -> ParallelPettingZooEnv:
    return ParallelPettingZooEnv(ParallelEnv("pistonball", n_pistons=PISTONS, observation="vector"))


def train(updates: int, seed: int) -> float:
    """A piston's mean return over the latest episodes."""
    ray.init(num_cpus=1, include_dashboard=False)
    register_env("pistonball", make_env)
    config = (
        PPOConfig()
        .environment("pistonball")
        .env_runners(num_env_runners=0)  # so that it plays in this process
        .multi_agent(policies={"piston"}, policy_mapping_fn=lambda *_args, **_kwargs: "piston")
        .rl_module(model_config=DefaultModelConfig(fcnet_hiddens=[64, 64], vf_share_layers=False))
        .training(train_batch_size_per_learner=2000, minibatch_size=1000, num_epochs=4)
        .training(lr=5e-4, gamma=0.95, lambda_=0.9, vf_clip_param=10_000, vf_loss_coeff=0.01, grad_clip=0.5)
        .reporting(metrics_num_episodes_for_smoothing=20)
        .debugging(seed=seed)
    )
    algorithm = config.build_algo()
    for update in range(1, updates + 1):
        mean_return = algorithm.train()["env_runners"]["episode_return_mean"] / PISTONS
        print(f"update {update}: mean return {mean_return:.1f}")
    algorithm.stop()
    ray.shutdown()
    return mean_return


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="RLlib's PPO on Pistonball")
    parser.add_argument("--updates", type=int, default=6)
    parser.add_argument("--seed", type=int, default=0)
    train(**vars(parser.parse_args()))
