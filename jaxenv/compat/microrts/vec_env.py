"""MicroRTSGridModeVecEnv and MicroRTSBotVecEnv, with the original's arguments, dtypes and row order."""

import importlib
import importlib.util
import warnings
from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageOps

from jaxenv.compat.microrts.games import Bot, Games, Lineup, Packed
from jaxenv.compat.microrts.unit_json import unit_json
from jaxenv.compat.window import Window
from jaxenv.games.microrts.config.units import ACTION_SIZES, READ_BY, REWARD_NAMES
from jaxenv.games.microrts.levels.map_sets import MapSource
from jaxenv.games.microrts.observation.masks import expand_mask
from jaxenv.games.microrts.observation.planes import GROUP_SIZES
from jaxenv.kit import require_choice, require_int

# The original's default is a file that it no longer ships.
_DEFAULT_MAPS = ("maps/16x16/basesWorkers16x16.xml",)
_DEFAULT_WEIGHTS = (0.0, 1.0, 0.0, 0.0, 0.0, 5.0)
_REWARD_FUNCTIONS = (
    "WinLoss",
    "ResourceGather",
    "ProduceWorker",
    "ProduceBuilding",
    "Attack",
    "ProduceCombatUnit",
)
_FRAME_SIZE = (640, 640)

StepResult: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, np.ndarray]]]
"""Observations, `float64[row]` rewards, `bool[row]` dones, and for each row a dict with "raw_rewards"."""


class _Seat(NamedTuple):
    """The player that one row stands for."""

    player: int
    slot: int


class _Units(NamedTuple):
    """Where some units are. Each field is `int[unit]`."""

    row: np.ndarray  # of the vector environment, not of the map
    y: np.ndarray
    x: np.ndarray


def _spaces() -> ModuleType:
    """Scripts test `isinstance` against gym's classes, so those come first."""
    return importlib.import_module("gym.spaces" if importlib.util.find_spec("gym") else "gymnasium.spaces")


