"""Samplers choose each slot's next level when its episode ends.

A sampler is hashable and holds only settings. What changes is in its state, which is `BatchState.sampler`,
and which the user may replace between steps.
"""

import abc
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxenv.core.levels import checked_ids
from jaxenv.core.specs import PyTree

MAX_TRACKED_LEVELS = 2**24

_NEGLIGIBLE_SCORE = 1e-25  # a billionth of it is still a normal float32


class Sampler(abc.ABC):
    """On every step Batch calls `update` and then `sample`, and uses the ids of the slots that `ended`."""

    per_slot: ClassVar[bool] = False
    """Whether every leaf of its state is `[env, ...]`. Devices then split it, and else each has a copy."""

    def init(self, num_levels: int, num_envs: int) -> PyTree:
        """The first state, for a pool of `num_levels` and a batch of `num_envs` slots."""
        return None

    def update(
        self,
        sampler_state: Any,
        level_ids: jax.Array,
        returns: jax.Array,
        lengths: jax.Array,
        ended: jax.Array,
    ) -> PyTree:
        """The next state, which has learnt from the episodes that ended.

        Args:
            sampler_state: The present state.
            level_ids: `int32[env]`. The level that each slot has just played a step of.
            returns: `float32[player, env]`. Of each episode so far.
            lengths: `int32[env]`. Likewise, in steps.
            ended: `bool[env]`. Whose episode that step ended.
        """
        return sampler_state

    @abc.abstractmethod
    def sample(self, sampler_state: Any, keys: jax.Array, ended: jax.Array) -> tuple[jax.Array, PyTree]:
        """A level id for every slot, as `int32[env]`, and the next state.

        Args:
            sampler_state: The present state.
            keys: One for each slot.
            ended: `bool[env]`. The slots whose ids will be used.
        """


class UniformState(struct.PyTreeNode):
    """The state of `Uniform`."""

    num_levels: jax.Array
    """`int32[]`. Lower it to draw from the first levels only."""


@dataclass(frozen=True)
class Uniform(Sampler):
    """Any level, with equal chances."""

    def init(self, num_levels: int, num_envs: int) -> UniformState:
        return UniformState(jnp.int32(num_levels))

    def sample(
        self, sampler_state: UniformState, keys: jax.Array, ended: jax.Array
    ) -> tuple[jax.Array, PyTree]:
        # A third of the cost of `randint`, on every step. The bias is under num_levels / 2**32.
        bits = jax.vmap(lambda key: jax.random.bits(key, (), jnp.uint32))(keys)
        return (bits % jnp.asarray(sampler_state.num_levels, jnp.uint32)).astype(jnp.int32), sampler_state


class FixedState(struct.PyTreeNode):
    """The state of `Fixed`."""

    level_ids: jax.Array
    """`int32[env]`. Each slot's next level, or -1 to stay on the current one."""

    current: jax.Array
    """`int32[env]`. The level that each slot is on."""


@dataclass(frozen=True)
class Fixed(Sampler):
    """Each slot plays its entry of `level_ids`, or all play the one id given.

    By default a slot stays on the level that it started on: level `slot % num_levels`, or the one that
    `reset` or `reset_where` was given.
    """

    level_ids: int | Sequence[int] | None = None
    """One id for all slots, or one for each."""

    per_slot: ClassVar[bool] = True

    def __post_init__(self) -> None:
        _freeze(self, "level_ids")

    def init(self, num_levels: int, num_envs: int) -> FixedState:
        ids = jnp.int32(-1) if self.level_ids is None else checked_ids(self.level_ids, num_levels)
        if ids.size not in (1, num_envs):
            raise ValueError(f"Fixed needs one level id, or one for each of {num_envs} slots, not {ids.size}")
        return FixedState(jnp.broadcast_to(ids, num_envs), jnp.arange(num_envs, dtype=jnp.int32) % num_levels)

    def update(
        self,
        sampler_state: Any,
        level_ids: jax.Array,
        returns: jax.Array,
        lengths: jax.Array,
        ended: jax.Array,
    ) -> PyTree:
        return sampler_state.replace(current=level_ids)

    def sample(
        self, sampler_state: FixedState, keys: jax.Array, ended: jax.Array
    ) -> tuple[jax.Array, PyTree]:
        chosen = sampler_state.level_ids
        return jnp.where(chosen < 0, sampler_state.current, chosen), sampler_state


class CyclicState(struct.PyTreeNode):
    """The state of `Cyclic`."""

    cursor: jax.Array
    """`int32[]`. The place in the cycle that is dealt next."""

    length: jax.Array
    """`int32[]`. Of the cycle."""

    order: jax.Array | None
    """`int32[length]`, or None for every level in turn."""


