"""The values that an episode's arrays take from step to step, compressed, and named by their fields.

Little changes in one step. So each value is stored as the XOR of its bytes with those of the value before it,
which is mostly zeros, in one gzip stream for each field. Only one step is ever decompressed at a time.
"""

import gzip
import io
import math
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxenv.core.specs import PyTree

_GZIP_FRAMING = 16 + zlib.MAX_WBITS  # zlib's way to ask for it


class Track(NamedTuple):
    """One field's value at the start and after each step."""

    dtype: np.dtype[Any]
    """Of the field when it was recorded."""

    shape: tuple[int, ...]
    """Of one value."""

    compressed: bytes
    """A gzip stream of each value's bytes, XORed with those of the value before it."""


def named_leaves(prefix: str, tree: PyTree) -> dict[str, Any]:
    """The leaves in their order, under names such as "params.levels.stacked.walls"."""
    return {prefix + jax.tree_util.keystr(path): leaf for path, leaf in jax.tree.leaves_with_path(tree)}


def fits(stored: Track | np.ndarray, leaf: Any) -> bool:
    """Whether a stored value can fill a leaf. A later release may have made its numbers wider or narrower."""
    return stored.shape == leaf.shape and np.can_cast(stored.dtype, leaf.dtype, "same_kind")


class TrackWriter:
    """Takes the named values of one step after another."""

    def __init__(self) -> None:
        self._last: dict[str, np.ndarray] = {}
        self._compressors: dict[str, Any] = {}
        self._compressed: dict[str, bytearray] = {}

    def append(self, values: Mapping[str, Any]) -> None:
        """Add one step's arrays, under the same names on every step."""
        for name, value in values.items():
            if jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
                continue  # it has no bytes of its own, and playback computes it alike on any device
            value = np.asarray(value)
            if name not in self._last:
                self._last[name] = np.zeros_like(value)
                self._compressors[name] = zlib.compressobj(wbits=_GZIP_FRAMING)
                self._compressed[name] = bytearray()
            change = _bytes_of(value) ^ _bytes_of(self._last[name])
            self._compressed[name] += self._compressors[name].compress(change)
            self._last[name] = value

    def finish(self) -> dict[str, Track]:
        """The track of each name. Nothing can be appended afterwards."""
        tracks = {}
        for name, last in self._last.items():
            compressed = self._compressed[name] + self._compressors[name].flush()
            tracks[name] = Track(last.dtype, last.shape, bytes(compressed))
        return tracks


def values_of(track: Track) -> Iterator[np.ndarray]:
    """The track's values in turn. Asking for one more than it holds raises."""
    size = math.prod(track.shape) * track.dtype.itemsize
    value = np.zeros(size, np.uint8)
    with gzip.GzipFile(fileobj=io.BytesIO(track.compressed)) as stream:
        while True:
            try:
                change = stream.read(size)
            except (gzip.BadGzipFile, zlib.error, EOFError) as error:
                raise ValueError(f"The replay is damaged: {error}") from None
            if len(change) < size:
                raise ValueError("The replay is damaged: its states end before its last step")
            value = value ^ np.frombuffer(change, np.uint8)
            yield value.view(track.dtype).reshape(track.shape)


def _bytes_of(value: np.ndarray) -> np.ndarray:
    return np.frombuffer(value.tobytes(), np.uint8)
