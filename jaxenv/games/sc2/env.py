"""The StarCraft II mini-games and scenarios as an Environment."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, get_args

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import Environment, Feedback, Params, Policy, specs
from jaxenv.games.sc2 import options
from jaxenv.games.sc2.bots import Scripted
from jaxenv.games.sc2.commentary import describe_call, refusals_in
from jaxenv.games.sc2.config import LOOPS_PER_SECOND, STATS, Kind
from jaxenv.games.sc2.config.constants import LOOPS_PER_REAL_SECOND, MAX_SECONDS
from jaxenv.games.sc2.config.functions import playable
from jaxenv.games.sc2.config.layout import Layout
from jaxenv.games.sc2.config.scenarios import SCENARIOS, MiniGame
from jaxenv.games.sc2.levels import arrivals, mini_games
from jaxenv.games.sc2.levels.capacity import MOST_ROWS, Capacity, require_room
from jaxenv.games.sc2.levels.catalog import ScenarioCatalog
from jaxenv.games.sc2.levels.entries import errors_in
from jaxenv.games.sc2.levels.padding import as_level
from jaxenv.games.sc2.levels.scenario_sets import BLANK, MapSource, ScenarioSet, resolved
from jaxenv.games.sc2.observation import layers
from jaxenv.games.sc2.observation.layers import LAYERS, Canvas
from jaxenv.games.sc2.observation.tables import TABLES, shapes
from jaxenv.games.sc2.options import checked_functions, checked_names, checked_size, mini_game_with
from jaxenv.games.sc2.render import WIDTH, draw, legend
from jaxenv.games.sc2.rules import arguments, game_loop, sight
from jaxenv.games.sc2.rules.interface import FeatureInterface, Interface, RawInterface
from jaxenv.games.sc2.state import SC2State, sides
from jaxenv.games.sc2.state.level import Block, Level
from jaxenv.games.sc2.state.views import WHOLE_MAP, View
from jaxenv.kit import (
    Dice,
    checked_pixels,
    on_accelerator,
    require_bool,
    require_choice,
    require_int,
    require_number,
    set_options,
    trees,
)
from jaxenv.levels import LevelPool

ActionSpace = Literal["features", "raw"]
Size = int | tuple[int, int]  # a side, or a width and a height

_USUAL_LAYERS = ("visibility_map", "player_relative", "selected", "unit_hit_points_ratio", "unit_density")
_SLOTS_DRAWN_AT_ONCE = 16


@dataclass(frozen=True, kw_only=True)
class SC2(Environment[SC2State, Params]):
    """StarCraft II's mini-games, and scenarios for one or two players, with PySC2's interface. Not exact."""

    map: MapSource | Sequence[MapSource] | ScenarioSet = "MoveToBeacon"
    """The name of a mini-game or a battle, a `Scenario`, or its TOML file. A list or a folder is a pool."""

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
    """Whether to lift the fog, on a map that has any."""

    max_units: int | None = None
    """The capacity for each player's units, without buildings, on maps that add any. By default the map's."""

    max_buildings: int | None = None
    """The capacity for the player's buildings, on maps that have any. By default the map's."""

    max_orders: int = 16
    """The orders that each unit can queue behind its current one."""

    version: ClassVar[int] = 1
    lazy_start: ClassVar[bool] = True
    params_options: ClassVar[tuple[str, ...]] = ("max_steps",)
    view_options: ClassVar[tuple[str, ...]] = ("screen_layers", "minimap_layers", "tables")

    def __post_init__(self) -> None:
        set_options(self, map=resolved(self.map))
        require_choice("action_space", self.action_space, get_args(ActionSpace))
        checked: dict[str, Any] = {
            "step_mul": require_int("step_mul", self.step_mul, 1, MAX_SECONDS),
            "max_orders": require_int("max_orders", self.max_orders, 1, options.MAX_ORDERS),
            "camera_width": require_number("camera_width", self.camera_width, 8, 256),
            "screen_layers": checked_names("screen layer", self.screen_layers, layers.SCREEN),
            "minimap_layers": checked_names("minimap layer", self.minimap_layers, layers.MINIMAP),
            "tables": checked_names("table", self.tables, TABLES),
            **{
                name: checked_size(name, getattr(self, name))
                for name in ("screen", "minimap", "raw_resolution")
            },
            **{
                name: require_bool(name, getattr(self, name))
                for name in ("crop_minimap", "crop_raw", "disable_fog")
            },
        }
        units = (1, MOST_ROWS[Block.OWN])
        if isinstance(self.map, str):
            units = (SCENARIOS[self.map].starting_units, options.MAX_UNITS)
        limits = {
            "seconds": (1, MAX_SECONDS),
            "max_units": units,
            "max_buildings": (1, options.MAX_BUILDINGS),
        }
        for name, (low, high) in limits.items():
            if getattr(self, name) is not None:
                checked[name] = require_int(name, getattr(self, name), low, high)
        if self.functions is not None:
            checked["functions"] = checked_functions(self.functions, self.action_space == "raw")
        set_options(self, **checked)
        if self.max_steps is None:
            set_options(self, max_steps=math.ceil(self._longest_timer * LOOPS_PER_SECOND / self.step_mul))
        super().__post_init__()
        if not self.observation_spec:
            raise ValueError("There is nothing to observe: choose screen_layers, minimap_layers or tables")

    @cached_property
    def _scenarios(self) -> ScenarioSet | None:
        """Those of `map` with the option `seconds` applied, or None for a mini-game."""
        return self.map.with_timer(self.seconds) if isinstance(self.map, ScenarioSet) else None

    @cached_property
    def _capacity(self) -> Capacity:
        assert self._scenarios is not None
        return self._scenarios.capacity(self.max_units, self.max_buildings)

    @cached_property
    def scenario(self) -> Layout:
        """The map's static settings with the options applied, which lay out the rows of a state."""
        if isinstance(self.map, str):
            usual = SCENARIOS[self.map]
            return mini_game_with(usual, self.seconds, self.max_units, self.max_buildings, self.disable_fog)
        return self._capacity.layout(self.disable_fog)

    @property
    def _longest_timer(self) -> int:
        """In game seconds."""
        if isinstance(self.scenario, MiniGame):
            return self.scenario.seconds
        assert self._scenarios is not None
        return max(each.scenario.seconds for each in self._scenarios.listed)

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
            screen_size=checked_size("screen", self.screen),
            camera_width=self.camera_width,
            minimap=View.of_area(checked_size("minimap", self.minimap), minimap_area),
            world=View.of_area(checked_size("raw_resolution", self.raw_resolution), raw_area),
        )

    @property
    def function_ids(self) -> tuple[int, ...]:
        """PySC2's id for each value of an action's first entry."""
        return tuple(function.id for function in self.interface.functions)

    @property
    def argument_columns(self) -> dict[str, slice]:
        """Where in an action each of PySC2's arguments lies."""
        return dict(self.interface.columns)

    def call(
        self, function: str | int, *args: Any, mask: Any = None, player: int = 0, others: Any = None
    ) -> Any:
        """The action, with its player axis, in which one player calls a PySC2 function. Built on the host.

        Args:
            function: PySC2's name or id.
            args: The function's arguments, as in PySC2. Points are `(x, y)`.
            mask: A time step's `action_mask`, to check that the function is available.
            player: The seat that calls it: 0, or 1 in a game for two.
            others: An action, such as an earlier result, that gives the other seat's. By default `no_op`.

        Raises:
            ValueError: If the call is malformed, or `mask` does not offer it.
        """
        player = require_int("player", player, 0, self.num_players - 1)
        named = arguments.function_named(function, self.action_space == "raw")
        action = arguments.packed(self.interface, named, args)
        if mask is not None:
            offered = np.asarray(mask["call"] if isinstance(mask, dict) else mask)
            offered = offered[player] if offered.ndim > 1 else offered
            arguments.require_available(named, offered[..., self.interface.functions.index(named)].all())
        is_caller = np.arange(self.num_players)[:, None] == player
        others = jax.tree.map(np.zeros_like, action) if others is None else others
        return jax.tree.map(lambda own, rest: np.where(is_caller, own, rest), action, others)

    def level_of(self, scenario: MapSource) -> Level:
        """Another scenario as a level of this game, for `reset(level=...)` or a pool. Nothing recompiles.

        Raises:
            ValueError: If it needs more room than the game's own scenarios have.
        """
        given = resolved(scenario)
        if self._scenarios is None or isinstance(given, str):
            raise ValueError("A mini-game has no levels and is none; only scenarios are levels")
        if len(given.listed) != 1:
            raise ValueError(f"level_of takes one scenario, not {len(given.listed)}")
        origin, checked = given.with_timer(self.seconds).listed[0]
        with errors_in(origin):
            require_room(checked, self._capacity)
        return as_level(checked, self._capacity)

    def make_params(self) -> Params:
        """The scenarios as a pool of levels. A mini-game has none."""
        if self._scenarios is None:
            return Params()
        levels = [as_level(each.scenario, self._capacity) for each in self._scenarios.listed]
        return Params(levels=LevelPool.of(levels))

    @property
    def level_catalog(self) -> ScenarioCatalog | None:
        """How evaluation lists and compares the scenarios. It is None for a mini-game."""
        return None if self._scenarios is None else ScenarioCatalog(self)

    def portable_options(self) -> dict[str, Any]:
        """The options, with a blank scenario of the same capacity in place of any others."""
        blank = {} if self._scenarios is None else {"map": BLANK + self._capacity.as_text()}
        return {**super().portable_options(), **blank}

    @property
    def num_players(self) -> int:
        """One, or two in a battle or another scenario for two."""
        return self.scenario.players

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

    def start(self, key: jax.Array, level: Level | None, params: Params) -> SC2State:
        """A new episode. A mini-game has no levels, so there `key` alone places the units."""
        if isinstance(self.scenario, MiniGame):
            return sight.look_round(mini_games.first_state(self.scenario, Dice.of(key), self.max_orders))
        assert level is not None
        level = trees.strongly_typed(level)
        return sight.look_round(arrivals.first_state(self.scenario, level, Dice.of(key), self.max_orders))

    def transition(
        self, key: jax.Array, state: SC2State, action: Any, params: Params
    ) -> tuple[SC2State, Feedback]:
        """Carry out one function for each player, and then play `step_mul` game loops."""
        after, reports = state, []
        # A function changes only its own player's orders and selection, so the order does not matter.
        for player in range(self.num_players):
            with jax.named_scope("action"):
                outcome = self.interface.apply(sides.seen_by(after, player), trees.index(action, player))
            after = sides.restored(outcome.state)
            reports.append(
                {"invalid_action": outcome.unavailable, "action_result": outcome.result.astype(jnp.int32)}
            )
        after = game_loop.run(after, Dice.of(key), self.step_mul)
        info = reports[0] if len(reports) == 1 else jax.tree.map(lambda *each: jnp.stack(each), *reports)
        info["overflow"] = after.ledger.overflow - state.ledger.overflow
        if after.script is not None:
            info["outcome"] = after.script.outcome
        return after, Feedback(
            reward=sides.scores(after) - sides.scores(state),
            terminated=game_loop.is_decided(after),
            truncated=game_loop.is_out_of_time(after),
            info=info,
            summed=("overflow",),
        )

    @jax.named_scope("observe")
    def observe(self, state: SC2State, params: Params | None = None) -> dict[str, jax.Array]:
        """The chosen layers and tables, each with a player axis."""
        return self._for_each_player(self._observation, state)

    def observe_batch(self, states: SC2State, params: Params) -> dict[str, jax.Array]:
        """A CPU draws a large batch in chunks, whose lists of pixels stay in its cache."""
        if on_accelerator() or len(states.loop) < 4 * _SLOTS_DRAWN_AT_ONCE:
            return super().observe_batch(states, params)
        obs = jax.lax.map(self.observe, states, batch_size=_SLOTS_DRAWN_AT_ONCE)
        return {name: value.swapaxes(0, 1) for name, value in obs.items()}

    @jax.named_scope("action_mask")
    def action_mask(self, state: SC2State, params: Params | None = None) -> Any:
        """PySC2's `available_actions` and then all arguments. A raw one also says which units can obey."""
        return self._for_each_player(self.interface.mask, state)

    def _for_each_player(self, function: Callable[[SC2State], Any], state: SC2State) -> Any:
        if state.rival is None:
            return trees.index(function(state), None)
        return jax.vmap(lambda player: function(sides.seen_by(state, player)))(jnp.arange(self.num_players))

    def _observation(self, state: SC2State) -> dict[str, jax.Array]:
        """That of the player who sees `state`."""
        screen = self.interface.screen(state)
        obs = {name: TABLES[name](state, self.interface).astype(jnp.int32) for name in self.tables}
        for key, names in self._images.items():
            view = screen if key == "feature_screen" else self.interface.minimap_view(state)
            canvas = Canvas(state, view, screen)
            obs[key] = layers.draw(canvas, [LAYERS[key][name] for name in names])
        return obs

    def expand_observation(self, obs: dict[str, jax.Array]) -> dict[str, jax.Array]:
        """Layers become channels on the last axis, and tables their signed logarithms."""
        # Every scenario has a channel for every kind, so that one network can play any of them.
        kinds = self.scenario.kinds if self._scenarios is None else frozenset(Kind) - {Kind.NONE}
        expanded = {}
        for key, value in obs.items():
            if key in LAYERS:
                expanded[key] = layers.for_network(value, tuple(self._images[key]), LAYERS[key], kinds)
            else:
                expanded[key] = jnp.sign(value) * jnp.log1p(jnp.abs(value).astype(jnp.float32)) / 4
        return expanded

    def essential_action(self, state: SC2State, action: Any) -> Any:
        """`action` with zeros for the arguments that its function does not take."""
        call = action["call"] if isinstance(action, dict) else action
        call = call * jnp.asarray(self.interface.call_spec.reads)[call[..., 0]]
        return {**action, "call": call} if isinstance(action, dict) else call

    def render(self, state: SC2State, *, size: int = WIDTH, params: Params | None = None) -> np.ndarray:
        """The playable area as `uint8[height, size, 3]`, with the units in the fog too."""
        return draw(state, checked_pixels(size))

    @property
    def legend(self) -> dict[str, Any]:
        """The shape and the colour of each thing in a picture."""
        return legend(has_sides=not isinstance(self.scenario, MiniGame))

    def refusals(self, feedback: Feedback) -> dict[str, jax.Array]:
        """By each reason, whose function a step did not carry out."""
        return refusals_in(feedback.info)

    def describe_actions(
        self, before: SC2State, action: Any, after: SC2State
    ) -> list[list[tuple[str, bool]]]:
        """For each player, its function and arguments as text."""
        return [
            describe_call(self.interface, trees.index(action, player)) for player in range(self.num_players)
        ]
