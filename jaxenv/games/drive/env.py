"""Drive as an Environment."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxenv import Feedback, LevelPool, Policy, specs
from jaxenv.games.drive.bots.drivers import Logged, Scripted
from jaxenv.games.drive.levels.catalog import SceneCatalog
from jaxenv.games.drive.levels.level import Level
from jaxenv.games.drive.levels.pool import PackedScenes, RoadPool, scene_pool
from jaxenv.games.drive.observation.observer import Observer
from jaxenv.games.drive.options import NUMBERS, DriveOptions
from jaxenv.games.drive.render import LEGEND, SIZE, View, render
from jaxenv.games.drive.rules import dynamics, goals, metrics, rewards
from jaxenv.games.drive.rules.contact import ContactRules, resolve_contacts
from jaxenv.games.drive.rules.lights import runs_red_light
from jaxenv.games.drive.rules.movement import move
from jaxenv.games.drive.rules.start import logged_start
from jaxenv.games.drive.state import DriveParams, DriveState
from jaxenv.kit import checked_pixels, jit_with_env, params_or_default, require_bool, require_int, trees
from jaxenv.levels import LevelStore, require_own_pool
from jaxenv.specs import PyTree


@dataclass(frozen=True, kw_only=True)
class Drive(DriveOptions):
    """PufferDrive: cars drive to their goals through recorded or generated traffic."""

    version: ClassVar[int] = 2
    lazy_start: ClassVar[bool] = True
    stand_in: ClassVar[str] = "logged"  # the bot that plays until a packed row is free
    params_options: ClassVar[tuple[str, ...]] = (
        "max_steps",
        "scenes",
        "pool_size",
        "reward_ranges",
        *NUMBERS,
    )

    @property
    def observation_spec(self) -> PyTree:
        return self.observation_layout.spec

    @property
    def global_observation_spec(self) -> specs.Box:
        return self.observation_layout.global_spec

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
            "scripted": Scripted(self.dynamics, self.continuous, self.chosen_physics),
            "logged": Logged(self.dynamics, self.continuous),
        }

    @property
    def render_fps(self) -> float:
        """How many steps make a second of video."""
        return 1 / self.dt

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
        numbers: dict[str, Any] = {name: np.float32(getattr(self, name)) for name in NUMBERS}
        levels = self.level_store.pool() if self.pool_size else self._packed
        ranges: Any = {name: np.array(ends, np.float32) for name, ends in dict(self.reward_ranges).items()}
        return DriveParams(**numbers, reward_ranges=ranges, levels=levels)

    def portable_options(self) -> dict[str, Any]:
        """The options with a blank scene of the same capacity, so that they name no file."""
        logs = self.scene_set.log_capacity if self.chosen_physics == "sound" else ()
        blank = "blank:" + ",".join(map(str, (*self.scene_set.capacity, *logs)))
        return {**super().portable_options(), "scenes": blank, "pool_size": None}

    def with_blank_pool(self) -> "Drive":
        """This game, to be played with `params` that hold some of its scenes."""
        return dataclasses.replace(self, **self.portable_options())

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
        state = super().begin(key, level, params, scripted)
        return self._resolve_contacts(state, state, params)

    def start(self, key: jax.Array, level: Level, params: DriveParams | None = None) -> DriveState:
        """The logged start. `begin` adds the scene's id, and with that the first contact phase."""
        chex.assert_shape([level.velocity, level.goal], (2, self.num_players))
        is_made_for = level.speeds is not None, level.travelled is not None
        if is_made_for != (self.chosen_physics == "sound", self.uncontrolled == "react"):
            raise ValueError(
                "The pool in params was made for a game with another `physics` or `uncontrolled`"
            )
        weights = rewards.drawn_weights(key, params_or_default(self, params), self.num_players)
        return logged_start(level).replace(reward_weights=weights)

    def transition(
        self, key: jax.Array, state: DriveState, action: jax.Array, params: DriveParams
    ) -> tuple[DriveState, Feedback]:
        """Move everything, find the contacts, pay the rewards, and deal with the cars that have arrived."""
        chex.assert_shape(action, (self.num_players, 2) if self.continuous else (self.num_players,))
        before = state
        moved, state = self._moved(before, action, params)

        own_params = rewards.for_each_car(params, state)
        arrival = goals.arrival(state, own_params, self.goal_behavior, self.rules)
        reward = rewards.step_reward(before, moved, state.contact, arrival, own_params, self.dynamics)
        of_lights = {}
        if self.chosen_physics == "sound":
            levels = scene_pool(params).stacked
            of_lights["ran_red_light"] = runs_red = runs_red_light(before, moved, levels)
            reward += jnp.where(runs_red, own_params.reward_red_light, 0)
            state = state.replace(record=metrics.beside_the_log(moved, runs_red, levels))
        state = state.replace(record=metrics.recorded(state, arrival, reward, self.goal_behavior, self.rules))
        state = self._after_arrivals(state, arrival.arrived, params)

        steps = before.steps + 1
        terminated = self._terminated(state)
        is_last_step = ~state.done & (terminated | (steps >= params.max_steps))
        episode_metrics = metrics.metrics(state.record, steps, self.goal_behavior, self.rules)
        info = {
            "contact": state.contact,
            "goal_reached": arrival.counts,
            **of_lights,
            "metrics": {name: jnp.where(is_last_step, value, 0) for name, value in episode_metrics.items()},
        }
        return state, Feedback(reward, terminated, info=info, summed=("metrics",))

    def empty_seats(self, state: DriveState) -> jax.Array:
        return ~state.controlled

    def observe(self, state: DriveState, params: DriveParams | None = None) -> PyTree:
        params = params_or_default(self, params)
        return self._observer.observe(self._as_shown(state, params), _roads_under(state, params))

    def observe_batch(self, states: DriveState, params: DriveParams) -> PyTree:
        return self._observer.observe_batch(self._as_shown(states, params), _roads_under(states, params))

    def reobserve_batch(
        self, states: DriveState, params: DriveParams, before: DriveState, obs: PyTree
    ) -> PyTree:
        return self._observer.reobserve_batch(
            self._as_shown(states, params), _roads_under(states, params), before, obs
        )

    def observe_players(
        self, states: DriveState, params: DriveParams, player: jax.Array, slot: jax.Array
    ) -> PyTree:
        return self._observer.observe_players(
            self._as_shown(states, params), _roads_under(states, params), player, slot
        )

    def global_observation(self, state: DriveState, params: DriveParams | None = None) -> jax.Array:
        return self._observer.global_observation(state)

    def render(
        self,
        state: DriveState,
        *,
        size: int = SIZE,
        follow: int | None = None,
        ghosts: bool = False,
        trail: Sequence[DriveState] = (),
        params: DriveParams | None = None,
    ) -> np.ndarray:
        """A picture from above, as `uint8[size, size, 3]`.

        Args:
            state: The one to draw.
            size: Its width in pixels.
            follow: A player to stay close to. By default the picture holds every player's log and goal.
            ghosts: Whether to outline where each player is in its log.
            trail: Earlier states, oldest first, whose places are drawn as a line behind each player.
            params: Those that the state was played with.
        """
        follow = None if follow is None else require_int("follow", follow, 0, self.num_players - 1)
        if follow is not None and not state.controlled[follow]:
            raise ValueError(f"Cannot follow player {follow}, as that seat is empty in this scene")
        view = View(checked_pixels(size), follow, require_bool("ghosts", ghosts), trail)
        params = params_or_default(self, params)
        require_own_pool(state, params.levels)
        level = self._level_at(params.levels, np.int32(state.level))
        state, level = jax.device_get((state, level))
        return render(state, level, float(params.goal_radius), view)

    @property
    def legend(self) -> dict[str, Any]:
        """The shape and the colour of each thing in a picture."""
        return LEGEND

    def reward_parts(
        self,
        before: DriveState,
        action: jax.Array,
        after: DriveState,
        feedback: Feedback,
        params: DriveParams,
    ) -> dict[str, jax.Array]:
        """A tick's rewards by name, each as `float32[player]`."""
        moved, state = self._moved(before, self.sanitize_action(before, action)[0], params)
        own_params = rewards.for_each_car(params, state)
        arrival = goals.arrival(state, own_params, self.goal_behavior, self.rules)
        terms = rewards.step_terms(before, moved, state.contact, own_params, self.dynamics)
        return {
            "goal": arrival.reward,
            **{name: jnp.where(arrival.replaces, 0, term) for name, term in terms.items()},
            "red_light": feedback.info.get("ran_red_light", False) * own_params.reward_red_light,
        }

    def describe_actions(
        self, before: DriveState, action: Any, after: DriveState
    ) -> list[list[tuple[str, bool]]]:
        """For each player who drives, what its action asks for."""
        controls = jax.device_get(dynamics.controls_of(self.dynamics, self.continuous, action))
        is_classic = self.dynamics == "classic"
        text = (
            "accelerate {:.2f} m/s², steer {:.2f} rad" if is_classic else "jerk {:.1f} along, {:.1f} across"
        )
        return [
            [] if done else [(text.format(*own), False)]
            for done, *own in zip(before.done, *controls, strict=True)
        ]

    def _moved(
        self, state: DriveState, action: jax.Array, params: DriveParams
    ) -> tuple[DriveState, DriveState]:
        """The state after the movement, and then after its contacts."""
        controls = dynamics.controls_of(self.dynamics, self.continuous, action)
        moved = move(state, controls, params, self.dynamics, self.chosen_physics)
        return moved, self._resolve_contacts(state, moved, params).replace(observing=~state.done)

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
        return Observer(self.observation_layout, self.rules, self.chosen_physics)

    def _as_shown(self, state: DriveState, params: DriveParams) -> DriveState:
        """With all of each car's rewards, and not only those that it drew, if it sees them."""
        return (
            state.replace(reward_weights=rewards.all_weights(params, state))
            if self.observe_rewards
            else state
        )

    @jax.named_scope("goals")
    def _after_arrivals(self, state: DriveState, arrived: jax.Array, params: DriveParams) -> DriveState:
        """The state once `goal_behavior` has been applied to the cars that have `arrived`."""
        level: Level = scene_pool(params).get(state.level)
        if self.goal_behavior == "respawn":
            return goals.respawn(state, logged_start(level), arrived)
        if self.goal_behavior == "new_goal":
            return goals.give_new_goals(state, level, params, arrived, self.chosen_physics)
        if self.goal_behavior == "remove":
            return goals.remove(state, arrived)
        return goals.stop(state, arrived, self.rules)

    def _terminated(self, state: DriveState) -> jax.Array:
        """`bool[player]`. Under the original's rules a removed agent plays on."""
        terminated = state.removed[: self.num_players] & (self.rules == "sound")
        if self.end_when_respawned and self.goal_behavior == "respawn":
            all_are_through = (state.respawned | terminated | state.done).all()
            terminated |= all_are_through
        return terminated

    def _resolve_contacts(self, before: DriveState, state: DriveState, params: DriveParams) -> DriveState:
        roads = RoadPool.of(scene_pool(params))
        rules = ContactRules(self.chosen_physics, self.rules, self.collision_behavior, self.offroad_behavior)
        return resolve_contacts(before, state, roads, rules)


def _roads_under(state: DriveState, params: DriveParams) -> RoadPool:
    """The pool's roads, unless the host can tell that they are not those of the state's scene."""
    require_own_pool(state, params.levels)
    return RoadPool.of(scene_pool(params))
