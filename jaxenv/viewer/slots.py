"""A Replay of what one slot of a batch has played."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.typing import ArrayLike

from jaxenv.core import keys
from jaxenv.core.batch import Batch, BatchState
from jaxenv.core.environment import Environment
from jaxenv.core.specs import PyTree
from jaxenv.core.timestep import Feedback
from jaxenv.kit import jit_with_env, require_int, trees
from jaxenv.viewer.replay import Replay
from jaxenv.viewer.replay_writer import ReplayWriter
from jaxenv.viewer.simulation import with_one_level
from jaxenv.viewer.tick_log import TickLog, logged_ticks
from jaxenv.wrappers.base import wrappers_of
from jaxenv.wrappers.batch_wrapper import BatchWrapper, BatchWrapperState, bare_batch
from jaxenv.wrappers.following import rewrapped


def record_slot(
    batch: Batch | BatchWrapper,
    start: Any,
    actions: PyTree,
    slot: int = 0,
    *,
    episode: int = 0,
    values: ArrayLike | None = None,
    log_probs: ArrayLike | None = None,
    names: Sequence[str] | None = None,
    params: Any = None,
) -> Replay:
    """Play a batch's steps again, and keep one episode of one slot, with every tick of the game itself.

    Args:
        batch: The batch, with any wrappers and opponents.
        start: The state that the steps began in, or what `reset` or `rollout` returned with it.
        actions: What was played from there, with leaves `[step, player, env, ...]`.
        slot: The slot to keep.
        episode: Which of the episodes that begin in these steps. The last may be cut short.
        values: `float[step, player, env]`. Your critic's values, for the page to plot.
        log_probs: `float[step, player, env]`. Likewise, of the actions.
        names: What the replay calls each player.
        params: Those that the steps were played with.
    """
    batch = bare_batch(batch)
    env, state, params = batch.env, _batch_state(start), batch.params if params is None else params
    slot = require_int("slot", slot, 0, batch.num_envs - 1)
    num_steps = len(jax.tree.leaves(actions)[0])
    shape = num_steps, env.num_players, batch.num_envs
    thoughts = {
        name: np.asarray(each)
        for name, each in (("value", values), ("log_prob", log_probs))
        if each is not None
    }
    if any(each.shape != shape for each in thoughts.values()):
        raise ValueError(f"values and log_probs must be [step, player, env], which is {list(shape)}")
    if names is not None and len(names) != env.num_players:
        raise ValueError(f"Expected a name for each of {env.num_players} players, not {len(names)}")

    first_step, state = _start_of(batch, state, actions, slot, require_int("episode", episode, 0), params)
    logged = rewrapped(TickLog.within(env), list(wrappers_of(env)))
    first = trees.index(state.game, slot)
    writer = ReplayWriter(env.unwrapped, env.unwrap(first))
    for step in range(first_step, num_steps):
        action, before = trees.index(actions, step), trees.index(state.game, slot)
        # The batch takes each step too, so that the rounding of a single game can never add up.
        after, feedback = _advance_slot(logged, state, action, slot, params)
        state, _ = batch.step(state, action, params=params)
        for player in np.flatnonzero(~before.done & ~before.scripted).tolist():
            for name, each in thoughts.items():
                writer.note(name, writer.steps, player, each[step, player, slot])
        for tick in logged_ticks(feedback, env.unwrap(before), env.unwrap(after)):
            writer.append(tick)
        if after.done.all():
            break
    names = names or ["opponent" if is_scripted else "agent" for is_scripted in first.scripted.tolist()]
    return writer.finish(names, with_one_level(params, env.unwrap(first).level))


def _batch_state(start: Any) -> BatchState:
    state = start[0] if isinstance(start, tuple) else start
    while isinstance(state, BatchWrapperState):
        state = state.inner
    if not isinstance(state, BatchState):
        raise TypeError(f"start must be a batch's state, not a {type(state).__name__}")
    return state


def _start_of(
    batch: Batch, state: BatchState, actions: PyTree, slot: int, episode: int, params: Any
) -> tuple[int, BatchState]:
    """The step on which the slot begins that episode, and the batch's state then."""
    begun = 0
    for step in range(len(jax.tree.leaves(actions)[0])):
        begun += int(state.episode_length[slot] == 0)
        if begun > episode:
            return step, state
        state, _ = batch.step(state, trees.index(actions, step), params=params)
    raise ValueError(f"Slot {slot} begins {begun} episodes in these steps, so it has no episode {episode}")


@jit_with_env(static_argnums=0)
def _advance_slot(
    env: Environment, state: BatchState, action: PyTree, slot: jax.Array, params: Any
) -> tuple[Any, Feedback]:
    key = keys.typed(keys.derive(state.key, state.episode_length).step[slot])
    return env.advance(key, trees.index(state.game, slot), trees.index(action, (slice(None), slot)), params)
