"""The StarCraft II mini-games as an Environment."""

import dataclasses
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, get_args

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import Environment, Feedback, Params, Policy, specs
from jaxenv.games.sc2 import levels
from jaxenv.games.sc2.bots import Scripted
from jaxenv.games.sc2.config import LOOPS_PER_SECOND, STATS
from jaxenv.games.sc2.config.constants import LOOPS_PER_REAL_SECOND
from jaxenv.games.sc2.config.functions import playable
from jaxenv.games.sc2.config.scenarios import SCENARIOS, MapName, Scenario
from jaxenv.games.sc2.observation import layers
from jaxenv.games.sc2.observation.layers import LAYERS, Canvas
from jaxenv.games.sc2.observation.tables import TABLES, shapes
from jaxenv.games.sc2.render import draw
from jaxenv.games.sc2.rules import arguments, game_loop, sight
from jaxenv.games.sc2.rules.interface import FeatureInterface, Interface, RawInterface
from jaxenv.games.sc2.state import SC2State
from jaxenv.games.sc2.state.views import WHOLE_MAP, View
from jaxenv.kit import Dice, require_bool, require_choice, require_int, require_number, set_options, trees

ActionSpace = Literal["features", "raw"]
Size = int | tuple[int, int]  # a side, or a width and a height

# The largest values of the options. They keep the rows of a state fewer than `TAG_STEP`.
MAX_SIDE = 1024
MAX_UNITS = 512
MAX_BUILDINGS = 256
MAX_ORDERS = 64
MAX_SECONDS = 86_400

_USUAL_LAYERS = ("visibility_map", "player_relative", "selected", "unit_hit_points_ratio", "unit_density")


