"""Dicts and arrays whose entries can be read by name."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

Names: TypeAlias = Sequence[str] | None
"""The names of the entries on one axis, or None if they have none."""


class _Resolved(NamedTuple):
    """An index that may have held names."""

    numbers: tuple[Any, ...]  # the index, with numbers in their place
    names: list[Names]  # of the result's axes, where they are known


class NamedDict(dict[str, Any]):
    """A dict whose keys are also attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


class NamedNumpyArray(np.ndarray):
    """An array that also takes names as indices. A name on the first axis is an attribute too.

    Args:
        values: The entries.
        names: For each axis, its entries' names or None.
        dtype: The dtype. By default it is that of `values`.
    """

    _names: tuple[tuple[str, ...] | None, ...] = ()

    def __new__(cls, values: ArrayLike, names: Sequence[Names], dtype: DTypeLike | None = None) -> Self:
        array = np.asarray(values, dtype).view(cls)
        array._names = tuple(None if axis is None else tuple(axis) for axis in names)
        return array

    def __array_finalize__(self, source: object) -> None:
        if isinstance(source, NamedNumpyArray) and source.shape == self.shape:
            self._names = source._names

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """A sum or a maximum is a plain number."""
        return array[()] if return_scalar else super().__array_wrap__(array, context, return_scalar)

    def __getattr__(self, name: str) -> Any:
        if name not in self._axis(0):
            raise AttributeError(f"Bad attribute name: {name}")
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._axis(0):
            self[name] = value
        else:
            super().__setattr__(name, value)

    def __getitem__(self, index: Any) -> Any:
        numbers, names = self._resolved(index)
        result = np.asarray(self)[numbers]
        if np.ndim(result) == len(names) and any(names):
            return NamedNumpyArray(result, names)
        return result

    def __setitem__(self, index: Any, value: Any) -> None:
        np.asarray(self)[self._resolved(index).numbers] = value

    def __reduce__(self) -> tuple[Any, ...]:
        return NamedNumpyArray, (np.asarray(self), self._names)

    def _axis(self, axis: int) -> tuple[str, ...]:
        """The names on one axis. There may be none."""
        if axis >= len(self._names):
            return ()
        return self._names[axis] or ()

    def _resolved(self, index: Any) -> _Resolved:
        parts = list(index) if isinstance(index, tuple) else [index]
        axes_in_ellipsis = self.ndim - sum(part is not None and part is not ... for part in parts)
        names: list[Names] = []
        axis = 0
        for place, part in enumerate(parts):
            if part is None:
                names.append(None)
            elif part is ...:
                names += map(self._axis, range(axis, axis + axes_in_ellipsis))
                axis += axes_in_ellipsis
            else:
                part = self._numbered(axis, part)
                parts[place] = part
                keeps_axis = isinstance(part, slice) or np.ndim(part) == 1
                if keeps_axis:
                    known = self._axis(axis)
                    names.append(np.array(known)[part].tolist() if known else None)
                axis += 1
        names += map(self._axis, range(axis, self.ndim))
        return _Resolved(tuple(parts), names)

    def _numbered(self, axis: int, part: Any) -> Any:
        """One axis's `part` of an index, with numbers for names."""
        if isinstance(part, list):
            return [self._numbered(axis, entry) for entry in part]
        if not isinstance(part, str):
            return part
        if part not in self._axis(axis):
            raise KeyError(f"Name {part!r} is invalid for axis {axis}")
        return self._axis(axis).index(part)
