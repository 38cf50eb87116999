"""Counting what was played: steps, returns, and the results against each opponent."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.environment import Environment
from jaxenv.core.specs import PyTree
from jaxenv.core.timestep import TimeStep
from jaxenv.kit import trees
from jaxenv.wrappers.base import find_wrapper
from jaxenv.wrappers.batch_wrapper import BatchWrapper, BatchWrapperState
from jaxenv.wrappers.opponents import Opponents

GAME = "game/"  # before the names in a game's `info["metrics"]`


class EpisodeCounts(NamedTuple):
    """Sums over some steps, for each slot. They stay apart so that no device waits for another."""

    ticks: jax.Array  # int32[env]
    agent_steps: jax.Array  # int32[env]; of the caller's active players
    episodes: jax.Array  # int32[env]; that ended
    returns: jax.Array  # float32[env]; of each such episode, the mean over the caller's players
    lengths: jax.Array  # int32[env]; of those episodes, in steps
    finishers: jax.Array  # int32[env]; the caller's players who ended, whether or not their slot did
    metrics: dict[str, jax.Array]  # float32[env]; the game's `info["metrics"]` of those players
    results: dict[str, jax.Array]  # int32[env, lineup]; "games", "wins" and "draws", where there are winners

    @classmethod
    def of_step(cls, env: Environment, before: Any, ts: TimeStep) -> "EpisodeCounts":
        """From a batch's games before a step, and its TimeStep after it."""
        padding = jax.vmap(env.empty_seats)(before)
        is_callers = (~before.scripted if padding is None else ~before.scripted & ~padding).T
        has_ended = ts.done.all(axis=0) & is_callers.any(axis=0)
        finishes = is_callers & (ts.terminated | ts.truncated)
        return cls(
            ticks=jnp.broadcast_to(ts.info.get("ticks", 1), has_ended.shape).astype(jnp.int32),
            agent_steps=(is_callers & ~before.done.T).sum(axis=0, dtype=jnp.int32),
            episodes=has_ended.astype(jnp.int32),
            returns=jnp.where(has_ended, ts.info["episode_return"].mean(axis=0, where=is_callers), 0),
            lengths=jnp.where(has_ended, ts.info["episode_length"], 0),
            finishers=finishes.sum(axis=0, dtype=jnp.int32),
            metrics={
                name: each.sum(axis=0, where=finishes, dtype=jnp.float32)
                for name, each in ts.info.get("metrics", {}).items()
            },
            results=_results(env, ts, is_callers, has_ended),
        )

    def as_metrics(self) -> dict[str, jax.Array]:
        """Over all slots. A mean is NaN if no episode ended, and the results are `[lineup]`."""
        total = jax.tree.map(lambda leaf: leaf.sum(axis=0), self)
        return {
            "ticks": total.ticks,
            "agent_steps": total.agent_steps,
            "episodes": total.episodes,
            "episode_return": total.returns / total.episodes,
            "episode_length": total.lengths / total.episodes,
            **{GAME + name: each / total.finishers for name, each in total.metrics.items()},
            **total.results,
        }


def _results(env: Environment, ts: TimeStep, is_callers: jax.Array, has_ended: jax.Array) -> dict[str, Any]:
    opponents = find_wrapper(env, Opponents)
    if opponents is None or "outcome" not in ts.info:
        return {}
    is_callers_first = is_callers & (jnp.cumsum(is_callers, axis=0) == 1)
    outcome = ts.info["outcome"].sum(axis=0, where=is_callers_first)
    is_lineup = ts.info["lineup"][:, None] == np.arange(len(opponents.seating))
    counted = {"games": has_ended, "wins": has_ended & (outcome > 0), "draws": has_ended & (outcome == 0)}
    return {name: (is_lineup & flag[:, None]).astype(jnp.int32) for name, flag in counted.items()}


class CountingState(BatchWrapperState):
    """The state of a CountingBatch."""

    counts: EpisodeCounts
    """Since they were last cleared."""


@dataclass(frozen=True)
class CountingBatch(BatchWrapper):
    """Counts what is played, so that a user's trainer gets its metrics and its league without asking."""

    def reset(self, key: jax.Array, **options: Any) -> tuple[CountingState, TimeStep]:
        """`Batch.reset`."""
        inner, ts = self.batch.reset(key, **options)
        return CountingState(inner, trees.zeros_like(EpisodeCounts.of_step(self.env, inner.game, ts))), ts

    def reset_where(self, state: CountingState, mask: Any, **options: Any) -> tuple[CountingState, TimeStep]:
        """`Batch.reset_where`."""
        inner, ts = self.batch.reset_where(state.inner, mask, **options)
        return state.replace(inner=inner), ts

    def step(self, state: CountingState, action: PyTree, **options: Any) -> tuple[CountingState, TimeStep]:
        """`Batch.step`."""
        inner, ts = self.batch.step(state.inner, action, **options)
        counts = jax.tree.map(jnp.add, state.counts, EpisodeCounts.of_step(self.env, state.game, ts))
        return CountingState(inner, counts), ts
