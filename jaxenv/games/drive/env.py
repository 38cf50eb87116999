"""Drive as an Environment."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxenv import Environment, Feedback, LevelPool, Policy, specs
from jaxenv.games.drive.bots.drivers import Logged, Scripted
from jaxenv.games.drive.config.constants import (
    DEFAULT_CONTROL,
    DEFAULT_INIT_STEPS,
    DEFAULT_MAX_OBJECTS,
    MAX_ROAD_ROWS,
)
from jaxenv.games.drive.config.vocabulary import (
    ContactBehavior,
    Control,
    Dynamics,
    GoalBehavior,
    Observation,
    Role,
    Rules,
    Uncontrolled,
)
from jaxenv.games.drive.levels.catalog import SceneCatalog
from jaxenv.games.drive.levels.level import Level
from jaxenv.games.drive.levels.pool import PackedScenes, RoadPool, scene_pool
from jaxenv.games.drive.levels.scene_sets import SceneSet, SceneSource
from jaxenv.games.drive.levels.selection import ObjectSelection, checked_init_steps, checked_max_objects
from jaxenv.games.drive.observation.observer import Observer
from jaxenv.games.drive.render import render
from jaxenv.games.drive.rules import dynamics, goals, metrics
from jaxenv.games.drive.rules.contact import resolve_contacts
from jaxenv.games.drive.rules.movement import move
from jaxenv.games.drive.rules.rewards import step_reward
from jaxenv.games.drive.state import Boxes, DriveParams, DriveState, Motion
from jaxenv.kit import (
    jit_with_env,
    params_or_default,
    require_bool,
    require_int,
    require_number,
    set_options,
    trees,
)
from jaxenv.levels import LevelStore, require_own_pool
from jaxenv.specs import PyTree

_MAX_POOL_SIZE = 2**24
_NUMBERS = tuple(DriveParams.__annotations__)  # the options that are also params


@dataclass(frozen=True, kw_only=True)
class Drive(Environment[DriveState, DriveParams]):
    """PufferDrive: cars drive to their goals through recorded or generated traffic."""

    scenes: SceneSource | Sequence[SceneSource] | SceneSet = "generated"
    """A file, a folder, a `Scene`, "generated", "generated:COUNT", "generated:FIRST-LAST", or a list."""

    pool_size: int | None = None
    """How many scenes are on the device at once. By default all are."""

    max_steps: int = 91
    """The simulated steps after which an episode is truncated, whatever `init_steps` is."""

    init_steps: int = DEFAULT_INIT_STEPS
    """The sample of the logs at which an episode starts, from 0 to 90."""

    end_when_respawned: bool = True
    """Whether everybody is terminated once all have respawned."""

    rules: Rules = "sound"
    """The choice "original" restores PufferDrive's faults in rewards, metrics and the removal of agents."""

    control: Control = DEFAULT_CONTROL
    """Which objects are players.

    "vehicles" are those that are no experts and have 2 m to go, and "agents" adds such pedestrians and
    cyclists. "wosac" is every object, and "sdc" the recording car alone.
    """

    uncontrolled: Uncontrolled = "original"
    """Whether the other objects are static or replayed as in PufferDrive, all replayed, or absent."""

    max_objects: int = DEFAULT_MAX_OBJECTS
    """The first so many objects that are valid at the start exist. It is from 2 to 256."""

    max_controlled: int | None = None
    """The number of players, padding included. By default it is `max_objects`."""

    dynamics: Dynamics = "classic"
    """Whether an action is an acceleration and a steering angle, or a jerk along and across."""

    continuous: bool = False
    """Whether an action is `float32[2]` from -1 to 1, and not one of 91 classic or 12 jerk choices."""

    dt: float = 0.1
    """The seconds for which players move in a step. Logs advance one sample whatever it is."""

    goal_behavior: GoalBehavior = "respawn"
    """Whether a car that arrives starts again as a ghost, gets a new goal on a lane ahead, or stops."""

    goal_radius: float = 2.0
    """A car must be nearer to its goal than so many metres to arrive."""

    goal_speed: float = 100.0
    """A car may be at most so fast to arrive, in m/s."""

    goal_target_distance: float = 30.0
    """How far off a new goal should be, in metres."""

    collision_behavior: ContactBehavior = "ignore"
    """What happens to a car that collides, besides its penalty."""

    offroad_behavior: ContactBehavior = "ignore"
    """What happens to a car that straddles a road's edge, besides its penalty."""

    reward_goal: float = 1.0
    """The reward for an arrival."""

    reward_goal_post_respawn: float = 0.25
    """The reward for an arrival after a respawn."""

    reward_collision: float = -0.5
    """The reward for each step in a collision."""

    reward_offroad: float = -0.5
    """The reward for each step off-road."""

    reward_progress: float = 0.0
    """The reward for each metre nearer to the goal, until a respawn. PufferDrive has none."""

    observation: Observation = "flat"
    """Whether an observation is one vector, or a dict of "ego", "partners" and "road"."""

    half_precision: bool = False
    """Whether observations are float16."""

    road_rows: int = 128
    """The most road segments that an agent sees."""

    version: ClassVar[int] = 1
    lazy_start: ClassVar[bool] = True
    view_options: ClassVar[tuple[str, ...]] = ("observation", "half_precision", "road_rows")
    params_options: ClassVar[tuple[str, ...]] = ("max_steps", "scenes", "pool_size", *_NUMBERS)
    # The words that stand for built-in levels, and so are never taken for a file's name.
    level_keywords: ClassVar[str] = r"generated(:.*)?|blank:.*"

    def __post_init__(self) -> None:
        super().__post_init__()
        checked: dict[str, Any] = {
            "init_steps": checked_init_steps(self.init_steps),
            "max_objects": checked_max_objects(self.max_objects),
            "road_rows": require_int("road_rows", self.road_rows, 1, MAX_ROAD_ROWS),
        }
        for name, most in (("pool_size", _MAX_POOL_SIZE), ("max_controlled", self.max_objects)):
            if getattr(self, name) is not None:
                checked[name] = require_int(name, getattr(self, name), 1, most)
        for name in ("end_when_respawned", "continuous", "half_precision"):
            checked[name] = require_bool(name, getattr(self, name))
        for name in _NUMBERS:
            checked[name] = require_number(name, getattr(self, name), *DriveParams.limits[name])
        set_options(self, **checked, scenes=SceneSet.of(self.scenes))
        self.scene_set.check(self.object_selection)

    @property
    def scene_set(self) -> SceneSet:
        """The scenes that the option `scenes` names, as one numbered data set."""
        assert isinstance(self.scenes, SceneSet)
        return self.scenes

    @property
    def object_selection(self) -> ObjectSelection:
        """The options that decide which objects exist, and which of them are players."""
        return ObjectSelection(
            self.control, self.uncontrolled, self.init_steps, self.max_objects, self.num_players
        )

    @property
    def num_players(self) -> int:
        if self.control == "sdc":
            return 1
        return self.max_controlled or self.max_objects

    @property
    def observation_spec(self) -> PyTree:
        return self._observer.spec

    @property
    def global_observation_spec(self) -> specs.Box:
        return self._observer.global_spec

    @property
    def action_spec(self) -> specs.Spec:
        if self.continuous:
            return specs.Box(-1, 1, (2,))
        choices = len(dynamics.LONGITUDINAL[self.dynamics]) * len(dynamics.LATERAL[self.dynamics])
        return specs.Discrete(choices, noop=dynamics.NEUTRAL[self.dynamics])

    @property
    def bots(self) -> dict[str, Policy]:
        return {
            **super().bots,
            "scripted": Scripted(self.dynamics, self.continuous),
            "logged": Logged(self.dynamics, self.continuous),
        }

    @property
    def level_store(self) -> LevelStore:
        count = len(self.scene_set)
        return LevelStore(
            count=count,
            pool_size=min(self.pool_size or count, count),
            load=lambda index: self.scene_set.level(index, self.object_selection),
        )

    @property
    def level_catalog(self) -> SceneCatalog:
        """How evaluation compares the scenes, chooses among them and generates more."""
        return SceneCatalog(self)

    def make_params(self) -> DriveParams:
        numbers: dict[str, Any] = {name: np.float32(getattr(self, name)) for name in _NUMBERS}
        levels = self.level_store.pool() if self.pool_size else self._packed
        return DriveParams(**numbers, levels=levels)

    def portable_options(self) -> dict[str, Any]:
        """The options with a blank scene of the same capacity, so that they name no file."""
        blank = "blank:" + ",".join(map(str, self.scene_set.capacity))
        return {**super().portable_options(), "scenes": blank, "pool_size": None}

    def begin(
        self,
        key: jax.Array,
        level: ArrayLike | Level | None,
        params: DriveParams | None = None,
        scripted: ArrayLike = False,
    ) -> DriveState:
        if isinstance(level, Level):
            raise ValueError("A state refers to its scene by id, so put the scene in `scenes` or in the pool")
        params = params_or_default(self, params)
        return self._resolve_contacts(super().begin(key, level, params, scripted), params)

    def start(self, key: jax.Array, level: Level, params: DriveParams | None = None) -> DriveState:
        """The logged start. `begin` adds the scene's id, and with that the first contact phase."""
        players = self.num_players
        chex.assert_shape(level.role, (self.max_objects,))
        chex.assert_shape([level.velocity, level.goal], (2, players))
        zeros = jnp.zeros(players, jnp.float32)
        nobody = jnp.zeros(players, bool)
        created = level.role != Role.ABSENT
        controlled = level.role[:players] == Role.CONTROLLED
        return DriveState(
            boxes=Boxes(*level.start, *level.size),
            created=created,
            present=created,
            removed=jnp.zeros_like(created),
            controlled=controlled,
            motion=Motion(level.velocity[0], level.velocity[1], zeros, zeros, zeros),
            goal=jnp.asarray(level.goal),
            contact=jnp.zeros(players, jnp.int8),
            lane_aligned=nobody,
            stopped=nobody,
            respawned=nobody,
            goal_spent=nobody,
            observing=controlled,
            record=metrics.blank_record(players),
            done=~controlled,
        )

    def transition(
        self, key: jax.Array, state: DriveState, action: jax.Array, params: DriveParams
    ) -> tuple[DriveState, Feedback]:
        """Move everything, find the contacts, pay the rewards, and deal with the cars that have arrived."""
        chex.assert_shape(action, (self.num_players, 2) if self.continuous else (self.num_players,))
        before = state
        controls = dynamics.controls_of(self.dynamics, self.continuous, action)
        moved = move(before, controls, params, self.dynamics)
        state = self._resolve_contacts(moved, params).replace(observing=~before.done)

        arrival = goals.arrival(state, params, self.goal_behavior, self.rules)
        reward = step_reward(before, moved, state.contact, arrival, params, self.dynamics)
        state = state.replace(record=metrics.recorded(state, arrival, reward, self.goal_behavior, self.rules))
        state = self._after_arrivals(key, state, arrival.arrived, params)

        steps = before.steps + 1
        terminated = self._terminated(state)
        is_last_step = ~state.done & (terminated | (steps >= params.max_steps))
        episode_metrics = metrics.metrics(state.record, steps, self.goal_behavior, self.rules)
        info = {
            "contact": state.contact,
            "goal_reached": arrival.counts,
            "metrics": {name: jnp.where(is_last_step, value, 0) for name, value in episode_metrics.items()},
        }
        return state, Feedback(reward, terminated, info=info, summed=("metrics",))

    def empty_seats(self, state: DriveState) -> jax.Array:
        return ~state.controlled

    def observe(self, state: DriveState, params: DriveParams | None = None) -> PyTree:
        return self._observer.observe(state, _roads_under(state, params_or_default(self, params)))

    def observe_batch(self, states: DriveState, params: DriveParams) -> PyTree:
        return self._observer.observe_batch(states, _roads_under(states, params))

    def reobserve_batch(
        self, states: DriveState, params: DriveParams, before: DriveState, obs: PyTree
    ) -> PyTree:
        return self._observer.reobserve_batch(states, _roads_under(states, params), before, obs)

    def global_observation(self, state: DriveState, params: DriveParams | None = None) -> jax.Array:
        return self._observer.global_observation(state)

    def render(self, state: DriveState, *, params: DriveParams | None = None) -> np.ndarray:
        params = params_or_default(self, params)
        require_own_pool(state, params.levels)
        level = self._level_at(params.levels, np.int32(state.level))
        state, level = jax.device_get((state, level))
        return render(state, level, float(params.goal_radius))

    @jit_with_env(static_argnums=0)
    def _level_at(self, pool: LevelPool, level_id: jax.Array) -> Level:
        return pool.get(level_id)

    @cached_property
    def _packed(self) -> PackedScenes:
        """On the device, so that the `params` of every wrapper round this game share it."""
        scenes = self.scene_set
        levels = (scenes.level(index, self.object_selection, padded=False) for index in range(len(scenes)))
        with jax.ensure_compile_time_eval():
            return trees.strongly_typed(PackedScenes.pack(levels, scenes.capacity))

    @property
    def _observer(self) -> Observer:
        dtype = np.dtype(np.float16 if self.half_precision else np.float32)
        return Observer(self.observation, dtype, self.dynamics, self.rules, self.max_objects, self.road_rows)

    @jax.named_scope("goals")
    def _after_arrivals(
        self, key: jax.Array, state: DriveState, arrived: jax.Array, params: DriveParams
    ) -> DriveState:
        """The state once `goal_behavior` has been applied to the cars that have `arrived`."""
        level: Level = scene_pool(params).get(state.level)
        if self.goal_behavior == "respawn":
            return goals.respawn(state, self.start(key, level), arrived)
        if self.goal_behavior == "new_goal":
            return goals.give_new_goals(state, level, params, arrived)
        return goals.stop(state, arrived, self.rules)

    def _terminated(self, state: DriveState) -> jax.Array:
        """`bool[player]`. Under the original's rules a removed agent plays on."""
        terminated = state.removed[: self.num_players] & (self.rules == "sound")
        if self.end_when_respawned and self.goal_behavior == "respawn":
            all_are_through = (state.respawned | terminated | state.done).all()
            terminated |= all_are_through
        return terminated

    def _resolve_contacts(self, state: DriveState, params: DriveParams) -> DriveState:
        roads = RoadPool.of(scene_pool(params))
        return resolve_contacts(state, roads, self.collision_behavior, self.offroad_behavior, self.rules)


def _roads_under(state: DriveState, params: DriveParams) -> RoadPool:
    """The pool's roads, unless the host can tell that they are not those of the state's scene."""
    require_own_pool(state, params.levels)
    return RoadPool.of(scene_pool(params))
