"""Neural MMO as an Environment."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import Environment, Feedback, Policy
from jaxenv.games.nmmo import levels, observation, rules
from jaxenv.games.nmmo.bots import ROSTERS, Scripted
from jaxenv.games.nmmo.config import Observation
from jaxenv.games.nmmo.config.options import PRESETS, NMMOParams, Numbers, Options, Preset
from jaxenv.games.nmmo.levels import Level, MapSource
from jaxenv.games.nmmo.levels.catalog import MapCatalog
from jaxenv.games.nmmo.levels.terrain import GeneratedMaps
from jaxenv.games.nmmo.observation import compact, masks
from jaxenv.games.nmmo.render import render
from jaxenv.games.nmmo.rules import actions
from jaxenv.games.nmmo.rules.rewards import REWARDS, Reward
from jaxenv.games.nmmo.rules.spawning import first_state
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
    max_steps: int = 1024
    map: MapSource | Sequence[MapSource] | GeneratedMaps = "generated"
    reward: str | Reward = "survival"
    observation: Observation = "tables"

    version: ClassVar[int] = 1
    lazy_start: ClassVar[bool] = True
    view_options: ClassVar[tuple[str, ...]] = ("observation", "observe_fog")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_int("max_steps", self.max_steps, *NMMOParams.limits["max_steps"])
        if not callable(self.reward):
            require_choice("reward", self.reward, REWARDS)
        self._check_options()
        set_options(self, map=levels.checked_maps(self, self.map))

    @property
    def params_options(self) -> tuple[str, ...]:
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
        return (observation.tables_spec if self.observation == "tables" else compact.compact_spec)(self)

    @property
    def global_observation_spec(self) -> PyTree:
        return observation.global_spec(self)

    @property
    def action_spec(self) -> PyTree:
        return actions.action_spec(self)

    @property
    def bots(self) -> dict[str, Policy]:
        return {**super().bots, **{name: Scripted(self, name) for name in ROSTERS}}

    @property
    def level_catalog(self) -> MapCatalog:
        return MapCatalog(self)

    def make_params(self) -> NMMOParams:
        return NMMOParams(**self.numbers(), levels=self._pool)

    def portable_options(self) -> dict[str, Any]:
        if callable(self.reward):
            raise ValueError("A file cannot hold a reward function; make the game with a reward's name")
        redraws = self.redraw_resources and not isinstance(self.map, tuple)
        return {**super().portable_options(), "map": "generated", "redraw_resources": redraws}

    def start(self, key: jax.Array, level: Level, params: NMMOParams) -> NMMOState:
        return first_state(self, level, Dice.of(key), params)

    def transition(
        self, key: jax.Array, state: NMMOState, action: Any, params: NMMOParams
    ) -> tuple[NMMOState, Feedback]:
        after = rules.play(self, state, action, Dice.of(key), params)
        after, overflow = with_views(self, after, (after if self.blank_at_death else state).players.alive)
        after = jax.tree.map(lambda new, old: new.astype(old.dtype), after, state)

        reward = (self.reward if callable(self.reward) else REWARDS[self.reward])(self, state, after, params)
        players, ends = (
            after.players,
            state.players.alive & (~after.players.alive | (after.steps >= params.max_steps)),
        )
        figures = {
            "lifetime": players.time_alive,
            "defeats": after.events["kill_player"],
            "top_level": players.overall_level,
        }
        info = {
            "events": {name: total - state.events[name] for name, total in after.events.items()},
            "cause": after.cause - state.cause,
            "metrics": {
                name: jnp.where(ends, value, 0).astype(jnp.float32) for name, value in figures.items()
            },
            **overflow,
        }
        return after, Feedback(reward, ~players.alive, info=info, summed=("events", "cause", "metrics"))

    def refresh(self, state: NMMOState) -> NMMOState:
        """Call it after moving, adding or listing something by hand, so that the tables' rows follow."""
        return with_views(self, state, state.players.alive)[0]

    def observe(self, state: NMMOState, params: Any = None) -> PyTree:
        seen = self._tables(self, trees.index(state, None), params_or_default(self, params))
        return jax.tree.map(jnp.squeeze, seen, env_axes_of_spec(self.observation_spec))

    def observe_batch(self, states: NMMOState, params: Any) -> PyTree:
        return self._tables(self, states, params)

    def reobserve_batch(self, states: NMMOState, params: Any, before: NMMOState, obs: PyTree) -> PyTree:
        # An accelerator writes every row anyway, and would only read the old ones as well.
        return self._tables(self, states, params, None if on_accelerator() else (before, obs))

    def action_mask(self, state: NMMOState, params: Any = None) -> PyTree:
        of_one = masks.action_masks(self, trees.index(state, None), params_or_default(self, params))
        return trees.index(of_one, (slice(None), 0))

    def action_mask_batch(self, states: NMMOState, params: Any) -> PyTree:
        return masks.action_masks(self, states, params)

    def global_observation(self, state: NMMOState, params: Any = None) -> PyTree:
        return observation.global_observation(state)

    def expand_observation(self, obs: PyTree) -> PyTree:
        return compact.expanded(self, obs) if self.observation == "compact" else obs

    def render(self, state: NMMOState, *, params: Any = None) -> np.ndarray:
        return render(self, jax.device_get(state), params_or_default(self, params))

    @property
    def _tables(self) -> Callable[..., PyTree]:
        return observation.tables if self.observation == "tables" else compact.compact

    @functools.cached_property
    def _pool(self) -> Any:
        """Kept, so that the `params` of every wrapper round this game share the work of generating it."""
        assert isinstance(self.map, str | tuple | GeneratedMaps)
        with jax.ensure_compile_time_eval():
            return levels.pool_of(self, self.map)  # type: ignore[arg-type]
