"""The programs whose cost is counted: a benchmark's step, and PPO's update."""

import jax

import jaxenv
from jaxenv.cli import timing
from jaxenv.kit import code_path
from tests.gpu_cost.loops import Counted

KEY = jax.random.key(0)
_WARM_UP = 2  # steps


def step_of(batch):
    """As `jaxenv bench` times it."""
    return lambda state, obs, action, params: batch.step(state, action, last_obs=obs, params=params)


def count_steps(env, slots, steps, positions=None):
    """Plays at random on the accelerator's path, from all stages of an episode, and returns the counter."""
    batch = jaxenv.Batch(env, slots)
    state, ts = timing.start_from(batch, KEY, positions or timing.spread_positions(env, KEY, slots))
    counted = Counted(step_of(batch))
    step = jax.jit(counted, donate_argnums=(0, 1))
    for index in range(_WARM_UP + steps):
        if index == _WARM_UP:
            counted.clear()
        action = batch.sample_action(jax.random.fold_in(KEY, index), ts)
        with code_path(accelerator=True):
            state, ts = step(state, ts.obs, action, batch.params)
    jax.block_until_ready(ts)
    return counted


def count_updates(ppo, updates):
    """Trains on the accelerator's path from all stages of an episode, and returns the counter."""
    state = ppo.init(KEY)
    positions = timing.spread_positions(ppo.batch.env, KEY, ppo.batch.num_envs)
    batch, ts = timing.start_from(ppo.batch, KEY, positions)
    position = state.position._replace(batch=batch, obs=ts.obs, action_mask=ts.action_mask)
    state, counted = state._replace(position=position), Counted(ppo.update)
    update = jax.jit(counted)
    with code_path(accelerator=True):
        for _ in range(updates):
            state, _ = update(state, ppo.batch.params)
    jax.block_until_ready(state)
    return counted
