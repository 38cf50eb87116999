"""Playing one episode between policies, and keeping it as a replay."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core import actions
from jaxenv.core.environment import Environment
from jaxenv.core.levels import checked_ids, count_levels
from jaxenv.core.timestep import Feedback
from jaxenv.kit import jit_with_env, require_int
from jaxenv.viewer import simulation
from jaxenv.viewer.replay import Recording, Replay, moment_leaves
from jaxenv.viewer.simulation import Moment, Sparse
from jaxenv.viewer.tracks import TrackWriter
from jaxenv.wrappers.base import Wrapper, WrapperState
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
        env: The game itself, without wrappers. A trained policy brings its own.
        players: A Policy or a bot's name for each player, for each team, or for all.
        seed: It decides every random draw.
        names: What the replay calls each of `players`.
        level: An id. By default a random one.
    """
    if env is not env.unwrapped:
        raise ValueError("record takes the game itself, without wrappers")
    played, seat_names = _seated(env, [players] if isinstance(players, str) else players, names)
    level_key, start_key, key = jax.random.split(jax.random.key(require_int("seed", seed, 0, 2**32 - 1)), 3)
    params = played.params
    if params.levels is not None:
        count = count_levels(params.levels)
        level_id = jax.random.randint(level_key, (), 0, count) if level is None else checked_ids(level, count)
        params = simulation.with_one_level(params, level_id)

    state = jax.jit(played.begin)(start_key, 0, params)
    moment = Moment.at_start(played.unwrap(state))
    writer = TrackWriter()
    writer.append(moment_leaves(moment))
    entries: list[list[Sparse]] = []  # by step, and then by leaf of the action
    while not state.done.all():
        state, feedback = _advance_policies(played, key, state, params)
        moment = moment.after(played.unwrap(state), feedback)
        writer.append(moment_leaves(moment))
        entries.append(
            [Sparse.of_step(leaf, len(entries)) for leaf in jax.tree.leaves(feedback.info["played"])]
        )
    return Replay(
        env=env,
        params=dataclasses.replace(params, opponents=None),
        key=np.asarray(state.inner.key),
        players=seat_names,
        steps=len(entries),
        returns=moment.returns,
        has_inner_actions=any(getattr(policy, "acts_inner", False) for policy in played.policies),
        actions=tuple(
            Sparse(*map(np.concatenate, zip(*leaf, strict=True))) for leaf in zip(*entries, strict=True)
        ),
        recording=Recording(env.version, writer.finish()),
    )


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
    played = Opponents(_Tap(env), distinct, lineups=[[distinct.index(players[side]) for side in sides]])
    return played, tuple(names[side] for side in sides)


@jit_with_env(static_argnums=0)
def _advance_policies(played: Opponents, key: jax.Array, state: Any, params: Any) -> tuple[Any, Feedback]:
    noop = actions.noop_action(played.action_spec, played.num_players)
    return played.advance(jax.random.fold_in(key, state.steps), state, noop, params)


class _TapState(WrapperState):
    key: jax.Array  # uint32[2]


@dataclass(frozen=True)
class _Tap(Wrapper):
    """Plays the game as a replay would, and reports the action that reaches it, and the outcome."""

    def inner(self, state: _TapState) -> Any:
        return state.inner

    def begin(self, key: jax.Array, level: Any, params: Any = None, scripted: Any = False) -> _TapState:
        raw_key = jax.random.bits(key, (2,), jnp.uint32)
        return _TapState.around(simulation.begin(self.env, raw_key, params), key=raw_key)

    def advance(
        self, key: jax.Array, state: _TapState, action: Any, params: Any = None
    ) -> tuple[Any, Feedback]:
        if hasattr(self.env, "essential_action"):  # zeros for what is not read keep a file small
            action = self.env.essential_action(state.inner, action)
        inner, feedback = simulation.advance(self.env, state.key, state.inner, action, params)
        outcome = feedback.info.get("outcome", jnp.int32(0))
        return _TapState.around(inner, key=state.key), feedback.with_info(played=action, outcome=outcome)
