"""Putting together the trainer that a config describes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from jaxenv.core.batch import Batch
from jaxenv.core.environment import Environment
from jaxenv.core.named import call_with_options
from jaxenv.core.policies import Policy
from jaxenv.core.samplers import Prioritized, Sampler, Uniform, Weighted, low_return
from jaxenv.core.specs import PyTree
from jaxenv.training.algorithms.episode_counts import CountingBatch
from jaxenv.training.algorithms.hosted import Hosted
from jaxenv.training.algorithms.league import League
from jaxenv.training.algorithms.param_schedules import ParamSchedules
from jaxenv.training.algorithms.registry import ALGORITHMS, BUILT_IN_ALGORITHMS
from jaxenv.training.algorithms.teacher import Teacher
from jaxenv.training.config import Config, TeacherConfig
from jaxenv.training.networks.agent import Agent
from jaxenv.training.networks.policy import TrainedPolicy
from jaxenv.training.networks.wrapping import (
    as_policy_plays,
    observation_clip,
    require_no_pace_or_seating,
    with_normalizers,
    with_skip,
    with_wrappers,
)
from jaxenv.training.runs.loading import find_player, make_training_game, streams
from jaxenv.training.runs.warm_start import weights_to_start_from


class OtherPolicies(NamedTuple):
    """The bots and the runs that a config names."""

    opponents: Sequence[Policy] = ()
    teacher: Policy | None = None


def make_trainer(config: Config, devices: Sequence[Any] | None = None) -> Any:
    """The trainer that a config describes, which by default is a PPO. Nothing is compiled.

    Args:
        config: As from `load_config`.
        devices: The slots are split evenly over them.
    """
    game = make_training_game(config)
    others = OtherPolicies(
        opponents=[find_player(game, name) for name in config.league.opponents],
        teacher=None if config.teacher.policy is None else find_player(game, config.teacher.policy),
    )
    return assemble_trainer(config, game, others, devices)


def _untrained_policy(config: Config, game: Environment) -> TrainedPolicy:
    """The policy that a config trains on its game, without weights."""
    played = with_wrappers(game, config.wrappers)
    require_no_pace_or_seating(played)
    clip = observation_clip(with_normalizers(Batch(played, 1), config.wrappers))
    agent = Agent(
        as_policy_plays(played), config.network, num_values=config.ppo.num_values, normalized=clip is not None
    )
    return TrainedPolicy(agent, None, config.skip, clip)


def assemble_trainer(
    config: Config, game: Environment, others: OtherPolicies, devices: Sequence[Any] | None
) -> Any:
    """`make_trainer`, given the config's game and the policies that it names."""
    factory = ALGORITHMS.find(config.algorithm)
    _require_teacher_of_use(config)
    policy = _untrained_policy(config, game)
    league = None
    if config.league.opponents or config.league.past:
        league = League.of(game, config.league, others.opponents, past=policy)
    env = with_wrappers(league.env if league else game, config.wrappers)
    env = with_skip(env, config.skip, config.ppo.discount)
    bare = Batch(env, config.ppo.num_envs, sampler=_sampler(config, game), devices=devices)
    batch = with_normalizers(bare, config.wrappers)
    first_weights: PyTree = None if config.init is None else weights_to_start_from(config, policy)
    schedules = ParamSchedules.of(config.params, bare.params) if config.params else ParamSchedules()
    what = f"algorithm {config.algorithm!r}"

    def built_in() -> Any:
        teacher = others.teacher and Teacher(others.teacher, config.teacher.weight, config.teacher.share)
        extras = {"teacher": teacher, "param_schedules": schedules, "first_weights": first_weights}
        return factory(batch, config.ppo, config.network, league, **extras)

    if config.algorithm in BUILT_IN_ALGORITHMS:
        return call_with_options(what, built_in, (), config.algorithm_options)
    counting = CountingBatch(batch)
    agent = Agent(env, config.network, num_values=config.ppo.num_values, normalized=policy.agent.normalized)
    trainer = call_with_options(what, factory, (counting, agent, config), config.algorithm_options)
    return Hosted(trainer, counting, agent, config.ppo, league, schedules, first_weights)


def _sampler(config: Config, game: Environment) -> Sampler:
    levels = config.levels
    if not levels.replay:
        return Weighted() if streams(game) else Uniform()
    if problem := getattr(game.unwrapped, "level_replay_problem", None):
        raise ValueError(f"levels.replay cannot score this game's levels, because {problem}")
    # Only the built-in algorithms are known to have advantages to score levels by.
    score = None if config.algorithm in BUILT_IN_ALGORITHMS else low_return
    return Prioritized(levels.temperature, levels.staleness_weight, score)


def _require_teacher_of_use(config: Config) -> None:
    if config.teacher.policy is None and config.teacher != TeacherConfig():
        raise ValueError("[teacher] needs a policy: a bot's name, or a run's folder")
    if config.teacher.policy is not None and config.algorithm not in BUILT_IN_ALGORITHMS:
        raise ValueError(
            f"Only ppo and clone learn from [teacher], and the algorithm is {config.algorithm!r}"
        )
