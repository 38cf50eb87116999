"""Putting together the trainer that a config describes."""

from collections.abc import Sequence
from typing import Any

from jaxenv.core.batch import Batch
from jaxenv.core.environment import Environment
from jaxenv.core.policies import Policy
from jaxenv.core.samplers import Prioritized, Sampler, Uniform, Weighted
from jaxenv.training.algorithms.league import League
from jaxenv.training.algorithms.ppo import PPO
from jaxenv.training.config import Config
from jaxenv.training.networks.agent import Agent
from jaxenv.training.networks.policy import TrainedPolicy, with_skip
from jaxenv.training.runs.loading import find_player, make_training_game, streams


def make_trainer(config: Config, devices: Sequence[Any] | None = None) -> PPO:
    """The trainer that a config describes. Nothing is compiled."""
    game = make_training_game(config)
    opponents = [find_player(game, name) for name in config.league.opponents]
    return assemble_trainer(config, game, opponents, devices)


def assemble_trainer(
    config: Config, game: Environment, opponents: Sequence[Policy], devices: Sequence[Any] | None
) -> PPO:
    """`make_trainer`, given the config's game and its league's opponents."""
    league = None
    if config.league.opponents or config.league.past:
        past = TrainedPolicy(Agent(game, config.network), None, config.skip)
        league = League.of(game, config.league, opponents, past)
    levels = config.levels
    sampler: Sampler = Weighted() if streams(game) else Uniform()
    if levels.replay:
        sampler = Prioritized(levels.temperature, levels.staleness_weight, None)
    env = with_skip(league.env if league else game, config.skip, config.ppo.discount)
    batch = Batch(env, config.ppo.num_envs, sampler=sampler, devices=devices)
    return PPO(batch, config.ppo, config.network, league)
