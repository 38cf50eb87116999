"""Drive as an Environment."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import Environment, Feedback, LevelPool, Policy, specs
from jaxenv.games.drive import config
from jaxenv.games.drive.bots import Logged, Scripted
from jaxenv.games.drive.config import MAX_ROAD_ROWS, MAX_SLOTS, SAMPLES, Contact, Role
from jaxenv.games.drive.levels import Casting, Level
from jaxenv.games.drive.levels.catalog import SceneCatalog
from jaxenv.games.drive.levels.pool import PackedScenes, RoadPool
from jaxenv.games.drive.levels.scene_sets import SceneSet, SceneSource
from jaxenv.games.drive.observation import Observer
from jaxenv.games.drive.render import render
from jaxenv.games.drive.rules import dynamics, goals, metrics
from jaxenv.games.drive.rules.contact import resolve_contacts
from jaxenv.games.drive.state import Boxes, DriveParams, DriveState, Motion
from jaxenv.kit import (
    jit_with_env,
    materialize,
    params_or_default,
    require_bool,
    require_int,
    require_number,
    set_options,
    trees,
)
from jaxenv.levels import LevelStore, require_own_pool
from jaxenv.specs import PyTree

_SMOOTHNESS = 0.0002  # the cost of each m/s² under the classic dynamics

_NUMBERS = tuple(DriveParams.__annotations__)  # the options that are also params


@dataclass(frozen=True, kw_only=True)
class Drive(Environment[DriveState, DriveParams]):
    """PufferDrive: cars drive to their goals through recorded or generated traffic."""

    scenes: SceneSource | Sequence[SceneSource] | SceneSet = "generated"
    pool_size: int | None = None  # scenes on the device at once; by default all
    max_steps: int = 91
    init_steps: int = 0
    end_when_respawned: bool = True
    rules: config.Rules = "sound"

    control: config.Control = "vehicles"
    uncontrolled: config.Uncontrolled = "original"
    max_objects: int = 32
    max_controlled: int | None = None

    dynamics: config.Dynamics = "classic"
    continuous: bool = False
    dt: float = 0.1

    goal_behavior: config.GoalBehavior = "respawn"
    goal_radius: float = 2.0
    goal_speed: float = 100.0
    goal_target_distance: float = 30.0
    collision_behavior: config.ContactBehavior = "ignore"
    offroad_behavior: config.ContactBehavior = "ignore"
    reward_goal: float = 1.0
    reward_goal_post_respawn: float = 0.25
    reward_collision: float = -0.5
    reward_offroad: float = -0.5
    reward_progress: float = 0.0  # for each metre nearer to the goal; the original has none

    observation: config.Observation = "flat"
    half_precision: bool = False
    road_rows: int = 128

    version: ClassVar[int] = 1
    lazy_start: ClassVar[bool] = True
    view_options: ClassVar[tuple[str, ...]] = ("observation", "half_precision", "road_rows")
    params_options: ClassVar[tuple[str, ...]] = ("max_steps", "scenes", "pool_size", *_NUMBERS)

    def __post_init__(self) -> None:
        super().__post_init__()
        checked: dict[str, Any] = {
            "init_steps": require_int("init_steps", self.init_steps, 0, SAMPLES - 1),
            "max_objects": require_int("max_objects", self.max_objects, 2, MAX_SLOTS),
            "road_rows": require_int("road_rows", self.road_rows, 1, MAX_ROAD_ROWS),
        }
        for name, most in (("pool_size", 2**24), ("max_controlled", self.max_objects)):
            if getattr(self, name) is not None:
                checked[name] = require_int(name, getattr(self, name), 1, most)
        for name in ("end_when_respawned", "continuous", "half_precision"):
            checked[name] = require_bool(name, getattr(self, name))
        for name in _NUMBERS:
            checked[name] = require_number(name, getattr(self, name), *DriveParams.limits[name])
        set_options(self, **checked, scenes=SceneSet.of(self.scenes))
        self.scene_set.check(self.casting)

    @property
    def scene_set(self) -> SceneSet:
        assert isinstance(self.scenes, SceneSet)
        return self.scenes

    @property
    def casting(self) -> Casting:
        return Casting(self.control, self.uncontrolled, self.init_steps, self.max_objects, self.num_players)

    @property
    def num_players(self) -> int:
        return 1 if self.control == "sdc" else self.max_controlled or self.max_objects

    @property
    def observation_spec(self) -> PyTree:
        return self._observer.spec

    @property
    def global_observation_spec(self) -> specs.Box:
        return self._observer.global_spec

    @property
    def action_spec(self) -> specs.Spec:
        choices = len(dynamics.LONGITUDINAL[self.dynamics]) * len(dynamics.LATERAL[self.dynamics])
        return (
            specs.Box(-1, 1, (2,))
            if self.continuous
            else specs.Discrete(choices, noop=dynamics.NEUTRAL[self.dynamics])
        )

    @property
    def bots(self) -> dict[str, Policy]:
        steering = self.dynamics, self.continuous
        return {**super().bots, "scripted": Scripted(*steering), "logged": Logged(*steering)}

    @property
    def level_store(self) -> LevelStore:
        count = len(self.scene_set)
        return LevelStore(
            count,
            min(self.pool_size or count, count),
            lambda index: self.scene_set.level(index, self.casting),
        )

    @property
    def level_catalog(self) -> SceneCatalog:
        return SceneCatalog(self)

    def make_params(self) -> DriveParams:
        numbers: Any = {name: np.float32(getattr(self, name)) for name in _NUMBERS}
        return DriveParams(**numbers, levels=self.level_store.pool() if self.pool_size else self._packed)

    def portable_options(self) -> dict[str, Any]:
        blank = "blank:" + ",".join(map(str, self.scene_set.capacity))
        return {**super().portable_options(), "scenes": blank, "pool_size": None}

    def begin(self, key: jax.Array, level: Any, params: Any = None, scripted: Any = False) -> DriveState:
        if isinstance(level, Level):
            raise ValueError("A state refers to its scene by id, so put the scene in `scenes` or in the pool")
        params = params_or_default(self, params)
        return self._resolve_contacts(super().begin(key, level, params, scripted), params)

    def start(self, key: jax.Array, level: Level, params: Any = None) -> DriveState:
        """The logged start. `begin` adds the scene's id, and with that the first contact phase."""
        players = self.num_players
        zeros, nobody = jnp.zeros(players, jnp.float32), jnp.zeros(players, bool)
        created, controlled = level.role != Role.ABSENT, level.role[:players] == Role.CONTROLLED
        return DriveState(
            boxes=Boxes(*level.start, *level.size),
            created=created,
            present=created,
            removed=jnp.zeros_like(created),
            controlled=controlled,
            motion=Motion(level.velocity[0], level.velocity[1], zeros, zeros, zeros),
            goal=level.goal,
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
        self, key: jax.Array, state: DriveState, action: jax.Array, params: Any
    ) -> tuple[DriveState, Feedback]:
        level, steps = params.levels.get(state.level), state.steps + 1
        moved = self._move(state, action, params)
        jolt = jnp.hypot(moved.motion.vx - state.motion.vx, moved.motion.vy - state.motion.vy) / params.dt
        progress = jnp.where(state.respawned, 0, state.to_goal - moved.to_goal)
        state = self._resolve_contacts(moved, params).replace(observing=~state.done)

        arrival = goals.arrival(state, params, self.goal_behavior, self.rules)
        reward = (
            -_SMOOTHNESS * jolt * (self.dynamics == "classic")
            + params.reward_progress * progress
            + jnp.where(state.contact == Contact.COLLISION, params.reward_collision, 0)
            + jnp.where(state.contact == Contact.OFFROAD, params.reward_offroad, 0)
        )
        reward = jnp.where(arrival.replaces, 0, reward) + arrival.reward
        state = state.replace(record=metrics.recorded(state, arrival, reward, self.goal_behavior, self.rules))
        if self.goal_behavior == "respawn":
            state = goals.respawn(state, self.start(key, level), arrival.arrived)
        elif self.goal_behavior == "new_goal":
            state = goals.give_new_goals(state, level, params, arrival.arrived)
        else:
            spent = state.goal_spent | arrival.arrived & (self.rules == "sound")
            state = state.stopping(arrival.arrived).replace(goal_spent=spent)

        terminated = state.removed[: self.num_players] & (self.rules == "sound")
        if self.end_when_respawned and self.goal_behavior == "respawn":
            terminated |= (state.respawned | terminated | state.done).all()
        ends = ~state.done & (terminated | (steps >= params.max_steps))
        figures = metrics.metrics(state.record, steps, self.goal_behavior, self.rules)
        info = {
            "contact": state.contact,
            "goal_reached": arrival.counts,
            "metrics": {name: jnp.where(ends, value, 0) for name, value in figures.items()},
        }
        return state, Feedback(reward, terminated, info=info, summed=("metrics",))

    def empty_seats(self, state: DriveState) -> jax.Array:
        return ~state.controlled

    def observe(self, state: DriveState, params: Any = None) -> PyTree:
        return self._observer.observe(state, _roads_under(state, params_or_default(self, params)))

    def observe_batch(self, states: DriveState, params: Any) -> PyTree:
        return self._observer.observe_batch(states, _roads_under(states, params))

    def reobserve_batch(self, states: DriveState, params: Any, before: DriveState, obs: PyTree) -> PyTree:
        return self._observer.reobserve_batch(states, _roads_under(states, params), before, obs)

    def global_observation(self, state: DriveState, params: Any = None) -> jax.Array:
        return self._observer.global_observation(state)

    def render(self, state: DriveState, *, params: Any = None) -> np.ndarray:
        params = params_or_default(self, params)
        require_own_pool(state, params.levels)
        state, level = jax.device_get((state, self._level_at(params.levels, np.int32(state.level))))
        return render(state, level, float(params.goal_radius))

    @jit_with_env(static_argnums=0)
    def _level_at(self, pool: LevelPool, level_id: jax.Array) -> Level:
        return pool.get(level_id)

    @cached_property
    def _packed(self) -> PackedScenes:
        """On the device, so that the `params` of every wrapper round this game share it."""
        scenes = self.scene_set
        levels = (scenes.level(index, self.casting, padded=False) for index in range(len(scenes)))
        with jax.ensure_compile_time_eval():
            return trees.strongly_typed(PackedScenes.pack(levels, scenes.capacity))

    @property
    def _observer(self) -> Observer:
        dtype = np.dtype(np.float16 if self.half_precision else np.float32)
        return Observer(self.observation, dtype, self.dynamics, self.rules, self.max_objects, self.road_rows)

    def _move(self, state: DriveState, action: jax.Array, params: Any) -> DriveState:
        """Replayed objects take their next logged pose, and the players follow their actions."""
        pool: Level = params.levels.stacked
        step = jnp.minimum(state.steps + 1, pool.poses.shape[1] - 1)
        follows_log = state.present & ~state.widened(state.controlled)
        x, y, heading = jnp.where(follows_log, pool.poses[state.level, step], jnp.stack(state.boxes[:3]))
        boxes = state.boxes._replace(x=x, y=y, heading=heading)

        move = dynamics.move_classic if self.dynamics == "classic" else dynamics.move_jerk
        controls = dynamics.controls_of(self.dynamics, self.continuous, action)
        cars, motion = move(state.cars, state.motion, state.speed, controls, params.dt)
        drives = state.driving & ~state.stopped
        boxes = trees.select(state.widened(drives), jax.tree.map(state.widened, cars), boxes)
        boxes, motion = materialize((boxes, trees.select(drives, motion, state.motion)))
        cos, sin = materialize((jnp.cos(boxes.heading), jnp.sin(boxes.heading)))
        present = state.present & (~follows_log | pool.logged[state.level, step])
        return state.replace(boxes=boxes._replace(cos=cos, sin=sin), motion=motion, present=present)

    def _resolve_contacts(self, state: DriveState, params: Any) -> DriveState:
        behaviors = self.collision_behavior, self.offroad_behavior
        return resolve_contacts(state, RoadPool.of(params.levels), *behaviors, self.rules)


def _roads_under(state: DriveState, params: Any) -> RoadPool:
    """The pool's roads, unless the host can tell that they are not those of the state's scene."""
    require_own_pool(state, params.levels)
    return RoadPool.of(params.levels)
