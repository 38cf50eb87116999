"""Handing seats to policies, chosen anew for each episode."""

import copy
import dataclasses
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.environment import Environment
from jaxenv.core.params import Params
from jaxenv.core.policies import GameBot, Policy, RandomPolicy
from jaxenv.core.samplers import Weighted, draw_weighted
from jaxenv.core.timestep import Feedback
from jaxenv.kit import params_or_default, require_int, set_options
from jaxenv.wrappers.base import StatefulWrapper, Wrapper, WrapperState, replace_throughout, wrappers_of
from jaxenv.wrappers.opponent_params import OpponentParams, OpponentsState, opponent_params_at
from jaxenv.wrappers.seating import CALLER, Seating

Lineups = tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Opponents(StatefulWrapper):
    """Each episode draws one of `policies` to play every seat but the caller's.

    A bot plays the game itself on every tick, even if `env` skips ticks or changes the caller's actions. A
    policy that is shown a TimeStep plays `env` as the caller does. Of nested Opponents, the innermost that
    hands a seat over plays it.
    """

    policies: Any
    """A Policy, one of the game's bots by name, or None for self-play; or a list of those."""

    _: KW_ONLY

    weights: Sequence[float] | None = None
    """The chance of each policy, or of each lineup if those are given. By default they are equal."""

    seat: int | str = 0
    """The caller's seat, or "any"."""

    lineups: Sequence[Sequence[int]] | None = None
    """In place of `seat`: each names for every player an index into `policies`, or -1 for the caller."""

    params_options: ClassVar[tuple[str, ...]] = ("max_steps", "weights")

    def __post_init__(self) -> None:
        super().__post_init__()
        given = self.policies if isinstance(self.policies, list | tuple) else [self.policies]
        policies = tuple(self.env.bot(each) if isinstance(each, str) else each for each in given)
        if not policies or not all(each is None or hasattr(each, "act") for each in policies):
            raise TypeError(f"An opponent is a Policy, a bot's name or None, not {self.policies!r}")
        lineups = self._against_each(policies) if self.lineups is None else self._checked_lineups(policies)
        num_choices = len(policies if self.lineups is None else lineups)
        weights = Weighted((1.0,) * num_choices if self.weights is None else self.weights).weights or ()
        if len(weights) != num_choices:
            raise ValueError(f"Expected {num_choices} weights, not {len(weights)}")
        weights = tuple(np.repeat(weights, len(lineups) // num_choices).tolist())
        set_options(self, policies=policies, lineups=lineups, weights=weights)

    @property
    def seating(self) -> np.ndarray:
        """`lineups` as `int32[lineup, player]`."""
        return np.array(self.lineups, np.int32)

    def make_params(self) -> Params:
        params = self.env.make_params()
        chances: Any = np.array(self.weights, np.float32)
        weights = tuple(getattr(policy, "params", None) for policy in self.policies)
        return dataclasses.replace(params, opponents=OpponentParams(chances, weights, params.opponents))

    def start(self, key: jax.Array, level: Any, params: Any = None) -> OpponentsState:
        params = params_or_default(self, params)
        game_key, lineup_key, memory_key = jax.random.split(key, 3)
        lineup = draw_weighted(lineup_key[None], opponent_params_at(params, self._depth).weights)[0]
        inner = self._wrapped.begin(game_key, level, params, self._handed_over(lineup))
        state = self._outer_seating.first_state(self._wrapped, memory_key, inner, self._depth, params)
        return _with_lineup_at(self._depth, state, lineup)

    def transition(self, key: jax.Array, state: Any, action: Any, params: Any = None) -> tuple[Any, Feedback]:
        params = params_or_default(self, params)
        after, feedback = self._outer_seating.play(self._wrapped, key, state, action, params)
        return after, feedback.with_info(lineup=state.lineup)

    def with_lineup(self, state: OpponentsState, lineup: Any) -> OpponentsState:
        """A state that has not been stepped yet, with another lineup. Both may have an env axis."""
        lineup = jnp.broadcast_to(jnp.asarray(lineup, jnp.int32), state.lineup.shape)
        scripted = self._handed_over(lineup)
        for inner in wrappers_of(self.env):
            if isinstance(inner, Opponents):
                scripted |= inner._handed_over(_lineup_at(inner._depth, state))
        return replace_throughout(_with_lineup_at(self._depth, state, lineup), scripted=scripted)

    def _against_each(self, policies: tuple[Policy | None, ...]) -> Lineups:
        players = range(self.num_players)
        seats: Sequence[int] = players
        if self.seat != "any":
            seats = [require_int('seat, unless "any",', self.seat, 0, players[-1])]
        return tuple(
            tuple(CALLER if player == seat or policy is None else index for player in players)
            for index, policy in enumerate(policies)
            for seat in seats
        )

    def _checked_lineups(self, policies: tuple[Policy | None, ...]) -> Lineups:
        lineups: Any = self.lineups
        if np.ndim(lineups) != 2 or np.shape(lineups)[1] != self.num_players:
            raise ValueError(
                f"Each lineup needs an entry for each of {self.num_players} players, unlike {lineups}"
            )

        def checked(entry: Any) -> int:
            index = require_int("A lineup's entry", entry, CALLER, len(policies) - 1)
            return CALLER if policies[index] is None else index

        return tuple(tuple(map(checked, lineup)) for lineup in lineups)

    def _handed_over(self, lineup: jax.Array) -> jax.Array:
        return jnp.asarray(self.seating != CALLER)[lineup]

    @property
    def _depth(self) -> int:
        return sum(isinstance(each, Opponents) for each in wrappers_of(self.env))

    @cached_property
    def _seated_inside(self) -> tuple[int, ...]:
        """The indices of the bots, if `env` has a wrapper that they must not play through."""
        if not _changes_callers_actions(self.env):
            return ()
        return tuple(index for index, policy in enumerate(self.policies) if _plays_the_game_itself(policy))

    @property
    def _outer_seating(self) -> Seating:
        return self._seating(
            [index for index in range(len(self.policies)) if index not in self._seated_inside]
        )

    def _seating(self, playing: Sequence[int]) -> Seating:
        return Seating(self.policies, self.lineups, self.weights, tuple(playing))  # type: ignore[arg-type]

    @cached_property
    def _wrapped(self) -> Environment:  # type: ignore[override]
        if not self._seated_inside:
            return self.env
        return _with_bots_inside(self.env, self._seating(self._seated_inside), self._depth)


@dataclass(frozen=True)
class _Bots(StatefulWrapper):
    """The bots of an Opponents further out, which sets their lineup."""

    seating: Seating
    depth: int

    for_callers_only: ClassVar[bool] = True  # so that the bots of an inner Opponents go further inside

    def start(self, key: jax.Array, level: Any, params: Any = None) -> OpponentsState:
        game_key, memory_key = jax.random.split(key)
        inner = super().start(game_key, level, params)
        return self.seating.first_state(self.env, memory_key, inner, self.depth, params)

    def transition(self, key: jax.Array, state: Any, action: Any, params: Any = None) -> tuple[Any, Feedback]:
        return self.seating.play(self.env, key, state, action, params)


def _plays_the_game_itself(policy: Policy | None) -> bool:
    if isinstance(policy, RandomPolicy):
        return not isinstance(policy.env, Wrapper)
    brings_its_wrappers = getattr(policy, "wrapped", None) is not None
    return isinstance(policy, GameBot) or getattr(policy, "views_state", False) or brings_its_wrappers


def _changes_callers_actions(env: Environment) -> bool:
    return any(each.for_callers_only for each in wrappers_of(env))


def _with_bots_inside(env: Environment, seating: Seating, depth: int) -> Environment:
    """`env` with these bots just inside the innermost wrapper that is for the caller only."""
    if not isinstance(env, Wrapper) or not _changes_callers_actions(env):
        return _Bots(env, seating, depth)
    rebuilt = copy.copy(env)
    set_options(rebuilt, env=_with_bots_inside(env.env, seating, depth))
    return rebuilt


def _with_lineup_at(depth: int, state: Any, lineup: jax.Array) -> Any:
    """`state` with that lineup for the Opponents of that depth, and for its bots further inside."""
    if not isinstance(state, WrapperState):
        return state
    state = state.replace(inner=_with_lineup_at(depth, state.inner, lineup))
    is_of_that_depth = isinstance(state, OpponentsState) and state.depth == depth
    return state.replace(lineup=lineup) if is_of_that_depth else state


def _lineup_at(depth: int, state: Any) -> jax.Array:
    while not (isinstance(state, OpponentsState) and state.depth == depth):
        state = state.inner
    return state.lineup


def without_opponents(state: Any) -> Any:
    """A state as it would be if no Opponents were among its wrappers."""
    if isinstance(state, OpponentsState):
        return without_opponents(state.inner)
    return state.replace(inner=without_opponents(state.inner)) if isinstance(state, WrapperState) else state


def outermost_lineup(state: Any) -> jax.Array:
    """The `lineup` of the outermost Opponents, within the state of any wrappers round it."""
    while not isinstance(state, OpponentsState):
        state = state.inner
    return state.lineup
