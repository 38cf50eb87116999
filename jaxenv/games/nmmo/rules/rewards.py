"""Rewards: pure functions of the states before and after a step, which give `float32[player]`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp

from jaxenv.games.nmmo.config import EVENTS
from jaxenv.games.nmmo.rules.division import float_quotient, times_reciprocal
from jaxenv.games.nmmo.rules.scoring import DEFEAT_SCORE, competition_score
from jaxenv.games.nmmo.state import NMMOState
from jaxenv.kit import require_choice, require_number

Reward: TypeAlias = Callable[[Any, NMMOState, NMMOState, Any], jax.Array]  # game, before, after, params
Progress: TypeAlias = Callable[[Any, NMMOState], jax.Array]  # game, state


def survival(game: Any, before: NMMOState, after: NMMOState, params: Any) -> jax.Array:
    """The original's: 1 for a whole episode, in equal parts, and -1 for dying."""
    return jnp.where(after.players.alive, float_quotient(1, params.max_steps), -1)


def death(game: Any, before: NMMOState, after: NMMOState, params: Any) -> jax.Array:
    return jnp.where(after.players.alive, 0, -1)


def score(game: Any, before: NMMOState, after: NMMOState, params: Any) -> jax.Array:
    """A team's rewards sum to its competition score. Its last members share what its rank is worth."""

    def by_team(values: jax.Array) -> jax.Array:
        return values.reshape(game.num_teams, game.team_size)

    goes_on = after.players.alive & (after.steps < params.max_steps)
    figures = after.players.time_alive + goes_on, after.events["kill_player"], after.players.overall_level
    ranked = competition_score(*map(by_team, figures)).survival
    members = jnp.maximum(by_team(before.players.alive).sum(axis=1), 1)
    share = float_quotient(ranked * ~by_team(goes_on).any(axis=1), members)
    return share.repeat(game.team_size) + DEFEAT_SCORE * (figures[1] - before.events["kill_player"])


@dataclass(frozen=True)
class Task:
    """Pays the change in `progress(game, state)`, held between 0 and 1, and `on_death` for dying."""

    progress: Progress
    on_death: float = -1.0

    def __call__(self, game: Any, before: NMMOState, after: NMMOState, params: Any) -> jax.Array:
        old, new = (jnp.clip(self.progress(game, state), 0, 1) for state in (before, after))
        return jnp.where(after.players.alive, new - old, self.on_death)


@dataclass(frozen=True)
class Count:
    """Progress towards `goal` events of one kind."""

    event: str
    goal: float

    def __post_init__(self) -> None:
        require_choice("event", self.event, EVENTS)
        require_number("goal", self.goal, 1)

    def __call__(self, game: Any, state: NMMOState) -> jax.Array:
        return state.events[self.event] / self.goal


def _to_centre(game: Any, state: NMMOState) -> jax.Array:
    return state.progress / (game.map_center // 2)


def level_up(game: Any, before: NMMOState, after: NMMOState, params: Any) -> jax.Array:
    """The task of reaching the top level in any skill."""

    def to_top_level(game: Any, state: NMMOState) -> jax.Array:
        return times_reciprocal(state.players.experience.max(axis=0), params.level_thresholds[-1])

    return Task(to_top_level)(game, before, after, params)


def _to_hoard(game: Any, state: NMMOState) -> jax.Array:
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
