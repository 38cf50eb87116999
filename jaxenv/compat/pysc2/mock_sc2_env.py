"""An environment that has the real specs and plays no game, for tests of code that uses PySC2."""

import inspect
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxenv.compat.pysc2 import features
from jaxenv.compat.pysc2.environment import Base, StepType, TimeStep
from jaxenv.compat.pysc2.formats import AgentInterfaceFormat, formats_for, parse_agent_interface_format
from jaxenv.compat.pysc2.named_array import NamedDict
from jaxenv.compat.pysc2.players import Agent, Race, agents_among, race_of
from jaxenv.compat.pysc2.sc2_env import SC2Env
from jaxenv.games.sc2.config.columns import UNIT_COLUMNS
from jaxenv.kit import unknown

_MAP_SIZE, _UNIT_PLACE = 256, 10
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
_IMAGES = ("feature_screen", "feature_minimap", "rgb_screen", "rgb_minimap")
_OLDER_SIZES = [f"{image}_{side}" for image in _IMAGES for side in ("size", "width", "height")]
_OLDER_FORMAT = (*_OLDER_SIZES, "action_space", "camera_width_world_units", "use_feature_units")
_OLDER_PLAYERS = ("agent_race", "bot_race", "difficulty")


class SC2TestEnv(Base):
    """It takes the keywords of SC2Env, and those with which PySC2 1.2 and 2.0 gave a format.

    `episode_length` and `next_timestep` may be assigned to.
    """

    def __init__(
        self, *, players: Sequence[Any] | None = None, agent_interface_format: Any = None, **rest: Any
    ) -> None:
        known = [*inspect.signature(SC2Env).parameters, *_OLDER_FORMAT, *_OLDER_PLAYERS]
        for name in rest.keys() - set(known):
            raise TypeError(unknown("keyword", name, known))
        if rest.get("realtime"):
            raise ValueError("realtime mode is not supported.")
        if older := {name: rest[name] for name in _OLDER_FORMAT if rest.get(name) is not None}:
            if agent_interface_format is not None:
                raise ValueError(f"Give agent_interface_format or {', '.join(older)}, not both.")
            agent_interface_format = _older_format(older)
        players = players or [Agent(Race.random)]
        formats = formats_for(agent_interface_format, len(agents_among(players)))
        super().__init__(formats, [each.raw_resolution or (_MAP_SIZE, _MAP_SIZE) for each in formats])
        races = [*map(race_of, players), 0][:2]
        self.episode_length: float = 10
        self.next_timestep = [
            TimeStep(StepType.MID, 0.0, 1.0, _observation(*pair, races))
            for pair in zip(formats, self._raw_sizes, strict=True)
        ]
        self._steps = 0

    def reset(self) -> list[TimeStep]:
        self._steps = 0
        return self.step([None] * len(self._formats))

    def step(self, actions: Sequence[Any], step_mul: int | None = None) -> list[TimeStep]:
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


def _older_format(options: dict[str, Any]) -> AgentInterfaceFormat:
    for image in _IMAGES:
        size, width, height = (options.pop(f"{image}_{side}", None) for side in ("size", "width", "height"))
        if (width is None) != (height is None) or (size is not None and width is not None):
            raise ValueError(f"Give {image}_size, or both {image}_width and {image}_height.")
        options[image] = size if width is None else (width, height)
    return parse_agent_interface_format(**options)


def _observation(form: AgentInterfaceFormat, raw_size: tuple[int, int], races: list[int]) -> NamedDict:
    def unit(**place: float) -> list[list[int]]:
        return [[math.floor({**_UNIT, **place}.get(name, 0)) for name in UNIT_COLUMNS]]

    spec, (across, down) = features.observation_spec(form), (side / _MAP_SIZE for side in raw_size)
    values: dict[str, Any] = {
        "home_race_requested": races[:1],
        "away_race_requested": races[1:],
        "map_name": "",
        "score_cumulative": [300, 0, 0, 190, 230, 0, 0, 2130, 560, 50, 20, 2000, 500],
        "player": [1, 20, 50, 21, 36, 6, 15, 2, 6, 0, 0],
        "available_actions": [0, 1, 2, 3, 4, 451, 6, 7, 452],
        "raw_units": unit(x=_UNIT_PLACE * across, y=(_MAP_SIZE - _UNIT_PLACE) * down, radius=across, tag=1),
        "camera_position": [0, raw_size[1]],
        "camera_size": [scale * form.camera_width_world_units for scale in (across, down)],
        "_response_observation": lambda: None,
    }
    if sizes := form.feature_dimensions:
        minimap = values["feature_minimap"] = np.zeros(spec.feature_minimap, np.int32)
        minimap[features.MINIMAP_FEATURES.camera.index, : sizes.minimap.y // 2, : sizes.minimap.x // 2] = 1
        across, down = (side / form.camera_width_world_units for side in sizes.screen)
        x, y = _UNIT_PLACE * across + sizes.screen.x / 2, -_UNIT_PLACE * down + sizes.screen.y / 2
        values["feature_units"] = unit(x=x, y=y, radius=across)
    return features.observation(spec, values)
