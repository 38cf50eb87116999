"""Dealing tasks, and paying for their progress."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.games.nmmo.config.numbers import NMMOParams
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.task_arrays import OPERATORS, THE_CONSTANT, TaskArrays, TaskPool, Term
from jaxenv.games.nmmo.config.vocabulary import LOGGED_EVENTS
from jaxenv.games.nmmo.rules.division import float_quotient
from jaxenv.games.nmmo.rules.progress import TermProgress, Tick, over_subject
from jaxenv.games.nmmo.state import NMMOState
from jaxenv.games.nmmo.state.geometry import pick
from jaxenv.games.nmmo.state.tasks import Assignment
from jaxenv.kit import Dice, materialize, reduce_together, take

# Weights that sum to 1, such as 0.1, 0.2 and 0.7, may fall just short of it in float32.
_COMPLETE = np.float32(1 - 5e-7)
_BY_OPERATOR = {"&": jnp.minimum, "|": jnp.maximum, "+": jnp.add, "-": jnp.subtract, "*": jnp.multiply}


def drawn_tasks(game: Options, level_task: jax.Array, dice: Dice, pool: TaskPool) -> jax.Array:
    """`int32[player]`: the level's task for one team, and for each other the same or a draw by weight."""
    if game.shared_task:
        return jnp.full(game.players, level_task, jnp.int32)
    # In integers, every device sums alike.
    shares = float_quotient(pool.weights, pool.weights.max()) * (2**30 // len(pool.weights))
    ends = jnp.cumsum(jnp.ceil(shares).astype(jnp.uint32))
    draws = dice.bits("tasks", game.num_teams)
    ids = jnp.searchsorted(ends, draws % ends[-1], side="right", method="scan_unrolled").astype(jnp.int32)
    has_levels_task = np.arange(game.num_teams) == dice.below(game.num_teams, "team_with_task")
    return jnp.where(has_levels_task, level_task, ids).repeat(game.team_size)


def assigned(game: Options, state: NMMOState, ids: jax.Array, pool: TaskPool) -> NMMOState:
    """The state in which each player begins the task `ids[player]` of the pool."""
    task = jax.tree.map(lambda leaf: take(leaf, ids).T, pool.tasks)
    zeros = jnp.zeros(game.players, jnp.int32)
    assignment = Assignment(
        id=ids,
        task=task,
        tally=jnp.zeros((game.task_terms, game.players), jnp.int32),
        progress=zeros.astype(jnp.float32),
        best=zeros.astype(jnp.float32),
        completed_at=zeros,
        held_for=zeros,
        spawn=jnp.stack([state.players.row, state.players.col]),
    )
    return state.replace(tasks=assignment)


@jax.named_scope("tasks")
def pay(
    game: Options, before: NMMOState, after: NMMOState, died: jax.Array, params: NMMOParams
) -> tuple[NMMOState, jax.Array]:
    """The state with the tasks' new progress, and `float32[player]` of rewards.

    Args:
        game: The game's options.
        before: The state before the step.
        after: The state after it, with its `deeds`.
        died: `bool[player]`. Who died in it, whether or not it has respawned.
        params: The game's numbers.
    """
    assert after.tasks is not None
    old, task = after.tasks, after.tasks.task
    tick = Tick(after, _logged_events(before, after, died), _materials_in_sight(game, after))

    def of_term(term: Term, tally: jax.Array) -> tuple[jax.Array, jax.Array]:
        return TermProgress(game, params, tick, term, task.is_teams).after(tally)

    tally, of_terms = jax.vmap(of_term)(task.terms, old.tally)
    value = _combined(task, materialize(of_terms))

    # One who respawns begins its own task again.
    begins_again = died & after.players.alive & ~(task.is_teams & (game.team_size > 1))
    old = old._replace(
        **{
            name: getattr(old, name) * ~begins_again
            for name in ("progress", "best", "completed_at", "held_for")
        }
    )
    held_for = (old.held_for + 1) * (value == 1)
    has_to_hold = task.hold_ticks > 0
    progress = jnp.where(has_to_hold, float_quotient(held_for, jnp.maximum(task.hold_ticks, 1)), value)
    is_open = over_subject(game, task.is_teams, jnp.any, before.players.alive) & (
        task.is_ongoing | ~old.completed
    )
    progress = jnp.where(is_open, progress, old.progress)
    completes = is_open & ~old.completed & (progress == 1)
    reward = jnp.where(
        task.is_ongoing, progress, jnp.where(has_to_hold & completes, 1, progress - old.progress)
    )
    reward *= task.reward_multiplier
    if after.status is not None:
        reward = jnp.where(after.status.frozen_for > 0, 0, reward)
    new = old._replace(
        tally=tally,
        progress=progress,
        best=jnp.maximum(old.best, progress),
        completed_at=jnp.where(completes, after.steps, old.completed_at),
        held_for=held_for,
    )
    return after.replace(tasks=new), jnp.where(died, params.death_reward, reward)


def _combined(task: TaskArrays, values: jax.Array) -> jax.Array:
    """`float32[player]`: the goal's progress, from that of its terms as `float32[term, player]`."""
    for operator, left, right, constant in zip(*task.operations, strict=True):
        sides = [jnp.where(side == THE_CONSTANT, constant, pick(values, side)) for side in (left, right)]
        result = pick(jnp.stack([_BY_OPERATOR[each](*sides) for each in OPERATORS]), operator)
        values = materialize(jnp.concatenate([values, jnp.clip(result, 0, 1)[None]]))
    progress = pick(values, task.result)
    return jnp.where(progress >= _COMPLETE, 1, progress)


def _logged_events(before: NMMOState, after: NMMOState, died: jax.Array) -> jax.Array:
    """`int32[event, player]`: how often each of LOGGED_EVENTS has happened in the step."""
    counts = {name: total - before.events[name] for name, total in after.events.items()}
    counts["death"] = died
    counts["seize"] = jnp.zeros_like(died)
    if after.seizures is not None:
        is_holder = after.seizures.holder[:, None] == np.arange(len(died))
        counts["seize"] = (is_holder & (after.seizures.since == after.steps)[:, None]).any(axis=0)
    return jnp.stack(
        [jnp.int32(sum(counts[name] for name in event.counts)) for event in LOGGED_EVENTS.values()]
    )


def _materials_in_sight(game: Options, state: NMMOState) -> jax.Array:
    side = 2 * game.vision + 1

    def window(row: jax.Array, col: jax.Array) -> jax.Array:
        return lax.dynamic_slice(state.tiles, (row - game.vision, col - game.vision), (side, side)).ravel()

    windows = jax.vmap(window)(state.players.row, state.players.col)
    return reduce_together([1 << windows.astype(jnp.int32)], 0, lax.bitwise_or)[0]
