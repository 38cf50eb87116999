"""What a copy of a host environment draws, and why a forked process cannot use one.

Libraries fill a vector environment with copies of one environment, often after it has been reset. Each copy
must play games of its own. So a copy takes a salt from fresh entropy, and mixes it into a game's key whenever
that game restarts. The episode that was running goes on as in the original, and later ones differ.
"""

import os
from typing import Any

import numpy as np

_process_that_played: int | None = None  # a forked child inherits its parent's value


def no_salt(num_games: int) -> np.ndarray:
    """`uint32[game, 2]`: zeros, which leave every key as it is."""
    return np.zeros((num_games, 2), np.uint32)


def fresh_salt(num_games: int) -> np.ndarray:
    """`uint32[game, 2]`, from the operating system's entropy."""
    return np.random.default_rng().integers(2**32, size=(num_games, 2), dtype=np.uint32)


def salted(raw_keys: Any, salt: Any, restarts: Any) -> Any:
    """`uint32[game, 2]` keys, with the salt mixed into those of the games in `restarts`, a `bool[game]`."""
    return raw_keys ^ (salt * restarts[:, None])


def note_play() -> None:
    """Call it before a game runs. It raises in a child that was forked after that, where JAX would hang."""
    global _process_that_played
    if _process_that_played not in (None, os.getpid()):
        raise RuntimeError(
            "This worker was forked after a jaxenv game had been reset, and JAX does not survive a fork. "
            'Start the workers before the first reset, or call multiprocessing.set_start_method("spawn").'
        )
    _process_that_played = os.getpid()
