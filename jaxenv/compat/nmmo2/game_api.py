"""The original's games, which say who gets which task in an episode."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np

from jaxenv.compat.nmmo2 import base_predicates
from jaxenv.compat.nmmo2.curriculum_file import load_task_specs
from jaxenv.compat.nmmo2.task_api import Task, nmmo_default_task
from jaxenv.compat.nmmo2.task_spec import TaskSpec, make_task_from_spec
from jaxenv.kit import user_path

if TYPE_CHECKING:
    from jaxenv.compat.nmmo2.env import Env


class Game:
    """Subclass it and override `_define_tasks` for tasks of your own."""

    spawns_in_teams: ClassVar[bool] = False
    """Whether the members of each of the config's TEAMS start together."""

    def __init__(self, env: "Env", sampling_weight: float | None = None) -> None:
        self.config = env.config
        self.realm = env.realm
        self.sampling_weight = sampling_weight or 1.0
        self.tasks: list[Task] = []
        self._np_random = np.random.default_rng()
        self._next_tasks: list[Task] | None = None
        self._file: tuple[int, list[TaskSpec]] = -1, []  # when the curriculum was changed, and its specs
        if self.spawns_in_teams and not self.config.TEAMS:
            raise ValueError(f"{self.name} needs the config's TEAMS")

    @property
    def name(self) -> str:
        """The name of its class."""
        return type(self).__name__

    def set_next_tasks(self, tasks: list[Task]) -> None:
        """Play these in the next episode, in place of the game's own."""
        self._next_tasks = tasks

    def reset(self, np_random: np.random.Generator) -> None:
        """Choose the `tasks` of a new episode."""
        self._np_random = np_random
        self.tasks = self._next_tasks or self._define_tasks()
        self._next_tasks = None

    def _define_tasks(self) -> list[Task]:
        return nmmo_default_task(self.config.POSSIBLE_AGENTS)

    def _draw_specs(self, reward_to: str, count: int) -> list[TaskSpec]:
        """By weight from the curriculum's file, which is read again whenever it has changed."""
        path = self.config.CURRICULUM_FILE_PATH
        if path is None:
            raise ValueError(f"{self.name} needs the config's CURRICULUM_FILE_PATH")
        changed = user_path(path).stat().st_mtime_ns if user_path(path).exists() else 0
        if changed != self._file[0]:
            self._file = changed, load_task_specs(path, self.config.CURRICULUM_FUNCTIONS)
        specs = [spec for spec in self._file[1] if spec.reward_to == reward_to and spec.sampling_weight]
        if not specs:
            raise ValueError(f"{path} has no task whose reward_to is {reward_to!r}")
        weights = np.array([spec.sampling_weight for spec in specs])
        return [specs[each] for each in self._np_random.choice(len(specs), count, p=weights / weights.sum())]


class DefaultGame(Game):
    """Each agent must survive the episode."""


class AgentTraining(Game):
    """Each agent draws a task from the curriculum."""

    def _define_tasks(self) -> list[Task]:
        agents = self.config.POSSIBLE_AGENTS
        return make_task_from_spec(agents, self._draw_specs("agent", len(agents)))


class TeamTraining(Game):
    """Each team draws a task from the curriculum."""

    spawns_in_teams = True

    def _define_tasks(self) -> list[Task]:
        teams = self.config.TEAMS or {}
        return make_task_from_spec(teams, self._draw_specs("team", len(teams)))


class TeamBattle(Game):
    """Each team must survive the episode."""

    spawns_in_teams = True

    def _define_tasks(self) -> list[Task]:
        teams = self.config.TEAMS or {}
        survive = TaskSpec(base_predicates.TickGE, {"num_tick": self.config.HORIZON}, reward_to="team")
        return make_task_from_spec(teams, [survive] * len(teams))
