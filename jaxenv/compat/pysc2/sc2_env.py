"""PySC2's environment, on the seven mini-games."""

import inspect
import time
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from jaxenv.adapters import copies
from jaxenv.adapters.host_rows import draw_key
from jaxenv.compat.pysc2.actions import ActionSpace
from jaxenv.compat.pysc2.environment import AgentAction, Base, StepType, TimeStep
from jaxenv.compat.pysc2.formats import (
    AgentInterfaceFormat,
    Dimensions,
    formats_for,
    parse_agent_interface_format,
)
from jaxenv.compat.pysc2.game import Game, engine_for
from jaxenv.compat.pysc2.older_keywords import OLDER_KEYWORDS, given_format
from jaxenv.compat.pysc2.players import Agent, Bot, BotBuild, Difficulty, Race, agents_among, race_of
from jaxenv.compat.window import Window
from jaxenv.games.sc2.config.columns import SCORE_COLUMNS
from jaxenv.games.sc2.config.constants import LOOPS_PER_REAL_SECOND
from jaxenv.games.sc2.env import MAX_SECONDS
from jaxenv.kit import one_or_more, require_int, unknown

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
_NO_LIMIT = 2**31 - 1  # as `game_steps_per_episode`


class SC2Env(Base):
    """One mini-game at a time, for one agent.

    Args:
        map_name: A mini-game's name, or a list from which each episode draws one.
        battle_net_map: Unused.
        players: A list with one `Agent`, which is the default.
        agent_interface_format: What the agent observes and how it acts, or a list with one such format.
        discount: The discount of every step that does not end an episode.
        discount_zero_after_timeout: Whether the discount is 0 when `game_steps_per_episode` ends an episode.
        visualize: Whether every step is shown in a window.
        step_mul: The game loops of a step. By default they are the map's.
        realtime: Whether the game keeps to the clock. A step then waits for its game loops to pass, and plays
            more of them if the agent was late.
        save_replay_episodes: Unused. It warns.
        replay_dir: Unused.
        replay_prefix: Unused.
        game_steps_per_episode: The game loops after which an episode ends, if the map has not ended it.
        score_index: The entry of `score_cumulative` whose change is the reward, by default the score. With
            -1 the reward is the outcome: 1 for lasting until the map's timer ends, and -1 for a defeat.
        score_multiplier: A factor for the reward.
        random_seed: It decides all the episodes, those of copies too.
        disable_fog: Whether the whole map is visible.
        ensure_available_actions: Whether a function that is not available raises.
        version: Unused.
        older: The keywords of PySC2's earlier versions, such as `feature_screen_size` and `agent_race`.
    """

    def __init__(
        self,
        *,
        map_name: str | Sequence[str] | None = None,
        battle_net_map: bool = False,
        players: Sequence[Agent | Bot] | None = None,
        agent_interface_format: AgentInterfaceFormat | Sequence[AgentInterfaceFormat] | None = None,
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
        **older: Any,
    ) -> None:
        if strangers := older.keys() - set(OLDER_KEYWORDS):
            known = [*inspect.signature(SC2Env).parameters, *OLDER_KEYWORDS]
            raise TypeError(unknown("keyword", strangers.pop(), known))
        players = players or [Agent(older.get("agent_race") or Race.terran)]
        agent_interface_format = given_format(agent_interface_format, older)
        if not map_name:
            raise ValueError("Missing a map name.")
        formats = formats_for(agent_interface_format, len(agents_among(players)))
        if len(players) != 1 or len(formats) != 1:
            raise ValueError("The mini-games are for exactly one Agent, and no Bot.")
        form = formats[0]
        _require_supported(form)
        if save_replay_episodes:
            warnings.warn(
                "save_replay_episodes is ignored: only the real game writes its replays", stacklevel=2
            )
        names = [getattr(each, "name", each) for each in one_or_more("map_name", map_name, "map")]
        self._engines = [engine_for(name, form, disable_fog) for name in names]
        world = self._engines[0].interface.world
        super().__init__(formats, [(world.width, world.height)])
        self._race = race_of(players[0])
        self._ensure_available = ensure_available_actions
        self._discount = discount
        self._timeout_discount = 0.0 if discount_zero_after_timeout else discount
        self._step_mul = require_int("step_mul", step_mul or self._engines[0].step_mul, 1, MAX_SECONDS)
        self._most_loops = require_int("game_steps_per_episode", game_steps_per_episode or _NO_LIMIT, 1)
        self._score_index = require_int("score_index", score_index or 0, _OUTCOME, len(SCORE_COLUMNS) - 1)
        self._score_multiplier = 1 if score_multiplier is None else score_multiplier
        self._generator = np.random.default_rng(random_seed)
        self._has_seed = random_seed is not None
        self._window = Window("jaxenv") if visualize else None
        self._game: Game | None = None
        self._realtime = realtime
        self._shown_at: float | None = None  # when the last step's loops had passed, in real time
        self._score = 0
        self._over = True

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        """Without a `random_seed`, a copy finishes the running episode and then plays its own."""
        vars(self).update(attributes)
        if not self._has_seed:
            self._generator = np.random.default_rng()

    @property
    def map_name(self) -> str:
        """The map of the latest episode, or before any the first that was given."""
        engine = self._engines[0] if self._game is None else self._game.engine
        return engine.map

    def reset(self) -> tuple[TimeStep]:
        """Start an episode, and give the agent's first TimeStep."""
        copies.note_play()
        engine = self._engines[self._generator.integers(len(self._engines))]
        self._game = Game(engine, self._formats[0], draw_key(self._generator))
        timestep = self._timestep(self._game)
        self._shown_at = None
        return (timestep._replace(step_type=StepType.FIRST, reward=0.0, discount=0.0),)

    def step(self, actions: Sequence[AgentAction], step_mul: int | None = None) -> tuple[TimeStep]:
        """Play one step, and give the agent's TimeStep. If no episode is running, start one instead.

        Args:
            actions: A list with one entry, which is a `FunctionCall` or a list of them.
            step_mul: The game loops of this step. By default they are the constructor's.
        """
        if self._game is None or self._over:
            return self.reset()
        if hasattr(actions, "function"):
            raise ValueError("step takes a list with an entry for each agent, as in step([action]).")
        self._require_one_for_each_agent(actions)
        copies.note_play()
        loops = self._step_mul if step_mul is None else require_int("step_mul", step_mul, 1, MAX_SECONDS)
        calls = actions[0] if isinstance(actions[0], list) else [actions[0]]
        checked_calls = [self._game.checked(call, self._ensure_available) for call in calls]
        self._game.play(checked_calls, self._wait_for(loops) if self._realtime else loops)
        timestep = self._timestep(self._game)
        if self._shown_at is None:  # the clock starts after the first step, which may have had to compile
            self._shown_at = time.monotonic()
        return (timestep,)

    def render(self) -> np.ndarray:
        """A picture as `uint8[height, width, 3]`, which PySC2 does not offer."""
        if self._game is None:
            raise RuntimeError("Call reset first")
        return self._game.state.picture()

    def save_replay(self, replay_dir: str, prefix: str | None = None) -> None:
        """Warn that nothing is saved. `replay_dir` and `prefix` are unused."""
        warnings.warn("save_replay saves nothing: only the real game writes its replays", stacklevel=2)

    def close(self) -> None:
        """Close the window, if there is one."""
        if self._window is not None:
            self._window.close()

    def _wait_for(self, loops: int) -> int:
        """Sleep until so many game loops have passed since the last step, and give how many really have."""
        if self._shown_at is None:
            return loops
        seconds = time.monotonic() - self._shown_at
        loops = min(max(loops, int(seconds * LOOPS_PER_REAL_SECOND)), MAX_SECONDS)
        time.sleep(max(loops / LOOPS_PER_REAL_SECOND - seconds, 0))
        self._shown_at += loops / LOOPS_PER_REAL_SECOND
        return loops

    def _timestep(self, game: Game) -> TimeStep:
        """The latest results. It also notes the score and whether the episode is over, and shows a frame."""
        observation = game.observation(self._race)
        map_ended = game.defeated or game.out_of_time
        timed_out = game.loop >= self._most_loops
        self._over = map_ended or timed_out

        if self._score_index == _OUTCOME:
            score = -1 if game.defeated else int(map_ended)
        else:
            score = int(observation.score_cumulative[self._score_index])
        reward = (score - self._score) * self._score_multiplier
        self._score = score

        if map_ended:
            discount = 0.0
        elif timed_out:
            discount = self._timeout_discount
        else:
            discount = self._discount
        if self._window is not None and self._window.available:
            self._window.show(Image.fromarray(self.render()))
        return TimeStep(StepType.LAST if self._over else StepType.MID, reward, discount, observation)


def _require_supported(form: AgentInterfaceFormat) -> None:
    unsupported = {
        "RGB observations": form.rgb_dimensions,
        "action delays": form.action_delay_fn,
        "observation protos": form.send_observation_proto,
    }
    if asked_for := [feature for feature, value in unsupported.items() if value]:
        raise ValueError(
            f"This SC2Env has no {asked_for[0]}. It plays the mini-games with feature layers or raw units."
        )
