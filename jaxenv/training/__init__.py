"""Training policies, and judging them."""

from jaxenv.training.algorithms.advantages import estimate_advantages
from jaxenv.training.algorithms.clone import Clone
from jaxenv.training.algorithms.on_policy import TrainState
from jaxenv.training.algorithms.ppo import PPO
from jaxenv.training.algorithms.protocol import Trainer
from jaxenv.training.algorithms.registry import register_algorithm
from jaxenv.training.algorithms.teacher import Teacher
from jaxenv.training.config import Config, LeagueConfig, NetworkConfig, PPOConfig
from jaxenv.training.evaluation.judging import evaluate_run, play_tournament
from jaxenv.training.evaluation.level_choice import LevelChoice, choose_levels
from jaxenv.training.evaluation.matches import Results, play_matches
from jaxenv.training.evaluation.one_policy import Evaluation, evaluate
from jaxenv.training.evaluation.statistics import ratings, wilson_interval
from jaxenv.training.evaluation.table import Pairing, Table, evaluate_table
from jaxenv.training.networks.agent import Agent, AgentInput
from jaxenv.training.networks.contract import ForUnits, NetworkInput, NetworkOutput, Normal
from jaxenv.training.networks.distributions import DiagonalNormal, MaskedCategorical
from jaxenv.training.networks.plain_function import PolicyFunction
from jaxenv.training.networks.policy import TrainedPolicy
from jaxenv.training.networks.registry import register_network
from jaxenv.training.runner.run import train
from jaxenv.training.runs.assembly import make_trainer
from jaxenv.training.runs.baselines import baselines
from jaxenv.training.runs.config_file import built_in_configs, load_config
from jaxenv.training.runs.evaluation_log import read_evaluations
from jaxenv.training.runs.loading import load_policy
from jaxenv.training.runs.metrics import read_metrics
from jaxenv.training.runs.plots import plot_runs
from jaxenv.training.runs.repeatability import REPEATABLE_GPU_OPTIONS
from jaxenv.training.schedules import value_at

__all__ = [
    "PPO",
    "REPEATABLE_GPU_OPTIONS",
    "Agent",
    "AgentInput",
    "Clone",
    "Config",
    "DiagonalNormal",
    "Evaluation",
    "ForUnits",
    "LeagueConfig",
    "LevelChoice",
    "MaskedCategorical",
    "NetworkConfig",
    "NetworkInput",
    "NetworkOutput",
    "Normal",
    "PPOConfig",
    "Pairing",
    "PolicyFunction",
    "Results",
    "Table",
    "Teacher",
    "TrainState",
    "TrainedPolicy",
    "Trainer",
    "baselines",
    "built_in_configs",
    "choose_levels",
    "estimate_advantages",
    "evaluate",
    "evaluate_run",
    "evaluate_table",
    "load_config",
    "load_policy",
    "make_trainer",
    "play_matches",
    "play_tournament",
    "plot_runs",
    "ratings",
    "read_evaluations",
    "read_metrics",
    "register_algorithm",
    "register_network",
    "train",
    "value_at",
    "wilson_interval",
]