@dataclass(frozen=True)
class Cyclic(Sampler):
    """One endless cycle over `order`, or over all levels. Slots that end together are dealt in slot order."""

    order: Sequence[int] | None = None
    """Level ids, which may repeat."""

    def __post_init__(self) -> None:
        _freeze(self, "order")

    def init(self, num_levels: int, num_envs: int) -> CyclicState:
        order = None if self.order is None else checked_ids(self.order, num_levels)
        return CyclicState(jnp.int32(0), jnp.int32(num_levels if order is None else len(order)), order)

    def sample(
        self, sampler_state: CyclicState, keys: jax.Array, ended: jax.Array
    ) -> tuple[jax.Array, PyTree]:
        # Unsigned, because a generator's cycle is as long as an int32 allows.
        cursor = jnp.asarray(sampler_state.cursor, jnp.uint32)
        length = jnp.asarray(sampler_state.length, jnp.uint32)
        dealt = cursor + jnp.cumsum(ended, dtype=jnp.uint32)
        places = ((dealt - ended) % length).astype(jnp.int32)
        ids = places if sampler_state.order is None else sampler_state.order[places]
        return ids, sampler_state.replace(cursor=(dealt[-1] % length).astype(jnp.int32))


class WeightedState(struct.PyTreeNode):
    """The state of `Weighted`."""

    weights: jax.Array
    """`float32[level]`. A level of weight zero is never drawn."""


@dataclass(frozen=True)
class Weighted(Sampler):
    """Levels in proportion to `weights`, which are equal by default."""

    weights: Sequence[float] | None = None
    """One for each level. They need not add up to 1."""

    def __post_init__(self) -> None:
        _freeze(self, "weights")
        weights = np.asarray(1 if self.weights is None else self.weights, float)
        if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
            raise ValueError(f"Weights must be finite, not negative and not all zero: {self.weights}")

    def init(self, num_levels: int, num_envs: int) -> WeightedState:
        _require_trackable(self, num_levels)
        weights = np.ones(num_levels) if self.weights is None else self.weights
        if len(weights) != num_levels:
            raise ValueError(f"Weighted has {len(weights)} weights for {num_levels} levels")
        return WeightedState(jnp.asarray(weights, jnp.float32))

    def sample(
        self, sampler_state: WeightedState, keys: jax.Array, ended: jax.Array
    ) -> tuple[jax.Array, PyTree]:
        return draw_weighted(keys, sampler_state.weights), sampler_state


class PrioritizedState(struct.PyTreeNode):
    """The state of `Prioritized`."""

    scores: jax.Array
    """`float32[level]`. A level with a higher score is replayed more."""

    seen: jax.Array
    """`bool[level]`. An episode on it has ended."""

    staleness: jax.Array
    """`float32[level]`. The episodes that have been dealt since its last one."""

    weights: jax.Array
    """`float32[level]`. It multiplies the level's chance, so zero retires it."""

    def forget(self, level_id: jax.Array | int) -> Self:
        """Treat a level as new and in use, after its entry in the pool was overwritten."""
        return self.replace(
            scores=self.scores.at[level_id].set(0),
            seen=self.seen.at[level_id].set(False),
            staleness=self.staleness.at[level_id].set(0),
            weights=self.weights.at[level_id].set(1),
        )


def low_return(returns: jax.Array, lengths: jax.Array) -> jax.Array:
    """The default score of an episode: the less its players earned, the more there is to learn."""
    return -returns.mean(axis=0)


