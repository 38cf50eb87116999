"""Which seats an adapter's caller plays."""

from typing import Any

import jax
import numpy as np

from jaxenv.core import actions
from jaxenv.core.environment import Environment
from jaxenv.core.specs import PyTree
from jaxenv.kit import require_int
from jaxenv.wrappers.base import wrappers_of
from jaxenv.wrappers.opponents import Opponents
from jaxenv.wrappers.seating import CALLER


def seated(env: Environment, opponent: Any = None, seat: int = 0) -> tuple[Environment, tuple[int, ...]]:
    """The environment to step, and the learners: `seat` against an opponent, or else all the caller's."""
    seat = require_int("seat", seat, 0, env.num_players - 1)
    callers = _callers_seats(env)
    if not callers:
        raise ValueError("Every seat is handed over, so there is nobody to learn")
    if opponent is None:
        if seat:
            raise ValueError("seat needs an opponent: without one, every seat learns")
        return env, callers
    if seat not in callers:
        raise ValueError(f"Seat {seat} is handed over already; the learner's seat must be one of {callers}")
    has_seats_to_fill = len(callers) > 1
    return Opponents(env, opponent, seat=seat) if has_seats_to_fill else env, (seat,)


def _callers_seats(env: Environment) -> tuple[int, ...]:
    """The seats that every Opponents in `env` leaves to the caller in some lineup."""
    is_callers = np.ones(env.num_players, bool)
    for wrapper in wrappers_of(env):
        if isinstance(wrapper, Opponents):
            is_callers &= (wrapper.seating == CALLER).any(axis=0)
    return tuple(np.flatnonzero(is_callers).tolist())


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
