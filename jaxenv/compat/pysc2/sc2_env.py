"""PySC2's environment, on the seven mini-games."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from jaxenv.adapters import copies
from jaxenv.adapters.rows import draw_key
from jaxenv.compat.pysc2.actions import ActionSpace
from jaxenv.compat.pysc2.environment import Base, StepType, TimeStep
from jaxenv.compat.pysc2.formats import (
    AgentInterfaceFormat,
    Dimensions,
    formats_for,
    parse_agent_interface_format,
)
from jaxenv.compat.pysc2.game import Game, engine_for
from jaxenv.compat.pysc2.players import Agent, Bot, BotBuild, Difficulty, Race, agents_among, race_of
from jaxenv.compat.window import Window
from jaxenv.games.sc2.config.columns import SCORE_COLUMNS
from jaxenv.games.sc2.env import MAX_SECONDS
from jaxenv.kit import one_or_more, require_int

__all__ = [
    "ActionSpace",
    "Agent",
    "AgentInterfaceFormat",
    "Bot",
    "BotBuild",
    "Difficulty",
    "Dimensions",
    "Race",
    "SC2Env",
    "parse_agent_interface_format",
]

_OUTCOME = -1  # as a `score_index`


class SC2Env(Base):
    def __init__(
        self,
        *,
        map_name: Any = None,
        battle_net_map: bool = False,
        players: Sequence[Any] | None = None,
        agent_interface_format: Any = None,
        discount: float = 1.0,
        discount_zero_after_timeout: bool = False,
        visualize: bool = False,
        step_mul: int | None = None,
        realtime: bool = False,
        save_replay_episodes: int = 0,
        replay_dir: str | None = None,
        replay_prefix: str | None = None,
        game_steps_per_episode: int | None = None,
        score_index: int | None = None,
        score_multiplier: float | None = None,
        random_seed: int | None = None,
        disable_fog: bool = False,
        ensure_available_actions: bool = True,
        version: str | None = None,
    ) -> None:
        if not players:
            raise ValueError("You must specify the list of players.")
        if not map_name:
            raise ValueError("Missing a map name.")
        formats = formats_for(agent_interface_format, len(agents_among(players)))
        if len(players) != 1 or len(formats) != 1:
            raise ValueError("The mini-games are for exactly one Agent, and no Bot.")
        form = formats[0]
        lacking = {
            "RGB observations": form.rgb_dimensions,
            "action delays": form.action_delay_fn,
            "observation protos": form.send_observation_proto,
            "real time": realtime,
        }
        for feature in filter(lacking.get, lacking):
            raise ValueError(
                f"This SC2Env has no {feature}. It plays the mini-games with feature layers or raw units."
            )
        if save_replay_episodes:
            warnings.warn(
                "save_replay_episodes is ignored: only the real game writes its replays", stacklevel=2
            )
        names = [getattr(each, "name", each) for each in one_or_more("map_name", map_name, "map")]
        self._engines = [engine_for(name, form, disable_fog) for name in names]
        super().__init__(formats, [self._engines[0].interface.world[:2]])
        self._race, self._ensure_available = race_of(players[0]), ensure_available_actions
        self._discount, self._timeout_discount = discount, 0.0 if discount_zero_after_timeout else discount
        self._step_mul = require_int("step_mul", step_mul or self._engines[0].step_mul, 1, MAX_SECONDS)
        self._most_loops = require_int("game_steps_per_episode", game_steps_per_episode or 2**31 - 1, 1)
        self._score_index = require_int("score_index", score_index or 0, _OUTCOME, len(SCORE_COLUMNS) - 1)
        self._score_multiplier = 1 if score_multiplier is None else score_multiplier
        self._generator = np.random.default_rng(random_seed)
        self._has_seed = random_seed is not None
        self._window = Window("jaxenv") if visualize else None
        self._game: Game | None = None
        self._score, self._over = 0, True

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        """Without a `random_seed`, a copy finishes the running episode and then plays games of its own."""
        vars(self).update(attributes)
        if not self._has_seed:
            self._generator = np.random.default_rng()

    @property
    def map_name(self) -> str:
        return (self._game.engine if self._game else self._engines[0]).map

    def reset(self) -> tuple[TimeStep]:
        copies.note_play()
        engine = self._engines[self._generator.integers(len(self._engines))]
        self._game, self._over = Game(engine, self._formats[0], draw_key(self._generator)), False
        return (self._timestep(self._game)._replace(step_type=StepType.FIRST, reward=0.0, discount=0.0),)

    def step(self, actions: Sequence[Any], step_mul: int | None = None) -> tuple[TimeStep]:
        if self._game is None or self._over:
            return self.reset()
        if hasattr(actions, "function"):
            raise ValueError("step takes a list with an entry for each agent, as in step([action]).")
        self._require_one_for_each_agent(actions)
        copies.note_play()
        loops = self._step_mul if step_mul is None else require_int("step_mul", step_mul, 1, MAX_SECONDS)
        calls = actions[0] if isinstance(actions[0], list) else [actions[0]]
        self._game.play([self._game.checked(call, self._ensure_available) for call in calls], loops)
        return (self._timestep(self._game),)

    def render(self) -> np.ndarray:
        """A picture of the game, which PySC2 does not offer."""
        if self._game is None:
            raise RuntimeError("Call reset first")
        return self._game.state.picture()

    def save_replay(self, replay_dir: str, prefix: str | None = None) -> None:
        warnings.warn("save_replay saves nothing: only the real game writes its replays", stacklevel=2)

    def close(self) -> None:
        if self._window is not None:
            self._window.close()

    def _timestep(self, game: Game) -> TimeStep:
        observation, ended = game.observation(self._race), game.defeated or game.out_of_time
        if self._score_index == _OUTCOME:
            score = -1 if game.defeated else int(ended)
        else:
            score = int(observation.score_cumulative[self._score_index])
        reward, self._score = (score - self._score) * self._score_multiplier, score
        self._over = ended or game.loop >= self._most_loops
        discount = 0.0 if ended else self._timeout_discount if self._over else self._discount
        if self._window is not None and self._window.available:
            self._window.show(Image.fromarray(self.render()))
        return TimeStep(StepType.LAST if self._over else StepType.MID, reward, discount, observation)
