"""Dicts and arrays whose entries can be read by name."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

Names = Sequence[str] | None


class NamedDict(dict[str, Any]):
    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


class NamedNumpyArray(np.ndarray):
    """`names` has, for each axis, its entries' names or None. An attribute names one of the first axis."""

    _names: tuple[tuple[str, ...] | None, ...] = ()

    def __new__(cls, values: Any, names: Sequence[Names], dtype: Any = None) -> Self:
        array = np.asarray(values, dtype).view(cls)
        array._names = tuple(None if axis is None else tuple(axis) for axis in names)
        return array

    def __array_finalize__(self, source: Any) -> None:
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
        parts, names = self._resolved(index)
        result = np.asarray(self)[parts]
        if np.ndim(result) == len(names) and any(names):
            return NamedNumpyArray(result, names)
        return result

    def __setitem__(self, index: Any, value: Any) -> None:
        np.asarray(self)[self._resolved(index)[0]] = value

    def __reduce__(self) -> Any:
        return NamedNumpyArray, (np.asarray(self), self._names)

    def _axis(self, axis: int) -> tuple[str, ...]:
        return (self._names[axis] if axis < len(self._names) else None) or ()

    def _resolved(self, index: Any) -> tuple[tuple[Any, ...], list[Names]]:
        """The index with numbers for names, and the names of the result's axes where they are known."""
        parts = list(index) if isinstance(index, tuple) else [index]
        spare = self.ndim - sum(part is not None and part is not ... for part in parts)
        names: list[Names] = []
        axis = 0
        for place, part in enumerate(parts):
            if part is None:
                names.append(None)
            elif part is ...:
                names += map(self._axis, range(axis, axis + spare))
                axis += spare
            else:
                parts[place] = part = self._numbered(axis, part)
                if isinstance(part, slice) or np.ndim(part) == 1:
                    known = self._axis(axis)
                    names.append(np.array(known)[part].tolist() if known else None)
                axis += 1
        return tuple(parts), names + [self._axis(rest) for rest in range(axis, self.ndim)]

    def _numbered(self, axis: int, part: Any) -> Any:
        if isinstance(part, list):
            return [self._numbered(axis, entry) for entry in part]
        if not isinstance(part, str):
            return part
        if part not in self._axis(axis):
            raise KeyError(f"Name {part!r} is invalid for axis {axis}")
        return self._axis(axis).index(part)
