"""Recording an episode, and rebuilding it from its level, its seed and its actions."""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core import actions, trees
from jaxenv.core.environment import Environment
from jaxenv.core.errors import require_int
from jaxenv.core.levels import LevelPool, checked_ids, count_levels
from jaxenv.core.opponents import Opponents
from jaxenv.core.specs import PyTree
from jaxenv.core.timestep import Feedback
from jaxenv.core.wrapper import Wrapper, WrapperState


class Sparse(NamedTuple):
    """The non-zero entries of one leaf of the action, over a whole episode."""

    places: np.ndarray  # int64[entry]; ascending, into the flattened [step, ...]
    value: np.ndarray  # [entry]


class Moment(NamedTuple):
    """A replay after some number of steps."""

    state: Any
    returns: np.ndarray  # float32[player]
    outcome: np.ndarray  # int32[player]; +1, -1, or 0 for a draw or no result yet


@dataclass(frozen=True, eq=False, repr=False)
class Replay:
    """One episode. It holds what the game was given, so it plays again without the policies."""

    env: Environment
    params: Any  # whose levels are a pool of one, or None
    key: np.ndarray  # uint32[2]
    players: tuple[str, ...]
    steps: int
    returns: np.ndarray  # float32[player]
    has_inner_actions: bool
    actions: tuple[Sparse, ...]  # one for each leaf of `action_shapes`

    def __repr__(self) -> str:
        return f"Replay({' against '.join(dict.fromkeys(self.players))}, {self.steps} steps)"

    def moments(self) -> Iterator[Moment]:
        """The start, and the position after each step."""
        shapes, structure = jax.tree.flatten(action_shapes(self.env, self.has_inner_actions))
        state = _begin(self.env, self.key, self.params)
        moment = Moment(
            state, np.zeros(self.env.num_players, np.float32), np.zeros(self.env.num_players, np.int32)
        )
        yield moment
        for step in range(self.steps):
            leaves = [_dense(leaf, step, shape) for leaf, shape in zip(self.actions, shapes, strict=True)]
            state, feedback = _advance(
                self.env, self.key, state, jax.tree.unflatten(structure, leaves), self.params
            )
            outcome = np.where(moment.outcome, moment.outcome, feedback.info.get("outcome", 0))
            moment = Moment(state, moment.returns + np.asarray(feedback.reward), outcome)
            yield moment
        # Floats may round differently on another device.
        if not (
            state.done.all()
            and state.steps == self.steps
            and np.allclose(moment.returns, self.returns, 1e-3, 1e-3)
        ):
            raise ValueError(
                f"{self} does not end as it was recorded, so its file is damaged or the game has changed"
            )

    def save(self, path: str | os.PathLike[str]) -> None:
        from jaxenv.viewer.replay_file import save_replay  # which imports this module

        save_replay(self, path)

    def _repr_html_(self) -> str:
        from jaxenv.viewer.page import as_iframe  # likewise

        return as_iframe(self)


def record(
    env: Environment,
    players: Sequence[Any],
    seed: int = 0,
    *,
    names: Sequence[str] | None = None,
    level: int | None = None,
) -> Replay:
    """Play one episode. `players` has a Policy or a bot's name for each player, for each team, or for all."""
    if env is not env.unwrapped:
        raise ValueError("record takes the game itself, without wrappers")
    teams = sorted(set(env.teams))
    if len(players) == 1:
        players, names = [*players] * len(teams), names and [*names] * len(teams)
    if len(players) not in (env.num_players, len(teams)) or len(names or players) != len(players):
        raise ValueError(
            f"Expected a policy and a name for each of {env.num_players} players, not {len(players)}"
        )
    sides = (
        range(env.num_players)
        if len(players) == env.num_players
        else [teams.index(team) for team in env.teams]
    )
    names = names or [player if isinstance(player, str) else type(player).__name__ for player in players]
    distinct = list(dict.fromkeys(players))
    played = Opponents(_Tap(env), distinct, lineups=[[distinct.index(players[side]) for side in sides]])

    level_key, start_key, key = jax.random.split(jax.random.key(require_int("seed", seed, 0, 2**32 - 1)), 3)
    params, count = played.params, count_levels(env.params.levels)
    if params.levels is not None:
        level_id = jax.random.randint(level_key, (), 0, count) if level is None else checked_ids(level, count)
        params = dataclasses.replace(params, levels=LevelPool(trees.index(params.levels.get(level_id), None)))

    state, returns = jax.jit(played.begin)(start_key, 0, params), np.zeros(env.num_players, np.float32)
    entries: list[list[Sparse]] = []
    while not state.done.all():
        state, feedback = _advance_policies(played, key, state, params)
        returns = returns + np.asarray(feedback.reward)
        entries.append([_sparse(leaf, len(entries)) for leaf in jax.tree.leaves(feedback.info["action"])])
    return Replay(
        env=env,
        params=dataclasses.replace(params, opponents=None),
        key=np.asarray(state.inner.key),
        players=tuple(names[side] for side in sides),
        steps=len(entries),
        returns=returns,
        has_inner_actions=any(getattr(policy, "acts_inner", False) for policy in played.policies),
        actions=tuple(
            Sparse(*map(np.concatenate, zip(*leaf, strict=True))) for leaf in zip(*entries, strict=True)
        ),
    )


