"""The original's spaces, and its dicts of actions as the game's arrays."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from jaxenv.adapters.host_actions import checked_leaf
from jaxenv.compat.nmmo2.config import Config
from jaxenv.games.nmmo import NMMO
from jaxenv.games.nmmo.config.constants import MAX_VALUE
from jaxenv.kit import require_choice

_KINDS = ("Move", "Attack", "Use", "Destroy", "Give", "Buy", "Sell", "GiveGold", "Comm")


def action_space(game: NMMO) -> spaces.Dict:
    """The game's, but without a token for silence."""
    return spaces.Dict(
        {
            kind: spaces.Dict(
                {name: spaces.Discrete(spec.n - (name == "Token")) for name, spec in each.items()}
            )
            for kind, each in game.action_spec.items()
        }
    )


def observation_space(game: NMMO, config: Config) -> spaces.Dict:
    """For a game without tasks."""
    parts: dict[str, Any] = {
        name: spaces.Box(-MAX_VALUE - 1, MAX_VALUE, spec.shape, np.int16)
        for name, spec in game.observation_spec.items()
    }
    parts["CurrentTick"] = spaces.Discrete(MAX_VALUE)
    parts["AgentId"] = spaces.Discrete(game.players + 1)
    float16: Any = np.float16
    parts["Task"] = spaces.Box(-MAX_VALUE - 1, MAX_VALUE, (config.TASK_EMBED_DIM,), float16)
    if config.PROVIDE_ACTION_TARGETS:
        actions: Any = action_space(game)
        parts["ActionTargets"] = spaces.Dict(
            {
                kind: spaces.Dict(
                    {name: spaces.Box(0, 1, (space.n,), np.int8) for name, space in each.items()}
                )
                for kind, each in actions.items()
            }
        )
    return spaces.Dict(parts)


def as_arrays(
    game: NMMO, actions: Mapping[int, Any], alive: Collection[int]
) -> dict[str, dict[str, np.ndarray]]:
    """The agents' actions as `[player]`. What is left out does nothing, and a bad value is refused."""
    specs = game.action_spec
    arrays = {
        kind: {name: np.full(game.players, spec.noop, np.int32) for name, spec in each.items()}
        for kind, each in specs.items()
    }
    for agent, own in actions.items():
        if agent not in range(1, game.players + 1):
            raise ValueError(f"Unknown agent {agent!r}: the agents are 1 to {game.players}")
        for kind, arguments in own.items() if agent in alive else ():
            if kind not in specs:
                require_choice("action", kind, _KINDS)
                continue  # its system is off
            if arguments.keys() != specs[kind].keys():
                raise ValueError(f"agent {agent}: {kind} needs {list(specs[kind])}, not {list(arguments)}")
            for name, value in arguments.items():
                spec = specs[kind][name]
                is_plain = (
                    isinstance(value, int | np.integer) and 0 <= value < spec.n
                )  # which is quick to tell
                checked = value if is_plain else checked_leaf(spec, value, f"agent {agent}", f"{kind} {name}")
                arrays[kind][name][agent - 1] = checked
    return arrays
