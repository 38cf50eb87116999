"""Random play through MicroRTS-Py's interface, for the original and for the drop-in alike."""

import time

import numpy as np

ACTION_SIZES = [6, 4, 4, 4, 4, 7, 49]


def sample(rng, mask, unmasked):
    """Uniform over the mask, except for the share `unmasked` of units, which ignore it."""
    acting = np.nonzero(mask[..., 0])
    ignores_mask = rng.random((len(acting[0]), 1)) < unmasked
    scores = (mask[acting] | ignores_mask) * (1 + rng.random((len(acting[0]), mask.shape[-1])))
    parts = np.split(scores, np.cumsum(ACTION_SIZES)[:-1], axis=-1)
    return acting, np.stack([part.argmax(axis=-1) for part in parts], axis=-1)


def time_steps(env, games, steps):
    """Game ticks per second of masks and steps, without the time to choose actions."""
    env.reset()
    rng, seconds = np.random.default_rng(0), []
    for _ in range(200 + steps):
        started = time.perf_counter()
        mask = env.get_action_mask()
        for_mask = time.perf_counter() - started
        acting, chosen = sample(rng, mask, 0)
        action = np.zeros((*mask.shape[:2], 7), np.int32)
        action[acting] = chosen
        started = time.perf_counter()
        env.step(action)
        seconds.append(for_mask + time.perf_counter() - started)
    # Each run takes every tenth step, so that all see the whole game. The first steps are a warm-up.
    return float(np.median(games / np.reshape(seconds[200:], (-1, 10)).mean(axis=0)))