def action_shapes(env: Environment, has_inner_actions: bool) -> PyTree:
    """The shapes and dtypes of what the game was given on one step."""

    def template() -> PyTree:
        action = actions.noop_action(env.action_spec, env.num_players)
        if not has_inner_actions:
            return action
        inner = actions.noop_action(env.inner_action_spec, env.num_players)
        return env.with_inner_action(action, inner, jnp.zeros(env.num_players, bool))

    return jax.eval_shape(template)


def _sparse(leaf: jax.Array, step: int) -> Sparse:
    flat = np.ravel(jax.device_get(leaf))
    return Sparse(np.flatnonzero(flat) + step * flat.size, flat[flat != 0])


def _dense(leaf: Sparse, step: int, shape: jax.ShapeDtypeStruct) -> np.ndarray:
    flat = np.zeros(shape.size, shape.dtype)
    entries = slice(*np.searchsorted(leaf.places, [step * flat.size, (step + 1) * flat.size]))
    flat[leaf.places[entries] - step * flat.size] = leaf.value[entries]
    return flat.reshape(shape.shape)


def _key_at(raw_key: Any, step: Any) -> jax.Array:
    return jax.random.fold_in(jax.random.wrap_key_data(raw_key, impl="threefry2x32"), step)


@partial(jax.jit, static_argnums=0)
def _begin(env: Environment, raw_key: Any, params: Any) -> Any:
    return env.begin(_key_at(raw_key, 0), 0, params, scripted=True)


@partial(jax.jit, static_argnums=0)
def _advance(env: Environment, raw_key: Any, state: Any, action: Any, params: Any) -> tuple[Any, Feedback]:
    return env.advance_or_freeze(_key_at(raw_key, state.steps + 1), state, action, params)


@partial(jax.jit, static_argnums=0)
def _advance_policies(played: Opponents, key: jax.Array, state: Any, params: Any) -> tuple[Any, Feedback]:
    noop = actions.noop_action(played.action_spec, played.num_players)
    return played.advance(jax.random.fold_in(key, state.steps), state, noop, params)


class _TapState(WrapperState):
    key: jax.Array  # uint32[2]


@dataclass(frozen=True)
class _Tap(Wrapper):
    """Plays the game as a replay will, and reports the action that reaches it."""

    def inner(self, state: _TapState) -> Any:
        return state.inner

    def begin(self, key: jax.Array, level: Any, params: Any = None, scripted: Any = False) -> _TapState:
        raw_key = jax.random.bits(key, (2,), jnp.uint32)
        return _TapState.around(_begin(self.env, raw_key, params), key=raw_key)

    def advance(
        self, key: jax.Array, state: _TapState, action: Any, params: Any = None
    ) -> tuple[Any, Feedback]:
        action = self.env.essential_action(state.inner, action)
        inner, feedback = _advance(self.env, state.key, state.inner, action, params)
        return _TapState.around(inner, key=state.key), feedback.replace(info={"action": action})
