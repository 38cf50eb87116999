"""A drop-in for `pettingzoo.butterfly.pistonball_v6`."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from jaxenv.adapters import copies
from jaxenv.adapters.pettingzoo import ParallelEnv
from jaxenv.adapters.rows import Rows
from jaxenv.compat.window import Window
from jaxenv.core.levels import LevelPool
from jaxenv.games.pistonball import Level, Pistonball, levels
from jaxenv.kit import require_int

__all__ = ["env", "parallel_env", "raw_env"]


class parallel_env(ParallelEnv):
    """The original's arguments, agents and seeds. Observations are live in every render mode."""

    metadata = {"name": "pistonball_v6", "render_modes": ["human", "rgb_array"], "render_fps": 20}  # noqa: RUF012

    def __init__(self, *, max_cycles: int = 125, render_mode: str | None = None, **options: Any) -> None:
        if "max_steps" in options:
            raise TypeError("The drop-in calls its step limit max_cycles, as the original does")
        max_cycles = require_int("max_cycles", max_cycles, 1)
        super().__init__("pistonball", max_steps=max_cycles, render_mode=render_mode, **options)
        self.max_cycles, self.frames = max_cycles, 0
        self.np_random: np.random.Generator | None = None
        self._window = Window("Pistonball")

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        """A copy draws starts of its own, as a copy of the original does."""
        self.__dict__.update(attributes, np_random=None)

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        copies.note_play()
        if seed is not None or self.np_random is None:
            self.np_random = np.random.default_rng(seed)
        game: Any = self.games.env
        pool = LevelPool.of([_draw_level(self.np_random, game)])
        self.games.params = dataclasses.replace(game.params, levels=pool).replace(max_steps=self.max_cycles)
        self.frames = 0
        return super().reset(0)

    def step(self, actions: Mapping[str, Any]) -> Any:
        obs, rewards, terminated, _, infos = super().step(actions)
        self.frames += 1
        if self.render_mode == "human":
            self.render()
        # Unlike the game itself, the original sets both flags for a win on the last step.
        truncated = dict.fromkeys(obs, bool(self.frames >= self.games.params.max_steps))
        return obs, rewards, terminated, truncated, infos

    def render(self) -> Any:
        if self.render_mode != "human":
            return super().render()
        if self._window.available:
            self._window.show(Image.fromarray(self.games.render(0)))
        return None

    def close(self) -> None:
        self._window.close()

    def _name(self, player: int) -> str:
        return f"piston_{player}"

    def _infos(self, rows: Rows, agents: list[str]) -> dict[str, dict[str, Any]]:
        return {agent: {} for agent in agents}


def env(**options: Any) -> Any:
    """The turn-based form. As in the original, what agents see changes only after the last one's turn."""
    from pettingzoo.utils import parallel_to_aec, wrappers  # present, or the adapter would have said so

    return wrappers.OrderEnforcingWrapper(parallel_to_aec(parallel_env(**options)))


raw_env = env


def _draw_level(generator: np.random.Generator, game: Pistonball) -> Level:
    """With the original's draws in its order, so that a seed gives the same start."""
    strokes = generator.integers(levels.START_HEIGHTS, size=game.n_pistons)
    y, x = (
        generator.integers(-spread, spread + 1) if game.random_drop else 0
        for spread in (levels.Y_SPREAD, levels.X_SPREAD)
    )
    spin = generator.uniform(-levels.MOST_SPIN, levels.MOST_SPIN, 2)[1] if game.random_rotate else 0
    return levels.level_from(strokes, x, y, spin)
