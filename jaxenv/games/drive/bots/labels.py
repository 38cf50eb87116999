"""The logged drivers' actions, inferred for behaviour cloning."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxenv import Batch, BatchState, Environment, StateView
from jaxenv.games.drive.levels.level import Level
from jaxenv.games.drive.levels.pool import scene_pool
from jaxenv.games.drive.state import DriveParams, DriveState
from jaxenv.kit import jit_with_env, params_or_default
from jaxenv.levels import checked_ids


class LoggedActions(NamedTuple):
    """Labels for behaviour cloning. Stepping a Batch with `action` gives their observations."""

    action: jax.Array
    """`[step, player, scene, ...]`, in the game's `action_spec`."""

    valid: jax.Array
    """`bool[step, player, scene]`. The agent still drives its log, which has a sample after this step."""

    drift: jax.Array
    """`float32[step, player, scene]`. The metres from that sample, or 0 where it is not valid."""


def logged_actions(
    env: Environment, level_ids: ArrayLike | Sequence[int], params: DriveParams | None = None
) -> LoggedActions:
    """Actions with which the controlled agents follow their logs, from the start of each of some scenes.

    Args:
        env: A Drive game. Any wrappers round it are left out.
        level_ids: The id of a scene in the pool, or several.
        params: The params that hold the pool. By default they are the game's own.
    """
    params = params_or_default(env, params)
    ids = jnp.atleast_1d(checked_ids(level_ids, scene_pool(params).count))
    batch = Batch(env.unwrapped, len(ids), auto_reset=False)
    return _follow_logs(batch, env.max_steps, ids, params)


@jit_with_env(static_argnums=(0, 1))
def _follow_logs(batch: Batch, max_steps: int, level_ids: jax.Array, params: DriveParams) -> LoggedActions:
    levels: Level = scene_pool(params).stacked
    key = jax.random.key(0)  # neither the game nor the bot draws from it
    players = jnp.arange(batch.env.num_players, dtype=jnp.int32)

    def act(game: DriveState, player: jax.Array) -> jax.Array:
        action, _ = batch.env.bot("logged").act(None, None, key, StateView(game, player, params))
        return action

    def step(state: BatchState, sample: jax.Array) -> tuple[BatchState, LoggedActions]:
        before: DriveState = state.game
        action = jax.vmap(jax.vmap(act, (0, None)), (None, 0))(before, players)
        state, _ = batch.step(state, action, params=params)
        after: DriveState = state.game

        is_driving = ~before.done & ~before.stopped & after.driving & ~after.respawned
        has_first_goal = before.record.goals_reached == 0
        valid = is_driving & has_first_goal & levels.logged[level_ids, sample, : len(players)]
        log = levels.poses[level_ids, sample, :, : len(players)]
        drift = jnp.hypot(after.cars.x - log[:, 0], after.cars.y - log[:, 1])
        return state, LoggedActions(action, valid.T, jnp.where(valid, drift, 0).T)

    samples = jnp.arange(1, min(max_steps + 1, levels.poses.shape[1] - 1), dtype=jnp.int32)
    start, _ = batch.reset(key, level_ids=level_ids, params=params)
    _, labels = jax.lax.scan(step, start, samples)
    return labels
