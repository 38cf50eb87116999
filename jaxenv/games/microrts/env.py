"""microRTS as an Environment."""

import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import Environment, Feedback, Mirror, MixedAction, Policy, RandomPolicy, specs
from jaxenv.games.microrts import observation
from jaxenv.games.microrts.bots import bots_for
from jaxenv.games.microrts.config import Contested, Fog, Impl, Observation
from jaxenv.games.microrts.config.units import (
    ACTION_SIZES,
    READS,
    REWARD_NAMES,
    UNIT_TABLES,
    UnitTable,
    lookup,
)
from jaxenv.games.microrts.levels import Level
from jaxenv.games.microrts.levels.catalog import MapCatalog
from jaxenv.games.microrts.levels.map_sets import MapSet, MapSource
from jaxenv.games.microrts.observation import masks
from jaxenv.games.microrts.observation.mirror import HALF_TURN
from jaxenv.games.microrts.observation.sampling import sample_actions
from jaxenv.games.microrts.render import render
from jaxenv.games.microrts.rules import fog, rewards
from jaxenv.games.microrts.rules.admission import issue_orders
from jaxenv.games.microrts.rules.completion import complete
from jaxenv.games.microrts.rules.orders import InnerAction
from jaxenv.games.microrts.state import MicroRTSParams, MicroRTSState, StaleView, words
from jaxenv.games.microrts.state.geometry import players_before
from jaxenv.kit import (
    materialize,
    params_or_default,
    require_choice,
    require_int,
    require_number,
    set_options,
    trees,
)
from jaxenv.specs import PyTree


