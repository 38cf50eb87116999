"""The base of every game's state."""

import itertools
from typing import Any

import jax
import numpy as np
from flax import struct

from jaxenv.kit import trees
from jaxenv.kit.pictures import as_png, contact_sheet, picture_of

_SET_BY_CORE: Any = None
_MOST_SLOTS_SHOWN = 8


class State(struct.PyTreeNode, kw_only=True):
    """One episode. A game subclasses it and adds what play changes; the core keeps these fields."""

    level: jax.Array = _SET_BY_CORE
    """`int32[]`; the level's id, or -1 for a level that was passed as data."""

    steps: jax.Array = _SET_BY_CORE
    """`int32[]`; the ticks so far."""

    done: jax.Array = _SET_BY_CORE
    """`bool[player]`; who is out. `start` may set it, to mark padding."""

    scripted: jax.Array = _SET_BY_CORE
    """`bool[player]`; the seats that the caller does not play."""

    level_checksum: jax.Array | None = None
    """`uint32[]`; the level's `checksum`, if it has one."""

    def picture(self) -> np.ndarray | None:
        """`uint8[height, width, 3]`, for a game whose state alone is enough to draw it."""
        return picture_of(self)

    def _repr_png_(self) -> bytes | None:
        """In a notebook, the picture; or for a batch, those of its first slots."""
        if not np.ndim(self.steps):
            frames = [self.picture()]
        else:
            slots = itertools.islice(np.ndindex(self.steps.shape), _MOST_SLOTS_SHOWN)
            frames = [trees.index(self, slot).picture() for slot in slots]
        drawn = [frame for frame in frames if frame is not None]
        return as_png(contact_sheet(drawn)) if drawn else None
