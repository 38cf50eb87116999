"""One task as its author writes it."""

import dataclasses
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from jaxenv.games.nmmo.config.constants import MAX_VALUE
from jaxenv.games.nmmo.config.goal_text import parse_goal
from jaxenv.games.nmmo.config.goals import Goal
from jaxenv.kit import require_bool, require_choice, require_int, require_number, set_options


@dataclass(frozen=True)
class TaskSpec:
    """A goal, and how it is paid. By default a player earns each change in progress, until that reaches 1."""

    goal: Goal | str
    """Predicates and operators, or their text."""

    _: KW_ONLY

    reward_to: Literal["agent", "team"] = "agent"
    """Whether each player works on its own, or a team's members share their progress and their reward."""

    ongoing: bool = False
    """Whether the progress itself is paid on every tick, even after completion."""

    hold_ticks: int | None = None
    """With this, the goal must hold for so many ticks in a row. Completion pays 1."""

    reward_multiplier: float = 1.0
    """The factor on its rewards."""

    sampling_weight: float = 1.0
    """How likely a team is to draw it, beside the curriculum's other tasks."""

    name: str = ""
    """What evaluation calls it. By default that is its `description`."""

    tags: Sequence[str] = ()
    """Words by which to choose tasks from a curriculum."""

    embedding: ArrayLike | None = field(default=None, compare=False, repr=False)
    """A vector that players see under `observe_task="embedding"`. It is kept as float16."""

    def __post_init__(self) -> None:
        goal = parse_goal(self.goal) if isinstance(self.goal, str) else self.goal
        if not isinstance(goal, Goal):
            raise ValueError(f"goal must be a predicate, a combination of them or its text, not {goal!r:.80}")
        reward_to = self.reward_to.strip().lower() if isinstance(self.reward_to, str) else self.reward_to
        require_choice("reward_to", reward_to, ("agent", "team"))
        tags = [self.tags] if isinstance(self.tags, str) else self.tags
        if not isinstance(tags, Sequence) or not all(isinstance(each, str) for each in (self.name, *tags)):
            raise ValueError("name must be text, and tags a list of texts")
        set_options(
            self,
            goal=goal,
            reward_to=reward_to,
            ongoing=require_bool("ongoing", self.ongoing),
            reward_multiplier=require_number("reward_multiplier", self.reward_multiplier, -1e6, 1e6),
            sampling_weight=require_number("sampling_weight", self.sampling_weight, 0, 1e9),
            tags=tuple(tags),
        )
        if self.hold_ticks is not None:
            set_options(self, hold_ticks=require_int("hold_ticks", self.hold_ticks, 1, MAX_VALUE))
        if self.hold_ticks and self.ongoing:
            raise ValueError("a task cannot both be ongoing and have hold_ticks")
        if self.embedding is not None:
            set_options(self, embedding=_checked_embedding(self.embedding))

    @property
    def description(self) -> str:
        """The goal's text, and how it is paid where that is not the default. Equal tasks have equal ones."""
        pay = self._changed("reward_to", "ongoing", "hold_ticks", "reward_multiplier")
        return ", ".join([str(self.goal), *(f"{name}={value}" for name, value in pay.items())])

    def as_entry(self) -> dict[str, Any]:
        """The task as an entry of a curriculum's file, without its embedding."""
        names = [each.name for each in dataclasses.fields(self) if each.name not in ("goal", "embedding")]
        return {"goal": str(self.goal), **self._changed(*names)}

    def _changed(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names if getattr(self, name) != getattr(TaskSpec, name)}


def _checked_embedding(embedding: Any) -> np.ndarray:
    problem = ValueError("embedding must be a vector of numbers that fit float16")
    try:
        values = np.asarray(embedding)
    except ValueError:
        raise problem from None
    if values.ndim != 1 or not values.size or values.dtype.kind not in "biuf":
        raise problem
    if not (np.abs(values.astype(np.float64)) <= np.finfo(np.float16).max).all():
        raise problem
    return values.astype(np.float16)