@dataclass(frozen=True, kw_only=True)
class MicroRTS(Environment[MicroRTSState, MicroRTSParams]):
    """microRTS: two players gather, build and fight on a grid, with one order per idle unit and tick."""

    map: MapSource | Sequence[MapSource] | MapSet = "basesWorkers16x16"
    max_steps: int = 2000
    observation: Observation = "planes"
    fog: Fog = "off"
    contested: Contested = "first_player"
    unit_table: int = 1
    reward_weight: Sequence[float] = (10.0, 1.0, 1.0, 0.2, 1.0, 4.0)
    impl: Impl = "jax"

    version: ClassVar[int] = 1
    lazy_start: ClassVar[bool] = True
    view_options: ClassVar[tuple[str, ...]] = ("observation",)
    speed_options: ClassVar[tuple[str, ...]] = ("impl",)
    params_options: ClassVar[tuple[str, ...]] = ("max_steps", "reward_weight", "contested")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("unit_table", self.unit_table, UNIT_TABLES)
        if self.impl == "warp" and importlib.util.find_spec("warp") is None:
            raise ValueError(
                'impl="warp" needs NVIDIA Warp: pip install "jaxenv[warp]", or choose impl="jax"'
            )
        weights = np.asarray(self.reward_weight)
        if weights.shape != (len(REWARD_NAMES),):
            raise ValueError(
                f"reward_weight needs a finite number for each of {REWARD_NAMES}, not {self.reward_weight}"
            )
        limits = MicroRTSParams.limits["reward_weight"]
        checked = tuple(require_number("reward_weight", weight, *limits) for weight in weights.tolist())
        set_options(self, reward_weight=checked, map=MapSet.of(self.map))

    @property
    def map_set(self) -> MapSet:
        assert isinstance(self.map, MapSet)
        return self.map

    @property
    def table(self) -> UnitTable:
        return UNIT_TABLES[self.unit_table]

    @property
    def num_players(self) -> int:
        return 2

    @property
    def num_planes(self) -> int:
        return observation.NUM_PLANES if self.fog == "off" else observation.NUM_FOG_PLANES

    @property
    def observation_spec(self) -> PyTree:
        if self.observation == "rich":
            return observation.rich_spec(self.map_set.shape, self.num_planes)
        if self.observation == "compact":
            return specs.Box(0, 2**self.num_planes - 1, self.map_set.shape, np.uint32, packed=True)
        return specs.Box(0, 1, (*self.map_set.shape, self.num_planes), np.uint8)

    @property
    def action_spec(self) -> specs.MultiDiscrete:
        return specs.MultiDiscrete(ACTION_SIZES, self.map_set.shape, reads=READS)

    @property
    def action_mask_spec(self) -> PyTree:
        if self.observation == "compact":
            return specs.Box(0, 2**29 - 1, (*self.map_set.shape, 2), np.uint32)
        return super().action_mask_spec

    @property
    def global_observation_spec(self) -> PyTree:
        return jax.tree.map(
            lambda s: specs.Box(s.low, s.high, s.shape, s.dtype, shared=True, packed=s.packed),
            self.observation_spec,
        )

    @property
    def level_catalog(self) -> MapCatalog:
        return MapCatalog(self)

    def make_params(self) -> MicroRTSParams:
        weights: Any = np.array(self.reward_weight, np.float32)
        cancel: Any = np.bool_(self.contested == "cancel_both")
        return MicroRTSParams(weights, cancel, levels=self.map_set.source())

    def start(self, key: jax.Array, level: Level, params: Any = None) -> MicroRTSState:
        height, width = self.map_set.shape
        level = jax.tree.map(jnp.asarray, level).padded(width, height)
        full_health = words.HP.replace(level.units, lookup(self.table.hp, level.unit_type))
        units = jnp.where((level.unit_type >= 0) & (level.hp == 0), full_health, level.units)
        state = MicroRTSState(
            units=units,
            orders=jnp.zeros_like(units),
            age=level.age,
            next_age=level.age.max() + 1,
            stock=level.stock,
            size=level.size,
            unit_table=self.unit_table,
            cancel_contested=jnp.asarray(params_or_default(self, params).cancel_contested),
            steps=jnp.int32(0),
            scripted=jnp.zeros(2, bool),
        )
        state = self._with_sight(state)
        if self.fog == "stale":
            state = state.replace(stale_view=StaleView(units, fog.view_tags(state, state.orders)))
        return state

    def transition(
        self, key: jax.Array, state: MicroRTSState, action: jax.Array | InnerAction, params: Any = None
    ) -> tuple[MicroRTSState, Feedback]:
        orders, earned, invalid = issue_orders(self.table, state, action)
        tags = fog.view_tags(state, orders) if self.fog == "stale" else None
        state, alive, with_removed, tags = complete(self.table, key, state.replace(orders=orders), tags)
        state = self._with_sight(
            state.replace(stale_view=None if tags is None else StaleView(with_removed, tags))
        )

        raw_rewards = rewards.with_result(earned, alive).astype(jnp.float32)
        # Added one by one, in an order that the batch size cannot change.
        reward = reduce(jnp.add, (raw_rewards * params_or_default(self, params).reward_weight).T)
        outcome = alive.astype(jnp.int32) - alive[::-1]
        info = {"raw_rewards": raw_rewards, "outcome": outcome, "invalid_action": invalid}
        return state, Feedback(reward, terminated=~alive.all(), info=info, summed=("raw_rewards",))

    def observe(self, state: MicroRTSState, params: Any = None) -> PyTree:
        return self._in_chosen_form(state, observation.pack_view(self.table, state), state.seen)

    def global_observation(self, state: MicroRTSState, params: Any = None) -> PyTree:
        """Player 0's observation as it would be without fog."""
        packed = observation.pack_everything(state) | observation.BOTH_FOG_BITS * (self.fog != "off")
        return jax.tree.map(lambda leaf: leaf[0], self._in_chosen_form(state, packed, None))

    def action_mask(self, state: MicroRTSState, params: Any = None) -> jax.Array:
        return masks.action_masks(
            self.table, trees.index(state, None), compact=self.observation == "compact"
        )[:, 0]

    def action_mask_batch(self, states: MicroRTSState, params: Any) -> jax.Array:
        return masks.action_masks(self.table, states, compact=self.observation == "compact")

    def observe_batch(self, states: MicroRTSState, params: Any) -> PyTree:
        return self.observe(states)

    def expand_observation(self, obs: PyTree) -> PyTree:
        return observation.expand_observation(obs, self.num_planes) if self.observation == "compact" else obs

    def expand_mask(self, action_mask: jax.Array) -> jax.Array:
        return masks.expand_mask(action_mask) if self.observation == "compact" else action_mask

    def sample_actions(self, keys: jax.Array, action_mask: jax.Array) -> jax.Array:
        """Random legal actions, `[player, env, ...]`. It draws only for the cells that have an idle unit."""
        return sample_actions(keys, action_mask)

    def needs_action(self, state: MicroRTSState) -> jax.Array:
        return (state.idle & (state.owner == players_before(state.units))).any(axis=(1, 2))

    def has_choice(self, state: MicroRTSState) -> jax.Array:
        """An idle building counts only while its owner can pay for something that it makes."""
        stock = jnp.where(state.owner == 1, state.stock[1], state.stock[0])
        able = state.idle & (stock >= lookup(self.table.least_stock_to_act, state.unit_type))
        return (able & (state.owner == players_before(state.units))).any(axis=(1, 2))

    @property
    def mirror(self) -> Mirror:
        return HALF_TURN

    def essential_action(self, state: MicroRTSState, action: Any) -> Any:
        if isinstance(action, InnerAction):
            grid = self.essential_action(state, action.action) * ~action.seats[:, None, None, None]
            return action.replace(action=grid)
        return action * (state.idle & (state.owner == players_before(state.units)))[..., None]

    def portable_options(self) -> dict[str, Any]:
        height, width = self.map_set.shape
        return {**super().portable_options(), "map": f"empty{width}x{height}"}

    @property
    def bots(self) -> dict[str, Policy]:
        return {**bots_for(self.map_set.shape, self.impl), "uniform": RandomPolicy(self)}

    @property
    def inner_action_spec(self) -> specs.Box:
        return specs.Box(0, 2**31 - 1, self.map_set.shape, np.uint32)

    def join_actions(self, mixed: MixedAction) -> InnerAction:
        """The action in which some seats play lists of orders, and the others a grid."""
        assert mixed.seats is not None
        return InnerAction(mixed.inner_action, mixed.seats, mixed.action)

    def split_action(self, action: jax.Array | InnerAction, *env_axes: int) -> MixedAction:
        """The inverse of `join_actions`, for either form of action."""
        if not isinstance(action, InnerAction):
            return MixedAction(action, None, None)
        action.check_shapes(self.map_set.shape, env_axes)
        return MixedAction(action.action, action.orders, action.seats)

    def sanitize_action(self, state: MicroRTSState, action: Any) -> tuple[Any, jax.Array]:
        """`transition` checks each order as it reads it, so that a bad one is only that unit's no-op."""
        return action, jnp.zeros(2, bool)

    def render(self, state: MicroRTSState, *, player: int | None = None, params: Any = None) -> np.ndarray:
        """The whole board, or under fog only what `player` sees."""
        return render(state, None if player is None else require_int("player", player, 0, 1))

    def _with_sight(self, state: MicroRTSState) -> MicroRTSState:
        return (
            state
            if self.fog == "off"
            else state.replace(seen=fog.seen_cells(self.table, state.units, state.size))
        )

    def _in_chosen_form(self, state: MicroRTSState, packed: jax.Array, seen: jax.Array | None) -> PyTree:
        if self.observation == "rich":
            return observation.rich(state, packed, self.num_planes, seen)
        if self.observation == "compact":
            return packed
        return observation.expand_observation(materialize(packed), self.num_planes)
