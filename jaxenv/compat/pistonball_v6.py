"""A drop-in for `pettingzoo.butterfly.pistonball_v6`."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from PIL import Image

from jaxenv.adapters import copies
from jaxenv.adapters.pettingzoo import ParallelEnv, StepResult
from jaxenv.adapters.rows import Info, Rows
from jaxenv.compat.window import Window
from jaxenv.core.levels import LevelPool
from jaxenv.core.specs import PyTree
from jaxenv.games.pistonball import Level, Pistonball, levels
from jaxenv.kit import require_int

if TYPE_CHECKING:
    from pettingzoo import AECEnv

__all__ = ["env", "parallel_env", "raw_env"]


class parallel_env(ParallelEnv):
    """Pistonball with the original's arguments, agents and seeds. Observations are live in every render mode.

    Args:
        max_cycles: The steps after which an episode is truncated.
        render_mode: "human" for a window, "rgb_array" for pictures, or None.
        options: The game's other options, which have the original's names.
    """

    metadata = {"name": "pistonball_v6", "render_modes": ["human", "rgb_array"], "render_fps": 20}  # noqa: RUF012
    """The original's name, render modes and frames per second."""

    def __init__(self, *, max_cycles: int = 125, render_mode: str | None = None, **options: Any) -> None:
        if "max_steps" in options:
            raise TypeError("The drop-in calls its step limit max_cycles, as the original does")
        max_cycles = require_int("max_cycles", max_cycles, 1)
        super().__init__("pistonball", max_steps=max_cycles, render_mode=render_mode, **options)
        self.max_cycles = max_cycles
        self.frames = 0  # the steps of this episode so far
        self.np_random: np.random.Generator | None = None
        self._window = Window("Pistonball")

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        """A copy draws starts of its own, as a copy of the original does."""
        self.__dict__.update(attributes, np_random=None)

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, PyTree], dict[str, Info]]:
        """Start where the original does with this `seed`, and give observations and infos by agent.

        `options` is unused, as in the original.
        """
        copies.note_play()
        if seed is not None or self.np_random is None:
            self.np_random = np.random.default_rng(seed)
        game = cast(Pistonball, self.games.env)
        pool = LevelPool.of([_draw_level(self.np_random, game)])
        params = dataclasses.replace(game.params, levels=pool)
        self.games.params = params.replace(max_steps=self.max_cycles)
        self.frames = 0
        return super().reset(0)

    def step(self, actions: Mapping[str, PyTree]) -> StepResult:
        """Play an action for each piston, and give the results by agent. The infos are empty."""
        obs, rewards, terminated, _, infos = super().step(actions)
        self.frames += 1
        if self.render_mode == "human":
            self.render()
        # Unlike the game itself, the original sets both flags for a win on the last step.
        assert self.games.params is not None, "reset sets them"
        out_of_time = bool(self.frames >= self.games.params.max_steps)
        truncated = dict.fromkeys(obs, out_of_time)
        return obs, rewards, terminated, truncated, infos

    def render(self) -> np.ndarray | None:
        """Show a frame in the mode "human", or give it as `uint8[height, width, 3]` otherwise."""
        if self.render_mode != "human":
            return super().render()
        if self._window.available:
            self._window.show(Image.fromarray(self.games.render(0)))
        return None

    def close(self) -> None:
        """Close the window, if there is one."""
        self._window.close()

    def _name(self, player: int) -> str:
        return f"piston_{player}"

    def _infos(self, rows: Rows, agents: list[str]) -> dict[str, Info]:
        return {agent: {} for agent in agents}


def env(**options: Any) -> "AECEnv":
    """The turn-based form of `parallel_env(**options)`.

    As in the original, what agents see changes only after the last one's turn.
    """
    from pettingzoo.utils import parallel_to_aec, wrappers  # present, or the adapter would have said so

    return wrappers.OrderEnforcingWrapper(parallel_to_aec(parallel_env(**options)))


raw_env = env
"""The same as `env`."""


def _draw_level(generator: np.random.Generator, game: Pistonball) -> Level:
    """With the original's draws in its order, so that a seed gives the same start."""
    strokes = generator.integers(levels.START_HEIGHTS, size=game.n_pistons)
    y_offset = generator.integers(-levels.Y_SPREAD, levels.Y_SPREAD + 1) if game.random_drop else 0
    x_offset = generator.integers(-levels.X_SPREAD, levels.X_SPREAD + 1) if game.random_drop else 0
    # The original draws the spin twice, and keeps the second.
    spin = generator.uniform(-levels.MOST_SPIN, levels.MOST_SPIN, 2)[1] if game.random_rotate else 0
    return levels.level_from(strokes, x_offset, y_offset, spin)
