"""MicroRTSGridModeVecEnv and MicroRTSBotVecEnv, with the original's arguments, dtypes and row order."""

import importlib
import importlib.util
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from jaxenv.compat.microrts.games import Games, Packed
from jaxenv.compat.microrts.unit_json import unit_json
from jaxenv.compat.window import Window
from jaxenv.games.microrts.config.units import ACTION_SIZES, READ_BY, REWARD_NAMES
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

StepResult = tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]


def _spaces() -> Any:
    """Scripts test `isinstance` against gym's classes, so those come first."""
    return importlib.import_module("gym.spaces" if importlib.util.find_spec("gym") else "gymnasium.spaces")


class _VecEnv:
    """What the two classes share. Each row is one player of one game."""

    def __init__(
        self,
        seats: Sequence[tuple[Any, Any]],
        rows: Sequence[tuple[int, int]],
        map_paths: Sequence[Any],
        cycle_maps: Sequence[Any],
        partial_obs: bool,
        max_steps: int,
        reward_weight: Any,
        seed: int | None,
    ) -> None:
        self.num_envs = require_int("The number of rows", len(rows), 1)
        if (
            isinstance(map_paths, str)
            or isinstance(cycle_maps, str)
            or len(map_paths) not in (1, self.num_envs)
        ):
            raise ValueError(f"map_paths must be a list of 1 or {self.num_envs} paths, and cycle_maps a list")
        if np.shape(reward_weight) != (len(REWARD_NAMES),):
            raise ValueError(f"reward_weight needs {len(REWARD_NAMES)} numbers, not {reward_weight!r}")
        self.map_paths, self.cycle_maps = (
            list(map_paths) * (self.num_envs // len(map_paths)),
            list(cycle_maps),
        )
        self.partial_obs, self.max_steps, self.reward_weight = (
            partial_obs,
            max_steps,
            np.asarray(reward_weight),
        )
        self._players, self._slots = np.array(rows).T
        first_maps = [path for path, player in zip(self.map_paths, self._players, strict=True) if player == 0]
        self._games = Games(
            seats, first_maps, cycle_maps, seed, max_steps=max_steps, fog="stale" if partial_obs else "off"
        )
        self._window = Window("microRTS")
        self.height, self.width = self._games.env.map_set.shape
        self.utt = unit_json(self._games.env.table)
        self.rfs = [f"{name}RewardFunction" for name in _REWARD_FUNCTIONS]
        self.metadata = {"render.modes": ["human", "rgb_array"], "video.frames_per_second": 150}

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Reseed the random bots. The game itself has no chance."""
        self._games.reseed(seed)
        return [seed] * self.num_envs

    def reset(self) -> np.ndarray:
        return self._observation(self._games.reset())

    def step_async(self, actions: Any) -> None:
        self._action = np.zeros(
            (2, self._games.batch.num_envs, self.height, self.width, len(ACTION_SIZES)), np.int8
        )

    def step_wait(self) -> StepResult:
        if "_action" not in vars(self):
            raise RuntimeError("Call step_async before step_wait")
        packed = self._games.step(vars(self).pop("_action"))
        raw_rewards = self._rows(packed.raw_rewards).astype(np.float64)
        infos = [{"raw_rewards": row} for row in raw_rewards]
        return self._observation(packed), raw_rewards @ self.reward_weight, self._rows(packed.done), infos

    def step(self, ac: Any) -> StepResult:
        self.step_async(ac)
        return self.step_wait()

    def render(self, mode: str = "human") -> np.ndarray | None:
        """The first game, in a window or as a 640x640 frame."""
        require_choice("render mode", mode, ("human", "rgb_array"))
        if mode == "human" and not self._window.available:
            return None
        image = ImageOps.pad(Image.fromarray(self._games.render()), _FRAME_SIZE)
        if mode == "rgb_array":
            return np.array(image)
        self._window.show(image)
        return None

    def close(self) -> None:
        self._window.close()

    def getattr_depth_check(self, name: str, already_found: bool) -> str | None:
        """For Stable-Baselines3, which asks whether a wrapper's attribute hides one of ours."""
        return (
            f"{type(self).__module__}.{type(self).__name__}"
            if already_found and hasattr(self, name)
            else None
        )

    def _rows(self, leaf: np.ndarray) -> np.ndarray:
        return leaf[self._players, self._slots]

    def _observation(self, packed: Packed) -> np.ndarray:
        return np.ones((self.num_envs, 2))


class MicroRTSGridModeVecEnv(_VecEnv):
    """Self-play rows in pairs, then one row for each game against a bot."""

    def __init__(
        self,
        num_selfplay_envs: int,
        num_bot_envs: int,
        partial_obs: bool = False,
        max_steps: int = 2000,
        render_theme: int = 2,
        frame_skip: int = 0,
        ai2s: Sequence[Any] = (),
        map_paths: Sequence[Any] = _DEFAULT_MAPS,
        reward_weight: Any = _DEFAULT_WEIGHTS,
        cycle_maps: Sequence[Any] = (),
        autobuild: bool = True,
        jvm_args: Sequence[str] = (),
        seed: int | None = None,
    ) -> None:
        self_play, odd = divmod(require_int("num_selfplay_envs", num_selfplay_envs, 0), 2)
        if odd:
            raise ValueError(
                f"num_selfplay_envs counts rows, two a game, so it cannot be {num_selfplay_envs}"
            )
        if len(ai2s) != num_bot_envs or None in ai2s:
            raise ValueError(f"ai2s needs one bot for each of {num_bot_envs} bot games, not {ai2s!r}")
        if frame_skip:
            warnings.warn("frame_skip has no effect, as in the original; see jaxenv.FrameSkip", stacklevel=2)
        seats = [(None, None)] * self_play + [(None, bot) for bot in ai2s]
        rows = [
            (player, game) for game, pair in enumerate(seats) for player in range(2) if pair[player] is None
        ]
        super().__init__(seats, rows, map_paths, cycle_maps, partial_obs, max_steps, reward_weight, seed)
        self.num_selfplay_envs, self.num_bot_envs, self.ai2s = num_selfplay_envs, num_bot_envs, ai2s
        self.render_theme, self.frame_skip = render_theme, frame_skip

        spaces = _spaces()
        self.num_planes, self.action_space_dims = (
            [*GROUP_SIZES, *[1, 1] * bool(partial_obs)],
            list(ACTION_SIZES),
        )
        self.observation_space = spaces.Box(0, 1, (self.height, self.width, sum(self.num_planes)), np.int32)
        self.action_space = spaces.MultiDiscrete(np.tile(ACTION_SIZES, self.height * self.width))
        self.action_plane_space = spaces.MultiDiscrete(ACTION_SIZES)

    @property
    def source_unit_mask(self) -> np.ndarray:
        """`int32[row, cell]`: the units that await an order."""
        return (self._rows(self._games.packed.mask[..., 0]) != 0).reshape(self.num_envs, -1).astype(np.int32)

    def get_action_mask(self) -> np.ndarray:
        row, y, x = self._idle_units()
        mask = np.zeros((self.num_envs, self.height * self.width, sum(ACTION_SIZES)), np.int32)
        words: Any = self._games.packed.mask[self._players[row], self._slots[row], y, x]
        mask[row, y * self.width + x] = expand_mask(words)
        return mask

    def step_async(self, actions: Any) -> None:
        """Takes any array of `rows * cells * 7` numbers. A value that is read and out of range raises."""
        shape = (self.num_envs, self.height, self.width, len(ACTION_SIZES))
        actions = np.asarray(actions)
        if actions.size != np.prod(shape) or actions.dtype.kind not in "iuf":
            raise ValueError(
                f"actions must hold {np.prod(shape)} numbers, as {shape}, not {actions.dtype}{actions.shape}"
            )
        row, y, x = self._idle_units()
        chosen = actions.reshape(shape)[row, y, x]
        chosen = np.where(np.insert(chosen[:, :1] == READ_BY, 0, True, axis=1), chosen, 0)
        bad = ~((chosen >= 0) & (chosen < ACTION_SIZES) & (chosen == np.floor(chosen)))
        for unit, component in np.argwhere(bad):
            raise ValueError(
                f"Row {row[unit]}, the unit at ({x[unit]}, {y[unit]}): component {component} is "
                f"{chosen[unit, component]}, not a whole number from 0 to {ACTION_SIZES[component] - 1}"
            )
        super().step_async(actions)
        self._action[self._players[row], self._slots[row], y, x] = chosen

    def _idle_units(self) -> tuple[np.ndarray, ...]:
        idle = self._rows(self._games.packed.mask[..., 0]) != 0
        return np.unravel_index(np.flatnonzero(idle), idle.shape)

    def _observation(self, packed: Packed) -> np.ndarray:
        words = self._rows(packed.obs).astype("<u4", copy=False)
        bits = np.unpackbits(words.view(np.uint8), bitorder="little").reshape(*words.shape, -1)
        return bits[..., : sum(self.num_planes)].astype(np.int32)


class MicroRTSBotVecEnv(_VecEnv):
    """Bot against bot. Actions are ignored, observations are ones, and rewards are player 0's."""

    def __init__(
        self,
        ai1s: Sequence[Any] = (),
        ai2s: Sequence[Any] = (),
        partial_obs: bool = False,
        max_steps: int = 2000,
        render_theme: int = 2,
        map_paths: Sequence[Any] = _DEFAULT_MAPS,
        reward_weight: Any = _DEFAULT_WEIGHTS,
        autobuild: bool = True,
        jvm_args: Sequence[str] = (),
        seed: int | None = None,
    ) -> None:
        if len(ai1s) != len(ai2s) or None in (*ai1s, *ai2s):
            raise ValueError(
                f"ai1s and ai2s need one bot each for every game, not {len(ai1s)} and {len(ai2s)}"
            )
        seats, rows = list(zip(ai1s, ai2s, strict=True)), [(0, game) for game in range(len(ai1s))]
        super().__init__(seats, rows, map_paths, (), partial_obs, max_steps, reward_weight, seed)
        self.ai1s, self.ai2s, self.render_theme = ai1s, ai2s, render_theme
        self.observation_space, self.action_space = _spaces().Discrete(2), _spaces().Discrete(2)
