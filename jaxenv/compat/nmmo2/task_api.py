"""A task that has been given to some agents, and how far they have got with it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

import jaxenv.games.nmmo as nmmo
from jaxenv.compat.nmmo2 import base_predicates


class Task:
    """It pays each change in progress until it is completed. `make_task_from_spec` makes them.

    Args:
        goal: What it asks for.
        assignee: The agents who share it.
        team: Their whole team, by which a target such as "left_team" is found.
        reward_multiplier: The factor on its rewards.
        embedding: What its agents see as `Task`.
        spec_name: The name of the TaskSpec that it was made from.
        tags: That TaskSpec's tags.
    """

    def __init__(
        self,
        goal: nmmo.Goal,
        assignee: Sequence[int],
        team: Sequence[int],
        reward_multiplier: float = 1.0,
        embedding: Any = None,
        spec_name: str | None = None,
        tags: Sequence[str] = (),
    ) -> None:
        self.goal = goal
        self.assignee = tuple(assignee)
        self.team = tuple(team)
        self.reward_multiplier = reward_multiplier
        self.embedding = None if embedding is None else np.array(embedding, np.float16)
        self.spec_name = spec_name
        self.tags = tags
        self.name = f"({type(self).__name__}_{goal}_assignee:{self.assignee})".replace(" ", "")
        self.reset()

    def __str__(self) -> str:
        return self.name

    def reset(self) -> None:
        """Forget its progress."""
        self.progress = self._max_progress = 0.0
        self._completed_tick: int | None = None
        self._last_eval_tick: int | None = None
        self._positive_reward_count = self._negative_reward_count = 0

    @property
    def completed(self) -> bool:
        """Whether its progress has reached 1."""
        return self._completed_tick is not None

    @property
    def reward_signal_count(self) -> int:
        """On how many ticks it has paid anything."""
        return self._positive_reward_count + self._negative_reward_count

    @property
    def progress_info(self) -> dict[str, Any]:
        """A summary of the episode so far."""
        names = (
            "last_eval_tick",
            "completed_tick",
            "max_progress",
            "positive_reward_count",
            "negative_reward_count",
        )
        return {
            "task_spec_name": self.spec_name,
            "completed": self.completed,
            "reward_signal_count": self.reward_signal_count,
            **{name: getattr(self, f"_{name}") for name in names},
        }

    def as_spec(self) -> nmmo.TaskSpec:
        """The task as the game plays it."""
        reward_to: Any = "team" if len(self.assignee) > 1 else "agent"
        return nmmo.TaskSpec(
            self.goal, reward_to=reward_to, reward_multiplier=self.reward_multiplier, **self._pay
        )

    def note(self, tick: int, progress: float) -> dict[str, Any]:
        """Take the progress that the game has worked out, and give the task's entry of `infos`."""
        reward = self._reward(progress) * self.reward_multiplier
        self.progress = progress
        self._max_progress = max(self._max_progress, progress)
        self._last_eval_tick = tick
        if progress >= 1 and not self.completed:
            self._completed_tick = tick
        self._positive_reward_count += reward > 0
        self._negative_reward_count += reward < 0
        return {
            "task_spec": self.spec_name,
            "reward": reward,
            "progress": progress,
            "completed": self.completed,
        }

    @property
    def _pay(self) -> dict[str, Any]:
        return {}

    def _reward(self, progress: float) -> float:
        return progress - self.progress


class OngoingTask(Task):
    """It pays its progress on every tick."""

    @property
    def _pay(self) -> dict[str, Any]:
        return {"ongoing": True}

    def _reward(self, progress: float) -> float:
        return progress


class HoldDurationTask(Task):
    """Its goal must hold for `hold_duration` ticks in a row."""

    def __init__(self, *args: Any, hold_duration: int, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._hold_duration = hold_duration

    @property
    def _pay(self) -> dict[str, Any]:
        return {"hold_ticks": self._hold_duration}

    def _reward(self, progress: float) -> float:
        return 1.0 if progress >= 1 and not self.completed else progress - self.progress


TASK_CLASSES = {each.__name__: each for each in (Task, OngoingTask, HoldDurationTask)}


class _Unreadable:
    """It stands for the game's state and for the subject, which only the device has."""

    def __getattr__(self, name: str) -> Any:
        raise TypeError(f"it reads `{name}` of the state or of the subject")


def goal_of(eval_fn: Callable[..., Any], arguments: Mapping[str, Any]) -> nmmo.Goal:
    """The goal that one of `base_predicates` stands for, or a function that combines them."""
    advice = "An eval_fn may only combine the predicates of base_predicates, by +, -, *, &, | and ~."
    try:
        goal = eval_fn(_Unreadable(), _Unreadable(), **arguments)
    except TypeError as error:
        raise ValueError(f"Cannot play {eval_fn.__name__}: {error}. {advice}") from None
    if not isinstance(goal, nmmo.Goal):
        raise ValueError(f"Cannot play {eval_fn.__name__}: it gives {goal!r:.80}. {advice}")
    return goal


def require_task_class(task_cls: type) -> None:
    """Raise for a subclass, whose own way to pay the game would not know."""
    if task_cls not in TASK_CLASSES.values():
        raise ValueError(f"task_cls must be one of {', '.join(TASK_CLASSES)}, not {task_cls!r}")


def make_same_task(
    pred_cls: Callable[..., Any],
    agent_list: Iterable[int],
    pred_kwargs: Mapping[str, Any] | None = None,
    task_cls: type[Task] = Task,
    task_kwargs: Mapping[str, Any] | None = None,
) -> list[Task]:
    """The same task for each of these agents on its own."""
    require_task_class(task_cls)
    goal = goal_of(pred_cls, pred_kwargs or {})
    return [task_cls(goal, [agent], [agent], **(task_kwargs or {})) for agent in agent_list]


def nmmo_default_task(agent_list: Iterable[int]) -> list[Task]:
    """To survive the episode."""
    return make_same_task(base_predicates.TickGE, agent_list)
