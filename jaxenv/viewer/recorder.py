"""Playing one episode between policies, and keeping it as a Replay."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core import actions
from jaxenv.core.environment import Environment
from jaxenv.core.levels import checked_ids, count_levels
from jaxenv.core.policies import Explanation
from jaxenv.core.timestep import Feedback
from jaxenv.kit import jit_with_env, require_int
from jaxenv.viewer import simulation
from jaxenv.viewer.replay import Replay
from jaxenv.viewer.replay_writer import ReplayWriter
from jaxenv.viewer.tick_log import TickLog, logged_ticks
from jaxenv.wrappers.base import StatefulWrapper, WrapperState, wrappers_of
from jaxenv.wrappers.following import rewrapped
from jaxenv.wrappers.opponents import Opponents


def record(
    env: Environment,
    players: Sequence[Any] | str,
    seed: int = 0,
    *,
    names: Sequence[str] | None = None,
    level: int | None = None,
) -> Replay:
    """Play one episode.

    Args:
        env: The game. The policies play through any wrappers that it has, and the replay holds every tick
            of the game itself. A trained policy brings its own wrappers.
        players: A Policy or a bot's name for each player, for each team, or for all.
        seed: It decides every random draw.
        names: What the replay calls each of `players`.
        level: An id. By default a random one.
    """
    if any(isinstance(each, Opponents) for each in wrappers_of(env)):
        raise ValueError("record seats every player itself, so give it the game without Opponents")
    played, seat_names = _seated(env, [players] if isinstance(players, str) else players, names)
    level_key, start_key, key = jax.random.split(jax.random.key(require_int("seed", seed, 0, 2**32 - 1)), 3)
    params = played.params
    if params.levels is not None:
        count = count_levels(params.levels)
        level_id = jax.random.randint(level_key, (), 0, count) if level is None else checked_ids(level, count)
        params = simulation.with_one_level(params, level_id)

    state = jax.jit(played.begin)(start_key, 0, params)
    writer = ReplayWriter(env.unwrapped, played.unwrap(state))
    while not state.done.all():
        before, was_done = played.unwrap(state), np.asarray(state.done)
        state, feedback = _advance_policies(played, key, state, params)
        for tick in logged_ticks(feedback, before, played.unwrap(state)):
            writer.append(tick)
        for step, player, value, log_prob in _explanations_in(state):
            if step >= before.steps and not was_done[player]:
                writer.note("value", step, player, value)
                writer.note("log_prob", step, player, log_prob)
    while not isinstance(state, _SeededState):
        state = state.inner
    return writer.finish(seat_names, params, state.key)


def _seated(
    env: Environment, players: Sequence[Any], names: Sequence[str] | None
) -> tuple[Opponents, tuple[str, ...]]:
    """The game with every seat handed to its policy, and the name of each seat's player."""
    teams = sorted(set(env.teams))
    if len(players) == 1:
        players = [*players] * len(teams)
        names = names and [*names] * len(teams)
    if len(players) not in (env.num_players, len(teams)) or len(names or players) != len(players):
        raise ValueError(
            f"Expected a policy and a name for each of {env.num_players} players, not {len(players)}"
        )
    by_team = len(players) != env.num_players
    sides = [teams.index(team) for team in env.teams] if by_team else range(env.num_players)
    names = names or [player if isinstance(player, str) else type(player).__name__ for player in players]
    distinct = list(dict.fromkeys(players))
    policies = [each.explaining() if hasattr(each, "explaining") else each for each in distinct]
    logged = rewrapped(_Seeded(TickLog.within(env)), list(wrappers_of(env)))
    played = Opponents(logged, policies, lineups=[[distinct.index(players[side]) for side in sides]])
    return played, tuple(names[side] for side in sides)


@jit_with_env(static_argnums=0)
def _advance_policies(played: Opponents, key: jax.Array, state: Any, params: Any) -> tuple[Any, Feedback]:
    noop = actions.noop_action(played.action_spec, played.num_players)
    return played.advance(jax.random.fold_in(key, state.steps), state, noop, params)


def _explanations_in(state: Any) -> Iterator[Explanation]:
    """The latest of each seat whose policy keeps one in its memory, in Python's numbers."""
    for node in jax.tree.leaves(state, is_leaf=lambda node: isinstance(node, Explanation)):
        if isinstance(node, Explanation):
            yield from map(Explanation._make, zip(*(leaf.tolist() for leaf in node), strict=True))


class _SeededState(WrapperState):
    key: jax.Array  # uint32[2]


@dataclass(frozen=True)
class _Seeded(StatefulWrapper):
    """Gives the game the keys that a replay's playback would, whatever the wrappers round it draw."""

    def begin(self, key: jax.Array, level: Any, params: Any = None, scripted: Any = False) -> _SeededState:
        raw_key = jax.random.bits(key, (2,), jnp.uint32)
        return _SeededState.around(simulation.begin(self.env, raw_key, params), key=raw_key)

    def advance(self, key: jax.Array, state: Any, action: Any, params: Any = None) -> tuple[Any, Feedback]:
        key = simulation.key_at(state.key, state.steps + 1)
        inner, feedback = self.env.advance(key, state.inner, action, params)
        return state.with_inner(inner), feedback
