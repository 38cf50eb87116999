"""The StarCraft II mini-games as an Environment."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, get_args

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import Environment, Feedback, Params, Policy, specs
from jaxenv.games.sc2 import levels, rules
from jaxenv.games.sc2.bots import Scripted
from jaxenv.games.sc2.config import LOOPS_PER_SECOND, STATS
from jaxenv.games.sc2.config.functions import playable
from jaxenv.games.sc2.config.scenarios import SCENARIOS, MapName, Scenario
from jaxenv.games.sc2.observation import layers
from jaxenv.games.sc2.observation.layers import LAYERS, Canvas
from jaxenv.games.sc2.observation.tables import TABLES, shapes
from jaxenv.games.sc2.render import draw
from jaxenv.games.sc2.rules import arguments, sight
from jaxenv.games.sc2.rules.interface import FeatureInterface, Interface, RawInterface
from jaxenv.games.sc2.state import SC2State
from jaxenv.games.sc2.state.views import WHOLE_MAP, View
from jaxenv.kit import Dice, require_bool, require_choice, require_int, require_number, set_options, trees

ActionSpace = Literal["features", "raw"]
Size = int | tuple[int, int]  # a side, or a width and a height

MAX_SIDE, MAX_UNITS, MAX_BUILDINGS, MAX_ORDERS, MAX_SECONDS = 1024, 512, 256, 64, 86_400
_FIVE_LAYERS = ("visibility_map", "player_relative", "selected", "unit_hit_points_ratio", "unit_density")


@dataclass(frozen=True, kw_only=True)
class SC2(Environment[SC2State, Params]):
    """The seven StarCraft II mini-games, for one player with PySC2's interface. Calibrated, not exact."""

    map: MapName = "MoveToBeacon"
    step_mul: int = 8  # game loops for each step; a game second has 16
    seconds: int | None = None  # the map's timer
    max_steps: int | None = None  # type: ignore[assignment]  # by default, as many as the timer allows
    action_space: ActionSpace = "features"
    functions: Sequence[str | int] | None = None  # PySC2's names or ids; by default all that can be played
    screen: Size = 32
    minimap: Size = 32
    raw_resolution: Size = 64
    screen_layers: Sequence[str] = _FIVE_LAYERS
    minimap_layers: Sequence[str] = ()
    tables: Sequence[str] = ("player",)
    camera_width: float = 24.0  # in world units
    crop_minimap: bool = False  # to the playable area
    crop_raw: bool = False
    disable_fog: bool = False
    max_units: int | None = None  # the player's, without buildings
    max_buildings: int | None = None
    max_orders: int = 16  # queued behind each unit's current one

    version: ClassVar[int] = 1
    lazy_start: ClassVar[bool] = True
    params_options: ClassVar[tuple[str, ...]] = ("max_steps",)
    view_options: ClassVar[tuple[str, ...]] = ("screen_layers", "minimap_layers", "tables")

    def __post_init__(self) -> None:
        require_choice("map", self.map, SCENARIOS)
        require_choice("action_space", self.action_space, get_args(ActionSpace))
        usual = SCENARIOS[self.map]
        checked: dict[str, Any] = {
            "step_mul": require_int("step_mul", self.step_mul, 1, MAX_SECONDS),
            "max_orders": require_int("max_orders", self.max_orders, 1, MAX_ORDERS),
            "camera_width": require_number("camera_width", self.camera_width, 8, 256),
            "screen_layers": _names("screen layer", self.screen_layers, layers.SCREEN),
            "minimap_layers": _names("minimap layer", self.minimap_layers, layers.MINIMAP),
            "tables": _names("table", self.tables, TABLES),
            **{name: _size(name, getattr(self, name)) for name in ("screen", "minimap", "raw_resolution")},
            **{
                name: require_bool(name, getattr(self, name))
                for name in ("crop_minimap", "crop_raw", "disable_fog")
            },
        }
        limits = {
            "seconds": (1, MAX_SECONDS),
            "max_units": (usual.starting_units, MAX_UNITS),
            "max_buildings": (1, MAX_BUILDINGS),
        }
        for name, (low, high) in limits.items():
            if getattr(self, name) is not None:
                checked[name] = require_int(name, getattr(self, name), low, high)
        if self.functions is not None:
            checked["functions"] = self._checked_functions(self.functions)
        set_options(self, **checked)
        if self.max_steps is None:
            set_options(self, max_steps=math.ceil(self.scenario.seconds * LOOPS_PER_SECOND / self.step_mul))
        super().__post_init__()
        if not self.observation_spec:
            raise ValueError("There is nothing to observe: choose screen_layers, minimap_layers or tables")

    def _checked_functions(self, chosen: Any) -> tuple[str, ...]:
        chosen = [chosen] if np.ndim(chosen) == 0 else chosen
        names = [arguments.function_named(each, self.action_space == "raw").name for each in chosen]
        if names[:1] != ["no_op"] or len(set(names)) < len(names):
            raise ValueError(f"functions must begin with no_op and name none twice, not {names!r:.200}")
        return tuple(names)

    @cached_property
    def scenario(self) -> Scenario:
        """A map that never adds units or buildings ignores the capacities."""
        usual = SCENARIOS[self.map]
        return dataclasses.replace(
            usual,
            seconds=self.seconds or usual.seconds,
            own=(self.max_units or usual.own) if usual.own > usual.starting_units else usual.own,
            buildings=usual.buildings and (self.max_buildings or usual.buildings),
            fog=usual.fog and not self.disable_fog,
        )

    @cached_property
    def interface(self) -> Interface:
        raw, area = self.action_space == "raw", self.scenario.area
        functions = playable(raw)
        if self.functions is not None:
            functions = tuple(arguments.function_named(name, raw) for name in self.functions)
        return (RawInterface if raw else FeatureInterface)(
            self.scenario,
            functions,
            _size("screen", self.screen),
            self.camera_width,
            View.of_area(_size("minimap", self.minimap), area if self.crop_minimap else WHOLE_MAP),
            View.of_area(_size("raw_resolution", self.raw_resolution), area if self.crop_raw else WHOLE_MAP),
        )

    @property
    def function_ids(self) -> tuple[int, ...]:
        """PySC2's id for each value of an action's first entry."""
        return tuple(function.id for function in self.interface.functions)

    @property
    def argument_columns(self) -> dict[str, slice]:
        """Where in an action each of PySC2's arguments lies."""
        return dict(self.interface.columns)

    def call(self, function: str | int, *args: Any, mask: Any = None) -> Any:
        """The action, with its player axis, for a PySC2 function and its arguments.

        A malformed call raises, and so does one that a given action `mask` does not offer.
        """
        named = arguments.function_named(function, self.action_space == "raw")
        action = arguments.packed(self.interface, named, args)
        if mask is not None:
            offered = np.asarray(mask["call"] if isinstance(mask, dict) else mask)
            arguments.require_available(named, offered[..., self.interface.functions.index(named)].all())
        return trees.index(action, None)

    @property
    def num_players(self) -> int:
        return 1

    @property
    def _images(self) -> dict[str, Sequence[str]]:
        chosen = {"feature_screen": self.screen_layers, "feature_minimap": self.minimap_layers}
        return {key: names for key, names in chosen.items() if names}

    @property
    def observation_spec(self) -> dict[str, specs.Box]:
        spec, widest = {}, np.iinfo(np.int32)
        for key, names in self._images.items():
            width, height = (
                self.interface.screen_size if key == "feature_screen" else self.interface.minimap[:2]
            )
            highest = {"unit_hit_points": STATS.health.max(), "unit_density": self.scenario.size}
            high = np.array([highest.get(name, LAYERS[key][name].scale - 1) for name in names])
            spec[key] = specs.Box(
                0, high[:, None, None], (len(names), height, width), layers.DTYPE, packed=True
            )
        for name in self.tables:
            spec[name] = specs.Box(
                widest.min, widest.max - 1, shapes(self.scenario.size)[name], np.int32, packed=True
            )
        return spec

    @property
    def action_spec(self) -> Any:
        return self.interface.spec

    @property
    def bots(self) -> dict[str, Policy]:
        return {**super().bots, "scripted": Scripted(self.interface)}

    def start(self, key: jax.Array, level: Any, params: Any) -> SC2State:
        return sight.with_explored(levels.first_state(self.scenario, Dice.of(key), self.max_orders))

    def transition(
        self, key: jax.Array, state: SC2State, action: Any, params: Any
    ) -> tuple[SC2State, Feedback]:
        after, result, unavailable = self.interface.apply(state, trees.index(action, 0))
        after = rules.run(after, Dice.of(key), self.step_mul)
        info = {
            "invalid_action": unavailable,
            "action_result": result.astype(jnp.int32),
            "overflow": after.ledger.overflow - state.ledger.overflow,
        }
        reward = after.ledger.score - state.ledger.score
        return after, Feedback(
            reward, rules.is_defeated(after), rules.is_out_of_time(after), info, summed=("overflow",)
        )

    def observe(self, state: SC2State, params: Any = None) -> dict[str, jax.Array]:
        screen = self.interface.screen(state)
        obs = {name: TABLES[name](state, self.interface).astype(jnp.int32) for name in self.tables}
        for key, names in self._images.items():
            canvas = Canvas(state, screen if key == "feature_screen" else self.interface.minimap, screen)
            obs[key] = layers.drawn(canvas, [LAYERS[key][name] for name in names])
        return trees.index(obs, None)

    def action_mask(self, state: SC2State, params: Any = None) -> Any:
        return trees.index(self.interface.mask(state), None)

    def expand_observation(self, obs: dict[str, jax.Array]) -> dict[str, jax.Array]:
        """Layers become channels on the last axis, and tables their signed logarithms."""
        expanded = {}
        for key, value in obs.items():
            if key in LAYERS:
                expanded[key] = layers.for_network(
                    value, tuple(self._images[key]), LAYERS[key], self.scenario.kinds
                )
            else:
                expanded[key] = jnp.sign(value) * jnp.log1p(jnp.abs(value).astype(jnp.float32)) / 4
        return expanded

    def essential_action(self, state: SC2State, action: Any) -> Any:
        call = action["call"] if isinstance(action, dict) else action
        call = call * jnp.asarray(self.interface.call_spec.reads)[call[..., 0]]
        return {**action, "call": call} if isinstance(action, dict) else call

    def render(self, state: SC2State, *, params: Any = None) -> np.ndarray:
        return draw(state)


def _size(what: str, size: Any) -> tuple[int, int]:
    if np.shape(size) not in ((), (2,)):
        raise ValueError(f"{what} must be a side, or a width and a height, not {size!r}")
    width, height = size if np.ndim(size) else (size, size)
    return require_int(what, width, 1, MAX_SIDE), require_int(what, height, 1, MAX_SIDE)


def _names(what: str, chosen: Any, known: dict[str, Any]) -> tuple[str, ...]:
    """One name, several, or "all"."""
    names = tuple(str(name).strip().lower() for name in ([chosen] if np.ndim(chosen) == 0 else chosen))
    if names == ("all",):
        return tuple(known)
    for name in names:
        require_choice(what, name, known)
    return names
