"""What MicroRTS-Py's vector environments share, and what Stable-Baselines3's wrappers ask of them."""

import importlib
import importlib.util
import os
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageOps

from jaxenv.compat.microrts.games import Games, Lineup, Packed
from jaxenv.compat.microrts.unit_json import unit_json
from jaxenv.compat.window import Window
from jaxenv.games.microrts.config.units import ACTION_SIZES, REWARD_NAMES
from jaxenv.games.microrts.levels.map_sets import MapSource
from jaxenv.kit import require_choice, require_int

_REWARD_FUNCTIONS = (
    "WinLoss",
    "ResourceGather",
    "ProduceWorker",
    "ProduceBuilding",
    "Attack",
    "ProduceCombatUnit",
)
_FRAME_SIZE = (640, 640)
_FRAMES_PER_SECOND = 150

StepResult: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, np.ndarray]]]
"""Observations, `float64[row]` rewards, `bool[row]` dones, and for each row a dict with "raw_rewards"."""


class Seat(NamedTuple):
    """The player that one row stands for."""

    player: int
    slot: int


def gym_spaces() -> ModuleType:
    """Scripts test `isinstance` against gym's classes, so those come first."""
    return importlib.import_module("gym.spaces" if importlib.util.find_spec("gym") else "gymnasium.spaces")


class BaseVecEnv:
    """A batch of games. Each row is one player of one slot."""

    def __init__(
        self,
        lineups: Sequence[Lineup],
        rows: Sequence[Seat],
        map_paths: Sequence[MapSource],
        cycle_maps: Sequence[MapSource],
        partial_obs: bool,
        max_steps: int,
        reward_weight: ArrayLike,
        seed: int | None,
        microrts_path: str | os.PathLike[str] | None,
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
        self._games = Games(
            lineups, first_maps, cycle_maps, seed, microrts_path, max_steps=max_steps, fog=fog
        )
        self._action: np.ndarray | None = None  # from `step_async`, until `step_wait` plays it
        self._window = Window("microRTS")

        self.height, self.width = self._games.env.map_set.shape
        self.utt = unit_json(self._games.env.table)
        self.rfs = [f"{name}RewardFunction" for name in _REWARD_FUNCTIONS]
        self.render_mode = "rgb_array"
        modes = ["human", "rgb_array"]
        self.metadata = {
            "render.modes": modes,  # under gym's old names, and under Gymnasium's
            "video.frames_per_second": _FRAMES_PER_SECOND,
            "render_modes": modes,
            "render_fps": _FRAMES_PER_SECOND,
        }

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

    def render(self, mode: str | None = None) -> np.ndarray | None:
        """The first slot: in a window if `mode` is "human", and as `uint8[640, 640, 3]` if it is "rgb_array".

        Without a mode it does both, because scripts expect a window and Stable-Baselines3 2 a picture.
        """
        require_choice("render mode", mode, (None, "human", "rgb_array"))
        shows = mode != "rgb_array" and self._window.available
        if mode == "human" and not shows:
            return None
        image = ImageOps.pad(Image.fromarray(self._games.render()), _FRAME_SIZE)
        if shows:
            self._window.show(image)
        return None if mode == "human" else np.array(image)

    def close(self) -> None:
        """Close the window, if there is one."""
        self._window.close()

    @property
    def unwrapped(self) -> Self:
        """For Stable-Baselines3: this environment."""
        return self

    def get_attr(self, attr_name: str, indices: int | Sequence[int] | None = None) -> list[Any]:
        """For Stable-Baselines3: an attribute, once for each of the rows in `indices`, or for every row."""
        return [getattr(self, attr_name)] * (self.num_envs if indices is None else np.size(indices))

    def has_attr(self, attr_name: str) -> bool:
        """For Stable-Baselines3."""
        return hasattr(self, attr_name)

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
