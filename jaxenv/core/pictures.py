"""Frames as images."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

_COLUMNS, _GAP = 4, 4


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
