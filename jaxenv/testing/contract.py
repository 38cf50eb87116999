"""`check_env`: proves that a game keeps the contract that Batch, the wrappers and the adapters rely on."""

import jax
import numpy as np

from jaxenv.core.batch import Batch
from jaxenv.core.environment import Environment
from jaxenv.testing.assertions import require
from jaxenv.testing.batches import check_batch, check_last_obs, check_normalizer
from jaxenv.testing.definition import check_definition, check_params_options, check_types
from jaxenv.testing.episodes import check_bad_actions, check_episode
from jaxenv.wrappers.normalizers import Normalizer


def check_env(env: Environment | Batch | Normalizer, *, max_steps: int = 12, seed: int = 0) -> None:
    """Raise an AssertionError that says what is wrong, if `env` breaks the contract.

    It plays several episodes of random legal actions, alone and in a Batch.

    Args:
        env: A game, with or without wrappers. Given a normaliser, it checks the game, and then the normaliser
            beside its bare Batch.
        max_steps: The ticks to which each episode is cut.
        seed: For the levels, the actions and the game's own draws.
    """
    outer = env
    if not isinstance(env, Environment):
        env = env.env
    key = jax.random.key(seed)
    limit = min(max_steps, env.max_steps)
    check_definition(env)
    params = env.params.replace(max_steps=limit)
    for x64 in (False, True):
        with jax.enable_x64(x64):
            check_types(env, key, params, f"with x64 {'on' if x64 else 'off'}")
    check_params_options(env.unwrapped, key, env.unwrapped.params)
    for episode in range(2):
        check_episode(env, jax.random.fold_in(key, episode), params, limit)
    check_bad_actions(env, key, params)
    check_batch(env, key, params, limit)
    check_last_obs(env, key, params, limit)
    if isinstance(outer, Normalizer):
        check_normalizer(outer, key, params, limit)
    if type(env.unwrapped).render is not Environment.render:
        state, _ = env.reset(key, params=params)
        frame = env.render(state)
        is_rgb = frame.ndim == 3 and frame.shape[2] == 3
        require(frame.dtype == np.uint8 and is_rgb, "render must give uint8[H, W, 3]")