@dataclass(frozen=True)
class Prioritized(Sampler):
    """Prioritized Level Replay (Jiang, Grefenstette and Rocktäschel, 2021), with rank priorities.

    Unseen levels are drawn in proportion to their share of all levels. `score(returns, lengths)` gives each
    ended episode's score, `[env]`; with None, only the trainer writes `scores`.
    """

    temperature: float = 0.1
    """The lower it is, the more the highest ranks are favoured."""

    staleness_weight: float = 0.1
    """The share of replays that go to the levels which have waited longest."""

    score: Callable[[jax.Array, jax.Array], jax.Array] | None = low_return
    """From `returns[player, env]` and `lengths[env]` to `float32[env]`."""

    def __post_init__(self) -> None:
        if not (self.temperature > 0 and 0 <= self.staleness_weight <= 1):
            raise ValueError(f"Need temperature > 0 and staleness_weight from 0 to 1, not {self}")

    def init(self, num_levels: int, num_envs: int) -> PrioritizedState:
        _require_trackable(self, num_levels)
        return PrioritizedState(
            scores=jnp.zeros(num_levels, jnp.float32),
            seen=jnp.zeros(num_levels, bool),
            staleness=jnp.zeros(num_levels, jnp.float32),
            weights=jnp.ones(num_levels, jnp.float32),
        )

    def update(
        self,
        sampler_state: Any,
        level_ids: jax.Array,
        returns: jax.Array,
        lengths: jax.Array,
        ended: jax.Array,
    ) -> PyTree:
        scores = sampler_state.scores
        if self.score is not None:
            scores = with_mean_scores(scores, level_ids, self.score(returns, lengths), ended)
        has_ended = _count(level_ids, ended, len(scores)) > 0
        return sampler_state.replace(scores=scores, seen=sampler_state.seen | has_ended)

    def probabilities(self, sampler_state: PrioritizedState) -> jax.Array:
        """Each level's chance of being drawn next."""
        weights = sampler_state.weights
        seen = sampler_state.seen & (weights > 0)
        unseen = jnp.where(seen, 0, weights) / weights.sum()
        # Equal scores share a rank, so that a level's id never decides.
        lowness = jnp.where(seen, -sampler_state.scores, jnp.inf)
        rank = 1 + jnp.searchsorted(jnp.sort(lowness), lowness).astype(jnp.float32)
        by_score = _normalized(jnp.where(seen, weights * rank ** (-1 / self.temperature), 0))
        by_staleness = _normalized(jnp.where(seen, weights * sampler_state.staleness, 0))
        replay = _normalized((1 - self.staleness_weight) * by_score + self.staleness_weight * by_staleness)
        return unseen + (1 - unseen.sum()) * jnp.where(replay.any(), replay, by_score)

    def sample(
        self, sampler_state: PrioritizedState, keys: jax.Array, ended: jax.Array
    ) -> tuple[jax.Array, PyTree]:
        ids = draw_weighted(keys, self.probabilities(sampler_state))
        staleness = sampler_state.staleness + ended.sum(dtype=jnp.float32)
        staleness = staleness.at[jnp.where(ended, ids, len(staleness))].set(0, mode="drop")
        return ids, sampler_state.replace(staleness=staleness)


def draw_weighted(keys: jax.Array, weights: jax.Array) -> jax.Array:
    """For each key an index, in proportion to `weights`."""
    totals = jnp.cumsum(weights)
    draws = jax.vmap(lambda key: jax.random.uniform(key, (), jnp.float32))(keys) * totals[-1]
    ids = jnp.minimum(jnp.searchsorted(totals, draws, side="right"), len(weights) - 1)
    # Rounding in the running sum must not lend a chance to a weight of zero.
    return jnp.where(weights[ids] > 0, ids, jnp.argmax(weights)).astype(jnp.int32)


def with_mean_scores(
    scores: jax.Array, level_ids: jax.Array, episode_scores: jax.Array, ended: jax.Array
) -> jax.Array:
    """`scores[level]`, with the mean of a level's episodes where any `ended`. The rest are `[episode]`.

    A GPU scatters in no fixed order, on which a sum of floats would depend. So the sums are of integers, in a
    unit for each level that is as fine as an int32 allows.
    """
    values = jnp.where(ended, episode_scores, 0).astype(jnp.float32)
    episodes = _count(level_ids, ended, len(scores))
    divisor = jnp.maximum(episodes, 1)
    highest = jnp.zeros(len(scores), jnp.float32).at[level_ids].max(values)
    lowest = jnp.zeros_like(highest).at[level_ids].min(values)
    largest_sum = jnp.maximum(jnp.maximum(highest, -lowest), _NEGLIGIBLE_SCORE) * divisor
    power_of_two = largest_sum / jnp.frexp(largest_sum)[0]  # the next one above it
    unit = power_of_two / 2**30
    units = jnp.round(values / unit[level_ids]).astype(jnp.int32)
    means = jax.ops.segment_sum(units, level_ids, len(scores)) * unit / divisor
    means = jnp.where(jnp.isfinite(unit), means, highest + lowest)  # an infinity or a NaN stays one
    return jnp.where(episodes > 0, means, scores)


def _count(level_ids: jax.Array, ended: jax.Array, num_levels: int) -> jax.Array:
    return jax.ops.segment_sum(ended.astype(jnp.int32), level_ids, num_levels)


def _normalized(weights: jax.Array) -> jax.Array:
    total = weights.sum()
    return weights / jnp.where(total > 0, total, 1)


def _freeze(sampler: Sampler, name: str) -> None:
    """Store a list or array as a tuple, so that the sampler is hashable."""
    value = getattr(sampler, name)
    if value is not None:
        if not np.size(value):
            raise ValueError(f"{type(sampler).__name__} got an empty {name}")
        object.__setattr__(sampler, name, tuple(np.ravel(value).tolist()))


def _require_trackable(sampler: Sampler, num_levels: int) -> None:
    if num_levels > MAX_TRACKED_LEVELS:
        raise ValueError(
            f"{type(sampler).__name__} keeps a number for each level, so it takes at most "
            f"{MAX_TRACKED_LEVELS:,}. Give the level generator a count."
        )
