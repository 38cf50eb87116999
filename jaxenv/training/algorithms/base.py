"""What every trainer of a run shares: its league, its scheduled params, its metrics and its placement."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from jaxenv.core import layout
from jaxenv.core.batch import Batch, BatchState
from jaxenv.core.sharding import SlotSharding
from jaxenv.core.specs import PyTree
from jaxenv.core.timestep import TimeStep
from jaxenv.kit import jit_with_env
from jaxenv.kit.code_paths import for_own_devices
from jaxenv.training.algorithms.episode_counts import CountingState, EpisodeCounts
from jaxenv.training.algorithms.league import League, LeagueState
from jaxenv.training.algorithms.param_schedules import ParamSchedules
from jaxenv.training.algorithms.state_parts import (
    batch_state_in,
    has_observation_moments,
    parts_of,
    with_parts_changed,
)
from jaxenv.training.config import PPOConfig
from jaxenv.training.networks.agent import Agent
from jaxenv.training.networks.policy import MOMENTS, TrainedPolicy
from jaxenv.training.networks.wrapping import as_policy_plays, observation_clip, pace_of
from jaxenv.wrappers.batch_wrapper import BatchWrapper, bare_batch
from jaxenv.wrappers.normalizers import NormalizerState, no_moments
from jaxenv.wrappers.opponents import outermost_lineup

Metrics = dict[str, jax.Array]


class Start(NamedTuple):
    """What a first state is made from."""

    reset_key: jax.Array
    key: jax.Array  # for all later draws
    weights: PyTree
    teacher: PyTree  # its weights, if there is one
    league: LeagueState | None


class Learned(NamedTuple):
    """What an algorithm's own part of an update gives."""

    state: Any
    counts: EpisodeCounts
    metrics: Metrics