class _VecEnv:
    """What the two classes share. Each row is one player of one slot."""

    def __init__(
        self,
        lineups: Sequence[Lineup],
        rows: Sequence[_Seat],
        map_paths: Sequence[MapSource],
        cycle_maps: Sequence[MapSource],
        partial_obs: bool,
        max_steps: int,
        reward_weight: ArrayLike,
        seed: int | None,
    ) -> None:
        self.num_envs = require_int("The number of rows", len(rows), 1)
        is_bare_path = isinstance(map_paths, str) or isinstance(cycle_maps, str)
        if is_bare_path or len(map_paths) not in (1, self.num_envs):
            raise ValueError(f"map_paths must be a list of 1 or {self.num_envs} paths, and cycle_maps a list")
        if np.shape(reward_weight) != (len(REWARD_NAMES),):
            raise ValueError(f"reward_weight needs {len(REWARD_NAMES)} numbers, not {reward_weight!r}")
        self.map_paths = list(map_paths) * (self.num_envs // len(map_paths))
        self.cycle_maps = list(cycle_maps)
        self.partial_obs = partial_obs
        self.max_steps = max_steps
        self.reward_weight = np.asarray(reward_weight)

        self._players = np.array([row.player for row in rows])
        self._slots = np.array([row.slot for row in rows])
        first_maps = [path for path, row in zip(self.map_paths, rows, strict=True) if row.player == 0]
        fog = "stale" if partial_obs else "off"
        self._games = Games(lineups, first_maps, cycle_maps, seed, max_steps=max_steps, fog=fog)
        self._action: np.ndarray | None = None  # from `step_async`, until `step_wait` plays it
        self._window = Window("microRTS")

        self.height, self.width = self._games.env.map_set.shape
        self.utt = unit_json(self._games.env.table)
        self.rfs = [f"{name}RewardFunction" for name in _REWARD_FUNCTIONS]
        self.metadata = {"render.modes": ["human", "rgb_array"], "video.frames_per_second": 150}

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Reseed the random bots, and give `seed` back for each row. The game itself has no chance."""
        self._games.reseed(seed)
        return [seed] * self.num_envs

    def reset(self) -> np.ndarray:
        """Restart every slot on the map that it is on, and give the observations, `[row, ...]`."""
        return self._observation(self._games.reset())

    def step_async(self, actions: ArrayLike) -> None:
        """Get ready for `step_wait`. Bots play every seat, so `actions` is ignored."""
        self._action = self._no_orders()

    def step_wait(self) -> StepResult:
        """Play one tick, and give `(obs, rewards, dones, infos)`. An episode that ends restarts at once."""
        action = self._action
        if action is None:
            raise RuntimeError("Call step_async before step_wait")
        self._action = None
        packed = self._games.step(action)
        raw_rewards = self._rows(packed.raw_rewards).astype(np.float64)
        infos = [{"raw_rewards": row} for row in raw_rewards]
        return self._observation(packed), raw_rewards @ self.reward_weight, self._rows(packed.done), infos

    def step(self, ac: ArrayLike) -> StepResult:
        """`step_async` with the actions `ac`, and then `step_wait`."""
        self.step_async(ac)
        return self.step_wait()

    def render(self, mode: str = "human") -> np.ndarray | None:
        """Show the first slot in a window, or with the `mode` "rgb_array" give it as `uint8[640, 640, 3]`."""
        require_choice("render mode", mode, ("human", "rgb_array"))
        if mode == "human" and not self._window.available:
            return None
        image = ImageOps.pad(Image.fromarray(self._games.render()), _FRAME_SIZE)
        if mode == "rgb_array":
            return np.array(image)
        self._window.show(image)
        return None

    def close(self) -> None:
        """Close the window, if there is one."""
        self._window.close()

    def getattr_depth_check(self, name: str, already_found: bool) -> str | None:
        """For Stable-Baselines3: this class's name, if a wrapper's attribute hides one of ours.

        Args:
            name: The attribute.
            already_found: Whether a wrapper has it.
        """
        is_hidden = already_found and hasattr(self, name)
        return f"{type(self).__module__}.{type(self).__name__}" if is_hidden else None

    def _no_orders(self) -> np.ndarray:
        """The action `int8[player, env, height, width, 7]` in which every unit waits."""
        return np.zeros((2, self._games.batch.num_envs, self.height, self.width, len(ACTION_SIZES)), np.int8)

    def _rows(self, leaf: np.ndarray) -> np.ndarray:
        """`[player, env, ...]` as `[row, ...]`."""
        return leaf[self._players, self._slots]

    def _observation(self, packed: Packed) -> np.ndarray:
        return np.ones((self.num_envs, 2))


class MicroRTSGridModeVecEnv(_VecEnv):
    """Self-play rows in pairs, then one row for each slot that has a bot.

    Observations are `int32[row, height, width, plane]`, and hold zeros and ones.

    Args:
        num_selfplay_envs: The number of self-play rows, two for each slot.
        num_bot_envs: The number of rows that play against a bot.
        partial_obs: Whether there is fog of war, which adds two planes.
        max_steps: The ticks after which an episode ends.
        render_theme: Unused.
        frame_skip: Unused, as in the original. It warns.
        ai2s: The bot of each such row, from `microrts_ai`.
        map_paths: One map for all rows, or one for each. A self-play pair takes its first row's.
        reward_weight: The weights of the rewards for winning, gathering, workers, buildings, attacks and
            combat units.
        cycle_maps: The maps that restarts take in turn. By default a slot stays on its map.
        autobuild: Unused.
        jvm_args: Unused.
        seed: The seed of the random bots.
    """

    def __init__(
        self,
        num_selfplay_envs: int,
        num_bot_envs: int,
        partial_obs: bool = False,
        max_steps: int = 2000,
        render_theme: int = 2,
        frame_skip: int = 0,
        ai2s: Sequence[Bot] = (),
        map_paths: Sequence[MapSource] = _DEFAULT_MAPS,
        reward_weight: ArrayLike = _DEFAULT_WEIGHTS,
        cycle_maps: Sequence[MapSource] = (),
        autobuild: bool = True,
        jvm_args: Sequence[str] = (),
        seed: int | None = None,
    ) -> None:
        self_play_rows = require_int("num_selfplay_envs", num_selfplay_envs, 0)
        if self_play_rows % 2:
            raise ValueError(
                f"num_selfplay_envs counts rows, two a game, so it cannot be {num_selfplay_envs}"
            )
        if len(ai2s) != num_bot_envs or None in ai2s:
            raise ValueError(f"ai2s needs one bot for each of {num_bot_envs} bot games, not {ai2s!r}")
        if frame_skip:
            warnings.warn("frame_skip has no effect, as in the original; see jaxenv.FrameSkip", stacklevel=2)
        lineups: list[Lineup] = [(None, None)] * (self_play_rows // 2)
        lineups += [(None, bot) for bot in ai2s]
        rows = [
            _Seat(player, slot)
            for slot, lineup in enumerate(lineups)
            for player, bot in enumerate(lineup)
            if bot is None
        ]
        super().__init__(lineups, rows, map_paths, cycle_maps, partial_obs, max_steps, reward_weight, seed)
        self.num_selfplay_envs = num_selfplay_envs
        self.num_bot_envs = num_bot_envs
        self.ai2s = ai2s
        self.render_theme = render_theme
        self.frame_skip = frame_skip

        spaces = _spaces()
        fog_planes = [1, 1] if partial_obs else []
        self.num_planes = [*GROUP_SIZES, *fog_planes]
        self.action_space_dims = list(ACTION_SIZES)
        self.observation_space = spaces.Box(0, 1, (self.height, self.width, sum(self.num_planes)), np.int32)
        self.action_space = spaces.MultiDiscrete(np.tile(ACTION_SIZES, self.height * self.width))
        self.action_plane_space = spaces.MultiDiscrete(ACTION_SIZES)

    @property
    def source_unit_mask(self) -> np.ndarray:
        """`int32[row, cell]`: the units that await an order."""
        return self._is_idle().reshape(self.num_envs, -1).astype(np.int32)

    def get_action_mask(self) -> np.ndarray:
        """`int32[row, cell, 78]`: the values that each cell's unit may choose, component after component."""
        row, y, x = self._idle_units()
        mask = np.zeros((self.num_envs, self.height * self.width, sum(ACTION_SIZES)), np.int32)
        words = self._games.packed.mask[self._players[row], self._slots[row], y, x]
        mask[row, y * self.width + x] = expand_mask(words)  # type: ignore[arg-type]  # it takes NumPy too
        return mask

    def step_async(self, actions: ArrayLike) -> None:
        """Keep `actions` for `step_wait`. They are `rows * cells * 7` numbers, in an array of any shape.

        A value that the game would read raises if it is out of range.
        """
        shape = (self.num_envs, self.height, self.width, len(ACTION_SIZES))
        actions = np.asarray(actions)
        holds_numbers = actions.dtype.kind in "iuf"  # int, unsigned int or float
        if actions.size != np.prod(shape) or not holds_numbers:
            raise ValueError(
                f"actions must hold {np.prod(shape)} numbers, as {shape}, not {actions.dtype}{actions.shape}"
            )
        units = self._idle_units()
        orders = _checked_orders(actions.reshape(shape)[units.row, units.y, units.x], units)
        self._action = self._no_orders()
        self._action[self._players[units.row], self._slots[units.row], units.y, units.x] = orders

    def _is_idle(self) -> np.ndarray:
        """`bool[row, height, width]`. The row's player has a unit there that awaits an order."""
        return self._rows(self._games.packed.mask[..., 0]) != 0

    def _idle_units(self) -> _Units:
        is_idle = self._is_idle()
        return _Units(*np.unravel_index(np.flatnonzero(is_idle), is_idle.shape))

    def _observation(self, packed: Packed) -> np.ndarray:
        # Plane `i` is bit `i` of a cell's word, so the bytes and their bits are both read lowest first.
        words = self._rows(packed.obs).astype("<u4", copy=False)
        bits = np.unpackbits(words.view(np.uint8), bitorder="little").reshape(*words.shape, -1)
        return bits[..., : sum(self.num_planes)].astype(np.int32)


class MicroRTSBotVecEnv(_VecEnv):
    """Bot against bot, with a row for each slot. Actions are ignored, and observations are ones.

    Args:
        ai1s: Each slot's bot for player 0, from `microrts_ai`. The rewards are this player's.
        ai2s: Each slot's bot for player 1.
        partial_obs: Whether there is fog of war.
        max_steps: The ticks after which an episode ends.
        render_theme: Unused.
        map_paths: One map for all slots, or one for each.
        reward_weight: The weights of the six rewards, as in `MicroRTSGridModeVecEnv`.
        autobuild: Unused.
        jvm_args: Unused.
        seed: The seed of the random bots.
    """

    def __init__(
        self,
        ai1s: Sequence[Bot] = (),
        ai2s: Sequence[Bot] = (),
        partial_obs: bool = False,
        max_steps: int = 2000,
        render_theme: int = 2,
        map_paths: Sequence[MapSource] = _DEFAULT_MAPS,
        reward_weight: ArrayLike = _DEFAULT_WEIGHTS,
        autobuild: bool = True,
        jvm_args: Sequence[str] = (),
        seed: int | None = None,
    ) -> None:
        if len(ai1s) != len(ai2s) or None in (*ai1s, *ai2s):
            raise ValueError(
                f"ai1s and ai2s need one bot each for every game, not {len(ai1s)} and {len(ai2s)}"
            )
        lineups = list(zip(ai1s, ai2s, strict=True))
        rows = [_Seat(0, slot) for slot in range(len(lineups))]
        super().__init__(lineups, rows, map_paths, (), partial_obs, max_steps, reward_weight, seed)
        self.ai1s = ai1s
        self.ai2s = ai2s
        self.render_theme = render_theme
        self.observation_space = _spaces().Discrete(2)
        self.action_space = _spaces().Discrete(2)


def _checked_orders(orders: np.ndarray, units: _Units) -> np.ndarray:
    """The units' `[unit, 7]` orders, with 0 in each component that the order's type does not read."""
    is_read = np.ones(orders.shape, bool)
    is_read[:, 1:] = orders[:, :1] == READ_BY  # the first component is the type
    orders = np.where(is_read, orders, 0)
    in_range = (orders >= 0) & (orders < ACTION_SIZES)
    is_whole = orders == np.floor(orders)
    is_valid = in_range & is_whole
    if not is_valid.all():
        unit, component = np.argwhere(~is_valid)[0]
        raise ValueError(
            f"Row {units.row[unit]}, the unit at ({units.x[unit]}, {units.y[unit]}): component {component} "
            f"is {orders[unit, component]}, not a whole number from 0 to {ACTION_SIZES[component] - 1}"
        )
    return orders
