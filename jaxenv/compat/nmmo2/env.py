"""`nmmo.Env`."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxenv.adapters import copies
from jaxenv.adapters.extras import needs_extra
from jaxenv.adapters.host_rows import draw_key
from jaxenv.compat.nmmo2 import program, spaces
from jaxenv.compat.nmmo2.config import Config, Default
from jaxenv.compat.nmmo2.game_api import DefaultGame, Game
from jaxenv.compat.nmmo2.realm import Player, Realm
from jaxenv.compat.nmmo2.task_api import Task
from jaxenv.games.nmmo import NMMO, Curriculum, NMMOParams, NMMOState, TaskSpec, predicates
from jaxenv.games.nmmo.config.goals import terms_needed
from jaxenv.games.nmmo.levels.task_encoding import task_pool
from jaxenv.kit import require_int

with needs_extra("pettingzoo"):
    from pettingzoo import ParallelEnv

ByAgent = dict[int, Any]

_NO_TASK = TaskSpec(0 * predicates.Success())


class Env(ParallelEnv):
    """One world with the original's config, agents, observations and tasks.

    Args:
        config: An instance of a config class. By default it is `Default()`.
        seed: For the maps, the tasks and the game's own draws.
    """

    metadata = {"render.modes": ["human"], "name": "neural-mmo"}  # noqa: RUF012
    """The original's."""

    def __init__(self, config: Config | None = None, seed: int | None = None) -> None:
        config = Default() if config is None else config
        if not isinstance(config, Config):
            raise TypeError(f"config must be an instance, such as config.Default(), not {config!r}")
        self._plain_game = NMMO(**config.as_options())
        config.env_initialized = True
        self.config = config
        self.realm = Realm()
        self.possible_agents = config.POSSIBLE_AGENTS
        self.agents: list[int] = []
        self.tasks: list[Task] = []
        self.agent_task_map: dict[int, list[Task]] = {}
        self.default_game: Game = DefaultGame(self)
        self.game: Game = self.default_game
        self.game_packs = [game(self, weight) for game, weight in config.GAME_PACKS or ()]
        self._observation_space = spaces.observation_space(self._plain_game, config)
        self._action_space = spaces.action_space(self._plain_game)
        self._np_random = np.random.default_rng(seed)
        self._games: dict[tuple[Any, ...], NMMO] = {}  # each keeps its maps and its compiled code
        self._episode: _Episode | None = None

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        """A copy plays episodes of its own."""
        self.__dict__.update(attributes, _np_random=np.random.default_rng())

    def observation_space(self, agent: int) -> Any:
        """It is the same for every agent."""
        return self._observation_space

    def action_space(self, agent: int) -> Any:
        """It is the same for every agent."""
        return self._action_space

    @property
    def dead_this_tick(self) -> dict[int, Player]:
        """The agents who died in the last step."""
        return self.realm.players.dead_this_tick

    def seed(self, seed: int | None = None) -> None:
        """Seed the following episodes."""
        if seed is not None:
            self._np_random = np.random.default_rng(seed)

    def reset(
        self,
        seed: int | None = None,
        options: dict[str, Any] | None = None,
        map_id: int | None = None,
        make_task_fn: Callable[[], list[Task]] | None = None,
        game: Game | None = None,
    ) -> tuple[ByAgent, ByAgent]:
        """Start an episode, and give `(obs, infos)`.

        Args:
            seed: By default the random stream goes on.
            options: The next three, as a dict.
            map_id: From 1 to MAP_N. By default it is drawn.
            make_task_fn: It gives the tasks. They stay for later episodes, unless the config has GAME_PACKS.
            game: What chooses the tasks. By default it is one of GAME_PACKS.
        """
        copies.note_play()
        given: dict[str, Any] = {"map_id": map_id, "make_task_fn": make_task_fn, "game": game}
        given |= {
            name: value for name, value in (options or {}).items() if name in given and value is not None
        }
        self.seed(seed)
        map_id = (
            self._np_random.integers(self.config.MAP_N) + 1 if given["map_id"] is None else given["map_id"]
        )
        map_index = require_int("map_id", map_id, 1, self.config.MAP_N) - 1
        chosen_game = self._reset_game(given["make_task_fn"], given["game"])
        played, params = self._prepared(chosen_game.tasks, chosen_game.spawns_in_teams)

        self.game, self.tasks = chosen_game, chosen_game.tasks
        self.agent_task_map = {agent: [task] for task in self.tasks for agent in task.assignee}
        for task in self.tasks:
            task.reset()
        frame = program.start(played, draw_key(self._np_random), np.int32(map_index), params)
        self._episode = _Episode(played, params, frame.state)
        self.realm.reset(_on_host(frame))
        self.agents = list(self.possible_agents)
        infos = {agent: {"task": tasks[0].name} for agent, tasks in self.agent_task_map.items()}
        return self._observations(self.realm.frame, self.agents), infos

    def step(self, actions: Mapping[int, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Play a tick, and give `(obs, rewards, terminated, truncated, infos)` for those alive before it."""
        if self._episode is None or not self.agents:
            raise RuntimeError("Call reset first: no episode is running")
        copies.note_play()
        game, params, state = self._episode
        action = spaces.as_arrays(game, actions, self.realm.players)
        frame = program.step(game, draw_key(self._np_random), state, action, params)
        shown = _on_host(frame)
        self._episode = _Episode(game, params, frame.state)

        present = list(self.realm.players)
        self.realm.update(shown)
        is_time_up = self.realm.tick >= game.max_steps
        self.agents = [] if is_time_up else list(self.realm.players)
        return (
            self._observations(shown, present),
            {agent: float(shown.reward[agent - 1]) for agent in present},
            {agent: agent not in self.realm.players for agent in present},
            {agent: is_time_up and agent in self.realm.players for agent in present},
            self._task_infos(shown, present),
        )

    def render(self, mode: str = "human") -> np.ndarray:
        """A picture of the world, where the original gives nothing."""
        if self._episode is None:
            raise RuntimeError("Call reset first")
        return self._episode.game.render(self._episode.state, params=self._episode.params)

    def _reset_game(self, make_task_fn: Callable[[], list[Task]] | None, game: Game | None) -> Game:
        """The game of the next episode, with its tasks."""
        if make_task_fn is not None:
            game = self.default_game
            game.set_next_tasks(make_task_fn())
        elif game is None and self.game_packs:
            weights = np.array([each.sampling_weight for each in self.game_packs])
            game = self.game_packs[self._np_random.choice(len(weights), p=weights / weights.sum())]
        elif game is None:
            game = self.default_game
            game.set_next_tasks([] if self.config.CURRICULUM_FILE_PATH else self.tasks)
        game.reset(self._np_random)
        return game

    def _prepared(self, tasks: Sequence[Task], spawns_in_teams: bool) -> tuple[NMMO, NMMOParams]:
        """The game that can play these tasks, and params in which team `t` has the task `t`."""
        for task in tasks:
            if task.embedding is not None and task.embedding.shape != (self.config.TASK_EMBED_DIM,):
                size, wanted = task.embedding.size, self.config.TASK_EMBED_DIM
                raise ValueError(f"{task}: its embedding has {size} numbers, and TASK_EMBED_DIM is {wanted}")
        team_size, curriculum = _by_team(tasks, self.config.PLAYER_N)
        options: dict[str, Any] = {
            "team_size": team_size,
            "spawn": self._plain_game.spawn if spawns_in_teams else "scattered",
            "task_terms": max(NMMO.task_terms, *(terms_needed(task.goal) for task in tasks)),
        }
        key = tuple(options.values())
        if key not in self._games:
            options |= {"tasks": [_NO_TASK], "keep_deeds": True, "observe_task": "hidden"}
            self._games[key] = dataclasses.replace(self._plain_game, **options)
        game = self._games[key]
        return game, dataclasses.replace(game.params, tasks=jax.device_put(task_pool(game, curriculum)))

    def _observations(self, shown: program.Frame, agents: Sequence[int]) -> ByAgent:
        """One who has just died sees zeros, apart from its id."""
        observations = {}
        for agent in agents:
            is_alive, player = agent in self.realm.players, agent - 1
            task = self.agent_task_map.get(agent, [None])[0]
            obs = {
                name: table[player]
                for name, table in shown.obs.items()
                if name not in ("CurrentTick", "Market")
            }
            obs |= {"AgentId": agent, "CurrentTick": self.realm.tick * is_alive}
            obs["Task"] = np.zeros(self.config.TASK_EMBED_DIM, np.float16)
            if is_alive and task is not None and task.embedding is not None:
                obs["Task"][:] = task.embedding
            if "Market" in shown.obs:
                obs["Market"] = shown.obs["Market"] * is_alive
            if "Communication" in obs:  # the original's has only those who share the task
                rows = obs["Communication"]
                rows = rows[np.isin(rows[:, 0], task.assignee if task else [agent])]
                obs["Communication"] = np.pad(rows, [(0, len(obs["Communication"]) - len(rows)), (0, 0)])
            if self.config.PROVIDE_ACTION_TARGETS:
                obs["ActionTargets"] = {
                    kind: {name: mask[player] for name, mask in each.items()}
                    for kind, each in shown.action_mask.items()
                }
            observations[agent] = obs
        return observations

    def _task_infos(self, shown: program.Frame, present: Sequence[int]) -> ByAgent:
        assert shown.state.tasks is not None
        infos: ByAgent = {agent: {"task": {}} for agent in present}
        for task in self.tasks:
            members = [agent for agent in task.assignee if agent in infos]
            if members:
                info = task.note(self.realm.tick, float(shown.state.tasks.progress[members[0] - 1]))
                for agent in members:
                    infos[agent]["task"][task.name] = dict(info)
        return infos


class _Episode(NamedTuple):
    game: NMMO
    params: NMMOParams
    state: NMMOState  # on the device


def _on_host(frame: program.Frame) -> Any:
    """Copies, because wrappers write into observations and masks."""
    return jax.tree.map(np.array, frame)


def _by_team(tasks: Sequence[Task], num_agents: int) -> tuple[int, Curriculum]:
    """The size of the teams that the tasks were made for, and each team's task."""
    if not tasks:
        raise ValueError("An episode needs at least one task")
    size = len(tasks[0].team)
    teams = [tuple(range(first, first + size)) for first in range(1, num_agents - size + 2, size)]
    agents = [agent for task in tasks for agent in task.assignee]
    if len(set(agents)) < len(agents):
        raise ValueError("An agent can have only one task")
    by_team: dict[tuple[int, ...], Task] = {}
    for task in tasks:
        if task.team not in teams or num_agents % size:
            raise ValueError(
                f"The {num_agents} agents must form teams of one size with consecutive ids, "
                f"and {task.team} is not one"
            )
        if by_team.setdefault(task.team, task).as_spec() != task.as_spec():
            raise ValueError(f"The members of the team {task.team} must have the same task")
    specs = (by_team[team].as_spec() if team in by_team else _NO_TASK for team in teams)
    return size, Curriculum(tuple(specs), tuple(f"The task of {team}" for team in teams))
