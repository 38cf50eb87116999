"""Which seats an adapter's caller plays."""

from typing import Any

import jax
import numpy as np

from jaxenv.core import actions
from jaxenv.core.environment import Environment
from jaxenv.core.errors import require_int
from jaxenv.core.opponents import CALLER, Opponents
from jaxenv.core.specs import PyTree
from jaxenv.core.wrapper import find_wrapper


def seated(env: Environment, opponent: Any = None, seat: int = 0) -> tuple[Environment, tuple[int, ...]]:
    """The environment to step, and the learners: `seat` against an opponent, or else all the caller's."""
    seat = require_int("seat", seat, 0, env.num_players - 1)
    if opponent is not None:
        return Opponents(env, opponent, seat=seat) if env.num_players > 1 else env, (seat,)
    if seat:
        raise ValueError("seat needs an opponent: without one, every seat learns")
    given = find_wrapper(env, Opponents)
    is_callers = np.ones(env.num_players) if given is None else (given.seating == CALLER).any(axis=0)
    if not is_callers.any():
        raise ValueError("Every seat is handed over, so there is nobody to learn")
    return env, tuple(np.flatnonzero(is_callers).tolist())


def with_other_seats(env: Environment, learners: tuple[int, ...], action: PyTree, *env_axes: int) -> PyTree:
    """The learners' action as every player's."""
    if len(learners) == env.num_players:
        return action
    noop = actions.noop_action(env.action_spec, env.num_players, *env_axes)
    return jax.tree.map(
        lambda every, own: every.at[np.array(learners)].set(actions.narrowed(own, every.dtype)), noop, action
    )


def player_name(player: int) -> str:
    return f"player_{player}"
