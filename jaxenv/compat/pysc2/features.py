"""The layout of an observation, and the names of its entries."""

from collections import namedtuple
from enum import Enum, IntEnum
from typing import Any, NamedTuple

import numpy as np

from jaxenv.compat.pysc2 import actions
from jaxenv.compat.pysc2.formats import AgentInterfaceFormat, Dimensions, parse_agent_interface_format
from jaxenv.compat.pysc2.named_array import NamedDict, NamedNumpyArray, Names
from jaxenv.games.sc2.config import Alliance as PlayerRelative
from jaxenv.games.sc2.config import columns
from jaxenv.games.sc2.observation import layers

__all__ = [
    "MINIMAP_FEATURES",
    "SCREEN_FEATURES",
    "AgentInterfaceFormat",
    "Dimensions",
    "FeatureType",
    "FeatureUnit",
    "Player",
    "PlayerRelative",
    "ProductionQueue",
    "ScoreByCategory",
    "ScoreByVital",
    "ScoreCategories",
    "ScoreCumulative",
    "ScoreVitals",
    "UnitCounts",
    "UnitLayer",
    "Visibility",
    "parse_agent_interface_format",
]


class FeatureType(Enum):
    """Whether a layer's values are amounts or categories."""

    SCALAR = 1
    CATEGORICAL = 2


class Visibility(IntEnum):
    """The values of the layer `visibility_map`."""

    HIDDEN = 0
    SEEN = 1
    VISIBLE = 2


class Feature(NamedTuple):
    """One layer of the screen or the minimap."""

    index: int  # type: ignore[assignment]
    """Its place on the first axis of `feature_screen` or `feature_minimap`."""

    name: str
    """Its name, such as `player_relative`."""

    scale: int
    """Its values lie below this."""

    type: FeatureType
    """Whether they are amounts or categories."""


def _features(table: dict[str, layers.Layer]) -> Any:
    """A named tuple with a Feature for each layer."""
    features = []
    for index, (name, layer) in enumerate(table.items()):
        kind = FeatureType.CATEGORICAL if layer.categorical else FeatureType.SCALAR
        features.append(Feature(index, name, layer.scale, kind))
    return namedtuple("Features", table)(*features)  # type: ignore[misc]


SCREEN_FEATURES = _features(layers.SCREEN)
"""The layers of `feature_screen`, by name and in order."""

MINIMAP_FEATURES = _features(layers.MINIMAP)
"""The layers of `feature_minimap`, by name and in order."""

Player = IntEnum("Player", columns.PLAYER_COLUMNS, start=0)  # type: ignore[misc]
"""The entries of `player`."""

ScoreCumulative = IntEnum("ScoreCumulative", columns.SCORE_COLUMNS, start=0)  # type: ignore[misc]
"""The entries of `score_cumulative`."""

FeatureUnit = IntEnum("FeatureUnit", columns.UNIT_COLUMNS, start=0)  # type: ignore[misc]
"""The columns of `feature_units` and `raw_units`."""

UnitLayer = IntEnum("UnitLayer", columns.SELECTION_COLUMNS, start=0)  # type: ignore[misc]
"""The columns of `single_select`, `multi_select`, `build_queue` and `cargo`."""

ScoreByCategory = IntEnum("ScoreByCategory", columns.CATEGORY_ROWS, start=0)  # type: ignore[misc]
"""The rows of `score_by_category`."""

ScoreCategories = IntEnum("ScoreCategories", columns.CATEGORY_COLUMNS, start=0)  # type: ignore[misc]
"""The columns of `score_by_category`."""

ScoreByVital = IntEnum("ScoreByVital", columns.VITAL_ROWS, start=0)  # type: ignore[misc]
"""The rows of `score_by_vital`."""

ScoreVitals = IntEnum("ScoreVitals", columns.VITAL_COLUMNS, start=0)  # type: ignore[misc]
"""The columns of `score_by_vital`."""

UnitCounts = IntEnum("UnitCounts", columns.COUNT_COLUMNS, start=0)  # type: ignore[misc]
"""The columns of `unit_counts`."""

ProductionQueue = IntEnum("ProductionQueue", columns.PRODUCTION_COLUMNS, start=0)  # type: ignore[misc]
"""The columns of `production_queue`."""


