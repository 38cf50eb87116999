"""PPO for any game: one compiled function plays a rollout, works out its advantages and learns from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from jaxenv.core import keys, layout
from jaxenv.core.batch import Batch
from jaxenv.core.samplers import Prioritized
from jaxenv.core.sharding import SlotSharding
from jaxenv.core.specs import PyTree
from jaxenv.kit import jit_with_env
from jaxenv.kit.code_paths import for_own_devices
from jaxenv.training.algorithms.advantages import advantages
from jaxenv.training.algorithms.league import League, LeagueState
from jaxenv.training.algorithms.learner import Learner
from jaxenv.training.algorithms.level_replay import Surprise, score_levels
from jaxenv.training.algorithms.rollout import Collector, Position, Rollout
from jaxenv.training.config import NetworkConfig, PPOConfig
from jaxenv.training.networks.agent import Agent
from jaxenv.training.networks.distributions import Offer
from jaxenv.wrappers.base import find_wrapper
from jaxenv.wrappers.opponent_params import OpponentsState
from jaxenv.wrappers.opponents import Opponents

GAME = "game/"  # before the names in a game's `info["metrics"]`


class TrainState(NamedTuple):
    """Everything that training needs to go on."""

    weights: PyTree
    optimizer: PyTree
    position: Position
    key: jax.Array  # uint32[2]
    updates: jax.Array  # int32[]
    league: LeagueState | None
    surprise: Surprise | None  # under level replay


@dataclass(frozen=True)
class PPO:
    """Trains every seat of `batch` that is not handed over. Its methods are pure, so `vmap` runs many seeds.

    With a `league`, the batch must play `league.env`. With `Prioritized(score=None)` as the batch's sampler,
    PPO writes the levels' scores.
    """

    batch: Batch
    config: PPOConfig = field(default_factory=PPOConfig)
    network: NetworkConfig = field(default_factory=NetworkConfig)
    league: League | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.batch, Batch):
            raise TypeError(
                "PPO needs a Batch, without normalisers: it scales its inputs, and has reward_scale"
            )
        if "num_envs" in self.config.model_fields_set and self.config.num_envs != self.batch.num_envs:
            raise ValueError(
                f"ppo.num_envs is {self.config.num_envs}, and the batch has {self.batch.num_envs}"
            )
        if not self.batch.auto_reset or not self.collector.num_rows:
            raise ValueError("PPO needs a batch that auto-resets, with a seat that is not handed over")
        sequences, rest = divmod(self.config.rollout_steps, self._learner.sequence_steps)
        if rest:
            raise ValueError("With a memory, ppo.rollout_steps must be a multiple of ppo.sequence_steps")
        if sequences * self.batch.num_envs * self.collector.num_rows < self.config.minibatches:
            raise ValueError("ppo.minibatches is more than a rollout has samples")

    @cached_property
    def agent(self) -> Agent:
        return Agent(self.batch.env, self.network)

    @cached_property
    def collector(self) -> Collector:
        return Collector(self.batch, self.agent)

    @property
    def devices(self) -> Sequence[Any] | None:
        return self.batch.devices

    @property
    def steps_per_update(self) -> int:
        return self.batch.num_envs * self.config.rollout_steps

    @property
    def num_updates(self) -> int:
        return -(-self.config.total_steps // self.steps_per_update)

    def init(self, key: jax.Array, params: Any = None) -> TrainState:
        """Random weights, and a new episode in every slot."""
        return self._init(key, self.batch.params if params is None else params)

    def update(self, state: TrainState, params: Any = None) -> tuple[TrainState, dict[str, jax.Array]]:
        """One rollout and its epochs. The metrics are scalars, except `games` and `wins` for each lineup."""
        return self._update(state, self.batch.params if params is None else params)

    def train(self, key: jax.Array, params: Any = None) -> tuple[TrainState, dict[str, jax.Array]]:
        """All updates in one `scan`, with their metrics stacked."""
        state = self.init(key, params)
        return jax.lax.scan(lambda state, _: self.update(state, params), state, length=self.num_updates)

    def game_params(self, state: TrainState, params: Any) -> Any:
        """What the batch is given while `state` plays."""
        return (
            params
            if self.league is None or state.league is None
            else self.league.params(state.league, params)
        )

    def shardings(self, state: TrainState) -> Any:
        """Where each leaf of a state belongs, or None for a batch without `devices`."""

        def on_axis(axis: int | None, tree: PyTree) -> PyTree:
            return jax.tree.map(lambda _: self._sharding.placement(axis), tree)

        if self.batch.devices is None:
            return None
        position = state.position
        obs_axes = layout.env_axes_of_spec(self.batch.env.observation_spec)
        sampler = jax.tree.map(
            lambda leaf: self._sharding.placement(layout.env_axis_of_sampler(self.batch.num_envs, leaf)),
            position.batch.sampler,
        )
        placed = Position(
            on_axis(0, position.batch).replace(sampler=sampler),
            jax.tree.map(self._sharding.placement, obs_axes),
            on_axis(1, position.action_mask),
            on_axis(0, position.memory),
        )
        return on_axis(None, state)._replace(position=placed, surprise=on_axis(0, state.surprise))

    @property
    def _learner(self) -> Learner:
        return Learner(self.collector, self.config)

    @property
    def _sharding(self) -> SlotSharding:
        return SlotSharding(self.batch.devices)

    def _placed(self, state: TrainState) -> TrainState:
        shardings = self.shardings(state)
        return state if shardings is None else jax.lax.with_sharding_constraint(state, shardings)

    @jit_with_env(static_argnums=0)
    @for_own_devices
    def _init(self, key: jax.Array, params: Any) -> TrainState:
        weights_key, reset_key, key = jax.random.split(key, 3)
        weights, zeros = self.agent.init(weights_key), jnp.zeros(self.batch.num_envs, jnp.float32)
        replays = isinstance(self.batch.sampler, Prioritized) and self.batch.sampler.score is None
        league = self.league.init(weights) if self.league else None
        params = self.league.params(league, params) if self.league and league else params
        state = TrainState(
            weights=weights,
            optimizer=self._learner.optimizer.init(weights),
            position=self.collector.start(reset_key, params),
            key=jax.random.bits(key, (2,), jnp.uint32),
            updates=jnp.int32(0),
            league=league,
            surprise=Surprise(zeros, zeros) if replays else None,
        )
        return self._placed(state)

    @jit_with_env(static_argnums=0)
    @for_own_devices
    def _update(self, state: TrainState, params: Any) -> tuple[TrainState, dict[str, jax.Array]]:
        config = self.config
        play_key, deal_key = jax.random.split(jax.random.fold_in(keys.typed(state.key), state.updates))
        position, rollout, last_value = self.collector.collect(
            state.weights, state.position, play_key, config.rollout_steps, self.game_params(state, params)
        )

        settings = {name: getattr(config, name) for name in ("discount", "gae_lambda", "team_return")}
        estimate = jax.vmap(partial(advantages, **settings), (1, 0), 1)
        outcomes = rollout.outcomes._replace(reward=rollout.outcomes.reward * config.reward_scale)
        advantage = self._sharding.map(estimate, (1, 0), 1)(outcomes, last_value)

        progress = jnp.minimum(state.updates / jnp.float32(self.num_updates), 1)
        rate = config.learning_rate + (config.final_learning_rate - config.learning_rate) * progress
        slot_keys = keys.one_per_slot(deal_key, self.batch.num_envs)
        learn = self._sharding.map(self._learner.learn, (None, None, None, 0, 1, 1), None)
        weights, optimizer, losses = learn(
            state.weights, state.optimizer, rate, slot_keys, rollout, advantage
        )

        metrics = {
            **self._count(rollout),
            **losses,
            "learning_rate": rate,
            "weight_norm": optax.tree.norm(weights),
        }
        state = state._replace(
            weights=weights, optimizer=optimizer, position=position, updates=state.updates + 1
        )
        state = self._score_levels(self._update_league(state, metrics), rollout, advantage)
        return self._placed(state), self._sharding.constrain(metrics, lambda _: None)

    def _count(self, rollout: Rollout) -> dict[str, jax.Array]:
        episodes, active = rollout.episodes, rollout.outcomes.active
        counts = {
            "ticks": rollout.outcomes.ticks[..., 0].sum(),
            "agent_steps": active.sum(),
            "deferred_units": sum(
                (
                    offer.deferred.sum(where=active)
                    for offer in rollout.decisions.offers
                    if isinstance(offer, Offer)
                ),
                jnp.int32(0),
            ),
            "episodes": episodes.ended.sum(),
            "episode_return": episodes.score.mean(where=episodes.ended),
            "episode_length": episodes.length.mean(where=episodes.ended),
        }
        counts |= {
            GAME + name: total.sum() / episodes.finishers.sum() for name, total in episodes.metrics.items()
        }
        opponents = find_wrapper(self.batch.env, Opponents)
        if opponents is None or episodes.outcome is None:
            return counts
        of_lineup = episodes.lineup[..., None] == jnp.arange(len(opponents.seating))
        results = {"games": episodes.ended, "wins": episodes.outcome > 0, "draws": episodes.outcome == 0}
        return counts | {
            name: (of_lineup & (episodes.ended & counted)[..., None]).sum(axis=(0, 1))
            for name, counted in results.items()
        }

    def _update_league(self, state: TrainState, metrics: dict[str, jax.Array]) -> TrainState:
        if self.league is None or state.league is None:
            return state
        none = jnp.zeros(len(self.league.names), jnp.int32)
        games, wins, draws = (
            metrics.get(name, none).astype(jnp.float32) for name in ("games", "wins", "draws")
        )
        game = state.position.batch.game
        while not isinstance(game, OpponentsState):
            game = game.inner
        league = self.league.update(state.league, games, wins + draws / 2, state.weights, game.lineup)
        return state._replace(league=league)

    def _score_levels(self, state: TrainState, rollout: Rollout, advantage: jax.Array) -> TrainState:
        if state.surprise is None:
            return state
        batch, episodes = state.position.batch, rollout.episodes
        scores, surprise = score_levels(
            batch.sampler.scores,
            state.surprise,
            advantage,
            rollout.outcomes.active,
            episodes.ended,
            episodes.level,
        )
        batch = batch.replace(sampler=batch.sampler.replace(scores=scores))
        return state._replace(position=state.position._replace(batch=batch), surprise=surprise)
