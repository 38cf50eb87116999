"""microRTS as an Environment."""

import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, ClassVar

import chex
import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import Environment, Feedback, Mirror, MixedAction, Policy, RandomPolicy, specs
from jaxenv.games.microrts.bots.competition.base import reason_to_refuse
from jaxenv.games.microrts.bots.labels import GridLabels
from jaxenv.games.microrts.bots.roster import COMPETITION_BOTS, bots_for
from jaxenv.games.microrts.bots.scene import Bot
from jaxenv.games.microrts.commentary import describe_orders
from jaxenv.games.microrts.config.options import Contested, Fog, Impl, Observation
from jaxenv.games.microrts.config.units import (
    ACTION_SIZES,
    READS,
    REWARD_NAMES,
    UNIT_TABLES,
    UnitTable,
    lookup,
)
from jaxenv.games.microrts.levels.catalog import MapCatalog
from jaxenv.games.microrts.levels.level import Level
from jaxenv.games.microrts.levels.map_sets import MapSet, MapSource
from jaxenv.games.microrts.observation import masks, planes, rich
from jaxenv.games.microrts.observation.mirror import HALF_TURN
from jaxenv.games.microrts.observation.sampling import sample_actions
from jaxenv.games.microrts.render import LEGEND, render
from jaxenv.games.microrts.rules import fog, rewards
from jaxenv.games.microrts.rules.admission import issue_orders
from jaxenv.games.microrts.rules.completion import complete
from jaxenv.games.microrts.rules.orders import InnerAction
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.game_state import MicroRTSState, StaleView
from jaxenv.games.microrts.state.geometry import players_before
from jaxenv.games.microrts.state.params import MicroRTSParams
from jaxenv.kit import (
    checked_pixels,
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
    """A map's name, an XML file's path, a Level or RandomMaps. A list of names, paths and levels is a
    pool."""

    max_steps: int = 2000
    """The ticks after which a game is truncated."""

    observation: Observation = "planes"
    """The original's one-hot "planes"; or "rich", a dict that adds what the original hides. "compact" and
    "compact_rich" are the same as bits, with a packed mask."""

    fog: Fog = "off"
    """The fog of war: "off", "stale" for the original's view, which lags a tick, or "sound" for what is in
    sight now."""

    contested: Contested = "first_player"
    """What happens when both players order one cell on the same tick: it goes to the "first_player", or
    with "cancel_both" both units wait. A game with a scripted seat always uses the second rule."""

    unit_table: int = 1
    """Which of the engine's tables sets costs, health and times: 1 is the original, 2 is fine-tuned, and 3
    has random damage."""

    reward_weight: Sequence[float] = (10.0, 1.0, 1.0, 0.2, 1.0, 4.0)
    """The weight of each raw reward, in the order of `REWARD_NAMES`."""

    impl: Impl = "jax"
    """With "warp" the bots find their paths in NVIDIA Warp kernels, with the same results."""

    version: ClassVar[int] = 1
    lazy_start: ClassVar[bool] = True
    view_options: ClassVar[tuple[str, ...]] = ("observation",)
    speed_options: ClassVar[tuple[str, ...]] = ("impl",)
    params_options: ClassVar[tuple[str, ...]] = ("max_steps", "reward_weight", "contested")
    # The words that stand for built-in levels, and so are never taken for a file's name.
    level_keywords: ClassVar[str] = r"(basesWorkers|random|empty)\d+x\d+(:.*)?"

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
        """The `map` option, resolved to levels or a generator."""
        assert isinstance(self.map, MapSet)
        return self.map

    @property
    def table(self) -> UnitTable:
        """The numbers that `unit_table` chooses."""
        return UNIT_TABLES[self.unit_table]

    @property
    def num_players(self) -> int:
        return 2

    @property
    def num_planes(self) -> int:
        """The one-hot planes of an observation: 29, or 31 under fog."""
        return planes.NUM_PLANES if self.fog == "off" else planes.NUM_FOG_PLANES

    @property
    def observation_spec(self) -> PyTree:
        if self.observation == "rich":
            return rich.rich_spec(self.map_set.shape, self.num_planes)
        if self.observation == "compact_rich":
            return rich.compact_rich_spec(self.map_set.shape, self.num_planes)
        if self.observation == "compact":
            return specs.Box(0, 2**self.num_planes - 1, self.map_set.shape, np.uint32, packed=True)
        return specs.Box(0, 1, (*self.map_set.shape, self.num_planes), np.uint8)

    @property
    def action_spec(self) -> specs.MultiDiscrete:
        return specs.MultiDiscrete(ACTION_SIZES, self.map_set.shape, reads=READS)

    @property
    def action_mask_spec(self) -> PyTree:
        if self._is_compact:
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
        """How evaluation lists and compares this game's maps."""
        return MapCatalog(self)

    def make_params(self) -> MicroRTSParams:
        weights: Any = np.array(self.reward_weight, np.float32)
        cancel: Any = np.bool_(self.contested == "cancel_both")
        return MicroRTSParams(weights, cancel, levels=self.map_set.source())

    @jax.named_scope("start")
    def start(self, key: jax.Array, level: Level, params: MicroRTSParams | None = None) -> MicroRTSState:
        """The level's position, padded to the board, with every unit idle."""
        height, width = self.map_set.shape
        level = jax.tree.map(jnp.asarray, level).padded(width, height)
        chex.assert_shape([level.units, level.age], (height, width))
        chex.assert_shape([level.stock, level.size], (2,))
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
        self,
        key: jax.Array,
        state: MicroRTSState,
        action: jax.Array | InnerAction,
        params: MicroRTSParams | None = None,
    ) -> tuple[MicroRTSState, Feedback]:
        """One tick: idle units get their orders, and then every running action advances.

        `action` is `int[2, H, W, 7]`, or an InnerAction. In `info`, `raw_rewards` is `float32[2, 6]`, and
        `outcome` is 1 for the winner, -1 for the loser and otherwise 0.
        """
        issued = issue_orders(self.table, state, action)
        tags = fog.view_tags(state, issued.orders) if self.fog == "stale" else None
        completed = complete(self.table, key, state.replace(orders=issued.orders), tags)
        stale_view = None if completed.tags is None else StaleView(completed.with_removed, completed.tags)
        state = self._with_sight(completed.state.replace(stale_view=stale_view))

        alive = completed.alive
        raw_rewards = rewards.with_result(issued.earned, alive).astype(jnp.float32)
        # Added one by one, in an order that the batch size cannot change.
        reward = reduce(jnp.add, (raw_rewards * params_or_default(self, params).reward_weight).T)
        outcome = alive.astype(jnp.int32) - alive[::-1]
        info = {"raw_rewards": raw_rewards, "outcome": outcome, "invalid_action": issued.invalid}
        return state, Feedback(reward, terminated=~alive.all(), info=info, summed=("raw_rewards",))

    @jax.named_scope("observe")
    def observe(self, state: MicroRTSState, params: MicroRTSParams | None = None) -> PyTree:
        return self._in_chosen_form(state, planes.pack_view(self.table, state), state.seen)

    @jax.named_scope("global_observation")
    def global_observation(self, state: MicroRTSState, params: MicroRTSParams | None = None) -> PyTree:
        """Player 0's observation as it would be without fog."""
        fog_bits = np.uint32(0) if self.fog == "off" else planes.BOTH_FOG_BITS
        packed = planes.pack_everything(state) | fog_bits
        return jax.tree.map(lambda leaf: leaf[0], self._in_chosen_form(state, packed, None))

    def action_mask(self, state: MicroRTSState, params: MicroRTSParams | None = None) -> jax.Array:
        batch_of_one = trees.index(state, None)
        return masks.action_masks(self.table, batch_of_one, compact=self._is_compact)[:, 0]

    def action_mask_batch(self, states: MicroRTSState, params: MicroRTSParams) -> jax.Array:
        return masks.action_masks(self.table, states, compact=self._is_compact)

    def observe_batch(self, states: MicroRTSState, params: MicroRTSParams) -> PyTree:
        return self.observe(states)

    def expand_observation(self, obs: PyTree) -> PyTree:
        if self.observation == "compact_rich":
            return rich.as_network_input(obs, self.num_planes)
        return planes.expand_observation(obs, self.num_planes) if self.observation == "compact" else obs

    def expand_mask(self, action_mask: jax.Array) -> jax.Array:
        return masks.expand_mask(action_mask) if self._is_compact else action_mask

    def sample_actions(self, keys: jax.Array, action_mask: jax.Array) -> jax.Array:
        """Random legal actions, `[player, env, ...]`. It draws only for the cells that have an idle unit."""
        return sample_actions(keys, action_mask)

    def needs_action(self, state: MicroRTSState) -> jax.Array:
        """`bool[2]`: who has an idle unit."""
        return _idle_by_player(state).any(axis=(1, 2))

    def has_choice(self, state: MicroRTSState) -> jax.Array:
        """An idle building counts only while its owner can pay for something that it makes."""
        stock = jnp.where(state.owner == 1, state.stock[1], state.stock[0])
        able = state.idle & (stock >= lookup(self.table.least_stock_to_act, state.unit_type))
        return (able & (state.owner == players_before(state.units))).any(axis=(1, 2))

    @property
    def mirror(self) -> Mirror:
        return HALF_TURN

    def essential_action(
        self, state: MicroRTSState, action: jax.Array | InnerAction
    ) -> jax.Array | InnerAction:
        """`action` with zeros in the cells that the tick does not read. It plays alike, and compresses
        well."""
        is_read = _idle_by_player(state)[..., None]
        if not isinstance(action, InnerAction):
            return action * is_read
        if action.action is None:
            return action
        return action.replace(action=action.action * is_read * ~action.seats[:, None, None, None])

    def portable_options(self) -> dict[str, Any]:
        """The options, with an empty board of the same size in place of the maps."""
        height, width = self.map_set.shape
        return {**super().portable_options(), "map": f"empty{width}x{height}"}

    @property
    def render_fps(self) -> float:
        """How many steps make a second of video."""
        return 150  # as in MicroRTS-Py

    @property
    def bots(self) -> dict[str, Policy]:
        every = {**bots_for(self.map_set.shape, self.impl), "uniform": RandomPolicy(self)}
        return {name: bot for name, bot in every.items() if name not in self.refused_bots}

    @property
    def refused_bots(self) -> dict[str, str]:
        """The bots that cannot play with these options, each with the reason that `bot` raises."""
        reasons = {
            name: reason_to_refuse(name, self.fog != "off", self.unit_table) for name in COMPETITION_BOTS
        }
        return {name: reason for name, reason in reasons.items() if reason}

    @property
    def inner_action_spec(self) -> specs.Box:
        """One player's list of orders, `uint32[H, W]`, from `make_order`."""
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

    def as_labels(self, bot: Bot) -> Policy:
        """A bot that gives lists of orders, as one that gives the same choices in `action_spec`."""
        return GridLabels(bot)

    def sanitize_action(
        self, state: MicroRTSState, action: jax.Array | InnerAction
    ) -> tuple[jax.Array | InnerAction, jax.Array]:
        """`transition` checks each order as it reads it, so that a bad one is only that unit's no-op."""
        return action, jnp.zeros(2, bool)

    def render(
        self,
        state: MicroRTSState,
        *,
        player: int | None = None,
        size: int | None = None,
        params: MicroRTSParams | None = None,
    ) -> np.ndarray:
        """The whole board, or under fog only what `player` sees. `size` is its width in pixels."""
        player = None if player is None else require_int("player", player, 0, 1)
        return render(state, player, None if size is None else checked_pixels(size))

    @property
    def legend(self) -> dict[str, Any]:
        """The shape and the colour of each thing in a picture."""
        return LEGEND

    def reward_parts(
        self,
        before: MicroRTSState,
        action: Any,
        after: MicroRTSState,
        feedback: Feedback,
        params: MicroRTSParams,
    ) -> dict[str, jax.Array]:
        """A tick's weighted raw rewards by name, as `float32[2]`."""
        return dict(zip(REWARD_NAMES, (feedback.info["raw_rewards"] * params.reward_weight).T, strict=True))

    def refusals(self, feedback: Feedback) -> dict[str, jax.Array]:
        """There are none of a whole action, because `describe_actions` tells of each order."""
        return {}

    def describe_actions(
        self, before: MicroRTSState, action: Any, after: MicroRTSState
    ) -> list[list[tuple[str, bool]]]:
        """For each player, a tick's orders as text, each with whether it was refused."""
        return describe_orders(before, action, after)

    @property
    def _is_compact(self) -> bool:
        return self.observation in ("compact", "compact_rich")

    def _with_sight(self, state: MicroRTSState) -> MicroRTSState:
        if self.fog == "off":
            return state
        return state.replace(seen=fog.seen_cells(self.table, state.units, state.size))

    def _in_chosen_form(self, state: MicroRTSState, packed: jax.Array, seen: jax.Array | None) -> PyTree:
        """Compact observations, in the form that the option `observation` asks for."""
        if self.observation == "rich":
            return rich.as_rich(rich.compact_rich(state, packed, seen), self.num_planes)
        if self.observation == "compact_rich":
            return rich.compact_rich(state, packed, seen)
        if self.observation == "compact":
            return packed
        # Packed once for each cell, and not again for each of its planes.
        return planes.expand_observation(materialize(packed), self.num_planes)


def _idle_by_player(state: MicroRTSState) -> jax.Array:
    """`bool[2, H, W]`: where each player has a unit that awaits an order."""
    return state.idle & (state.owner == players_before(state.units))
