"""What an agent observes, and whose pixels its actions address."""

import dataclasses
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from jaxenv.compat.pysc2.actions import ActionSpace
from jaxenv.compat.pysc2.point import Point
from jaxenv.kit import require_choice, require_int

_LONGEST_SIDE = 8192
_CAMERA_WIDTH = 24  # in world units

Size: TypeAlias = int | Sequence[int]
"""The side of a square, or a width and a height, in pixels."""


def _point(what: str, size: Size) -> Point:
    if np.shape(size) not in ((), (2,)):
        raise ValueError(f"{what} must be a side, or a width and a height, not {size!r}")
    return Point._make(require_int(what, int(side), 1, _LONGEST_SIDE) for side in np.broadcast_to(size, 2))


@dataclass
class Dimensions:
    """The sizes of the two images. Both must be given."""

    screen: Any = None
    """The screen's side, or its width and height, in pixels. It is kept as a `Point`."""

    minimap: Any = None
    """The minimap's, likewise."""

    def __post_init__(self) -> None:
        if self.screen is None or self.minimap is None:
            raise ValueError(
                f"screen and minimap must both be set, screen={self.screen}, minimap={self.minimap}"
            )
        self.screen = _point("screen", self.screen)
        self.minimap = _point("minimap", self.minimap)


def _as_ours(sizes: Dimensions | None) -> Dimensions | None:
    """A copy, read by attributes so that PySC2's own class will do."""
    return Dimensions(sizes.screen, sizes.minimap) if sizes else None


def _dimensions_if_given(screen: Size | None, minimap: Size | None) -> Dimensions | None:
    return None if screen is None and minimap is None else Dimensions(screen, minimap)


@dataclass
class AgentInterfaceFormat:
    """What one agent observes, and how it acts. It needs feature layers, RGB images or raw units."""

    feature_dimensions: Dimensions | None = None
    """The sizes of the feature layers, or None for no layers."""

    rgb_dimensions: Dimensions | None = None
    """The sizes of the RGB images, which only the mock has."""

    raw_resolution: Any = None
    """The map's side, or its width and height, in raw coordinates. It is kept as a `Point`."""

    action_space: ActionSpace | str | None = None
    """What actions address. By default it follows from the other fields."""

    camera_width_world_units: Any = None
    """The width that the screen shows, in world units. By default it is 24."""

    use_feature_units: bool = False
    """Whether to observe `feature_units`, the units on the screen."""

    use_raw_units: bool = False
    """Whether to observe `raw_units`, the units on the whole map."""

    use_raw_actions: bool = False
    """Whether actions are `RAW_FUNCTIONS`. They need raw units."""

    max_raw_actions: int = 512
    """Unused."""

    max_selected_units: int = 30
    """The size of `unit_tags` in the action spec."""

    use_unit_counts: bool = False
    """Whether to observe `unit_counts`, the agent's units by type."""

    use_camera_position: bool = False
    """Whether to observe `camera_position` and `camera_size`."""

    show_cloaked: bool = False
    """Unused."""

    show_burrowed_shadows: bool = False
    """Unused."""

    show_placeholders: bool = False
    """Unused."""

    hide_specific_actions: bool = True
    """Whether `available_actions` leaves out the specific forms of a general function."""

    action_delay_fn: Callable[[], int] | None = None
    """What draws an action's delay, in game loops. Only the mock takes one."""

    send_observation_proto: bool = False
    """Whether to observe `_response_observation`, which only the mock has."""

    crop_to_playable_area: bool = False
    """Whether the minimap shows only the playable area."""

    raw_crop_to_playable_area: bool = False
    """Whether raw coordinates span only the playable area."""

    allow_cheating_layers: bool = False
    """Whether the minimap's layer `unit_type` is filled in."""

    add_cargo_to_units: bool = False
    """Unused."""

    def __post_init__(self) -> None:
        self.feature_dimensions = _as_ours(self.feature_dimensions)
        self.rgb_dimensions = _as_ours(self.rgb_dimensions)
        rgb = self.rgb_dimensions
        if not (self.feature_dimensions or rgb or self.use_raw_units):
            raise ValueError("Must set either the feature layer or rgb dimensions, or use raw units.")
        if rgb and (rgb.screen.x < rgb.minimap.x or rgb.screen.y < rgb.minimap.y):
            raise ValueError(f"The rgb screen {rgb.screen} cannot be smaller than its minimap {rgb.minimap}.")
        self.action_space = self._action_space()
        if self.use_raw_actions and self.action_space != ActionSpace.RAW:
            raise ValueError(f"use_raw_actions contradicts action_space={self.action_space.name}")
        self.use_raw_actions = self.action_space == ActionSpace.RAW
        if self.use_raw_actions and not self.use_raw_units:
            raise ValueError("Raw actions need use_raw_units=True")
        self.camera_width_world_units = self.camera_width_world_units or _CAMERA_WIDTH
        if self.raw_resolution:
            self.raw_resolution = _point("raw_resolution", self.raw_resolution)

    def _action_space(self) -> ActionSpace:
        shown = {ActionSpace.FEATURES: self.feature_dimensions, ActionSpace.RGB: self.rgb_dimensions}
        if self.action_space:
            name = str(getattr(self.action_space, "name", self.action_space)).strip().upper()
            require_choice("action_space", name, ActionSpace.__members__)
            chosen = ActionSpace[name]
            if chosen in shown and not shown[chosen]:
                raise ValueError(f"Action space must match the observations, but {name} has no dimensions")
            return chosen
        if self.use_raw_actions:
            return ActionSpace.RAW
        if all(shown.values()):
            raise ValueError("With both feature and rgb dimensions, action_space must say which is acted on.")
        return ActionSpace.FEATURES if self.feature_dimensions else ActionSpace.RGB

    @property
    def action_dimensions(self) -> Dimensions | None:
        """The sizes of the images whose pixels the actions address."""
        return self.feature_dimensions if self.action_space == ActionSpace.FEATURES else self.rgb_dimensions