@dataclass(frozen=True, kw_only=True)
class SC2(Environment[SC2State, Params]):
    """The seven StarCraft II mini-games, for one player with PySC2's interface. Calibrated, not exact."""

    map: MapName = "MoveToBeacon"
    """Which mini-game to play."""

    step_mul: int = 8
    """The game loops in a step. A game second has 16."""

    seconds: int | None = None
    """The timer that truncates an episode, in game seconds. By default it is the map's."""

    max_steps: int | None = None  # type: ignore[assignment]
    """The steps after which an episode is truncated. By default it is as many as the timer allows."""

    action_space: ActionSpace = "features"
    """Whether the player selects and commands with a mouse, or names its units directly (`"raw"`)."""

    functions: Sequence[str | int] | None = None
    """The functions on offer, by PySC2's names or ids, from `no_op` on. By default all that do something."""

    screen: Size = 32
    """The screen's size in pixels: a side, or a width and a height."""

    minimap: Size = 32
    """The minimap's size, likewise."""

    raw_resolution: Size = 64
    """The size of the grid on which the raw interface gives and takes points, likewise."""

    screen_layers: Sequence[str] = _USUAL_LAYERS
    """The layers of `feature_screen`, in order, by PySC2's names, or `"all"`. Only these are drawn."""

    minimap_layers: Sequence[str] = ()
    """The layers of `feature_minimap`, likewise."""

    tables: Sequence[str] = ("player",)
    """The observations that are not images, such as `player` and `raw_units`, or `"all"`."""

    camera_width: float = 24.0
    """How much of the map the screen's width shows, in world units."""

    crop_minimap: bool = False
    """Whether the minimap shows only the playable area."""

    crop_raw: bool = False
    """Whether the grid of the raw interface covers only the playable area."""

    disable_fog: bool = False
    """Whether to lift the fog, which only FindAndDefeatZerglings has."""

    max_units: int | None = None
    """The capacity for the player's units, without buildings, on maps that add any. By default the map's."""

    max_buildings: int | None = None
    """The capacity for the player's buildings, on maps that have any. By default the map's."""

    max_orders: int = 16
    """The orders that each unit can queue behind its current one."""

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
        """The map's settings with the options applied. One that never adds units ignores the capacities."""
        usual = SCENARIOS[self.map]
        adds_units = usual.own > usual.starting_units
        return dataclasses.replace(
            usual,
            seconds=self.seconds or usual.seconds,
            own=(self.max_units or usual.own) if adds_units else usual.own,
            buildings=(self.max_buildings or usual.buildings) if usual.has_economy else 0,
            fog=usual.fog and not self.disable_fog,
        )

    @cached_property
    def interface(self) -> Interface:
        """The layout of an action, and the views in which its points lie."""
        raw = self.action_space == "raw"
        functions = playable(raw)
        if self.functions is not None:
            functions = tuple(arguments.function_named(name, raw) for name in self.functions)
        minimap_area = self.scenario.area if self.crop_minimap else WHOLE_MAP
        raw_area = self.scenario.area if self.crop_raw else WHOLE_MAP
        interface_class = RawInterface if raw else FeatureInterface
        return interface_class(
            scenario=self.scenario,
            functions=functions,
            screen_size=_size("screen", self.screen),
            camera_width=self.camera_width,
            minimap=View.of_area(_size("minimap", self.minimap), minimap_area),
            world=View.of_area(_size("raw_resolution", self.raw_resolution), raw_area),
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
        """The action, with its player axis, for a PySC2 function. It is built on the host.

        Args:
            function: PySC2's name or id.
            args: The function's arguments, as in PySC2. Points are `(x, y)`.
            mask: A time step's `action_mask`, to check that the function is available.

        Raises:
            ValueError: If the call is malformed, or `mask` does not offer it.
        """
        named = arguments.function_named(function, self.action_space == "raw")
        action = arguments.packed(self.interface, named, args)
        if mask is not None:
            offered = np.asarray(mask["call"] if isinstance(mask, dict) else mask)
            arguments.require_available(named, offered[..., self.interface.functions.index(named)].all())
        return trees.index(action, None)

    @property
    def num_players(self) -> int:
        """There is always one player."""
        return 1

    @property
    def _images(self) -> dict[str, Sequence[str]]:
        """The names of the layers of each image that has any."""
        chosen = {"feature_screen": self.screen_layers, "feature_minimap": self.minimap_layers}
        return {key: names for key, names in chosen.items() if names}

    @property
    def observation_spec(self) -> dict[str, specs.Box]:
        """The images as `int16[layer, y, x]` and the tables as int32, under PySC2's names."""
        spec = {}
        sizes = {"feature_screen": self.interface.screen_size, "feature_minimap": self.interface.minimap.size}
        highest = {"unit_hit_points": STATS.health.max(), "unit_density": self.scenario.size}
        for key, names in self._images.items():
            width, height = sizes[key]
            high = np.array([highest.get(name, LAYERS[key][name].scale - 1) for name in names])
            shape = (len(names), height, width)
            spec[key] = specs.Box(0, high[:, None, None], shape, layers.DTYPE, packed=True)
        int32 = np.iinfo(np.int32)
        table_shapes = shapes(self.scenario.size)
        for name in self.tables:
            spec[name] = specs.Box(int32.min, int32.max - 1, table_shapes[name], np.int32, packed=True)
        return spec

    @property
    def action_spec(self) -> Any:
        """One vector of a function and all arguments. A raw action is a dict of `call` and `units`."""
        return self.interface.spec

    @property
    def render_fps(self) -> float:
        """How many steps make a second of video."""
        return LOOPS_PER_REAL_SECOND / self.step_mul

    @property
    def bots(self) -> dict[str, Policy]:
        """The bots `random` and `scripted`."""
        return {**super().bots, "scripted": Scripted(self.interface)}

    def start(self, key: jax.Array, level: None, params: Params) -> SC2State:
        """A new episode. The mini-games have no levels, so `key` alone places the units."""
        return sight.explore(levels.first_state(self.scenario, Dice.of(key), self.max_orders))

    def transition(
        self, key: jax.Array, state: SC2State, action: Any, params: Params
    ) -> tuple[SC2State, Feedback]:
        """Carry out one function, and then play `step_mul` game loops."""
        with jax.named_scope("action"):
            outcome = self.interface.apply(state, trees.index(action, 0))
        after = game_loop.run(outcome.state, Dice.of(key), self.step_mul)
        info = {
            "invalid_action": outcome.unavailable,
            "action_result": outcome.result.astype(jnp.int32),
            "overflow": after.ledger.overflow - state.ledger.overflow,
        }
        return after, Feedback(
            reward=after.ledger.score - state.ledger.score,
            terminated=game_loop.is_defeated(after),
            truncated=game_loop.is_out_of_time(after),
            info=info,
            summed=("overflow",),
        )

    @jax.named_scope("observe")
    def observe(self, state: SC2State, params: Params | None = None) -> dict[str, jax.Array]:
        """The chosen layers and tables, each with a player axis of 1."""
        screen = self.interface.screen(state)
        obs = {name: TABLES[name](state, self.interface).astype(jnp.int32) for name in self.tables}
        for key, names in self._images.items():
            canvas = Canvas(state, screen if key == "feature_screen" else self.interface.minimap, screen)
            obs[key] = layers.draw(canvas, [LAYERS[key][name] for name in names])
        return trees.index(obs, None)

    @jax.named_scope("action_mask")
    def action_mask(self, state: SC2State, params: Params | None = None) -> Any:
        """PySC2's `available_actions` and then all arguments. A raw one also says which units can obey."""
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
        """`action` with zeros for the arguments that its function does not take."""
        call = action["call"] if isinstance(action, dict) else action
        call = call * jnp.asarray(self.interface.call_spec.reads)[call[..., 0]]
        return {**action, "call": call} if isinstance(action, dict) else call

    def render(self, state: SC2State, *, params: Params | None = None) -> np.ndarray:
        """The playable area as `uint8[height, width, 3]`, with the units in the fog too."""
        return draw(state)


def _size(what: str, size: Any) -> tuple[int, int]:
    """The width and height that the option `what` gives."""
    if np.shape(size) not in ((), (2,)):
        raise ValueError(f"{what} must be a side, or a width and a height, not {size!r}")
    width, height = size if np.ndim(size) else (size, size)
    return require_int(what, width, 1, MAX_SIDE), require_int(what, height, 1, MAX_SIDE)


def _names(what: str, chosen: Any, known: Collection[str]) -> tuple[str, ...]:
    """The checked names from an option that gives one, several, or "all" of those `known`."""
    names = tuple(str(name).strip().lower() for name in ([chosen] if np.ndim(chosen) == 0 else chosen))
    if names == ("all",):
        return tuple(known)
    for name in names:
        require_choice(what, name, known)
    return names
