"""Drawing opponents from bots, the current policy and its past, with more games against even matches."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.environment import Environment
from jaxenv.core.policies import Policy
from jaxenv.core.specs import PyTree
from jaxenv.kit import trees
from jaxenv.training.config import LeagueConfig
from jaxenv.wrappers.opponents import Opponents
from jaxenv.wrappers.seating import CALLER

SELF, PAST = "self", "past"


class LeagueState(NamedTuple):
    """What a league has learnt of its opponents, and its past policies."""

    score: jax.Array  # float32[lineup]; the learner's recent mean result, from 0 to 1
    snapshots: tuple[PyTree, ...]  # past weights
    oldest: jax.Array  # int32[]; the snapshot to be replaced next
    waited: jax.Array  # int32[]; updates since one was


class _Entry(NamedTuple):
    opponent: str
    weight: float
    lineup: list[int]


@dataclass(frozen=True)
class League:
    """In each of its lineups the learner holds one team, and one opponent plays all the others."""

    config: LeagueConfig
    env: Opponents
    names: tuple[str, ...]  # of each lineup's opponent

    @classmethod
    def of(cls, game: Environment, config: LeagueConfig, opponents: Sequence[Policy], past: Policy) -> Self:
        """`opponents` are those that `config` names, and `past` plays whichever weights it is given."""
        teams = sorted(set(game.teams))
        if len(teams) < 2:
            raise ValueError(f"A league needs two or more teams, and {type(game).__name__} has one")
        snapshots = config.snapshots if config.past else 0
        weights = [*(config.weights or [1.0] * len(opponents)), *[config.past / config.snapshots] * snapshots]
        names = [*config.opponents, *[PAST] * snapshots]
        entries = [
            _Entry(name, weight / len(teams), [CALLER if each == team else index for each in game.teams])
            for index, (name, weight) in enumerate(zip(names, weights, strict=True))
            for team in teams
        ]
        if config.self_play:
            entries.append(_Entry(SELF, config.self_play, [CALLER] * game.num_players))
        lineup_names, lineup_weights, lineups = zip(*entries, strict=True)
        policies = [*opponents, *[past] * snapshots]
        return cls(config, Opponents(game, policies, weights=lineup_weights, lineups=lineups), lineup_names)

    def init(self, weights: PyTree) -> LeagueState:
        """The state in which every snapshot has these weights."""
        snapshots = (weights,) * (len(self.env.policies) - len(self.config.opponents))
        return LeagueState(jnp.full(len(self.names), 0.5, jnp.float32), snapshots, jnp.int32(0), jnp.int32(0))

    def params(self, state: LeagueState, params: Any) -> Any:
        """`params` with the present chances of the lineups, and with the snapshots' weights."""
        evenness = 4 * state.score * (1 - state.score)  # 1 for an even match, and 0 for a certain result
        bias = self.config.even_matches
        chances = params.opponents.weights * jnp.maximum(1 - bias + bias * evenness, 1e-6)
        policies = (*params.opponents.policies[: len(self.config.opponents)], *state.snapshots)
        chances = jnp.where(self._retiring(state), 0, chances)
        opponents = dataclasses.replace(params.opponents, weights=chances, policies=policies)
        return dataclasses.replace(params, opponents=opponents)

    def update(
        self, state: LeagueState, games: jax.Array, points: jax.Array, weights: PyTree, in_play: jax.Array
    ) -> LeagueState:
        """Learn from each lineup's `games` and `points`. `in_play[env]` is each slot's lineup."""
        trust = jnp.where(np.equal(self.names, SELF), 0, 1 - jnp.exp(-games / self.config.recent_games))
        state = state._replace(score=state.score + trust * (points / jnp.maximum(games, 1) - state.score))
        if not state.snapshots:
            return state
        # No game changes its opponent halfway: the oldest snapshot gets no new games, then goes.
        retiring = self._retiring(state)
        replaced = retiring.any() & ~retiring[in_play].any()
        return LeagueState(
            score=jnp.where(replaced & retiring, 0.5, state.score),
            snapshots=tuple(
                trees.select(replaced & (state.oldest == index), weights, snapshot)
                for index, snapshot in enumerate(state.snapshots)
            ),
            oldest=(state.oldest + replaced) % len(state.snapshots),
            waited=jnp.where(replaced, 0, state.waited + 1),
        )

    def _retiring(self, state: LeagueState) -> jax.Array:
        """`bool[lineup]`."""
        snapshot = self.env.seating.max(axis=1) - len(self.config.opponents)
        return (state.oldest == snapshot) & (state.waited >= self.config.snapshot_every)
