"""Training policies, and judging them."""

from jaxenv.training.assembly import make_trainer
from jaxenv.training.config import Config, LeagueConfig, NetworkConfig, PPOConfig
from jaxenv.training.config_file import built_in_configs, load_config
from jaxenv.training.evaluation import Evaluation, evaluate
from jaxenv.training.judging import evaluate_run, play_tournament
from jaxenv.training.level_choice import LevelChoice, choose_levels
from jaxenv.training.loading import load_policy
from jaxenv.training.matches import Results, play_matches
from jaxenv.training.metrics import read_metrics
from jaxenv.training.policy import TrainedPolicy
from jaxenv.training.ppo import PPO, TrainState
from jaxenv.training.repeatability import REPEATABLE_GPU_OPTIONS
from jaxenv.training.run import train
from jaxenv.training.statistics import ratings, wilson_interval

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
