"""An environment that has the real specs and plays no game, for tests of code that uses PySC2."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxenv.compat.pysc2 import features
from jaxenv.compat.pysc2.environment import Base, StepType, TimeStep
from jaxenv.compat.pysc2.formats import AgentInterfaceFormat, formats_for
from jaxenv.compat.pysc2.named_array import NamedDict
from jaxenv.compat.pysc2.older_keywords import given_format, require_known
from jaxenv.compat.pysc2.players import Agent, Bot, Race, agents_among, race_of
from jaxenv.compat.pysc2.point import Point
from jaxenv.compat.pysc2.sc2_env import SC2Env
from jaxenv.games.sc2.config.columns import UNIT_COLUMNS

# The made-up map, and its one unit, are those of PySC2's mock.
_MAP_SIZE = 256  # in world units
_UNIT_PLACE = 10  # the unit's x and y
_UNIT = {
    "unit_type": 661,
    "alliance": 3,
    "health": 5,
    "build_progress": 100,
    "health_ratio": 255,
    "display_type": 1,
    "owner": 16,
    "cloak": 3,
    "is_powered": 1,
    "is_on_screen": 1,
}


class SC2TestEnv(Base):
    """An environment that has the real specs, plays no game, and repeats one observation.

    Args:
        players: Agents and bots. By default there is one agent.
        agent_interface_format: One format for all agents, or a list with one each.
        rest: The other keywords of `SC2Env`, and those with which PySC2 1.2 and 2.0 gave a format.
    """

    episode_length: float
    """The steps after which an episode ends. It is 10, and may be assigned to."""

    next_timestep: list[TimeStep]
    """What a step gives each agent, but for its type at an episode's ends. It may be assigned to."""

    def __init__(
        self,
        *,
        players: Sequence[Agent | Bot] | None = None,
        agent_interface_format: AgentInterfaceFormat | Sequence[AgentInterfaceFormat] | None = None,
        **rest: Any,
    ) -> None:
        require_known(rest, SC2Env)
        if rest.get("realtime"):
            raise ValueError("realtime mode is not supported.")
        agent_interface_format = given_format(agent_interface_format, rest)
        players = players or [Agent(Race.random)]
        formats = formats_for(agent_interface_format, len(agents_among(players)))
        super().__init__(formats, [each.raw_resolution or (_MAP_SIZE, _MAP_SIZE) for each in formats])
        home_race = race_of(players[0])
        away_race = race_of(players[1]) if len(players) > 1 else 0
        self.episode_length = 10
        self.next_timestep = [
            TimeStep(StepType.MID, 0.0, 1.0, _observation(form, raw_size, home_race, away_race))
            for form, raw_size in zip(formats, self._raw_sizes, strict=True)
        ]
        self._steps = 0

    def reset(self) -> list[TimeStep]:
        """Start an episode, and give each agent's first TimeStep."""
        self._steps = 0
        return self.step([None] * len(self._formats))

    def step(self, actions: Sequence[object], step_mul: int | None = None) -> list[TimeStep]:
        """Give each agent's TimeStep. Only the number of `actions` counts, and `step_mul` is unused."""
        self._require_one_for_each_agent(actions)
        timesteps = list(self.next_timestep)
        if self._steps == 0:
            timesteps = [
                each._replace(step_type=StepType.FIRST, reward=0.0, discount=0.0) for each in timesteps
            ]
        elif self._steps >= self.episode_length:
            timesteps = [each._replace(step_type=StepType.LAST, discount=0.0) for each in timesteps]
        self._steps = 0 if timesteps[0].step_type == StepType.LAST else self._steps + 1
        return timesteps

    def save_replay(self, *args: Any, **kwargs: Any) -> None:
        """There is no game to save."""


def _observation(
    form: AgentInterfaceFormat, raw_size: tuple[int, int], home_race: int, away_race: int
) -> NamedDict:
    spec = features.observation_spec(form)
    camera_width = form.camera_width_world_units
    raw_width, raw_height = raw_size
    x_scale = raw_width / _MAP_SIZE
    y_scale = raw_height / _MAP_SIZE
    raw_x = _UNIT_PLACE * x_scale
    raw_y = (_MAP_SIZE - _UNIT_PLACE) * y_scale  # the world's y points up, and an image's down
    values: dict[str, Any] = {
        "home_race_requested": [home_race],
        "away_race_requested": [away_race],
        "map_name": "",
        "score_cumulative": [300, 0, 0, 190, 230, 0, 0, 2130, 560, 50, 20, 2000, 500],
        "player": [1, 20, 50, 21, 36, 6, 15, 2, 6, 0, 0],
        "available_actions": [0, 1, 2, 3, 4, 451, 6, 7, 452],
        "raw_units": _unit_table(x=raw_x, y=raw_y, radius=x_scale, tag=1),
        "camera_position": [0, raw_height],
        "camera_size": [x_scale * camera_width, y_scale * camera_width],
        "_response_observation": lambda: None,
    }
    if sizes := form.feature_dimensions:
        minimap = np.zeros(spec.feature_minimap, np.int32)
        minimap[features.MINIMAP_FEATURES.camera.index, : sizes.minimap.y // 2, : sizes.minimap.x // 2] = 1
        values["feature_minimap"] = minimap
        values["feature_units"] = _unit_on_screen(sizes.screen, camera_width)
    return features.observation(spec, values)


def _unit_on_screen(screen: Point, camera_width: float) -> list[list[int]]:
    """The camera's centre is the world's origin."""
    x_scale = screen.x / camera_width
    y_scale = screen.y / camera_width
    x = screen.x / 2 + _UNIT_PLACE * x_scale
    y = screen.y / 2 - _UNIT_PLACE * y_scale
    return _unit_table(x=x, y=y, radius=x_scale)


def _unit_table(**place: float) -> list[list[int]]:
    """A table whose only row is the unit, with these columns added."""
    columns = {**_UNIT, **place}
    return [[math.floor(columns.get(name, 0)) for name in UNIT_COLUMNS]]
