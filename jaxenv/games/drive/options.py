"""Drive's options, their checks, and what follows from them before any scene is played."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, get_args

import numpy as np

from jaxenv import Environment
from jaxenv.games.drive.config.constants import (
    DEFAULT_CONTROL,
    DEFAULT_INIT_STEPS,
    MAX_LIGHTS,
    MAX_OBJECTS,
    MAX_ROAD_ROWS,
    ORIGINAL_OBJECTS,
    SAMPLES,
)
from jaxenv.games.drive.config.vocabulary import (
    REWARDS,
    ContactBehavior,
    Control,
    Dynamics,
    GoalBehavior,
    Observation,
    Physics,
    Rules,
    Uncontrolled,
)
from jaxenv.games.drive.levels.scene_sets import SceneSet, SceneSource
from jaxenv.games.drive.levels.selection import ObjectSelection, checked_init_steps, object_limit
from jaxenv.games.drive.observation.layout import Layout
from jaxenv.games.drive.state import DriveParams, DriveState
from jaxenv.kit import require_bool, require_choice, require_int, require_number, set_options

_MAX_POOL_SIZE = 2**24

NUMBERS = tuple(name for name in DriveParams.__annotations__ if name in DriveParams.limits)
"""The options that are also params."""


@dataclass(frozen=True, kw_only=True)
class DriveOptions(Environment[DriveState, DriveParams]):
    """The options of `Drive`, whose base it is."""

    scenes: SceneSource | Sequence[SceneSource] | SceneSet = "generated"
    """A file, a folder, a `Scene`, "generated", "generated:COUNT", "generated:FIRST-LAST", or a list."""

    pool_size: int | None = None
    """How many scenes are on the device at once. By default all are."""

    max_steps: int = None  # type: ignore[assignment]
    """The steps after which an episode is truncated, whatever `init_steps` is. By default there are as many
    as the longest log has samples, and at least 91."""

    init_steps: int = DEFAULT_INIT_STEPS
    """The sample of the logs at which an episode starts."""

    end_when_respawned: bool = True
    """Whether everybody is terminated once all have respawned."""

    rules: Rules = "sound"
    """The choice "original" is exactly PufferDrive, with its faults in rewards, metrics and physics."""

    physics: Physics | None = None
    """Which objects exist, and how they move and touch. By default it is "original" if `rules` or
    `uncontrolled` is, and otherwise "sound"."""

    control: Control = DEFAULT_CONTROL
    """Which objects are players.

    With "vehicles", they are the vehicles that start at least 2 m from their goals and that the data does not
    mark as experts. "agents" adds the pedestrians and cyclists that meet the same conditions. "wosac" is
    every object, and "sdc" is only the car that recorded the scene.
    """

    uncontrolled: Uncontrolled | None = None
    """Whether the other objects "replay" their logs, also "react" by braking, or are "absent". "original"
    freezes some as PufferDrive does. By default it is "replay", or under its physics "original"."""

    max_objects: int | None = None
    """The most objects of a scene that exist. By default all do, or 32 under the original's physics."""

    max_controlled: int | None = None
    """The number of players, padding included. By default it is `max_objects`, or else 32."""

    dynamics: Dynamics = "classic"
    """Whether an action is an acceleration and a steering angle, or a jerk along and across."""

    continuous: bool = False
    """Whether an action is `float32[2]` from -1 to 1, and not one of 91 classic or 12 jerk choices."""

    dt: float = 0.1
    """The seconds for which players move in a step. Logs advance one sample whatever it is."""

    goal_behavior: GoalBehavior = "respawn"
    """Whether a car that arrives starts again as a ghost, gets a new goal on a lane ahead, stops, or is
    removed, which ends its episode."""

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

    reward_red_light: float = 0.0
    """The reward for running a red light. PufferDrive has none."""

    reward_ranges: Mapping[str, Sequence[float]] | Sequence[tuple[str, Sequence[float]]] = ()
    """Rewards that each car draws anew for each episode, uniformly, as in `{"collision": (-1, 0)}`."""

    observe_rewards: bool | None = None
    """Whether a car sees the size of each of its rewards. By default it does if there are `reward_ranges`."""

    observation: Observation = "flat"
    """Whether an observation is one vector, or a dict of "ego", "partners", "road" and any "lights"."""

    half_precision: bool = False
    """Whether observations are float16."""

    partner_rows: int | None = None
    """The most other objects that an agent sees. By default it is one less than `max_objects`, or else 31."""

    road_rows: int = 128
    """The most road segments that an agent sees."""

    light_rows: int = 0
    """The most traffic lights that an agent sees."""

    view_options: ClassVar[tuple[str, ...]] = (
        "observation",
        "half_precision",
        "partner_rows",
        "road_rows",
        "light_rows",
        "observe_rewards",
    )
    # The words that stand for built-in levels, and so are never taken for a file's name.
    level_keywords: ClassVar[str] = r"generated(:.*)?|blank:.*"

    def __post_init__(self) -> None:
        for name, choices in (("physics", Physics), ("uncontrolled", Uncontrolled)):
            if getattr(self, name) is not None:
                require_choice(name, getattr(self, name), get_args(choices))
        if self.goal_behavior == "remove" and self.rules == "original":
            raise ValueError('PufferDrive has no goal_behavior "remove", so it needs rules="sound"')
        set_options(self, scenes=SceneSet.of(self.scenes))
        samples = self.scene_set.most_samples if self.chosen_physics == "sound" else SAMPLES
        set_options(self, max_steps=samples if self.max_steps is None else self.max_steps)
        super().__post_init__()

        most_objects = object_limit(self.max_objects, self.chosen_physics)
        checked: dict[str, Any] = {
            "init_steps": checked_init_steps(self.init_steps, samples),
            "max_objects": None if self.max_objects is None else most_objects,
            "road_rows": require_int("road_rows", self.road_rows, 1, MAX_ROAD_ROWS),
            "light_rows": require_int("light_rows", self.light_rows, 0, MAX_LIGHTS),
            "reward_ranges": _checked_ranges(self.reward_ranges),
        }
        optional_counts = {
            "pool_size": _MAX_POOL_SIZE,
            "max_controlled": most_objects or MAX_OBJECTS,
            "partner_rows": MAX_OBJECTS,
        }
        for name, most in optional_counts.items():
            if getattr(self, name) is not None:
                checked[name] = require_int(name, getattr(self, name), 1, most)
        if self.observe_rewards is None:
            set_options(self, observe_rewards=bool(checked["reward_ranges"]))
        for name in ("end_when_respawned", "continuous", "half_precision", "observe_rewards"):
            checked[name] = require_bool(name, getattr(self, name))
        for name in NUMBERS:
            checked[name] = require_number(name, getattr(self, name), *DriveParams.limits[name])
        set_options(self, **checked)
        self._require_physics_fits()
        self.scene_set.check(self.object_selection)

    @classmethod
    def upgraded_options(cls, version: object, options: Mapping[str, Any]) -> dict[str, Any]:
        """Version 1 had PufferDrive's physics under either rules."""
        return {"physics": "original", **options} if version == 1 else dict(options)

    @property
    def chosen_physics(self) -> Physics:
        """The option `physics`, or what its default stands for."""
        return self.physics or ("original" if "original" in (self.rules, self.uncontrolled) else "sound")

    @property
    def scene_set(self) -> SceneSet:
        """The scenes that the option `scenes` names, as one numbered data set."""
        assert isinstance(self.scenes, SceneSet)
        return self.scenes

    @property
    def object_selection(self) -> ObjectSelection:
        """The options that decide which objects exist, and which of them are players."""
        physics = self.chosen_physics
        uncontrolled = self.uncontrolled or ("replay" if physics == "sound" else "original")
        most_objects = object_limit(self.max_objects, physics)
        return ObjectSelection(
            physics, self.control, uncontrolled, self.init_steps, most_objects, self.num_players
        )

    @property
    def observation_layout(self) -> Layout:
        """The options that shape an observation. None of its shapes depends on the scenes."""
        objects = self.max_objects or ORIGINAL_OBJECTS
        return Layout(
            form=self.observation,
            dtype=np.dtype(np.float16 if self.half_precision else np.float32),
            dynamics=self.dynamics,
            shows_rewards=bool(self.observe_rewards),
            partner_rows=self.partner_rows or objects - 1,
            road_rows=self.road_rows,
            light_rows=self.light_rows,
            global_rows=max(objects, self.num_players),
        )

    @property
    def num_players(self) -> int:
        if self.control == "sdc":
            return 1
        return self.max_controlled or self.max_objects or ORIGINAL_OBJECTS

    def _require_physics_fits(self) -> None:
        if self.chosen_physics == "sound" and self.uncontrolled == "original":
            raise ValueError(
                'uncontrolled="original" goes by the order of the file, so it needs physics="original"'
            )
        needs_sound_physics = {
            'uncontrolled="react"': self.uncontrolled == "react",
            "light_rows": self.light_rows,
            "reward_red_light": self.reward_red_light or "red_light" in dict(self.reward_ranges),
        }
        for option, is_set in needs_sound_physics.items():
            if is_set and self.chosen_physics == "original":
                raise ValueError(f'{option} needs physics="sound", because PufferDrive has no such thing')


def _checked_ranges(given: Any) -> tuple[tuple[str, tuple[float, float]], ...]:
    """As sorted pairs, so that the game can be hashed."""
    try:
        ranges = {str(name).strip().lower(): (low, high) for name, (low, high) in dict(given).items()}
    except (TypeError, ValueError):
        raise ValueError(
            f'reward_ranges needs two numbers for each name, as in {{"collision": (-1, 0)}}, not {given!r}'
        ) from None
    for name, (low, high) in ranges.items():
        require_choice("name in reward_ranges", name, REWARDS)
        least, most = DriveParams.limits[f"reward_{name}"]
        low = require_number(f"The low end of reward_ranges[{name!r}]", low, least, most)
        ranges[name] = low, require_number(f"The high end of reward_ranges[{name!r}]", high, low, most)
    return tuple(sorted(ranges.items()))
