"""The logged drivers' actions, inferred for behaviour cloning."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxenv import Batch, Environment, StateView
from jaxenv.kit import jit_with_env, params_or_default
from jaxenv.levels import checked_ids


class LoggedActions(NamedTuple):
    """Each field is `[step, player, scene, ...]`. Stepping a Batch with `action` gives the observations."""

    action: jax.Array
    valid: jax.Array  # bool; the agent still drives its log, which has a sample after this step
    drift: jax.Array  # float32; metres from that sample, or 0 where it is not valid


def logged_actions(env: Environment, level_ids: Any, params: Any = None) -> LoggedActions:
    """Actions with which the controlled agents follow their logs, from the start of each of these scenes."""
    params = params_or_default(env, params)
    level_ids = jnp.atleast_1d(checked_ids(level_ids, params.levels.count))
    batch = Batch(env.unwrapped, len(level_ids), auto_reset=False)
    return _follow_logs(batch, env.max_steps, level_ids, params)


@jit_with_env(static_argnums=(0, 1))
def _follow_logs(batch: Batch, max_steps: int, level_ids: jax.Array, params: Any) -> LoggedActions:
    env, pool, key = batch.env, params.levels.stacked, jax.random.key(0)
    players = jnp.arange(env.num_players, dtype=jnp.int32)

    def act(game: Any, player: jax.Array) -> jax.Array:
        return env.bot("logged").act(None, None, key, StateView(game, player, params))[0]

    def step(state: Any, sample: jax.Array) -> tuple[Any, LoggedActions]:
        action = jax.vmap(jax.vmap(act, (0, None)), (None, 0))(state.game, players)
        before, state = state.game, batch.step(state, action, params=params)[0]
        game, log = state.game, pool.poses[level_ids, sample, :, : len(players)]
        on_its_way = ~before.done & ~before.stopped & game.driving & ~game.respawned
        valid = (
            on_its_way & (before.record.goals_reached == 0) & pool.logged[level_ids, sample, : len(players)]
        )
        drift = jnp.hypot(game.cars.x - log[:, 0], game.cars.y - log[:, 1])
        return state, LoggedActions(action, valid.T, jnp.where(valid, drift, 0).T)

    samples = jnp.arange(1, min(max_steps + 1, pool.poses.shape[1] - 1), dtype=jnp.int32)
    return jax.lax.scan(step, batch.reset(key, level_ids=level_ids, params=params)[0], samples)[1]
