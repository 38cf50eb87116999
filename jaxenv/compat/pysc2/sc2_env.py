"""PySC2's environment, on the seven mini-games, the battles and scenarios of your own."""

import os
import time
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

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
from jaxenv.compat.pysc2.game import BotSeat, Game
from jaxenv.compat.pysc2.older_keywords import given_format, require_known
from jaxenv.compat.pysc2.players import Agent, Bot, BotBuild, Difficulty, Race, agents_among, is_bot, race_of
from jaxenv.compat.pysc2.seat import Seat, engine_for
from jaxenv.compat.window import Window
from jaxenv.games.sc2 import SC2, Scenario
from jaxenv.games.sc2.config.columns import SCORE_COLUMNS
from jaxenv.games.sc2.config.constants import LOOPS_PER_REAL_SECOND, MAX_SECONDS
from jaxenv.games.sc2.levels.scenario_sets import MapSource, ScenarioSet, resolved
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
_NO_LIMIT = 2**31 - 1  # as `game_steps_per_episode`


class _Map(NamedTuple):
    """One of the maps from which an episode draws."""

    name: str
    engines: list[SC2]  # one for each agent, in its format
    bot: BotSeat | None


class SC2Env(Base):
    """One game at a time: for one agent, for two, or for an agent against a bot.

    Args:
        map_name: The name of a mini-game or a battle, a `Scenario` or its file; or a list of those, from
            which each episode draws one.
        battle_net_map: Unused.
        players: One `Agent`, which is the default. A map for two needs a second, or a `Bot` in either seat.
        agent_interface_format: What an agent observes and how it acts, or a list with a format for each.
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
            -1 the reward is the outcome: 1 for a win or for lasting a mini-game out, and -1 for a defeat.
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
        map_name: MapSource | Sequence[MapSource] | None = None,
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
        require_known(older, SC2Env)
        players = players or [Agent(older.get("agent_race") or Race.terran)]
        agent_interface_format = given_format(agent_interface_format, older)
        if not map_name:
            raise ValueError("Missing a map name.")
        formats = formats_for(agent_interface_format, len(agents_among(players)))
        for form in formats:
            _require_supported(form)
        if save_replay_episodes:
            warnings.warn(
                "save_replay_episodes is ignored: only the real game writes its replays", stacklevel=2
            )
        self._maps = [_map_for(each, players, formats, disable_fog) for each in _single_maps(map_name)]
        self._map = self._maps[0]
        super().__init__(formats, [engine.interface.world.size for engine in self._map.engines])
        self._races = [race_of(player) for player in players]
        self._agent_seats = [seat for seat, player in enumerate(players) if not is_bot(player)]
        self._ensure_available = ensure_available_actions
        self._discount = discount
        self._timeout_discount = 0.0 if discount_zero_after_timeout else discount
        self._step_mul = require_int("step_mul", step_mul or SC2.step_mul, 1, MAX_SECONDS)
        self._most_loops = require_int("game_steps_per_episode", game_steps_per_episode or _NO_LIMIT, 1)
        self._score_index = require_int("score_index", score_index or 0, _OUTCOME, len(SCORE_COLUMNS) - 1)
        self._score_multiplier = 1 if score_multiplier is None else score_multiplier
        self._generator = np.random.default_rng(random_seed)
        self._has_seed = random_seed is not None
        self._window = Window("jaxenv") if visualize else None
        self._game: Game | None = None
        self._realtime = realtime
        self._shown_at: float | None = None  # when the last step's loops had passed, in real time
        self._scores = [0] * len(formats)
        self._over = True

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        """Without a `random_seed`, a copy finishes the running episode and then plays its own."""
        vars(self).update(attributes)
        if not self._has_seed:
            self._generator = np.random.default_rng()

    @property
    def map_name(self) -> str:
        """The map of the latest episode, or before any the first that was given."""
        return self._map.name

    def reset(self) -> tuple[TimeStep, ...]:
        """Start an episode, and give each agent's first TimeStep."""
        copies.note_play()
        self._map = self._maps[self._generator.integers(len(self._maps))]
        seats = list(map(Seat, self._map.engines, self._formats, self._agent_seats))
        self._game = Game(seats, self._map.bot, draw_key(self._generator))
        timesteps = self._timesteps(self._game)
        self._shown_at = None
        return tuple(each._replace(step_type=StepType.FIRST, reward=0.0, discount=0.0) for each in timesteps)

    def step(self, actions: Sequence[AgentAction], step_mul: int | None = None) -> tuple[TimeStep, ...]:
        """Play one step, and give each agent's TimeStep. If no episode is running, start one instead.

        Args:
            actions: A list with an entry for each agent, which is a `FunctionCall` or a list of them.
            step_mul: The game loops of this step. By default they are the constructor's.
        """
        if self._game is None or self._over:
            return self.reset()
        if hasattr(actions, "function"):
            raise ValueError("step takes a list with an entry for each agent, as in step([action]).")
        self._require_one_for_each_agent(actions)
        copies.note_play()
        loops = self._step_mul if step_mul is None else require_int("step_mul", step_mul, 1, MAX_SECONDS)
        checked_calls = [
            [seat.checked(call, self._ensure_available) for call in (own if isinstance(own, list) else [own])]
            for seat, own in zip(self._game.seats, actions, strict=True)
        ]
        self._game.play(checked_calls, self._wait_for(loops) if self._realtime else loops)
        timesteps = self._timesteps(self._game)
        if self._shown_at is None:  # the clock starts after the first step, which may have had to compile
            self._shown_at = time.monotonic()
        return timesteps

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

    def _timesteps(self, game: Game) -> tuple[TimeStep, ...]:
        """The latest results. It also notes the scores and whether the episode is over, and shows a frame."""
        timed_out = game.standing.loop >= self._most_loops
        self._over = bool(game.standing.is_over or timed_out)
        step_type = StepType.LAST if self._over else StepType.MID
        if game.standing.is_over:
            discount = 0.0
        elif timed_out:
            discount = self._timeout_discount
        else:
            discount = self._discount

        timesteps = []
        for agent, seat in enumerate(game.seats):
            observation = seat.observation(self._map.name, self._races)
            if self._score_index == _OUTCOME:
                score = int(game.standing.outcome[seat.player])
            else:
                score = int(observation.score_cumulative[self._score_index])
            reward = (score - self._scores[agent]) * self._score_multiplier
            self._scores[agent] = score
            timesteps.append(TimeStep(step_type, reward, discount, observation))
        if self._window is not None and self._window.available:
            self._window.show(Image.fromarray(self.render()))
        return tuple(timesteps)


