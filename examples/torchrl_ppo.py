"""TorchRL's PPO learns Pistonball, with a row for each piston of many games.

    pip install torchrl
    python examples/torchrl_ppo.py

For groups of agents, as BenchMARL has them, give TorchRL's `PettingZooWrapper` a `ParallelEnv` instead.
"""

import argparse

import torch
from tensordict.nn import AddStateIndependentNormalScale, TensorDictModule
from torch import nn
from torchrl.envs import ExplorationType, GymWrapper, RewardScaling, RewardSum
from torchrl.modules import MLP, IndependentNormal, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from jaxenv.adapters.gymnasium import VectorEnv

ROLLOUT_STEPS = 125  # the longest episode, so that a rollout's mean return has the slow ones too


def train(updates: int, seed: int) -> float:
    """The mean return of the last rollout's episodes."""
    torch.manual_seed(seed)
    env = GymWrapper(VectorEnv("pistonball", 8, "SameStep", n_pistons=10, observation="vector"))
    env = env.append_transform(RewardSum()).append_transform(RewardScaling(0, 0.05))
    env.set_seed(seed)
    features = env.observation_spec["observation"].shape[-1]

    network = nn.Sequential(MLP(features, 1, num_cells=[64, 64]), AddStateIndependentNormalScale(1))
    normal = TensorDictModule(network, ["observation"], ["loc", "scale"])
    actor = ProbabilisticActor(
        normal,
        ["loc", "scale"],
        distribution_class=IndependentNormal,
        return_log_prob=True,
        default_interaction_type=ExplorationType.RANDOM,
    )
    critic = ValueOperator(MLP(features, 1, num_cells=[64, 64]))
    estimate_advantages = GAE(gamma=0.95, lmbda=0.9, value_network=critic, average_gae=True)
    objective = ClipPPOLoss(actor, critic, entropy_bonus=False)
    optimizer = torch.optim.Adam(objective.parameters(), 2e-3)

    current = env.reset()
    for update in range(1, updates + 1):
        steps = []
        with torch.no_grad():
            for _ in range(ROLLOUT_STEPS):
                step, current = env.step_and_maybe_reset(actor(current))
                steps.append(step)
            samples = estimate_advantages(torch.stack(steps, dim=-1)).reshape(-1)
        for _ in range(2):
            for chosen in torch.randperm(len(samples)).chunk(16):
                losses = objective(samples[chosen])
                optimizer.zero_grad()
                (losses["loss_objective"] + losses["loss_critic"]).backward()
                nn.utils.clip_grad_norm_(objective.parameters(), 0.5)
                optimizer.step()
        mean_return = samples["next", "episode_reward"][samples["next", "done"]].mean().item()
        print(f"update {update}: mean return {mean_return:.1f}")
    return mean_return


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="TorchRL's PPO on Pistonball")
    parser.add_argument("--updates", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    train(**vars(parser.parse_args()))
