"""Which seats an adapter's caller plays."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import jax
import numpy as np

from jaxenv.core import actions
from jaxenv.core.environment import Environment
from jaxenv.core.policies import Policy
from jaxenv.core.specs import PyTree
from jaxenv.core.state import State
from jaxenv.kit import require_int
from jaxenv.wrappers.base import wrappers_of
from jaxenv.wrappers.opponents import Opponents
from jaxenv.wrappers.seating import CALLER

Opponent: TypeAlias = Policy | str | Sequence[Policy | str | None] | None
"""A Policy or a bot's name, or a list from which each episode draws one; or None for no opponent."""


class Seated(NamedTuple):
    """An environment with its opponents in their seats."""

    env: Environment
    """The environment to step."""

    learners: tuple[int, ...]
    """The players that the caller plays."""


def seated(env: Environment, opponent: Opponent = None, seat: int = 0) -> Seated:
    """Hand every seat but `seat` over to `opponent`. Without one, all of the caller's seats learn."""
    seat = require_int("seat", seat, 0, env.num_players - 1)
    callers = _callers_seats(env)
    if not callers:
        raise ValueError("Every seat is handed over, so there is nobody to learn")
    if opponent is None:
        if seat:
            raise ValueError("seat needs an opponent: without one, every seat learns")
        return Seated(env, callers)
    if seat not in callers:
        raise ValueError(f"Seat {seat} is handed over already; the learner's seat must be one of {callers}")
    has_seats_to_fill = len(callers) > 1
    if has_seats_to_fill:
        env = Opponents(env, opponent, seat=seat)
    return Seated(env, (seat,))


def _callers_seats(env: Environment) -> tuple[int, ...]:
    """The seats that every Opponents in `env` leaves to the caller in some lineup."""
    is_callers = np.ones(env.num_players, bool)
    for wrapper in wrappers_of(env):
        if isinstance(wrapper, Opponents):
            is_callers &= (wrapper.seating == CALLER).any(axis=0)
    return tuple(np.flatnonzero(is_callers).tolist())


def with_other_seats(env: Environment, learners: tuple[int, ...], action: PyTree, *env_axes: int) -> PyTree:
    """The learners' action as every player's, with the no-op in the other seats.

    Args:
        env: The environment.
        learners: The players that `action` is for.
        action: `[learner, *env_axes, ...]`.
        env_axes: The number of slots, or nothing for one episode.
    """
    if len(learners) == env.num_players:
        return action

    def filled(noop: jax.Array, chosen: jax.Array) -> jax.Array:
        return noop.at[np.array(learners)].set(actions.narrowed(chosen, noop.dtype))

    return jax.tree.map(filled, actions.noop_action(env.action_spec, env.num_players, *env_axes), action)


def live_learners(game: State, learners: tuple[int, ...]) -> jax.Array:
    """`bool[env, learner]`: who has an action left to choose, in states whose leaves are `[env, ...]`."""
    is_out = game.done | game.scripted
    return ~is_out[:, np.array(learners)]


def player_name(player: int) -> str:
    """The name of a player, in interfaces that keep agents in a dict."""
    return f"player_{player}"
