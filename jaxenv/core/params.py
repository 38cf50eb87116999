"""The base of every game's parameters, and the checks that a changed one passes."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, ClassVar

import jax
import numpy as np
from flax import struct

from jaxenv.core.levels import LevelGenerator, LevelPool, Levels
from jaxenv.core.specs import PyTree
from jaxenv.kit import unknown
from jaxenv.kit.numbers import Limits, checked_like

_SET_BY_CORE: Any = None


class Params(struct.PyTreeNode, kw_only=True):
    """What all episodes share and only read. A game may subclass it to add numbers that users tune."""

    max_steps: jax.Array = _SET_BY_CORE
    """`int32[]`; the ticks after which an episode is truncated."""

    levels: Levels | None = None
    """Where episodes start, or None in a game without levels."""

    opponents: PyTree = None
    """The weights of the policies that play scripted seats, and each lineup's chance."""

    limits: ClassVar[Mapping[str, Limits]] = {"max_steps": (1, math.inf)}
    """The lowest and highest value of each field that has them. A subclass adds to those of its base."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.limits = {**super(cls, cls).limits, **cls.limits}  # type: ignore[misc]
        cls.replace = _checked_replace  # type: ignore[method-assign, assignment]

    def checked(self, name: str, value: Any) -> Any:
        """`value` as the field `name` will hold it, with that field's dtype and shape. Override it to check
        more.
        """
        if name == "levels" and not isinstance(value, LevelPool | LevelGenerator | None):
            raise TypeError(f"params.levels must be a LevelPool or a LevelGenerator, not {value!r:.80}")
        present = getattr(self, name)
        if not isinstance(present, jax.Array | np.ndarray | np.generic):
            return value
        return checked_like(present, f"params.{name}", value, self.limits.get(name))


def _checked_replace(params: Params, **changes: Any) -> Params:
    """A copy with some fields changed. They are checked as `make` checks options, and nothing recompiles."""
    names = [field.name for field in dataclasses.fields(params)]
    for name in changes:
        if name not in names:
            raise TypeError(unknown("parameter", name, names))
    return dataclasses.replace(params, **{name: params.checked(name, changes[name]) for name in changes})


# flax writes its own `replace` onto every class that it registers.
Params.replace = _checked_replace  # type: ignore[method-assign, assignment]
