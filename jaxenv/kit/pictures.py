"""Frames as images."""

import io
from collections.abc import Callable, Sequence
from functools import singledispatch
from typing import Any, TypeVar

import numpy as np
from PIL import Image

Renderer = TypeVar("Renderer", bound=Callable[..., np.ndarray])

GRAY_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)  # of red, green and blue, by ITU-R BT.601

_COLUMNS, _GAP = 4, 4


@singledispatch
def picture_of(state: object) -> np.ndarray | None:
    """The picture that the renderer of this class of states draws, if it has one."""
    return None


def draws(state_class: type) -> Callable[[Renderer], Renderer]:
    """Marks a function from a state to `uint8[height, width, 3]`, by which such a state draws itself."""
    return picture_of.register(state_class)  # type: ignore[return-value]


def nearest_pixels(source: int, target: int) -> np.ndarray:
    """Along one axis of a resized image, the source's pixel under the centre of each."""
    return (2 * np.arange(target) + 1) * source // (2 * target)


def contact_sheet(frames: Sequence[Any]) -> np.ndarray:
    """Frames of one size in rows, with a gap between them."""
    if len(frames) == 1:
        return frames[0]
    columns = min(len(frames), _COLUMNS)
    padding = ((0, -len(frames) % columns), (0, _GAP), (0, _GAP), (0, 0))
    cells = np.pad(np.stack(frames), padding, constant_values=255)
    return np.vstack([np.hstack(list(row)) for row in cells.reshape(-1, columns, *cells.shape[1:])])


def with_palette(frame: np.ndarray) -> Image.Image:
    """Games draw few colours, so a palette makes a frame several times smaller."""
    return Image.fromarray(frame).quantize(128, Image.Quantize.FASTOCTREE)


def as_png(frame: np.ndarray) -> bytes:
    file = io.BytesIO()
    with_palette(frame).save(file, "PNG")
    return file.getvalue()
