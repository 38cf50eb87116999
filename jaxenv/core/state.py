"""The bases of every game's state and parameters."""

import dataclasses
import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxenv.core import trees
from jaxenv.core.errors import unknown
from jaxenv.core.levels import Levels
from jaxenv.core.pictures import as_png, contact_sheet
from jaxenv.core.specs import PyTree

_SET_BY_CORE: Any = None
_MOST_SLOTS_SHOWN = 8


class State(struct.PyTreeNode, kw_only=True):
    """One episode. A game subclasses it and adds what play changes; the core keeps these fields."""

    level: jax.Array = _SET_BY_CORE  # int32[]; the level's id, or -1 for a level passed as data
    steps: jax.Array = _SET_BY_CORE  # int32[]; transitions so far
    done: jax.Array = _SET_BY_CORE  # bool[player]; `start` may set it, to mark padding
    scripted: jax.Array = _SET_BY_CORE  # bool[player]; seats that the caller does not play

    def picture(self) -> np.ndarray | None:
        """`uint8[height, width, 3]`, for a game whose state alone is enough to draw it."""
        return None

    def _repr_png_(self) -> bytes | None:
        """In a notebook, the picture; or for a batch, those of its first slots."""
        if not np.ndim(self.steps):
            frames = [self.picture()]
        else:
            slots = itertools.islice(np.ndindex(self.steps.shape), _MOST_SLOTS_SHOWN)
            frames = [trees.index(self, slot).picture() for slot in slots]
        return None if frames[0] is None else as_png(contact_sheet(frames))


def _like(name: str, old: Any, new: Any) -> Any:
    """`new` with the dtype of `old`: a Python number would otherwise change the type and recompile."""
    if not isinstance(old, jax.Array | np.ndarray | np.generic):
        return new
    value = jnp.asarray(new, old.dtype)
    if value.shape != old.shape:
        raise ValueError(f"params.{name} must have shape {old.shape}, not {value.shape}")
    return value


class Params(struct.PyTreeNode, kw_only=True):
    """What all episodes share and only read. A game may subclass it to add numbers that users tune."""

    max_steps: jax.Array = _SET_BY_CORE  # int32[]
    levels: Levels | None = None
    opponents: PyTree = None  # the weights of the policies that play scripted seats

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.replace = _replace_keeping_types  # type: ignore[method-assign, assignment]


def _replace_keeping_types(params: Params, **changes: Any) -> Params:
    """A copy with some fields changed, each keeping its dtype and shape so that nothing recompiles."""
    names = [field.name for field in dataclasses.fields(params)]
    for name in changes.keys() - names:
        raise TypeError(unknown("parameter", name, names))
    typed = {name: _like(name, getattr(params, name), value) for name, value in changes.items()}
    return dataclasses.replace(params, **typed)


# flax writes its own `replace` onto every class that it registers.
Params.replace = _replace_keeping_types  # type: ignore[method-assign, assignment]
