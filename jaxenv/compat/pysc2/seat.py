"""One agent's place in an episode, between PySC2's calls and observations and the arrays of the engine."""

from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxenv.compat.pysc2 import features
from jaxenv.compat.pysc2.actions import FunctionCall
from jaxenv.compat.pysc2.formats import AgentInterfaceFormat
from jaxenv.compat.pysc2.named_array import NamedDict
from jaxenv.core.specs import PyTree
from jaxenv.games.sc2 import SC2
from jaxenv.games.sc2.config import STATS, Alliance, Kind, Result
from jaxenv.games.sc2.config.functions import Command, Function, function_table
from jaxenv.games.sc2.levels.scenario_sets import ScenarioSet
from jaxenv.games.sc2.observation import layers, tables
from jaxenv.games.sc2.observation.traits import Traits
from jaxenv.games.sc2.rules import arguments
from jaxenv.games.sc2.state import SC2State, sides
from jaxenv.kit import jit_with_env, take, trees

_TRAINING_ABILITIES = {Kind.MARINE: 560, Kind.SCV: 524}
_UNIT_TYPE = features.FeatureUnit["unit_type"]  # in the selection's table too; it is 0 in padding
_ALLIANCE = features.FeatureUnit["alliance"]
_TAG = features.FeatureUnit["tag"]


class CheckedCall(NamedTuple):
    """A call that is ready to be played."""

    function: Function
    """Its function."""

    action: PyTree
    """The engine's action, or None if the unit that the call aims at is gone."""


class _Production(NamedTuple):
    """What the first selected unit trains. Each field is a scalar."""

    kind: jax.Array
    queued: jax.Array  # how many
    progress: jax.Array  # of the first, in percent


class _Seen(NamedTuple):
    """All that the host reads of a state."""

    obs: dict[str, Any]  # the engine's observation, without a player axis
    available: jax.Array  # bool[function]
    production: _Production


def engine_for(source: str | ScenarioSet, form: AgentInterfaceFormat, disable_fog: bool) -> SC2:
    """The environment that plays the map `source` in the format `form`, with no fog if `disable_fog`.

    It lists every function, so that an index is an id.
    """
    optional = {
        "feature_units": form.use_feature_units,
        "raw_units": form.use_raw_units or form.use_unit_counts,
        "camera_position": form.use_camera_position,
    }
    images: dict[str, Any] = {"screen_layers": ()}
    if sizes := form.feature_dimensions:
        images = {
            "screen": sizes.screen,
            "minimap": sizes.minimap,
            "screen_layers": "all",
            "minimap_layers": "all",
        }
    engine = partial(
        SC2,
        map=source,
        action_space="raw" if form.use_raw_actions else "features",
        functions=range(len(function_table(form.use_raw_actions))),
        tables=[name for name in tables.TABLES if optional.get(name, True)],
        camera_width=form.camera_width_world_units,
        crop_minimap=form.crop_to_playable_area,
        crop_raw=form.raw_crop_to_playable_area,
        disable_fog=disable_fog,
        **images,
    )
    area = engine().scenario.area
    whole_units = round(area.right - area.left) if form.raw_crop_to_playable_area else SC2.raw_resolution
    return engine(raw_resolution=form.raw_resolution or whole_units)