class BaseTrainer(abc.ABC):
    """A Trainer with all that a run needs. Its state has `weights`, `updates` and `league`."""

    batch: Batch | BatchWrapper
    agent: Agent
    config: PPOConfig
    league: League | None
    param_schedules: ParamSchedules
    first_weights: PyTree

    @property
    @abc.abstractmethod
    def steps_per_update(self) -> int:
        """Summed over slots."""

    @property
    def num_updates(self) -> int:
        """As many as reach `config.total_steps`."""
        return -(-self.config.total_steps // self.steps_per_update)

    @property
    def devices(self) -> Sequence[Any] | None:
        """The batch's."""
        return self.batch.devices

    def init(self, key: jax.Array, params: Any = None, weights: PyTree = None) -> Any:
        """The first state, with a new episode in every slot.

        Args:
            key: It decides every random draw.
            params: By default the batch's.
            weights: A policy's, to start from. By default `first_weights`, or else random ones.
        """
        params = self.batch.params if params is None else params
        weights = self.first_weights if weights is None else weights
        return self.begin(key, params, weights, self.teacher_weights)

    def update(self, state: Any, params: Any = None) -> tuple[Any, Metrics]:
        """Play and learn once. The metrics are scalars, except each lineup's `games`, `wins` and `draws`."""
        return self._update(state, self.batch.params if params is None else params)

    def train(self, key: jax.Array, params: Any = None, weights: PyTree = None) -> tuple[Any, Metrics]:
        """`init` and then all updates in one `scan`, with their metrics stacked."""
        state = self.init(key, params, weights)
        return jax.lax.scan(lambda state, _: self.update(state, params), state, length=self.num_updates)

    @property
    def teacher_weights(self) -> PyTree:
        """Those of the policy that it learns from, if any."""
        return None

    @jit_with_env(static_argnums=0)
    @for_own_devices
    def begin(self, key: jax.Array, params: Any, weights: PyTree, teacher_weights: PyTree) -> Any:
        """`init` with all of its arrays as arguments, so that none is compiled into the program."""
        weights_key, reset_key, key = jax.random.split(key, 3)
        weights = dict(self.agent.init(weights_key) if weights is None else weights)
        if self.agent.normalized:
            weights.setdefault(MOMENTS, no_moments(self.agent.env.observation_spec))
        league = self.league.init(dict(weights)) if self.league else None
        moments = weights.pop(MOMENTS, None)
        start = Start(reset_key, key, weights, teacher_weights, league)
        state = self._first_state(start, self._params_at(jnp.float32(0), league, params))
        if moments is not None:
            state = with_parts_changed(state, has_observation_moments, lambda part: _going_on(part, moments))
        return self._placed(state)

    def game_params(self, state: Any, params: Any) -> Any:
        """What the batch is given while `state` plays."""
        return self._params_at(self._steps(state), state.league, params)

    def policy(self, state: Any) -> TrainedPolicy:
        """What `state` has learnt so far, for `evaluate` or `Opponents`."""
        agent = dataclasses.replace(self.agent, env=as_policy_plays(self.batch.env))
        pace = pace_of(self.batch.env)
        return TrainedPolicy(agent, self.policy_weights(state), pace, observation_clip(self.batch))

    def policy_weights(self, state: Any) -> PyTree:
        """The weights of the TrainedPolicy that `state` has learnt so far."""
        if not self.agent.normalized:
            return state.weights
        (normalizer,) = parts_of(state, has_observation_moments)
        return {**state.weights, MOMENTS: normalizer.moments}

    def shardings(self, state: Any) -> Any:
        """Where each leaf of a state belongs, or None for a batch without `devices`."""
        return None if self.devices is None else self._sharding.placements(self._env_axes(state), state)

    @abc.abstractmethod
    def _first_state(self, start: Start, params: Any) -> Any: ...

    @abc.abstractmethod
    def _learn(self, state: Any, params: Any) -> Learned:
        """An update, except for `updates` and `league`. `params` are those for the batch."""

    @property
    def _sharding(self) -> SlotSharding:
        return SlotSharding(self.devices)

    def _steps(self, state: Any) -> jax.Array:
        """How many have been played, as float32, because an int32 would overflow."""
        return state.updates * jnp.float32(self.steps_per_update)

    def _params_at(self, steps: jax.Array, league: LeagueState | None, params: Any) -> Any:
        params = self.param_schedules.applied(params, steps)
        return params if self.league is None or league is None else self.league.params(league, params)

    @jit_with_env(static_argnums=0)
    @for_own_devices
    def _update(self, state: Any, params: Any) -> tuple[Any, Metrics]:
        params = self.game_params(state, params)
        learned = self._learn(state, params)
        state = learned.state._replace(updates=state.updates + 1)
        metrics = (
            learned.metrics | learned.counts.as_metrics() | {"weight_norm": optax.tree.norm(state.weights)}
        )
        metrics |= self.param_schedules.as_metrics(params)
        if self.league is not None:
            in_play = outermost_lineup(batch_state_in(state).game)
            league = self.league.update(
                state.league, *self._record(metrics), self.policy_weights(state), in_play
            )
            state = state._replace(league=league)
        return self._placed(state), self._sharding.place(metrics, None)

    def _record(self, metrics: Metrics) -> tuple[jax.Array, jax.Array]:
        """The games and the points of each lineup, which are zeros in a game without winners."""
        assert self.league is not None
        none = jnp.zeros(len(self.league.names), jnp.int32)
        games, wins, draws = (
            metrics.get(name, none).astype(jnp.float32) for name in ("games", "wins", "draws")
        )
        return games, wins + draws / 2

    def _placed(self, state: Any) -> Any:
        return state if self.devices is None else self._sharding.place(state, self._env_axes(state))

    def _env_axes(self, state: PyTree) -> PyTree:
        """The axis that devices split, as a prefix of `state`. Each has a copy of what is not known here."""

        def is_known(node: Any) -> bool:
            return isinstance(node, BatchState | NormalizerState | CountingState | TimeStep)

        def axes_of(node: Any) -> PyTree:
            if isinstance(node, BatchState):
                return bare_batch(self.batch).env_axes(node)
            if isinstance(node, NormalizerState):
                return node.replace(inner=axes_of(node.inner), moments=None, returns=1)  # type: ignore[arg-type]
            if isinstance(node, CountingState):
                return node.replace(inner=axes_of(node.inner), counts=0)  # type: ignore[arg-type]
            if isinstance(node, TimeStep):
                others = jax.tree.map(layout.env_axis_of_figure, node.replace(obs=None))
                return others.replace(obs=layout.env_axes_of_spec(self.batch.observation_spec))
            return None

        return jax.tree.map(axes_of, state, is_leaf=is_known)


def _going_on(state: NormalizerState, earlier: PyTree) -> NormalizerState:
    """`state` with an earlier run's moments, unless those have counted nothing."""
    has_counted = jax.tree.leaves(earlier)[0] > 0
    return state.replace(
        moments=jax.tree.map(lambda *each: jnp.where(has_counted, *each), earlier, state.moments)
    )
