"""Frames as images."""

import io
from collections.abc import Callable, Sequence
from functools import singledispatch
from typing import TypeVar

import numpy as np
from PIL import Image

from jaxenv.kit.errors import require_int

Renderer = TypeVar("Renderer", bound=Callable[..., np.ndarray])

GRAY_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)
"""`float32[3]`; the shares of red, green and blue in luminance, by ITU-R BT.601."""


_COLUMNS = 4  # of a contact sheet
_GAP = 4  # pixels between its frames
_PALETTE_SIZE = 128


@singledispatch
def picture_of(state: object) -> np.ndarray | None:
    """The picture that the renderer of this class of states draws, if it has one."""
    return None


def draws(state_class: type) -> Callable[[Renderer], Renderer]:
    """Marks the function by which a `state_class` draws itself, as `uint8[height, width, 3]`."""
    return picture_of.register(state_class)  # type: ignore[return-value]


def checked_pixels(size: int) -> int:
    """A picture's width in pixels, or a ValueError."""
    return require_int("size", size, 64, 4096)


def nearest_pixels(source: int, target: int) -> np.ndarray:
    """Along one axis of a resized image, the old pixel under the centre of each new one, as `int[target]`.

    Args:
        source: The length of the axis before, in pixels.
        target: Its length afterwards.
    """
    return (2 * np.arange(target) + 1) * source // (2 * target)


def contact_sheet(frames: Sequence[np.ndarray]) -> np.ndarray:
    """Frames of one size, each `uint8[height, width, 3]`, in rows with a white gap between them."""
    if len(frames) == 1:
        return frames[0]
    columns = min(len(frames), _COLUMNS)
    blank_frames = -len(frames) % columns
    padding = ((0, blank_frames), (0, _GAP), (0, _GAP), (0, 0))
    cells = np.pad(np.stack(frames), padding, constant_values=255)
    rows = cells.reshape(-1, columns, *cells.shape[1:])
    return np.vstack([np.hstack(list(row)) for row in rows])


def with_palette(frame: np.ndarray) -> Image.Image:
    """Games draw few colours, so a palette makes a frame several times smaller."""
    return Image.fromarray(frame).quantize(_PALETTE_SIZE, Image.Quantize.FASTOCTREE)


def as_png(frame: np.ndarray) -> bytes:
    """The bytes of a PNG file that shows `frame`, which is `uint8[height, width, 3]`."""
    file = io.BytesIO()
    with_palette(frame).save(file, "PNG")
    return file.getvalue()
