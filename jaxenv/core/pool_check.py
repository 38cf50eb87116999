"""Noticing that a state is played or drawn with another pool than the one that it began in.

A game that copies its level into its state is safe with any pool. A game that keeps reading its level from
`params.levels` gives each level a `checksum` field, which the core copies into `state.level_checksum`.
"""

from typing import Any

import jax
import numpy as np

from jaxenv.core.levels import LevelPool, Levels
from jaxenv.core.state import State


def checksums_of(levels: Levels | None) -> jax.Array | None:
    """`uint32[level]`, or None unless `levels` is a pool whose levels have checksums."""
    return getattr(levels.stacked, "checksum", None) if isinstance(levels, LevelPool) else None


def is_wrong_pool(state: State, levels: Levels | None) -> jax.Array:
    """Whether `levels` has another level, or none, under the state's id. The state may have an env axis."""
    return _differs(*_compared(state, levels))


def require_own_pool(state: State, levels: Levels | None, restarting: Any = False) -> None:
    """Raise for a wrong pool, if the host can read the values. Otherwise `info["wrong_pool"]` reports it.

    Args:
        state: A game's own state, with or without an env axis.
        levels: `params.levels`.
        restarting: `bool[env]`; the slots that give up their episodes, and so may change pools.
    """
    if state.level_checksum is None:
        return
    compared = _compared(state, levels)
    if not all(map(_is_readable, (*compared, restarting))):
        return
    level, checksum, checksums = map(np.asarray, compared)
    is_wrong = _differs(level, checksum, checksums) & ~np.asarray(restarting)
    if is_wrong.any():
        raise ValueError(
            f"This state began on level {level[is_wrong][0]} of another pool than the one in params. "
            "Pass the same params= to every call, and overwrite only an entry that no episode is on."
        )


def _compared(state: State, levels: Levels | None) -> tuple[Any, Any, Any]:
    checksums = checksums_of(levels)
    if checksums is None:
        raise ValueError("This state reads its level from params.levels, which must be a pool of such levels")
    return state.level, state.level_checksum, checksums


def _differs(level: Any, checksum: Any, checksums: Any) -> Any:
    """It takes NumPy's arrays or JAX's."""
    entry = level.clip(0, len(checksums) - 1)
    return (entry != level) | (checksums[entry] != checksum)


def _is_readable(value: Any) -> bool:
    """A traced value is not, nor is an array that is spread over several hosts."""
    return not isinstance(value, jax.core.Tracer) and getattr(value, "is_fully_addressable", True)
