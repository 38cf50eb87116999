"""MicroRTS-Py's vector environments, with its arguments, dtypes and row order."""

import os
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxenv.compat.microrts.envs.base import BaseVecEnv, Seat, gym_spaces
from jaxenv.compat.microrts.games import Bot, Lineup, Packed
from jaxenv.games.microrts.config.units import ACTION_SIZES, READ_BY
from jaxenv.games.microrts.levels.map_sets import MapSource
from jaxenv.games.microrts.observation.masks import expand_mask
from jaxenv.games.microrts.observation.planes import GROUP_SIZES
from jaxenv.kit import require_int

# The original's default is a file that it no longer ships.
_DEFAULT_MAPS = ("maps/16x16/basesWorkers16x16.xml",)
_DEFAULT_WEIGHTS = (0.0, 1.0, 0.0, 0.0, 0.0, 5.0)


class _Units(NamedTuple):
    """Where some units are. Each field is `int[unit]`."""

    row: np.ndarray  # of the vector environment, not of the map
    y: np.ndarray
    x: np.ndarray


class MicroRTSGridModeVecEnv(BaseVecEnv):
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
        microrts_path: The folder of MicroRTS that holds `maps`. By default that in JAXENV_MICRORTS_PATH.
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
        microrts_path: str | os.PathLike[str] | None = None,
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
            Seat(player, slot)
            for slot, lineup in enumerate(lineups)
            for player, bot in enumerate(lineup)
            if bot is None
        ]
        super().__init__(
            lineups, rows, map_paths, cycle_maps, partial_obs, max_steps, reward_weight, seed, microrts_path
        )
        self.num_selfplay_envs = num_selfplay_envs
        self.num_bot_envs = num_bot_envs
        self.ai2s = ai2s
        self.render_theme = render_theme
        self.frame_skip = frame_skip

        spaces = gym_spaces()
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


class MicroRTSGridModeSharedMemVecEnv(MicroRTSGridModeVecEnv):
    """`MicroRTSGridModeVecEnv` with the latest observations as `obs`, and their masks as `action_mask`.

    The original writes each step over the last one's arrays. Here an array that you keep stays as it was.
    """

    @property
    def obs(self) -> np.ndarray:
        """What the last `reset` or `step` returned."""
        return self._observation(self._games.packed)

    @property
    def action_mask(self) -> np.ndarray:
        """As from `get_action_mask`."""
        return self.get_action_mask()


class MicroRTSBotVecEnv(BaseVecEnv):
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
        microrts_path: The folder of MicroRTS that holds `maps`. By default that in JAXENV_MICRORTS_PATH.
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
        microrts_path: str | os.PathLike[str] | None = None,
    ) -> None:
        if len(ai1s) != len(ai2s) or None in (*ai1s, *ai2s):
            raise ValueError(
                f"ai1s and ai2s need one bot each for every game, not {len(ai1s)} and {len(ai2s)}"
            )
        lineups = list(zip(ai1s, ai2s, strict=True))
        rows = [Seat(0, slot) for slot in range(len(lineups))]
        super().__init__(
            lineups, rows, map_paths, (), partial_obs, max_steps, reward_weight, seed, microrts_path
        )
        self.ai1s = ai1s
        self.ai2s = ai2s
        self.render_theme = render_theme
        self.observation_space = gym_spaces().Discrete(2)
        self.action_space = gym_spaces().Discrete(2)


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
