"""A drop-in for `pettingzoo.butterfly.pistonball_v6`."""

import dataclasses
from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from PIL import Image

from jaxenv.adapters import copies
from jaxenv.adapters.extras import needs_extra
from jaxenv.adapters.host_actions import checked_leaf
from jaxenv.adapters.pettingzoo import ParallelEnv, StepResult
from jaxenv.adapters.rows import Info, Rows
from jaxenv.compat.window import Window
from jaxenv.core.levels import LevelPool
from jaxenv.core.specs import PyTree
from jaxenv.games.pistonball import Level, Pistonball, levels
from jaxenv.kit import require_int

with needs_extra("pettingzoo"):
    from pettingzoo import AECEnv
    from pettingzoo.utils.wrappers import OrderEnforcingWrapper

__all__ = ["env", "parallel_env", "raw_env"]

# The original's arguments in its order, which are also its attributes.
_GAME_SETTINGS = (
    "n_pistons",
    "time_penalty",
    "continuous",
    "random_drop",
    "random_rotate",
    "ball_mass",
    "ball_friction",
    "ball_elasticity",
)
_SETTINGS = (*_GAME_SETTINGS, "max_cycles", "render_mode")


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
        for name in _GAME_SETTINGS:
            setattr(self, name, getattr(self.games.env, name))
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
        """Play an action for each piston, and give the results by agent. The infos are empty.

        After the end, as in the original, so are all five results.
        """
        if not self.agents and self.games.state is not None:
            return {}, {}, {}, {}, {}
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


class raw_env(AECEnv):
    """The turn-based form of `parallel_env`, with the same arguments. It can be subclassed.

    As in the original, what agents see changes only after the last one's turn.
    """

    metadata = {**parallel_env.metadata, "is_parallelizable": True}  # noqa: RUF012
    """The original's."""

    max_cycles: int
    """The steps after which an episode is truncated. A change counts from the next reset."""

    def __init__(self, *settings: Any, **options: Any) -> None:
        if len(settings) > len(_SETTINGS):
            raise TypeError(f"raw_env takes at most {len(_SETTINGS)} arguments by position")
        self._game = parallel_env(**dict(zip(_SETTINGS, settings, strict=False)), **options)
        self._actions: dict[str, PyTree] = {}  # of this cycle so far
        self._observations: dict[str, PyTree] = {}
        for name in (*_SETTINGS, "possible_agents", "observation_spaces", "action_spaces", "state_space"):
            setattr(self, name, getattr(self._game, name))
        self.metadata = {**self.metadata}
        self.agents = self.possible_agents[:]

    def observation_space(self, agent: str) -> Any:
        """The space of `agent`'s observations."""
        return self._game.observation_space(agent)

    def action_space(self, agent: str) -> Any:
        """The space of `agent`'s actions."""
        return self._game.action_space(agent)

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start where the original does with this `seed`."""
        self._game.max_cycles = self.max_cycles
        self._observations, self.infos = self._game.reset(seed, options)
        self._actions = {}
        self.agents = self.possible_agents[:]
        self.agent_selection = self.agents[0]
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0.0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))

    def step(self, action: PyTree) -> None:
        """Take the action of `agent_selection`, which must be None once its episode has ended."""
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        self._actions[agent] = checked_leaf(self._game.games.env.action_spec, action, agent, "action")
        self._cumulative_rewards[agent] = 0
        self._clear_rewards()
        if len(self._actions) == len(self.agents):
            results = self._game.step(self._actions)
            self._observations, self.rewards, self.terminations, self.truncations, self.infos = results
            self._actions = {}
            self._accumulate_rewards()
        self.agent_selection = self.agents[len(self._actions)]

    def observe(self, agent: str) -> PyTree:
        """What `agent` sees."""
        return self._observations[agent]

    def state(self) -> PyTree:
        """The whole screen."""
        return self._game.state()

    def render(self) -> np.ndarray | None:
        """As in `parallel_env`."""
        return self._game.render()

    def close(self) -> None:
        """Close the window, if there is one."""
        self._game.close()


def env(**options: Any) -> AECEnv:
    """`raw_env`, which refuses calls that come before a reset."""
    return OrderEnforcingWrapper(raw_env(**options))


def _draw_level(generator: np.random.Generator, game: Pistonball) -> Level:
    """With the original's draws in its order, so that a seed gives the same start."""
    strokes = generator.integers(levels.START_HEIGHTS, size=game.n_pistons)
    y_offset = generator.integers(-levels.Y_SPREAD, levels.Y_SPREAD + 1) if game.random_drop else 0
    x_offset = generator.integers(-levels.X_SPREAD, levels.X_SPREAD + 1) if game.random_drop else 0
    # The original draws the spin twice, and keeps the second.
    spin = generator.uniform(-levels.MOST_SPIN, levels.MOST_SPIN, 2)[1] if game.random_rotate else 0
    return levels.level_from(strokes, x_offset, y_offset, spin)
