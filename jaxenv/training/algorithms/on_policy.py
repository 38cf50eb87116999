"""What PPO and cloning share: one compiled function plays a rollout, values it and learns from it."""

import abc
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxenv.core import keys
from jaxenv.core.batch import Batch
from jaxenv.core.samplers import Prioritized
from jaxenv.core.specs import PyTree
from jaxenv.kit import set_options
from jaxenv.training.algorithms.base import BaseTrainer, Learned, Metrics, Start
from jaxenv.training.algorithms.collector import Actors, Collector, Position, Rollout
from jaxenv.training.algorithms.league import League, LeagueState
from jaxenv.training.algorithms.learner import LOSS, Learner, Lesson, Optimized, Samples
from jaxenv.training.algorithms.level_replay import EpisodeScores, score_levels
from jaxenv.training.algorithms.param_schedules import ParamSchedules
from jaxenv.training.algorithms.state_parts import batch_state_in, is_batch_state, with_parts_changed
from jaxenv.training.algorithms.teacher import Adviser, Teacher
from jaxenv.training.algorithms.value_heads import ValueHeads
from jaxenv.training.config import NetworkConfig, PPOConfig
from jaxenv.training.networks.agent import Agent, Review
from jaxenv.training.networks.wrapping import observation_clip
from jaxenv.training.schedules import value_at, values_of
from jaxenv.wrappers.batch_wrapper import BatchWrapper, bare_batch


class TrainState(NamedTuple):
    """Everything that PPO or cloning needs to go on. Checkpoints store it by these names."""

    weights: PyTree
    """The network's."""

    optimizer: PyTree
    """Adam's state."""

    position: Position
    """The batch's state, its observation and mask, and the network's memory."""

    key: jax.Array
    """`uint32[2]`. Each update's draws follow from it and from `updates`."""

    updates: jax.Array
    """`int32[]`. How many there have been."""

    league: LeagueState | None
    """With a league, its scores and snapshots."""

    surprise: EpisodeScores | None
    """Under level replay, the absolute advantages of each slot's episode so far."""

    teacher: PyTree = None
    """The teacher's weights."""


