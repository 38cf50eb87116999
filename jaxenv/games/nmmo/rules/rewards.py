"""Rewards: pure functions of the states before and after a step, which give `float32[player]`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp

from jaxenv.games.nmmo.config.numbers import NMMOParams
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import EVENTS
from jaxenv.games.nmmo.rules.division import float_quotient, times_reciprocal
from jaxenv.games.nmmo.rules.scoring import DEFEAT_SCORE, competition_score
from jaxenv.games.nmmo.state import NMMOState
from jaxenv.kit import require_choice, require_number

Reward: TypeAlias = Callable[[Any, NMMOState, NMMOState, Any], jax.Array]  # game, before, after, params
Progress: TypeAlias = Callable[[Any, NMMOState], jax.Array]  # game, state


def survival(game: Options, before: NMMOState, after: NMMOState, params: NMMOParams) -> jax.Array:
    """The original's: 1 for a whole episode, in equal parts, and -1 for dying."""
    return jnp.where(after.players.alive, float_quotient(1, params.max_steps), -1)


def death(game: Options, before: NMMOState, after: NMMOState, params: NMMOParams) -> jax.Array:
    """Nothing but -1 for dying."""
    return jnp.where(after.players.alive, 0, -1)


def score(game: Options, before: NMMOState, after: NMMOState, params: NMMOParams) -> jax.Array:
    """A team's rewards sum to its competition score. Its last members share what its rank is worth."""

    def by_team(values: jax.Array) -> jax.Array:
        return values.reshape(game.num_teams, game.team_size)

    goes_on = after.players.alive & (after.steps < params.max_steps)
    lifetime = after.players.time_alive + goes_on  # who plays on will outlive all who end now
    defeats = after.events["kill_player"]
    ranked = competition_score(
        by_team(lifetime), by_team(defeats), by_team(after.players.overall_level)
    ).survival
    members = jnp.maximum(by_team(before.players.alive).sum(axis=1), 1)
    share = float_quotient(ranked * ~by_team(goes_on).any(axis=1), members)
    return share.repeat(game.team_size) + DEFEAT_SCORE * (defeats - before.events["kill_player"])


@dataclass(frozen=True)
class Task:
    """A reward that pays the change in a player's progress towards a goal."""

    progress: Progress
    """A pure function `(game, state) -> float32[player]`. Its values are held between 0 and 1."""

    on_death: float = -1.0
    """The reward for dying."""

    def __call__(self, game: Options, before: NMMOState, after: NMMOState, params: NMMOParams) -> jax.Array:
        old, new = (jnp.clip(self.progress(game, state), 0, 1) for state in (before, after))
        return jnp.where(after.players.alive, new - old, self.on_death)


@dataclass(frozen=True)
class Count:
    """A Task's progress, as the share of a number of events that has happened."""

    event: str
    """One of EVENTS."""

    goal: float
    """The number of them that completes the task."""

    def __post_init__(self) -> None:
        require_choice("event", self.event, EVENTS)
        require_number("goal", self.goal, 1)

    def __call__(self, game: Options, state: NMMOState) -> jax.Array:
        return state.events[self.event] / self.goal


def _to_centre(game: Options, state: NMMOState) -> jax.Array:
    return state.progress / (game.map_center // 2)


def level_up(game: Options, before: NMMOState, after: NMMOState, params: NMMOParams) -> jax.Array:
    """The task of reaching the top level in any skill."""

    def to_top_level(game: Options, state: NMMOState) -> jax.Array:
        return times_reciprocal(state.players.experience.max(axis=0), params.level_thresholds[-1])

    return Task(to_top_level)(game, before, after, params)


def _to_hoard(game: Options, state: NMMOState) -> jax.Array:
    return state.players.gold / 100


REWARDS: dict[str, Reward] = {
    "survival": survival,
    "death": death,
    "score": score,
    "explore": Task(_to_centre),
    "level_up": level_up,
    "hoard": Task(_to_hoard),
    "harvest": Task(Count("harvest_item", 100)),
    "defeat": Task(Count("kill_player", 10)),
}
