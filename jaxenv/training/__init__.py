"""Training policies, and judging them."""

from jaxenv.training.algorithms.ppo import PPO, TrainState
from jaxenv.training.config import Config, LeagueConfig, NetworkConfig, PPOConfig
from jaxenv.training.evaluation.judging import evaluate_run, play_tournament
from jaxenv.training.evaluation.level_choice import LevelChoice, choose_levels
from jaxenv.training.evaluation.matches import Results, play_matches
from jaxenv.training.evaluation.one_policy import Evaluation, evaluate
from jaxenv.training.evaluation.statistics import ratings, wilson_interval
from jaxenv.training.networks.policy import TrainedPolicy
from jaxenv.training.runs.assembly import make_trainer
from jaxenv.training.runs.config_file import built_in_configs, load_config
from jaxenv.training.runs.loading import load_policy
from jaxenv.training.runs.metrics import read_metrics
from jaxenv.training.runs.repeatability import REPEATABLE_GPU_OPTIONS
from jaxenv.training.runs.run import train

__all__ = [
    "PPO",
    "REPEATABLE_GPU_OPTIONS",
    "Config",
    "Evaluation",
    "LeagueConfig",
    "LevelChoice",
    "NetworkConfig",
    "PPOConfig",
    "Results",
    "TrainState",
    "TrainedPolicy",
    "built_in_configs",
    "choose_levels",
    "evaluate",
    "evaluate_run",
    "load_config",
    "load_policy",
    "make_trainer",
    "play_matches",
    "play_tournament",
    "ratings",
    "read_metrics",
    "train",
    "wilson_interval",
]