def _single_maps(map_name: Any) -> list[str | ScenarioSet]:
    """Each mini-game's name, and each scenario as a set of its own."""
    maps: list[str | ScenarioSet] = []
    for each in one_or_more("map_name", map_name, "map"):
        is_pysc2_map = hasattr(each, "name") and not isinstance(each, Scenario | os.PathLike)
        found = resolved(each.name if is_pysc2_map else each)
        maps += [found] if isinstance(found, str) else [ScenarioSet((one,)) for one in found.listed]
    return maps


def _map_for(
    source: str | ScenarioSet,
    players: Sequence[Agent | Bot],
    formats: list[AgentInterfaceFormat],
    disable_fog: bool,
) -> _Map:
    name = source if isinstance(source, str) else source.listed[0].scenario.name
    needed = 1 if isinstance(source, str) else source.listed[0].scenario.players
    if len(players) != needed or not formats:
        who = (
            "exactly one Agent, and no Bot"
            if needed == 1
            else "two players: two Agents, or an Agent and a Bot"
        )
        raise ValueError(f"{name or 'This scenario'} is for {who}.")
    engines = [engine_for(source, form, disable_fog) for form in formats]
    bot_seats = [seat for seat, player in enumerate(players) if is_bot(player)]
    if not bot_seats:
        return _Map(name, engines, None)
    return _Map(
        name, engines, BotSeat(SC2(map=source, action_space="raw", disable_fog=disable_fog), bot_seats[0])
    )


def _require_supported(form: AgentInterfaceFormat) -> None:
    unsupported = {
        "RGB observations": form.rgb_dimensions,
        "action delays": form.action_delay_fn,
        "observation protos": form.send_observation_proto,
    }
    if asked_for := [feature for feature, value in unsupported.items() if value]:
        raise ValueError(f"This SC2Env has no {asked_for[0]}. It plays with feature layers or raw units.")