def parse_agent_interface_format(
    feature_screen: Size | None = None,
    feature_minimap: Size | None = None,
    rgb_screen: Size | None = None,
    rgb_minimap: Size | None = None,
    action_space: str | None = None,
    action_delays: Sequence[float] | None = None,
    **rest: Any,
) -> AgentInterfaceFormat:
    """A format from plain values. Each size is a side, or a width and a height, in pixels.

    Args:
        feature_screen: The size of the screen's feature layers.
        feature_minimap: The size of the minimap's feature layers.
        rgb_screen: The size of the screen's RGB image.
        rgb_minimap: The size of the minimap's RGB image.
        action_space: The name of an `ActionSpace`, in any letter case.
        action_delays: The relative chances of delays of 1, 2 and more game loops.
        rest: The other fields of `AgentInterfaceFormat`.
    """
    if action_delays:
        delays = range(1, len(action_delays) + 1)
        rest["action_delay_fn"] = lambda: random.choices(delays, action_delays)[0]
    return AgentInterfaceFormat(
        feature_dimensions=_dimensions_if_given(feature_screen, feature_minimap),
        rgb_dimensions=_dimensions_if_given(rgb_screen, rgb_minimap),
        action_space=action_space,
        **rest,
    )


def formats_for(given: object, agents: int) -> list[AgentInterfaceFormat]:
    """A checked format for each of that many `agents`. `given` is one for all, or a list with one each."""
    if given is None:
        raise ValueError("Please specify agent_interface_format.")
    formats = list(given) if isinstance(given, Sequence) else [given] * agents
    if len(formats) != agents:
        raise ValueError(f"agent_interface_format has {len(formats)} entries, but there are {agents} agents.")
    return [_checked_format(each) for each in formats]


def _checked_format(given: object) -> AgentInterfaceFormat:
    """A copy, read by attributes so that PySC2's own class will do."""
    if not hasattr(given, "feature_dimensions"):
        raise ValueError(f"agent_interface_format must be an AgentInterfaceFormat, not {given!r:.80}")
    names = [field.name for field in dataclasses.fields(AgentInterfaceFormat)]
    form = AgentInterfaceFormat(**{name: getattr(given, name) for name in names if hasattr(given, name)})
    if form.use_feature_units and not form.feature_dimensions:
        raise ValueError("use_feature_units needs feature dimensions.")
    if not form.use_raw_actions and not form.action_dimensions:
        raise ValueError("With raw units alone, set action_space to RAW.")
    return form
