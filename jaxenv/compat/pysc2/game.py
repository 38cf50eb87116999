"""One running game, between PySC2's calls and observations and the arrays of the engine."""

from functools import partial
from typing import Any

import jax
import numpy as np

from jaxenv.compat.pysc2 import features
from jaxenv.compat.pysc2.formats import AgentInterfaceFormat
from jaxenv.compat.pysc2.named_array import NamedDict
from jaxenv.core import keys
from jaxenv.core.params import Params
from jaxenv.games.sc2 import SC2
from jaxenv.games.sc2.config import STATS, Alliance, Kind, Result
from jaxenv.games.sc2.config.functions import Command, Function, function_table
from jaxenv.games.sc2.observation import layers, tables
from jaxenv.games.sc2.observation.traits import Traits
from jaxenv.games.sc2.rules import arguments, game_loop
from jaxenv.games.sc2.state import SC2State
from jaxenv.kit import Dice, jit_with_env, take, trees

_TRAINING_ABILITIES = {Kind.MARINE: 560, Kind.SCV: 524}
_TAG = features.FeatureUnit["tag"]


def engine_for(map_name: Any, form: AgentInterfaceFormat, disable_fog: bool) -> SC2:
    """Every function is listed, so that an index is an id."""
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
        map=map_name,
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


class Game:
    def __init__(self, engine: SC2, form: AgentInterfaceFormat, key: np.ndarray) -> None:
        self.engine, self._form, self._spec = engine, form, features.observation_spec(form)
        self._took_effect: list[int] = []
        self._failures: list[int] = []
        self.state, self._key = _start(engine, key)
        self._look()

    def checked(self, call: Any, ensure_available: bool) -> tuple[Function, Any]:
        """A call's function and its action, which is None if the unit that it aims at is gone."""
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
        aimless = values.get("target_unit_tag") == []
        action = arguments.packed(
            self.engine.interface,
            function,
            [*(values | {"target_unit_tag": 0} if aimless else values).values()],
        )
        return function, None if aimless else action

    def play(self, calls: list[tuple[Function, Any]], loops: int) -> None:
        outcomes = []
        for function, action in calls:
            result: Any = Result.ERROR
            if function.command == Command.NO_OP:
                continue
            if action is not None:
                self.state, result = _act(self.engine, self.state, action)
            outcomes.append((function.id, result))
        self.state, self._key = _run(self.engine, self.state, self._key, np.int32(loops))
        self._took_effect = [function for function, result in outcomes if int(result) == Result.SUCCESS]
        self._failures = [int(result) for _, result in outcomes if int(result) != Result.SUCCESS]
        self._look()

    def observation(self, home_race: int) -> NamedDict:
        form, seen = self._form, self._seen
        values = {name: value for name, value in seen.items() if name in self._spec}
        for name in values.keys() & {"feature_units", "raw_units"}:
            values[name] = seen[name][seen[name][:, 0] != 0]
        selected = seen["selected_units"][seen["selected_units"][:, 0] != 0]
        values["single_select" if len(selected) == 1 else "multi_select"] = selected
        if len(selected) == 1:
            values |= _queues(*map(int, seen["production"]))
        if form.use_unit_counts:
            own = seen["raw_units"][seen["raw_units"][:, 1] == Alliance.SELF, 0]
            values["unit_counts"] = np.stack(np.unique(own, return_counts=True), axis=1)
        if form.feature_dimensions and not form.allow_cheating_layers:
            hidden = np.array([name == "unit_type" for name in layers.MINIMAP])
            values["feature_minimap"] = seen["feature_minimap"] * ~hidden[:, None, None]
        values |= {
            "map_name": self.engine.map,
            "home_race_requested": [home_race],
            "last_actions": self._took_effect,
            "action_result": self._failures,
            "available_actions": self._available,
            "camera_size": [form.camera_width_world_units * self.engine.interface.world.scale] * 2,
        }
        return features.observation(self._spec, values)

    def _look(self) -> None:
        self._seen = seen = jax.device_get(_observe(self.engine, self.state))
        self.loop, self.defeated, self.out_of_time = (
            int(seen["game_loop"][0]),
            bool(seen["defeated"]),
            bool(seen["out_of_time"]),
        )
        functions, hides = self.engine.interface.functions, self._form.hide_specific_actions
        offered = np.flatnonzero(seen["available"]).tolist()
        self._available = [index for index in offered if not (hides and functions[index].general_id)]

    def _rows(self, function: Function, name: str, tags: Any) -> list[int]:
        """Of the units that exist. A small number is a row of the last `raw_units`."""
        shown = np.flatnonzero(self._seen["raw_units"][:, 0]).tolist()
        rows = dict(enumerate(shown)) | {self._seen["raw_units"][row, _TAG]: row for row in shown}
        return [rows[tag] for tag in arguments.numbers(function, name, tags).tolist() if tag in rows]


def _queues(kind: int, queued: int, progress: int) -> dict[str, Any]:
    progresses = [progress * (place == 0) for place in range(queued)]
    return {
        "build_queue": [[STATS.unit_type[kind], 0, 0, 0, 0, 0, each] for each in progresses],
        "production_queue": [[_TRAINING_ABILITIES[Kind(kind)], each] for each in progresses],
    }


def _split(key: Any) -> tuple[jax.Array, jax.Array]:
    """A key to use, and the raw key to keep."""
    used, kept = jax.random.split(keys.typed(key))
    return used, jax.random.key_data(kept)


@jit_with_env(static_argnums=0)
def _start(engine: SC2, key: Any) -> tuple[SC2State, jax.Array]:
    used, kept = _split(key)
    return engine.begin(used, 0, Params()), kept


@jit_with_env(static_argnums=0)
def _act(engine: SC2, state: SC2State, action: Any) -> tuple[SC2State, jax.Array]:
    return trees.strongly_typed(engine.interface.apply(state, action)[:2])


@jit_with_env(static_argnums=0)
def _run(engine: SC2, state: SC2State, key: Any, loops: Any) -> tuple[SC2State, jax.Array]:
    used, kept = _split(key)
    return trees.strongly_typed(game_loop.run(state, Dice.of(used), loops)), kept


@jit_with_env(static_argnums=0)
def _observe(engine: SC2, state: SC2State) -> dict[str, Any]:
    traits, row = Traits(state), state.units.selected.argmax()
    production = (take(STATS.trains, traits.kind), traits.of_sites("queued"), 100 * traits.production)
    return {
        **trees.index(engine.observe(state), 0),
        "available": engine.interface.available(state),
        "production": trees.index(production, row),
        "defeated": game_loop.is_defeated(state),
        "out_of_time": game_loop.is_out_of_time(state),
    }
