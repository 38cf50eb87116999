"""The originals' speeds. Each runs in one process, as its users run it."""

import time
from statistics import median

import numpy as np

from tests.oracles import microrts_lockstep, pistonball_original
from tests.oracles.nmmo_driver import in_the_original


def microrts(kind, *row_counts):
    """Game ticks a second, with the best of these numbers of rows. `kind` is a class or a bot."""
    return max(float(microrts_lockstep.original("time", kind, rows).split()[-1]) for rows in row_counts)


def nmmo(**fields):
    """Steps of living players a second."""
    episodes = [in_the_original("nmmo_original", seed=seed, **fields) for seed in range(3)]
    return median(each["agent_steps"] / each["seconds"] for each in episodes)


def pistonball(steps=20, runs=9):
    """Game steps a second."""
    env = pistonball_original.under_supersuit(pistonball_original.original(), 3)
    rng, rates = np.random.default_rng(0), []
    env.reset(seed=0)
    for _ in range(1 + runs):
        actions, started = rng.uniform(-1, 1, (steps, 20, 1)).astype(np.float32), time.perf_counter()
        for action in actions:
            env.step(dict(zip(env.agents, action, strict=True)))
            if not env.agents:
                env.reset()
        rates.append(steps / (time.perf_counter() - started))
    return median(rates[1:])
