"""Animated GIFs."""

import os
from collections.abc import Iterable

import numpy as np

from jaxenv.kit.outputs import GIF, replacing
from jaxenv.kit.pictures import with_palette


def save_gif(frames: Iterable[np.ndarray], path: str | os.PathLike[str], fps: float = 20) -> None:
    """Write a looping GIF.

    Args:
        frames: Each is `uint8[height, width, 3]`, as from `env.render`.
        path: A new file, or another GIF to replace.
        fps: Frames a second.
    """
    if not fps > 0:
        raise ValueError(f"fps must be above 0, not {fps!r}")
    with replacing(path, GIF) as file:
        images = [with_palette(frame) for frame in frames]
        if not images:
            raise ValueError("A GIF needs at least one frame")
        images[0].save(file, "GIF", save_all=True, append_images=images[1:], duration=1000 / fps, loop=0)
