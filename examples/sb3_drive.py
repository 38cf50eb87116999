"""Stable-Baselines3's PPO learns Drive from packed rows, in each of which a car is driving.

python examples/sb3_drive.py [SCENE_FILE ...]    # by default, generated scenes
"""

import sys

import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

import jaxenv
from jaxenv.adapters.sb3 import VecEnv


def make_game(scenes: str | list[str]) -> jaxenv.Environment:
    """A short view suits a small network, and a reward for progress leads a car to its first goal."""
    return jaxenv.make(
        "drive",
        scenes=scenes,
        partner_rows=4,
        road_rows=8,
        continuous=True,
        goal_behavior="remove",
        reward_progress=0.03,
    )


def share_of_goals(model: PPO, normalizer: VecNormalize, game: jaxenv.Environment) -> float:
    """The share of cars that reach their goal, over one whole episode in each of 32 games."""
    games = VecEnv(game, num_envs=32, packed=False)  # so that no bot plays a part of an episode
    games.seed(1)
    obs = games.reset()
    playing = np.array([info["active"] for info in games.reset_infos])
    cars, goals = playing.sum(), 0
    while playing.any():
        action, _ = model.predict(normalizer.normalize_obs(obs), deterministic=True)
        obs, _, done, infos = games.step(action)
        goals += sum(infos[row]["goal_reached"] for row in np.flatnonzero(playing))
        playing &= ~done
    return goals / cars


def main(scenes: str | list[str] = "generated:64", total_steps: int = 1_500_000) -> tuple[float, float]:
    """Train, and return the share of goals before and after."""
    game = make_game(scenes)
    # Drive scales distances by its field of view, which leaves a goal's offset too small to learn from.
    games = VecNormalize(VecEnv(game, num_envs=16), gamma=0.98)
    model = PPO(
        "MlpPolicy", games, learning_rate=2e-3, n_steps=32, batch_size=2048, n_epochs=3, gamma=0.98, seed=0
    )
    before = share_of_goals(model, games, game)
    model.learn(total_steps)
    after = share_of_goals(model, games, game)
    print(f"{before:.0%} of the cars reached their goal before training, and {after:.0%} after")
    return before, after


if __name__ == "__main__":
    main(sys.argv[1:] or "generated:64")
