"""The original's way to describe a task before it is given to anyone."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from jaxenv.compat.nmmo2.task_api import Task, goal_of, require_task_class
from jaxenv.kit import require_choice


@dataclass
class TaskSpec:
    """One task of a curriculum."""

    eval_fn: Callable[..., Any]
    """One of `base_predicates`, or a function that combines them."""

    eval_fn_kwargs: dict[str, Any]
    """Its arguments after `gs` and `subject`."""

    task_cls: type[Task] = Task
    """Task, OngoingTask or HoldDurationTask."""

    task_kwargs: dict[str, Any] = field(default_factory=dict)
    """`reward_multiplier`, or a HoldDurationTask's `hold_duration`."""

    reward_to: str = "agent"
    """Whether each "agent" of a team has a task of its own, or the "team" has one."""

    sampling_weight: float = 1.0
    """How likely it is to be drawn from its curriculum."""

    embedding: Any = None
    """What its agents see as `Task`."""

    tags: list[str] = field(default_factory=list)
    """Words by which to choose tasks."""

    def __post_init__(self) -> None:
        require_choice("reward_to", self.reward_to, ("agent", "team"))
        require_task_class(self.task_cls)

    @property
    def name(self) -> str:
        """As the original spells it."""
        shown = (f"{name}:{getattr(value, '__name__', value)}" for name, value in self.eval_fn_kwargs.items())
        return (
            f"{self.task_cls.__name__}_{self.eval_fn.__name__}_({'_'.join(shown)})_reward_to:{self.reward_to}"
        )


def make_task_from_spec(
    assign_to: Iterable[int] | Mapping[Any, Sequence[int]], task_spec: Sequence[TaskSpec]
) -> list[Task]:
    """The tasks that give each team of a dict, or each agent of a list, the spec at the same place."""
    teams: Any = assign_to.values() if isinstance(assign_to, Mapping) else ([agent] for agent in assign_to)
    tasks = []
    for team, spec in zip(teams, task_spec, strict=False):
        goal = goal_of(spec.eval_fn, spec.eval_fn_kwargs)
        details = {**spec.task_kwargs, "embedding": spec.embedding, "spec_name": spec.name, "tags": spec.tags}
        assignees = [team] if spec.reward_to == "team" else [[agent] for agent in team]
        tasks += [spec.task_cls(goal, assignee, team, **details) for assignee in assignees]
    return tasks


def check_task_spec(spec_list: Iterable[TaskSpec], debug: bool = False) -> list[dict[str, Any]]:
    """For each spec, its `spec_name` and whether it is `runnable`. With `debug`, one that is not raises."""
    results = []
    for spec in spec_list:
        runnable = True
        try:
            make_task_from_spec([1], [spec])[0].as_spec()
        except (TypeError, ValueError):
            if debug:
                raise
            runnable = False
        results.append({"spec_name": spec.name, "runnable": runnable})
    return results