@dataclass(frozen=True)
class OnPolicy(BaseTrainer):
    """Trains every seat of `batch` that is not handed over. A subclass gives the loss."""

    batch: Batch | BatchWrapper
    """It must auto-reset, and may be inside normalisers. With `Prioritized(score=None)` as its sampler, the
    trainer writes the levels' scores."""

    config: PPOConfig = field(default_factory=PPOConfig)
    """The sizes of an update, the optimiser and the loss."""

    network: NetworkConfig | nn.Module = field(default_factory=NetworkConfig)
    """A built-in or registered network, or a Flax module that takes a NetworkInput."""

    league: League | None = None
    """With one, the batch must play `league.env`."""

    _: KW_ONLY

    teacher: Teacher | None = None
    """Whose actions it learns."""

    param_schedules: ParamSchedules = field(default_factory=ParamSchedules)
    """Numbers in `params` that change as it trains."""

    first_weights: PyTree = field(default=None, compare=False, repr=False)
    """A policy's `weights`, for `init` to start from."""

    agent: Agent = field(init=False, repr=False)
    """The network, joined to the batch's environment."""

    def __post_init__(self) -> None:
        name = type(self).__name__
        if not isinstance(self.batch, Batch | BatchWrapper):
            raise TypeError(f"{name} needs a Batch, not a {type(self.batch).__name__}")
        set_options(self, agent=self._new_agent())
        num_envs = self.batch.num_envs
        if "num_envs" in self.config.model_fields_set and self.config.num_envs != num_envs:
            raise ValueError(f"ppo.num_envs is {self.config.num_envs}, and the batch has {num_envs}")
        if not bare_batch(self.batch).auto_reset or not self.collector.num_rows:
            raise ValueError(f"{name} needs a batch that auto-resets, with a seat that is not handed over")
        sequences, rest = divmod(self.config.rollout_steps, self._learner.sequence_steps)
        if rest:
            raise ValueError("With a memory, ppo.rollout_steps must be a multiple of ppo.sequence_steps")
        if sequences * num_envs * self.collector.num_rows < self.config.minibatches:
            raise ValueError("ppo.minibatches is more than a rollout has samples")
        if self.config.value_heads:  # it raises if one names a reward that the game lacks
            jax.eval_shape(
                lambda key: self.collector.heads.rewards(self.batch.reset(key)[1]), jax.random.key(0)
            )

    def _new_agent(self) -> Agent:
        outputs: dict[str, Any] = {
            "num_values": self.config.num_values,
            "normalized": observation_clip(self.batch) is not None,
        }
        if isinstance(self.network, NetworkConfig):
            return Agent(self.batch.env, self.network, **outputs)
        return Agent(self.batch.env, module=self.network, **outputs)

    @cached_property
    def collector(self) -> Collector:
        """What plays its rollouts."""
        adviser = None if self.teacher is None else Adviser(self.batch.env, self.teacher.policy)
        return Collector(self.batch, self.agent, ValueHeads(self.config), adviser)

    @property
    def steps_per_update(self) -> int:
        return self.batch.num_envs * self.config.rollout_steps

    @property
    def teacher_weights(self) -> PyTree:
        return self.teacher and self.teacher.policy.params

    def actors(self, state: TrainState) -> Actors:
        """Who plays the next rollout."""
        if self.teacher is None or not any(values_of(self.teacher.share)):
            return Actors(state.weights, state.teacher)
        return Actors(state.weights, state.teacher, value_at(self.teacher.share, self._steps(state)))

    @abc.abstractmethod
    def objective(self, review: Review, samples: Samples, steps: jax.Array) -> Metrics:
        """The loss of each sample's steps, and the parts of it that are reported."""

    def critic_and_teacher_losses(self, review: Review, samples: Samples, steps: jax.Array) -> Metrics:
        """The part of an objective that PPO and cloning have in common."""
        error = jnp.where(samples.active[..., None], review.value - samples.target, 0)
        value_loss = (error**2).sum(axis=-1) / 2
        losses = {
            LOSS: self.config.value_weight * value_loss,
            "value_loss": value_loss,
            "entropy": review.entropy,
        }
        if self.teacher is not None and review.label_log_prob is not None:
            losses["teacher_loss"] = -review.label_log_prob
            losses[LOSS] += value_at(self.teacher.weight, steps) * losses["teacher_loss"]
        return losses

    @property
    def _learner(self) -> Learner:
        return Learner(self.collector, self.config, self.objective)

    def _env_axes(self, state: TrainState) -> TrainState:
        position = self.collector.env_axes._replace(batch=super()._env_axes(state.position.batch))
        on_every_device: Any = TrainState(*[None] * len(state))  # type: ignore[arg-type]
        return on_every_device._replace(position=position, surprise=0)

    def _first_state(self, start: Start, params: Any) -> TrainState:
        sampler = bare_batch(self.batch).sampler
        scores_levels = isinstance(sampler, Prioritized) and sampler.score is None
        zeros = jnp.zeros(self.batch.num_envs, jnp.float32)
        return TrainState(
            weights=start.weights,
            optimizer=self._learner.optimizer.init(start.weights),
            position=self.collector.start(start.reset_key, params),
            key=jax.random.bits(start.key, (2,), jnp.uint32),
            updates=jnp.int32(0),
            league=start.league,
            surprise=EpisodeScores(zeros, zeros) if scores_levels else None,
            teacher=start.teacher,
        )

    def _learn(self, state: TrainState, params: Any) -> Learned:
        steps, actors, heads = self._steps(state), self.actors(state), self.collector.heads
        play_key, deal_key = jax.random.split(jax.random.fold_in(keys.typed(state.key), state.updates))
        position, rollout, last_value = self.collector.collect(
            actors, state.position, play_key, self.config.rollout_steps, params
        )

        of_heads = self._sharding.map(heads.advantages, (1, 0), 1)(rollout.outcomes, last_value)
        lesson = Lesson(rollout, heads.mixed(of_heads, steps), target=of_heads + rollout.outcomes.value)
        scheduled = self._scheduled_values(state)
        learn = self._sharding.map(self._learner.learn, (None, None, None, 0, 1), None)
        slot_keys = keys.one_per_slot(deal_key, self.batch.num_envs)
        start = Optimized(state.weights, state.optimizer)
        end, losses = learn(start, scheduled["learning_rate"], steps, slot_keys, lesson)

        state = state._replace(weights=end.weights, optimizer=end.optimizer, position=position)
        counts = jax.tree.map(lambda leaf: leaf.sum(axis=0), rollout.counts)
        metrics = losses | scheduled | {"deferred_units": _deferred_units(rollout)}
        return Learned(_with_level_scores(state, lesson), counts, metrics)

    def _scheduled_values(self, state: TrainState) -> Metrics:
        """The learning rate, and whichever other settings of the loss follow a schedule."""
        config = self.config
        rate = config.learning_rate
        if not isinstance(rate, tuple):
            rate = (0, rate), (self.num_updates * self.steps_per_update, config.final_learning_rate)
        settings = {"learning_rate": rate, "entropy_weight": config.entropy_weight}
        if self.teacher is not None:
            settings |= {"teacher_weight": self.teacher.weight, "teacher_share": self.teacher.share}
        schedules = {name: each for name, each in settings.items() if isinstance(each, tuple)}
        return {name: value_at(each, self._steps(state)) for name, each in schedules.items()}


def _deferred_units(rollout: Rollout) -> jax.Array:
    active = rollout.outcomes.active
    return sum((units.deferred.sum(where=active) for units in rollout.decisions.units if units), jnp.int32(0))


def _with_level_scores(state: TrainState, lesson: Lesson) -> TrainState:
    if state.surprise is None:
        return state
    rollout, batch = lesson.rollout, batch_state_in(state)
    has_ended = rollout.counts.episodes > 0
    scores, surprise = score_levels(
        batch.sampler.scores,
        state.surprise,
        lesson.advantage,
        rollout.outcomes.active,
        has_ended,
        rollout.level,
    )
    batch = batch.replace(sampler=batch.sampler.replace(scores=scores))
    return with_parts_changed(state._replace(surprise=surprise), is_batch_state, lambda _: batch)
