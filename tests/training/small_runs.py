"""Configs for runs on the toy games, which take seconds."""

import jax

from jaxenv.training import Config, train
from jaxenv.training.runs.config_file import checked_config

STEPS_PER_UPDATE = 32 * 12


def small_config(updates=30, **tables) -> Config:
    usual = {
        "game": {"name": "cues"},
        "network": {"width": 16},
        "ppo": {
            "total_steps": updates * STEPS_PER_UPDATE,
            "num_envs": 32,
            "rollout_steps": 12,
            "sequence_steps": 6,
            "minibatches": 2,
            "learning_rate": 1e-2,
        },
        "run": {"gif": False},
    }
    return checked_config(tables | {name: keys | tables.get(name, {}) for name, keys in usual.items()})


def small_run(folder, updates=30, resume=False, **tables):
    """Train on one device, which compiles sooner than two, and return the policy."""
    config = small_config(updates, **tables)
    return train(config, folder, resume=resume, devices=jax.devices()[:1], progress=False)
