"""Noticing that a state is played or drawn with another pool than the one that it began in.

A game that copies its level into its state is safe with any pool. A game that keeps reading its level from
`params.levels` gives each level a `checksum` field, which the core copies into `state.level_checksum`.
"""

from typing import Any, NamedTuple

import jax
import numpy as np
from jax.typing import ArrayLike

from jaxenv.core.levels import LevelPool, Levels
from jaxenv.core.state import State


def checksums_of(levels: Levels | None) -> jax.Array | None:
    """`uint32[level]`, or None unless `levels` is a pool whose levels have checksums."""
    return getattr(levels.stacked, "checksum", None) if isinstance(levels, LevelPool) else None


def is_wrong_pool(state: State, levels: Levels | None) -> jax.Array:
    """Whether `levels` has another level, or none, under the state's id. The state may have an env axis."""
    return _compared(state, levels).differs()


def require_own_pool(state: State, levels: Levels | None, restarting: ArrayLike = False) -> None:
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
    on_host = _Checksums(*map(np.asarray, compared))
    is_wrong = on_host.differs() & ~np.asarray(restarting)
    if is_wrong.any():
        raise ValueError(
            f"This state began on level {on_host.level[is_wrong][0]} of another pool than the one in params. "
            "Pass the same params= to every call, and overwrite only an entry that no episode is on."
        )


class _Checksums(NamedTuple):
    """What a state says of its level, beside what a pool says. The arrays are all NumPy's, or all JAX's."""

    level: Any  # int32[...]
    of_state: Any  # uint32[...]
    of_pool: Any  # uint32[level]

    def differs(self) -> Any:
        entry = self.level.clip(0, len(self.of_pool) - 1)
        is_outside_pool = entry != self.level
        return is_outside_pool | (self.of_pool[entry] != self.of_state)


def _compared(state: State, levels: Levels | None) -> _Checksums:
    checksums = checksums_of(levels)
    if checksums is None:
        raise ValueError("This state reads its level from params.levels, which must be a pool of such levels")
    return _Checksums(state.level, state.level_checksum, checksums)


def _is_readable(value: object) -> bool:
    """A traced value is not, nor is an array that is spread over several hosts."""
    return not isinstance(value, jax.core.Tracer) and getattr(value, "is_fully_addressable", True)
