"""How a policy did on each task, in a game whose `final_results` tell of tasks."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np


class TaskResults(NamedTuple):
    """One attempt for each player that the policy played, in each game. The arrays are `[attempt]`."""

    name: np.ndarray  # objects; the task's name
    progress: np.ndarray  # float32; the highest that was reached, from 0 to 1
    completed: np.ndarray  # bool

    @classmethod
    def of(cls, names: Sequence[str], final: Mapping[str, np.ndarray], own: np.ndarray) -> Self:
        """From the game's `task_names`, its final results as `[game, player]`, and who counts."""
        return cls(
            np.array(names, object)[final["task"][own]], final["progress"][own], final["completed"][own]
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """All their attempts together."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def rows(self) -> list[dict[str, Any]]:
        """For each task played: its attempts, their mean progress, and the share that completed it."""
        names, task, attempts = np.unique(self.name, return_inverse=True, return_counts=True)
        progress, completed = (np.bincount(task, each) / attempts for each in (self.progress, self.completed))
        columns = {"task": names, "attempts": attempts, "progress": progress, "completed": completed}
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]
