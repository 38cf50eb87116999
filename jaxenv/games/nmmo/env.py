"""Neural MMO as an Environment."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxenv import Environment, Feedback, LevelPool, Policy
from jaxenv.games.nmmo.bots import ROSTERS, Scripted
from jaxenv.games.nmmo.commentary import describe_actions
from jaxenv.games.nmmo.config.numbers import NMMOParams, Numbers
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.presets import PRESETS, Preset
from jaxenv.games.nmmo.config.task_arrays import TaskPool
from jaxenv.games.nmmo.config.vocabulary import Observation
from jaxenv.games.nmmo.levels import Level
from jaxenv.games.nmmo.levels.catalog import MapCatalog
from jaxenv.games.nmmo.levels.curriculum import Curriculum, TaskSource, load_curriculum
from jaxenv.games.nmmo.levels.maps import MapSource, checked_maps, pool_of
from jaxenv.games.nmmo.levels.task_catalog import TaskCatalog
from jaxenv.games.nmmo.levels.task_encoding import task_pool
from jaxenv.games.nmmo.levels.terrain import GeneratedMaps
from jaxenv.games.nmmo.observation import compact, masks, tables
from jaxenv.games.nmmo.observation.observers import Audience, Observers, Previous
from jaxenv.games.nmmo.render import LEGEND, render
from jaxenv.games.nmmo.rules import actions, respawning, tasks, winning
from jaxenv.games.nmmo.rules.actions import Action
from jaxenv.games.nmmo.rules.rewards import REWARDS, Reward
from jaxenv.games.nmmo.rules.spawning import first_state
from jaxenv.games.nmmo.rules.step import play
from jaxenv.games.nmmo.rules.views import with_views
from jaxenv.games.nmmo.state import NMMOState
from jaxenv.kit import (
    Dice,
    checked_pixels,
    on_accelerator,
    params_or_default,
    require_choice,
    require_int,
    set_options,
    trees,
)
from jaxenv.levels import LevelCatalog, checked_ids
from jaxenv.specs import Box, PyTree, env_axes_of_spec

T = TypeVar("T")

# They decide what the pool of levels holds, and nothing else.
_MAP_OPTIONS = ("map", "water_height", "grass_height", "foliage_height", "least_blend", "flip_seed")


def _with_presets(cls: type[T]) -> type[T]:
    """A preset changes the defaults, and options that are given still win."""
    plain: Any = cls.__init__

    @functools.wraps(plain)
    def __init__(self: T, *, preset: str = "default", **options: Any) -> None:
        require_choice("preset", preset, PRESETS)
        plain(self, preset=preset, **{**PRESETS[preset], **options})

    cls.__init__ = __init__  # type: ignore[method-assign, assignment]
    return cls


@_with_presets
@dataclass(frozen=True, kw_only=True)
class NMMO(Options, Environment[NMMOState, NMMOParams]):
    """Neural MMO: many players forage, fight, level up and trade in one generated world."""

    preset: Preset = "default"
    """A named set of defaults for the other options. Those that are given still win."""

    max_steps: int = 1024
    """The ticks after which the survivors are truncated. The tables are int16, so it is at most 32,767."""

    map: MapSource | Sequence[MapSource] | GeneratedMaps = "generated"
    """"generated", "generated:N" for N height fields, or the original's `map.npy` files or folders of
    them."""

    tasks: TaskSource | None = None
    """A curriculum: a TOML file, "builtin:full", "builtin:starter", or a list of tasks. Its tasks are then
    the game's levels and its rewards, and each episode draws one of the maps."""

    reward: str | Reward = "survival"
    """Without `tasks`: a reward's name, or a pure function `(game, before, after, params) ->
    float32[player]`."""

    observation: Observation = "tables"
    """The original's "tables", or a "compact" form of them for training."""

    task_features: int = dataclasses.field(init=False, default=0)
    """The length of the observation's `Task`."""

    version: ClassVar[int] = 1
    lazy_start: ClassVar[bool] = True
    stand_in: ClassVar[str] = "mixture_team"  # the bot that plays until a packed row is free
    view_options: ClassVar[tuple[str, ...]] = ("observation", "observe_fog", "observe_task")
    # The words that stand for built-in levels, and so are never taken for a file's name.
    level_keywords: ClassVar[str] = r"generated(:.*)?|builtin\s*:.*"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_int("max_steps", self.max_steps, *NMMOParams.limits["max_steps"])
        if not callable(self.reward):
            require_choice("reward", self.reward, REWARDS)
        set_options(self, has_tasks=self.tasks is not None)
        self._check_options()
        set_options(self, map=checked_maps(self, self.map))
        if self.tasks is not None:
            self._check_tasks(self.tasks)

    def _check_tasks(self, source: TaskSource) -> None:
        if self.reward != NMMO.reward and self.reward != PRESETS[self.preset].get("reward"):
            raise ValueError("tasks pay their own rewards, so give either tasks or a reward")
        set_options(self, tasks=load_curriculum(source))
        shown = self._task_pool.embeddings if self.observe_task == "embedding" else self._task_pool.codes
        if shown is None:
            raise ValueError('observe_task="embedding" needs tasks that have embeddings')
        set_options(self, task_features=shown.shape[1])

    @property
    def params_options(self) -> tuple[str, ...]:
        """The options that the rules read only through `params`, so that other values compile nothing."""
        if callable(self.reward):  # it is handed the game, and may read any option
            return ()
        numbers = [option.name for option in dataclasses.fields(Numbers)]
        in_the_spec = ("max_health", "max_resource") if self.observation == "compact" else ()
        return "max_steps", "tasks", *_MAP_OPTIONS, *(name for name in numbers if name not in in_the_spec)

    @property
    def num_players(self) -> int:
        return self.players

    @property
    def teams(self) -> tuple[int, ...]:
        return tuple(player // self.team_size for player in range(self.players))

    @property
    def observation_spec(self) -> PyTree:
        spec = (tables.tables_spec if self.observation == "tables" else compact.compact_spec)(self)
        if not self.has_tasks:
            return spec
        largest = float(np.finfo(np.float16).max)
        task = Box(-largest, largest, (self.task_features,), np.float16)
        return spec | {"Task": task, "TaskProgress": Box(0, 1, (1,), np.float32)}

    @property
    def global_observation_spec(self) -> PyTree:
        return tables.global_spec(self)

    @property
    def action_spec(self) -> PyTree:
        return actions.action_spec(self)

    @property
    def render_fps(self) -> float:
        """How many steps make a second of video."""
        return 1 / 0.6  # the original's client takes 0.6 s over a tick

    @property
    def bots(self) -> dict[str, Policy]:
        return {**super().bots, **{name: Scripted(self, name) for name in ROSTERS}}

    @property
    def level_catalog(self) -> LevelCatalog:
        """How evaluation lists and compares this game's levels, which are its tasks or else its maps."""
        return TaskCatalog(self) if self.has_tasks else MapCatalog(self)

    @property
    def task_names(self) -> list[str]:
        """What evaluation calls each task, by its id."""
        return [task.name or task.description for task in self._curriculum] if self.has_tasks else []

    @property
    def level_replay_problem(self) -> str | None:
        """Why a level's score would say little about that level, if it would."""
        if self.has_tasks and not self.shared_task and self.num_teams > 1:
            return "only one team plays each level's task. Set game.shared_task = true"
        return None

    def make_params(self) -> NMMOParams:
        if not self.has_tasks:
            return NMMOParams(**self.numbers(), levels=self._pool)
        levels = LevelPool(Level(task=np.arange(len(self._curriculum), dtype=np.int32)))
        return NMMOParams(**self.numbers(), levels=levels, tasks=self._task_pool, maps=self._pool)

    def portable_options(self) -> dict[str, Any]:
        """The options without the map files, which a given level replaces. A reward function is refused."""
        if callable(self.reward):
            raise ValueError("A file cannot hold a reward function; make the game with a reward's name")
        redraws = self.redraw_resources and not isinstance(self.map, tuple)
        options = {**super().portable_options(), "map": "generated", "redraw_resources": redraws}
        if not self.has_tasks:
            return options
        # A level holds neither the map nor the other teams' tasks, so `params` must keep its shapes.
        entries = [task.as_entry() for task in self._curriculum]
        maps = f"generated:{MapCatalog(self).count}"
        return options | {"map": maps, "tasks": entries, "observe_task": "code"}

    def start(self, key: jax.Array, level: Level, params: NMMOParams) -> NMMOState:
        return first_state(self, level, Dice.of(key), params)

    def transition(
        self, key: jax.Array, state: NMMOState, action: Action, params: NMMOParams
    ) -> tuple[NMMOState, Feedback]:
        """Play one tick. `info` has its `events`, the `cause` of each death, and what the tables left out."""
        dice = Dice.of(key)
        played = play(self, state, action, dice, params)
        died = state.players.alive & ~played.players.alive
        after = played if self.respawn == "never" else respawning.respawn(self, played, died, dice, params)
        sees = after.players.alive if self.blank_at_death else state.players.alive
        after, overflow = with_views(self, after, sees)
        items = jax.tree.map(lambda new, old: new.astype(old.dtype), after.items, state.items)
        after = after.replace(items=items)

        if self.has_tasks:
            after, reward = tasks.pay(self, state, after, died, params)
        else:
            reward_of = self.reward if callable(self.reward) else REWARDS[self.reward]
            with_the_dead = after.replace(players=played.players)  # as they were before any respawn
            reward = reward_of(self, state, with_the_dead, params)
        if self.win_by != "nothing":
            after = after.replace(winners=winning.winners(self, after, params))
        if not self.keep_deeds:
            after = after.replace(deeds=None)

        is_time_up = after.steps >= params.max_steps
        terminated = ~after.players.alive
        if self.win_by != "nothing" or self.scouts:
            terminated |= winning.is_decided(after) & ~is_time_up
        info = {
            "events": {name: total - state.events[name] for name, total in after.events.items()},
            "cause": played.cause - state.cause,
            "metrics": _metrics(after, ends=state.players.alive & (terminated | is_time_up)),
            **overflow,
        }
        return after, Feedback(reward, terminated, info=info, summed=("events", "cause", "metrics"))

    def with_tasks(
        self, state: NMMOState, task_ids: ArrayLike, params: NMMOParams | None = None
    ) -> NMMOState:
        """The state in which the teams begin these tasks of the curriculum: one id, or `int[team]`."""
        pool = params_or_default(self, params).tasks
        if pool is None:
            raise ValueError("with_tasks needs a game that was made with tasks")
        ids = checked_ids(task_ids, len(pool.weights))
        if ids.shape not in ((), (self.num_teams,)):
            raise ValueError(f"task_ids must be one id or {self.num_teams} of them, not shape {ids.shape}")
        ids = jnp.broadcast_to(ids, self.num_teams)
        return tasks.assigned(self, state, ids.repeat(self.team_size), pool)

    def final_results(self, state: NMMOState) -> dict[str, jax.Array]:
        """What evaluation reads from an episode's last state, as `[player]`. A team plays on for its dead."""
        if state.tasks is None:
            return {}
        results = {"task": state.tasks.id, "progress": state.tasks.best, "completed": state.tasks.completed}
        if state.winners is not None:
            results["outcome"] = jnp.where(state.winners, 1, -jnp.int32(state.winners.any()))
        return results

    def refresh(self, state: NMMOState) -> NMMOState:
        """Call it after moving, adding or listing something by hand, so that the tables' rows follow."""
        return with_views(self, state, state.players.alive)[0]

    def observe(self, state: NMMOState, params: NMMOParams | None = None) -> PyTree:
        seen = self._tables(Audience(self, trees.index(state, None)), params_or_default(self, params))
        return jax.tree.map(jnp.squeeze, seen, env_axes_of_spec(self.observation_spec))

    def observe_batch(self, states: NMMOState, params: NMMOParams) -> PyTree:
        return self._tables(Audience(self, states), params)

    def observe_players(
        self, states: NMMOState, params: NMMOParams, player: jax.Array, slot: jax.Array
    ) -> PyTree:
        return self._tables(Audience(self, states, listed=Observers(self, states, slot, player)), params)

    def reobserve_batch(
        self, states: NMMOState, params: NMMOParams, before: NMMOState, obs: PyTree
    ) -> PyTree:
        # An accelerator writes every row anyway, and would only read the old ones as well.
        previous = None if on_accelerator() else Previous(before, obs)
        return self._tables(Audience(self, states, previous), params)

    def action_mask(self, state: NMMOState, params: NMMOParams | None = None) -> PyTree:
        of_one = masks.action_masks(self, trees.index(state, None), params_or_default(self, params))
        return trees.index(of_one, (slice(None), 0))

    def action_mask_batch(self, states: NMMOState, params: NMMOParams) -> PyTree:
        return masks.action_masks(self, states, params)

    def global_observation(self, state: NMMOState, params: NMMOParams | None = None) -> PyTree:
        """The whole `Map`, and the Entity table of all players and NPCs as `Entities`."""
        return tables.global_observation(state)

    def expand_observation(self, obs: PyTree) -> PyTree:
        """A compact observation as floats for a network. The original's tables pass through."""
        return compact.expanded(self, obs) if self.observation == "compact" else obs

    def render(
        self,
        state: NMMOState,
        *,
        size: int | None = None,
        follow: int | None = None,
        params: NMMOParams | None = None,
    ) -> np.ndarray:
        """The whole world, or the surroundings of the player `follow`. `size` is its width in pixels."""
        size = None if size is None else checked_pixels(size)
        follow = None if follow is None else require_int("follow", follow, 0, self.players - 1)
        return render(self, jax.device_get(state), params_or_default(self, params), size, follow)

    @property
    def legend(self) -> dict[str, Any]:
        """The shape and the colour of each thing in a picture."""
        return LEGEND

    def describe_actions(
        self, before: NMMOState, action: Action, after: NMMOState
    ) -> list[list[tuple[str, bool]]]:
        """For each player, a tick's actions as text."""
        return describe_actions(self, before, action)

    def reward_parts(
        self, before: NMMOState, action: Action, after: NMMOState, feedback: Feedback, params: NMMOParams
    ) -> dict[str, jax.Array]:
        """A tick's reward, split into what `death` has paid and the rest where the two can be told apart."""
        if callable(self.reward) or self.reward == "score":
            return {"reward": feedback.reward}
        death = jnp.where(feedback.info["cause"] != 0, feedback.reward, 0)
        return {"task" if self.has_tasks else self.reward: feedback.reward - death, "death": death}

    @property
    def _tables(self) -> Callable[..., PyTree]:
        return tables.observe_tables if self.observation == "tables" else compact.observe_compact

    @property
    def _curriculum(self) -> Curriculum:
        assert isinstance(self.tasks, Curriculum)
        return self.tasks

    @functools.cached_property
    def _task_pool(self) -> TaskPool:
        return task_pool(self, self._curriculum)

    @functools.cached_property
    def _pool(self) -> LevelPool:
        """Kept, so that the `params` of every wrapper round this game share the work of generating it."""
        assert isinstance(self.map, str | tuple | GeneratedMaps)
        with jax.ensure_compile_time_eval():
            return pool_of(self, self.map)  # type: ignore[arg-type]


def _metrics(state: NMMOState, ends: jax.Array) -> dict[str, jax.Array]:
    """`float32[player]`: the figures of the players whose episode `ends` with this state, and else zeros."""
    metrics = {
        "lifetime": state.players.time_alive,
        "defeats": state.events["kill_player"],
        "top_level": state.players.overall_level,
    }
    if state.tasks is not None:
        metrics |= {"task_progress": state.tasks.best, "task_completed": state.tasks.completed}
    return {name: jnp.where(ends, value, 0).astype(jnp.float32) for name, value in metrics.items()}
