"""What a copy of a host environment draws, and why a forked process cannot use one.

Libraries fill a vector environment with copies of one environment, often after it has been reset. Each copy
must play episodes of its own. So a copy takes a salt from fresh entropy, and mixes it into a slot's key
whenever that slot restarts. The episode that was running goes on as in the original, and later ones differ.
"""

import os
from typing import TypeVar

import jax
import numpy as np

ArrayT = TypeVar("ArrayT", np.ndarray, jax.Array)

_process_that_played: int | None = None  # a forked child inherits its parent's value


def no_salt(num_envs: int) -> np.ndarray:
    """`uint32[env, 2]`: zeros, which leave every key as it is."""
    return np.zeros((num_envs, 2), np.uint32)


def fresh_salt(num_envs: int) -> np.ndarray:
    """`uint32[env, 2]`, from the operating system's entropy."""
    return np.random.default_rng().integers(2**32, size=(num_envs, 2), dtype=np.uint32)


def salted(raw_keys: ArrayT, salt: ArrayT, restarts: ArrayT) -> ArrayT:
    """The keys, with the salt mixed into those of the slots that restart.

    Args:
        raw_keys: `uint32[env, 2]`.
        salt: `uint32[env, 2]`.
        restarts: `bool[env]`.
    """
    salt_or_zero = salt * restarts[:, None]
    return raw_keys ^ salt_or_zero  # an exclusive or with zero changes nothing


def note_play() -> None:
    """Call it before a game runs. It raises in a child that was forked after that, where JAX would hang."""
    global _process_that_played
    if _process_that_played not in (None, os.getpid()):
        raise RuntimeError(
            "This worker was forked after a jaxenv game had been reset, and JAX does not survive a fork. "
            'Start the workers before the first reset, or call multiprocessing.set_start_method("spawn").'
        )
    _process_that_played = os.getpid()
