"""What an agent observes, and whose pixels its actions address."""

import dataclasses
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jaxenv.compat.pysc2.actions import ActionSpace
from jaxenv.kit import require_choice, require_int

_LONGEST_SIDE = 8192


class Point(NamedTuple):
    x: int
    y: int


def _point(what: str, size: Any) -> Point:
    if np.shape(size) not in ((), (2,)):
        raise ValueError(f"{what} must be a side, or a width and a height, not {size!r}")
    return Point._make(require_int(what, int(side), 1, _LONGEST_SIDE) for side in np.broadcast_to(size, 2))


@dataclass
class Dimensions:
    screen: Any = None
    minimap: Any = None

    def __post_init__(self) -> None:
        if self.screen is None or self.minimap is None:
            raise ValueError(
                f"screen and minimap must both be set, screen={self.screen}, minimap={self.minimap}"
            )
        self.screen, self.minimap = _point("screen", self.screen), _point("minimap", self.minimap)


@dataclass
class AgentInterfaceFormat:
    feature_dimensions: Any = None
    rgb_dimensions: Any = None
    raw_resolution: Any = None
    action_space: Any = None
    camera_width_world_units: Any = None
    use_feature_units: bool = False
    use_raw_units: bool = False
    use_raw_actions: bool = False
    max_raw_actions: int = 512
    max_selected_units: int = 30
    use_unit_counts: bool = False
    use_camera_position: bool = False
    show_cloaked: bool = False
    show_burrowed_shadows: bool = False
    show_placeholders: bool = False
    hide_specific_actions: bool = True
    action_delay_fn: Callable[[], int] | None = None
    send_observation_proto: bool = False
    crop_to_playable_area: bool = False
    raw_crop_to_playable_area: bool = False
    allow_cheating_layers: bool = False
    add_cargo_to_units: bool = False

    def __post_init__(self) -> None:
        self.feature_dimensions, self.rgb_dimensions = feature, rgb = [
            each and Dimensions(each.screen, each.minimap)
            for each in (self.feature_dimensions, self.rgb_dimensions)
        ]
        if not (feature or rgb or self.use_raw_units):
            raise ValueError("Must set either the feature layer or rgb dimensions, or use raw units.")
        if rgb and (rgb.screen.x < rgb.minimap.x or rgb.screen.y < rgb.minimap.y):
            raise ValueError(f"The rgb screen {rgb.screen} cannot be smaller than its minimap {rgb.minimap}.")
        self.action_space = self._action_space()
        if self.use_raw_actions and self.action_space != ActionSpace.RAW:
            raise ValueError(f"use_raw_actions contradicts action_space={self.action_space.name}")
        self.use_raw_actions = self.action_space == ActionSpace.RAW
        if self.use_raw_actions and not self.use_raw_units:
            raise ValueError("Raw actions need use_raw_units=True")
        self.camera_width_world_units = self.camera_width_world_units or 24
        if self.raw_resolution:
            self.raw_resolution = _point("raw_resolution", self.raw_resolution)

    def _action_space(self) -> ActionSpace:
        shown = {ActionSpace.FEATURES: self.feature_dimensions, ActionSpace.RGB: self.rgb_dimensions}
        if self.action_space:
            name = str(getattr(self.action_space, "name", self.action_space)).strip().upper()
            require_choice("action_space", name, ActionSpace.__members__)
            if not shown.get(ActionSpace[name], True):
                raise ValueError(f"Action space must match the observations, but {name} has no dimensions")
            return ActionSpace[name]
        if self.use_raw_actions:
            return ActionSpace.RAW
        if all(shown.values()):
            raise ValueError("With both feature and rgb dimensions, action_space must say which is acted on.")
        return ActionSpace.FEATURES if self.feature_dimensions else ActionSpace.RGB

    @property
    def action_dimensions(self) -> Dimensions | None:
        return self.feature_dimensions if self.action_space == ActionSpace.FEATURES else self.rgb_dimensions


def parse_agent_interface_format(
    feature_screen: Any = None,
    feature_minimap: Any = None,
    rgb_screen: Any = None,
    rgb_minimap: Any = None,
    action_space: str | None = None,
    action_delays: Sequence[float] | None = None,
    **rest: Any,
) -> AgentInterfaceFormat:
    """Each size is a side, or a width and a height. `action_delays` weighs delays of 1, 2, ... loops."""
    feature, rgb = (
        None if screen is None and minimap is None else Dimensions(screen, minimap)
        for screen, minimap in ((feature_screen, feature_minimap), (rgb_screen, rgb_minimap))
    )
    if action_delays:
        rest["action_delay_fn"] = lambda: random.choices(range(1, len(action_delays) + 1), action_delays)[0]
    return AgentInterfaceFormat(feature, rgb, action_space=action_space, **rest)


def formats_for(given: Any, agents: int) -> list[AgentInterfaceFormat]:
    """One for each agent, read by attributes so that PySC2's own class will do."""
    if given is None:
        raise ValueError("Please specify agent_interface_format.")
    formats = list(given) if isinstance(given, Sequence) else [given] * agents
    if len(formats) != agents:
        raise ValueError(f"agent_interface_format has {len(formats)} entries, but there are {agents} agents.")
    names = [field.name for field in dataclasses.fields(AgentInterfaceFormat)]
    for each in formats:
        if not hasattr(each, "feature_dimensions"):
            raise ValueError(f"agent_interface_format must be an AgentInterfaceFormat, not {each!r:.80}")
    read = [
        AgentInterfaceFormat(**{name: getattr(each, name) for name in names if hasattr(each, name)})
        for each in formats
    ]
    for each in read:
        if each.use_feature_units and not each.feature_dimensions:
            raise ValueError("use_feature_units needs feature dimensions.")
        if not each.use_raw_actions and not each.action_dimensions:
            raise ValueError("With raw units alone, set action_space to RAW.")
    return read
