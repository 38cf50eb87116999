"""Multi-agent reinforcement learning games in pure JAX."""

from jaxenv import kit, levels, samplers, specs, wrappers
from jaxenv.adapters.registration import register_gymnasium_id as _register_gymnasium_id
from jaxenv.built_in import BUILT_IN as _BUILT_IN
from jaxenv.core.actions import masked_logits
from jaxenv.core.batch import Batch, BatchState
from jaxenv.core.environment import Environment, Mirror
from jaxenv.core.final import Shared, final_observation
from jaxenv.core.inner_actions import MixedAction
from jaxenv.core.layout import flatten_players, unflatten_players
from jaxenv.core.levels import LevelGenerator, LevelPool
from jaxenv.core.params import Params
from jaxenv.core.policies import Policy, RandomPolicy, StateView
from jaxenv.core.registry import make, register, register_bot, registered
from jaxenv.core.rollout import Carry, Transition
from jaxenv.core.state import State
from jaxenv.core.stream import LevelStream
from jaxenv.core.timestep import Feedback, TimeStep
from jaxenv.kit import workers as _workers  # noqa: F401 - importing it lets workers share a GPU
from jaxenv.testing.mock import mock
from jaxenv.wrappers.base import StatefulWrapper, Wrapper, WrapperState
from jaxenv.wrappers.opponents import Opponents
from jaxenv.wrappers.registry import register_wrapper
from jaxenv.wrappers.skip import FrameSkip, SkipToDecision

__version__ = "0.1.0"

__all__ = [
    "Batch",
    "BatchState",
    "Carry",
    "Environment",
    "Feedback",
    "FrameSkip",
    "LevelGenerator",
    "LevelPool",
    "LevelStream",
    "Mirror",
    "MixedAction",
    "Opponents",
    "Params",
    "Policy",
    "RandomPolicy",
    "Shared",
    "SkipToDecision",
    "State",
    "StateView",
    "StatefulWrapper",
    "TimeStep",
    "Transition",
    "Wrapper",
    "WrapperState",
    "final_observation",
    "flatten_players",
    "kit",
    "levels",
    "make",
    "masked_logits",
    "mock",
    "register",
    "register_bot",
    "register_wrapper",
    "registered",
    "samplers",
    "specs",
    "unflatten_players",
    "wrappers",
]

for _name, _game in _BUILT_IN.items():
    register(_name, _game.factory)
    _register_gymnasium_id(_game.gymnasium_id, _name, _game.bot)
    for _map in _game.maps_with_ids:
        _register_gymnasium_id(f"jaxenv/{_map}-v0", _name, _game.bot, map=_map)
