"""PPO in PyTorch, in CleanRL's manner, on arrays that never leave the device. It learns Pistonball.

    python examples/torch_ppo.py

DLPack hands JAX's arrays to PyTorch, and the actions back, without a copy. On a GPU, first set
XLA_PYTHON_CLIENT_PREALLOCATE=false, so that JAX leaves memory for PyTorch.
"""

import argparse
from typing import NamedTuple

import jax.numpy as jnp
import torch
from gymnasium.vector import AutoresetMode
from torch import nn

from jaxenv.adapters.gymnasium import VectorEnv

GAMES = 32
ROLLOUT_STEPS = 32
EPOCHS = 2
MINIBATCHES = 8
LEARNING_RATE = 2e-3
DISCOUNT = 0.95
GAE_LAMBDA = 0.9
CLIP = 0.2
REWARD_SCALE = 0.05
REPORT_EVERY = 4  # updates, which outlast the longest episode, so that a mean has the slow ones too


class Agent(nn.Module):
    """A normal distribution over one continuous action, and a critic."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.mean, self.critic = (
            nn.Sequential(nn.Linear(features, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 1))
            for _ in range(2)
        )
        self.log_std = nn.Parameter(torch.zeros(1))

    def policy(self, obs: torch.Tensor) -> torch.distributions.Normal:
        return torch.distributions.Normal(self.mean(obs), self.log_std.exp(), validate_args=False)

    def value(self, obs: torch.Tensor) -> torch.Tensor:
        return self.critic(obs)[..., 0]


class Step(NamedTuple):
    """One step of every row, or several, stacked."""

    obs: torch.Tensor  # [row, feature]
    action: torch.Tensor  # [row, 1]
    log_prob: torch.Tensor  # [row], as are the rest
    value: torch.Tensor
    target: torch.Tensor  # the reward, and the discounted value of what followed
    ended: torch.Tensor
    episode_return: torch.Tensor  # where an episode ended


@torch.no_grad()
def play_step(envs: VectorEnv, agent: Agent, obs: torch.Tensor) -> tuple[Step, torch.Tensor]:
    """The step, and the next observation."""
    policy = agent.policy(obs)
    action = policy.sample()
    *results, info = envs.step(jnp.from_dlpack(action))
    next_obs, reward, terminated, truncated = map(torch.from_dlpack, results)

    # A row that ended already shows its next episode. A time limit bootstraps from the final observation.
    ended = terminated | truncated
    reached = torch.from_dlpack(info["final_obs"]) if "final_obs" in info else next_obs
    target = REWARD_SCALE * reward + DISCOUNT * agent.value(reached) * ~terminated
    episode_return = torch.from_dlpack(info.get("final_info", info)["episode_return"])
    log_prob = policy.log_prob(action)[:, 0]
    return Step(obs, action, log_prob, agent.value(obs), target, ended, episode_return), next_obs


def estimate_advantages(steps: Step) -> torch.Tensor:
    """`[step, row]`."""
    advantages = steps.target - steps.value
    for step in reversed(range(ROLLOUT_STEPS - 1)):
        advantages[step] += DISCOUNT * GAE_LAMBDA * advantages[step + 1] * ~steps.ended[step]
    return advantages


def learn(agent: Agent, optimizer: torch.optim.Optimizer, steps: Step) -> None:
    advantages = estimate_advantages(steps).flatten()
    samples = Step(*(leaf.flatten(0, 1) for leaf in steps))
    returns = advantages + samples.value
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    for _ in range(EPOCHS):
        for chosen in torch.randperm(len(returns), device=returns.device).chunk(MINIBATCHES):
            obs, advantage = samples.obs[chosen], advantages[chosen]
            ratio = (
                agent.policy(obs).log_prob(samples.action[chosen])[:, 0] - samples.log_prob[chosen]
            ).exp()
            policy_loss = -torch.min(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage).mean()
            value_loss = (agent.value(obs) - returns[chosen]).square().mean()
            optimizer.zero_grad()
            (policy_loss + 0.5 * value_loss).backward()
            nn.utils.clip_grad_norm_(agent.parameters(), 0.5)
            optimizer.step()


def train(updates: int, seed: int) -> float:
    """The mean return of the latest episodes."""
    torch.manual_seed(seed)
    envs = VectorEnv(
        "pistonball", GAMES, AutoresetMode.SAME_STEP, observation="vector", n_pistons=10, device_arrays=True
    )
    obs = torch.from_dlpack(envs.reset(seed=seed)[0])
    agent = Agent(obs.shape[1]).to(obs.device)
    optimizer = torch.optim.Adam(agent.parameters(), LEARNING_RATE)
    returns = []
    for update in range(1, updates + 1):
        rollout = []
        for _ in range(ROLLOUT_STEPS):
            step, obs = play_step(envs, agent, obs)
            rollout.append(step)
        steps = Step(*map(torch.stack, zip(*rollout, strict=True)))
        learn(agent, optimizer, steps)
        returns.append(steps.episode_return[steps.ended])
        if update % REPORT_EVERY == 0:
            print(f"update {update}: mean return {torch.cat(returns[-REPORT_EVERY:]).mean():.1f}")
    return torch.cat(returns[-REPORT_EVERY:]).mean().item()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="PPO in PyTorch on Pistonball")
    parser.add_argument("--updates", type=int, default=24)
    parser.add_argument("--seed", type=int, default=0)
    train(**vars(parser.parse_args()))
