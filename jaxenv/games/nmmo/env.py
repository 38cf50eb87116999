"""Neural MMO as an Environment."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import Environment, Feedback, LevelPool, Policy
from jaxenv.games.nmmo.bots import ROSTERS, Scripted
from jaxenv.games.nmmo.config.numbers import NMMOParams, Numbers
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.presets import PRESETS, Preset
from jaxenv.games.nmmo.config.vocabulary import Observation
from jaxenv.games.nmmo.levels import Level
from jaxenv.games.nmmo.levels.catalog import MapCatalog
from jaxenv.games.nmmo.levels.maps import MapSource, checked_maps, pool_of
from jaxenv.games.nmmo.levels.terrain import GeneratedMaps
from jaxenv.games.nmmo.observation import compact, masks, tables
from jaxenv.games.nmmo.observation.observers import Previous
from jaxenv.games.nmmo.render import render
from jaxenv.games.nmmo.rules import actions
from jaxenv.games.nmmo.rules.actions import Action
from jaxenv.games.nmmo.rules.rewards import REWARDS, Reward
from jaxenv.games.nmmo.rules.spawning import first_state
from jaxenv.games.nmmo.rules.step import play
from jaxenv.games.nmmo.rules.views import with_views
from jaxenv.games.nmmo.state import NMMOState
from jaxenv.kit import (
    Dice,
    on_accelerator,
    params_or_default,
    require_choice,
    require_int,
    set_options,
    trees,
)
from jaxenv.specs import PyTree, env_axes_of_spec

T = TypeVar("T")

# They decide what the pool of levels holds, and nothing else.
_MAP_OPTIONS = ("map", "water_height", "grass_height", "foliage_height", "least_blend", "flip_seed")


def _with_presets(cls: type[T]) -> type[T]:
    """A preset changes the defaults, and options that are given still win."""
    plain: Any = cls.__init__

    @functools.wraps(plain)
    def __init__(self: T, *, preset: str = "default", **options: Any) -> None:
        require_choice("preset", preset, PRESETS)
        plain(self, preset=preset, **{**PRESETS[preset], **options})

    cls.__init__ = __init__  # type: ignore[method-assign, assignment]
    return cls


@_with_presets
@dataclass(frozen=True, kw_only=True)
class NMMO(Options, Environment[NMMOState, NMMOParams]):
    """Neural MMO: many players forage, fight, level up and trade in one generated world."""

    preset: Preset = "default"
    """A named set of defaults for the other options. Those that are given still win."""

    max_steps: int = 1024
    """The ticks after which the survivors are truncated. The tables are int16, so it is at most 32,767."""

    map: MapSource | Sequence[MapSource] | GeneratedMaps = "generated"
    """"generated", "generated:N" for N height fields, or the original's `map.npy` files or folders of
    them."""

    reward: str | Reward = "survival"
    """A reward's name, or a pure function `(game, before, after, params) -> float32[player]`."""

    observation: Observation = "tables"
    """The original's "tables", or a "compact" form of them for training."""

    version: ClassVar[int] = 1
    lazy_start: ClassVar[bool] = True
    stand_in: ClassVar[str] = "mixture_team"  # the bot that plays until a packed row is free
    view_options: ClassVar[tuple[str, ...]] = ("observation", "observe_fog")
    # The words that stand for built-in levels, and so are never taken for a file's name.
    level_keywords: ClassVar[str] = r"generated(:.*)?"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_int("max_steps", self.max_steps, *NMMOParams.limits["max_steps"])
        if not callable(self.reward):
            require_choice("reward", self.reward, REWARDS)
        self._check_options()
        set_options(self, map=checked_maps(self, self.map))

    @property
    def params_options(self) -> tuple[str, ...]:
        """The options that the rules read only through `params`, so that other values compile nothing."""
        if callable(self.reward):  # it is handed the game, and may read any option
            return ()
        numbers = [option.name for option in dataclasses.fields(Numbers)]
        in_the_spec = ("max_health", "max_resource") if self.observation == "compact" else ()
        return "max_steps", *_MAP_OPTIONS, *(name for name in numbers if name not in in_the_spec)

    @property
    def num_players(self) -> int:
        return self.players

    @property
    def teams(self) -> tuple[int, ...]:
        return tuple(player // self.team_size for player in range(self.players))

    @property
    def observation_spec(self) -> PyTree:
        return (tables.tables_spec if self.observation == "tables" else compact.compact_spec)(self)

    @property
    def global_observation_spec(self) -> PyTree:
        return tables.global_spec(self)

    @property
    def action_spec(self) -> PyTree:
        return actions.action_spec(self)

    @property
    def render_fps(self) -> float:
        """How many steps make a second of video."""
        return 1 / 0.6  # the original's client takes 0.6 s over a tick

    @property
    def bots(self) -> dict[str, Policy]:
        return {**super().bots, **{name: Scripted(self, name) for name in ROSTERS}}

    @property
    def level_catalog(self) -> MapCatalog:
        """How evaluation lists, compares and generates this game's maps."""
        return MapCatalog(self)

    def make_params(self) -> NMMOParams:
        return NMMOParams(**self.numbers(), levels=self._pool)

    def portable_options(self) -> dict[str, Any]:
        """The options without the map files, which a given level replaces. A reward function is refused."""
        if callable(self.reward):
            raise ValueError("A file cannot hold a reward function; make the game with a reward's name")
        redraws = self.redraw_resources and not isinstance(self.map, tuple)
        return {**super().portable_options(), "map": "generated", "redraw_resources": redraws}

    def start(self, key: jax.Array, level: Level, params: NMMOParams) -> NMMOState:
        return first_state(self, level, Dice.of(key), params)

    def transition(
        self, key: jax.Array, state: NMMOState, action: Action, params: NMMOParams
    ) -> tuple[NMMOState, Feedback]:
        """Play one tick. `info` has its `events`, the `cause` of each death, and what the tables left out."""
        after = play(self, state, action, Dice.of(key), params)
        sees = after.players.alive if self.blank_at_death else state.players.alive
        after, overflow = with_views(self, after, sees)
        after = jax.tree.map(lambda new, old: new.astype(old.dtype), after, state)  # widens the items again

        reward_of = self.reward if callable(self.reward) else REWARDS[self.reward]
        reward = reward_of(self, state, after, params)
        dead = ~after.players.alive
        ends = state.players.alive & (dead | (after.steps >= params.max_steps))
        metrics = {
            "lifetime": after.players.time_alive,
            "defeats": after.events["kill_player"],
            "top_level": after.players.overall_level,
        }
        info = {
            "events": {name: total - state.events[name] for name, total in after.events.items()},
            "cause": after.cause - state.cause,
            "metrics": {
                name: jnp.where(ends, value, 0).astype(jnp.float32) for name, value in metrics.items()
            },
            **overflow,
        }
        return after, Feedback(reward, dead, info=info, summed=("events", "cause", "metrics"))

    def refresh(self, state: NMMOState) -> NMMOState:
        """Call it after moving, adding or listing something by hand, so that the tables' rows follow."""
        return with_views(self, state, state.players.alive)[0]

    def observe(self, state: NMMOState, params: NMMOParams | None = None) -> PyTree:
        seen = self._tables(self, trees.index(state, None), params_or_default(self, params))
        return jax.tree.map(jnp.squeeze, seen, env_axes_of_spec(self.observation_spec))

    def observe_batch(self, states: NMMOState, params: NMMOParams) -> PyTree:
        return self._tables(self, states, params)

    def reobserve_batch(
        self, states: NMMOState, params: NMMOParams, before: NMMOState, obs: PyTree
    ) -> PyTree:
        # An accelerator writes every row anyway, and would only read the old ones as well.
        return self._tables(self, states, params, None if on_accelerator() else Previous(before, obs))

    def action_mask(self, state: NMMOState, params: NMMOParams | None = None) -> PyTree:
        of_one = masks.action_masks(self, trees.index(state, None), params_or_default(self, params))
        return trees.index(of_one, (slice(None), 0))

    def action_mask_batch(self, states: NMMOState, params: NMMOParams) -> PyTree:
        return masks.action_masks(self, states, params)

    def global_observation(self, state: NMMOState, params: NMMOParams | None = None) -> PyTree:
        """The whole `Map`, and the Entity table of all players and NPCs as `Entities`."""
        return tables.global_observation(state)

    def expand_observation(self, obs: PyTree) -> PyTree:
        """A compact observation as floats for a network. The original's tables pass through."""
        return compact.expanded(self, obs) if self.observation == "compact" else obs

    def render(self, state: NMMOState, *, params: NMMOParams | None = None) -> np.ndarray:
        return render(self, jax.device_get(state), params_or_default(self, params))

    @property
    def _tables(self) -> Callable[..., PyTree]:
        return tables.observe_tables if self.observation == "tables" else compact.observe_compact

    @functools.cached_property
    def _pool(self) -> LevelPool:
        """Kept, so that the `params` of every wrapper round this game share the work of generating it."""
        assert isinstance(self.map, str | tuple | GeneratedMaps)
        with jax.ensure_compile_time_eval():
            return pool_of(self, self.map)  # type: ignore[arg-type]