_PANELS = ("single_select", "multi_select", "build_queue", "cargo")
_UNIT_LISTS = ("feature_units", "raw_units")
_NAMES: dict[str, tuple[Names, ...]] = {
    **dict.fromkeys(_PANELS, (None, columns.SELECTION_COLUMNS)),
    **dict.fromkeys(_UNIT_LISTS, (None, columns.UNIT_COLUMNS)),
    "production_queue": (None, columns.PRODUCTION_COLUMNS),
    "unit_counts": (None, columns.COUNT_COLUMNS),
    "feature_screen": (tuple(layers.SCREEN), None, None),
    "feature_minimap": (tuple(layers.MINIMAP), None, None),
    "player": (columns.PLAYER_COLUMNS,),
    "score_cumulative": (columns.SCORE_COLUMNS,),
    "score_by_category": (columns.CATEGORY_ROWS, columns.CATEGORY_COLUMNS),
    "score_by_vital": (columns.VITAL_ROWS, columns.VITAL_COLUMNS),
}
_FLAT_WHEN_EMPTY = (*_UNIT_LISTS, "feature_effects", "raw_effects", "radar", "unit_counts")
# fmt: off
_ORDER = (
    *_PANELS, "production_queue", "last_actions", "cargo_slots_available", "home_race_requested",
    "away_race_requested", "map_name", "feature_screen", "feature_minimap", "rgb_screen", "rgb_minimap",
    "action_result", "alerts", "game_loop", "score_cumulative", "score_by_category", "score_by_vital",
    "player", "control_groups", "feature_units", "feature_effects", "raw_units", "raw_effects", "upgrades",
    "unit_counts", "camera_position", "camera_size", "available_actions", "radar", "_response_observation",
)
# fmt: on


def observation_spec(form: AgentInterfaceFormat) -> NamedDict:
    """The shape of each entry of an observation in the format `form`. A 0 is a length that varies."""
    spec = NamedDict(
        action_result=(0,),
        alerts=(0,),
        build_queue=(0, 7),
        cargo=(0, 7),
        cargo_slots_available=(1,),
        control_groups=(10, 2),
        game_loop=(1,),
        last_actions=(0,),
        map_name=(0,),
        multi_select=(0, 7),
        player=(11,),
        production_queue=(0, 2),
        score_cumulative=(13,),
        score_by_category=(11, 5),
        score_by_vital=(3, 3),
        single_select=(0, 7),
    )
    if not form.use_raw_actions:
        spec.update(available_actions=(0,))
    if sizes := form.feature_dimensions:
        spec.update(feature_screen=(len(layers.SCREEN), sizes.screen.y, sizes.screen.x))
        spec.update(feature_minimap=(len(layers.MINIMAP), sizes.minimap.y, sizes.minimap.x))
    if sizes := form.rgb_dimensions:
        spec.update(rgb_screen=(sizes.screen.y, sizes.screen.x, 3))
        spec.update(rgb_minimap=(sizes.minimap.y, sizes.minimap.x, 3))
    if form.use_feature_units:
        spec.update(feature_units=(0, len(FeatureUnit)), feature_effects=(0, 6))
    if form.use_raw_units:
        spec.update(raw_units=(0, len(FeatureUnit)), raw_effects=(0, 6))
    if form.use_feature_units or form.use_raw_units:
        spec.update(radar=(0, 3))
    spec.update(upgrades=(0,))
    if form.use_unit_counts:
        spec.update(unit_counts=(0, 2))
    if form.use_camera_position:
        spec.update(camera_position=(2,), camera_size=(2,))
    if form.send_observation_proto:
        spec.update(_response_observation=(0,))
    spec.update(home_race_requested=(1,), away_race_requested=(1,))
    return spec


def action_spec(form: AgentInterfaceFormat, raw_size: tuple[int, int]) -> actions.ValidActions:
    """The actions of the format `form`. `raw_size` is the map's width and height in the raw resolution."""
    if form.use_raw_actions or form.action_dimensions is None:
        return actions.raw_actions(raw_size, form.max_selected_units)
    return actions.feature_actions(form.action_dimensions.screen, form.action_dimensions.minimap)


def observation(spec: NamedDict, values: dict[str, Any]) -> NamedDict:
    """Every entry of `spec`, with PySC2's types and order. What `values` lacks is zero or empty."""
    return NamedDict({key: _entry(key, values.get(key), spec[key]) for key in _ORDER if key in spec})


def _entry(key: str, value: Any, shape: tuple[int, ...]) -> Any:
    if isinstance(value, str) or callable(value):  # the map's name, and what gives the proto
        return value
    if value is None or not len(value):
        if key in _FLAT_WHEN_EMPTY:
            return NamedNumpyArray([], [None], np.int32)
        value = np.zeros(shape, np.int32)
    array = np.array(value, np.int64 if key in _UNIT_LISTS else np.int32)
    has_names = key in _NAMES and len(array) > 0
    return NamedNumpyArray(array, _NAMES[key]) if has_names else array
