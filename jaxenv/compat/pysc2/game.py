"""One running episode, between PySC2's calls and observations and the arrays of the engine."""

from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxenv.compat.pysc2 import features
from jaxenv.compat.pysc2.actions import FunctionCall
from jaxenv.compat.pysc2.formats import AgentInterfaceFormat
from jaxenv.compat.pysc2.named_array import NamedDict
from jaxenv.core import keys
from jaxenv.core.params import Params
from jaxenv.core.specs import PyTree
from jaxenv.games.sc2 import SC2
from jaxenv.games.sc2.config import STATS, Alliance, Kind, Result
from jaxenv.games.sc2.config.functions import Command, Function, function_table
from jaxenv.games.sc2.observation import layers, tables
from jaxenv.games.sc2.observation.traits import Traits
from jaxenv.games.sc2.rules import arguments, game_loop
from jaxenv.games.sc2.state import SC2State
from jaxenv.kit import Dice, jit_with_env, take, trees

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
    defeated: jax.Array  # bool[]
    out_of_time: jax.Array  # bool[]


def engine_for(map_name: str, form: AgentInterfaceFormat, disable_fog: bool) -> SC2:
    """The environment that plays `map_name` in the format `form`, with no fog if `disable_fog`.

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
        map=map_name,  # type: ignore[arg-type]  # the game checks it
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
    """One episode, which starts at once.

    Args:
        engine: The environment, from `engine_for`.
        form: What the agent observes, and how it acts.
        key: `uint32[2]`. The raw key of the episode.
    """

    def __init__(self, engine: SC2, form: AgentInterfaceFormat, key: np.ndarray) -> None:
        self.engine = engine
        self._form = form
        self._spec = features.observation_spec(form)
        self._took_effect: list[int] = []  # the ids of the last step's functions that succeeded
        self._failures: list[int] = []  # the results of the others
        self.state, self._key = _start(engine, key)
        self._look()

    @property
    def loop(self) -> int:
        """The game loops played so far."""
        return int(self._seen.obs["game_loop"][0])

    @property
    def defeated(self) -> bool:
        """Whether the agent has lost."""
        return bool(self._seen.defeated)

    @property
    def out_of_time(self) -> bool:
        """Whether the map's timer has run out."""
        return bool(self._seen.out_of_time)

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

    def play(self, calls: list[CheckedCall], loops: int) -> None:
        """Carry out `calls` in order, and then run that many game `loops`."""
        outcomes = []
        for function, action in calls:
            if function.command == Command.NO_OP:
                continue
            if action is None:
                result = Result.ERROR
            else:
                self.state, result = _act(self.engine, self.state, action)
            outcomes.append((function.id, result))
        self.state, self._key = _run(self.engine, self.state, self._key, np.int32(loops))
        # Reading a result waits for the device, so that comes after the loops have been sent there.
        self._took_effect = [function_id for function_id, result in outcomes if int(result) == Result.SUCCESS]
        self._failures = [int(result) for _, result in outcomes if int(result) != Result.SUCCESS]
        self._look()

    def observation(self, home_race: int) -> NamedDict:
        """The latest observation in PySC2's form, with `home_race` as the race that was asked for."""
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
            "map_name": self.engine.map,
            "home_race_requested": [home_race],
            "last_actions": self._took_effect,
            "action_result": self._failures,
            "available_actions": self._available,
            "camera_size": [form.camera_width_world_units * self.engine.interface.world.scale] * 2,
        }
        return features.observation(self._spec, values)

    def _look(self) -> None:
        """Copy what the agent sees to the host."""
        self._seen: _Seen = jax.device_get(_observe(self.engine, self.state))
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


def _split(key: jax.Array) -> tuple[jax.Array, jax.Array]:
    """A key to use, and the raw key to keep."""
    used, kept = jax.random.split(keys.typed(key))
    return used, jax.random.key_data(kept)


@jit_with_env(static_argnums=0)
def _start(engine: SC2, key: jax.Array) -> tuple[SC2State, jax.Array]:
    used, kept = _split(key)
    return engine.begin(used, 0, Params()), kept


@jit_with_env(static_argnums=0)
def _act(engine: SC2, state: SC2State, action: PyTree) -> tuple[SC2State, jax.Array]:
    outcome = engine.interface.apply(state, action)
    return trees.strongly_typed((outcome.state, outcome.result))


@jit_with_env(static_argnums=0)
def _run(engine: SC2, state: SC2State, key: jax.Array, loops: jax.Array) -> tuple[SC2State, jax.Array]:
    used, kept = _split(key)
    return trees.strongly_typed(game_loop.run(state, Dice.of(used), loops)), kept


@jit_with_env(static_argnums=0)
def _observe(engine: SC2, state: SC2State) -> _Seen:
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
        defeated=game_loop.is_defeated(state),
        out_of_time=game_loop.is_out_of_time(state),
    )