class Seat:
    """What one agent sees of an episode, and its calls.

    Args:
        engine: The environment in its format, from `engine_for`.
        form: What the agent observes, and how it acts.
        player: Which player it is: 0 or 1.
    """

    def __init__(self, engine: SC2, form: AgentInterfaceFormat, player: int) -> None:
        self.engine = engine
        self.player = player
        self._form = form
        self._spec = features.observation_spec(form)
        self._results: list[tuple[int, Any]] = []  # the id and the `Result` of each of the last step's calls

    def checked(self, call: FunctionCall, ensure_available: bool) -> CheckedCall:
        """`call` in the engine's form. A malformed one raises.

        With `ensure_available`, so does one whose function is not available.
        """
        if not (hasattr(call, "function") and hasattr(call, "arguments")):
            raise ValueError(f"An action must be a FunctionCall, or a list of them, not {call!r:.80}")
        raw = self._form.use_raw_actions
        function = arguments.function_named(call.function, raw)
        if ensure_available and not raw:
            arguments.require_available(function, function.id in self._available)
        arguments.require_count(function, call.arguments)
        values = dict(zip(function.arguments, call.arguments, strict=True))
        for name in values.keys() & {"unit_tags", "target_unit_tag"}:
            values[name] = self._rows(function, name, values[name])
        target_is_gone = values.get("target_unit_tag") == []
        if target_is_gone:
            values["target_unit_tag"] = [0]  # a stand-in, so that the other arguments are still checked
        action = arguments.packed(self.engine.interface, function, list(values.values()))
        return CheckedCall(function, None if target_is_gone else action)

    def act(self, state: SC2State, calls: list[CheckedCall]) -> SC2State:
        """The state once `calls` have been carried out in order."""
        self._results = []
        for function, action in calls:
            if function.command == Command.NO_OP:
                continue
            if action is None:
                result = Result.ERROR
            else:
                state, result = _act(self.engine, state, np.int32(self.player), action)
            # Reading a result waits for the device, so that is left until the observation is made.
            self._results.append((function.id, result))
        return state

    def observation(self, map_name: str, races: list[int]) -> NamedDict:
        """What `look` last saw, in PySC2's form. `races` are those that the players asked for."""
        form = self._form
        seen = self._seen.obs
        values = {name: value for name, value in seen.items() if name in self._spec}
        for name in values.keys() & {"feature_units", "raw_units"}:
            values[name] = _without_padding(seen[name])
        selected = _without_padding(seen["selected_units"])
        if len(selected) == 1:
            values["single_select"] = selected
            values |= _queues(self._seen.production)
        else:
            values["multi_select"] = selected
        if form.use_unit_counts:
            is_own = seen["raw_units"][:, _ALLIANCE] == Alliance.SELF
            own_types = seen["raw_units"][is_own, _UNIT_TYPE]
            values["unit_counts"] = np.stack(np.unique(own_types, return_counts=True), axis=1)
        if form.feature_dimensions and not form.allow_cheating_layers:
            hidden = np.array([name == "unit_type" for name in layers.MINIMAP])
            values["feature_minimap"] = seen["feature_minimap"] * ~hidden[:, None, None]
        values |= {
            "map_name": map_name,
            "home_race_requested": [races[self.player]],
            "away_race_requested": [race for player, race in enumerate(races) if player != self.player],
            "last_actions": [function for function, result in self._results if int(result) == Result.SUCCESS],
            "action_result": [int(result) for _, result in self._results if int(result) != Result.SUCCESS],
            "available_actions": self._available,
            "camera_size": [form.camera_width_world_units * self.engine.interface.world.scale] * 2,
        }
        return features.observation(self._spec, values)

    def look(self, state: SC2State) -> None:
        """Copy what the agent sees of `state` to the host."""
        self._seen: _Seen = jax.device_get(_observe(self.engine, state, np.int32(self.player)))
        self._available = np.flatnonzero(self._seen.available).tolist()
        if self._form.hide_specific_actions:
            functions = self.engine.interface.functions
            self._available = [index for index in self._available if not functions[index].general_id]

    def _rows(self, function: Function, name: str, tags: object) -> list[int]:
        """The engine's rows for the `tags` that exist. A small number is a row of the last `raw_units`."""
        units = self._seen.obs["raw_units"]
        shown = np.flatnonzero(units[:, _UNIT_TYPE]).tolist()
        by_position = dict(enumerate(shown))
        by_tag = {units[row, _TAG]: row for row in shown}
        rows = by_position | by_tag
        return [rows[tag] for tag in arguments.numbers(function, name, tags).tolist() if tag in rows]


def _without_padding(units: np.ndarray) -> np.ndarray:
    return units[units[:, _UNIT_TYPE] != 0]


def _queues(production: _Production) -> dict[str, list[list[int]]]:
    """The two tables that show a building's queue. Only its first entry has made progress."""
    kind = int(production.kind)
    progresses = [int(production.progress) if place == 0 else 0 for place in range(int(production.queued))]
    return {
        # Between a unit's type and its progress lie five columns that only a finished unit fills.
        "build_queue": [[STATS.unit_type[kind], 0, 0, 0, 0, 0, each] for each in progresses],
        "production_queue": [[_TRAINING_ABILITIES[Kind(kind)], each] for each in progresses],
    }


@jit_with_env(static_argnums=0)
def _act(engine: SC2, state: SC2State, player: jax.Array, action: PyTree) -> tuple[SC2State, jax.Array]:
    outcome = engine.interface.apply(sides.seen_by(state, player), action)
    return trees.strongly_typed((sides.restored(outcome.state), outcome.result))


@jit_with_env(static_argnums=0)
def _observe(engine: SC2, state: SC2State, player: jax.Array) -> _Seen:
    state = sides.seen_by(state, player).replace(rival=None)  # so that only this player is observed
    traits = Traits(state)
    of_every_unit = _Production(
        kind=take(STATS.trains, traits.kind),
        queued=traits.of_sites("queued"),
        progress=100 * traits.production,
    )
    first_selected = state.units.selected.argmax()
    return _Seen(
        obs=trees.index(engine.observe(state), 0),
        available=engine.interface.available(state),
        production=trees.index(of_every_unit, first_selected),
    )
