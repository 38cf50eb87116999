"""MP4 videos."""

import contextlib
import itertools
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from jaxenv.kit.outputs import MP4, replacing

# Players want even sides and this pixel format.
_ENCODING = "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -codec:v libx264 -crf 18 -pix_fmt yuv420p -movflags +faststart"


def save_mp4(frames: Iterable[np.ndarray], path: str | os.PathLike[str], fps: float = 20) -> None:
    """Write an H.264 video, which slides and browsers play. It needs the extra `video`.

    Args:
        frames: Each is `uint8[height, width, 3]`, as from `env.render`. An odd side gains a pixel.
        path: A new file, or another MP4 to replace.
        fps: Frames a second.
    """
    if not fps > 0:
        raise ValueError(f"fps must be above 0, not {fps!r}")
    with replacing(path, MP4) as file, tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, "video.mp4")  # the encoder must seek in its output
        _encode(iter(frames), draft, fps)
        with draft.open("rb") as video:
            shutil.copyfileobj(video, file)


def find_ffmpeg() -> str:
    """The path of the encoder. If it is not installed, the error names the extra."""
    try:
        import imageio_ffmpeg  # type: ignore[import-untyped]
    except ModuleNotFoundError:
        raise ValueError('An MP4 needs the video extra: pip install "jaxenv[video]"') from None
    return str(imageio_ffmpeg.get_ffmpeg_exe())


def _encode(frames: Iterator[np.ndarray], path: Path, fps: float) -> None:
    """The library's own writer starts its process in a way that makes JAX warn of a deadlock."""
    first = next(frames, None)
    if first is None:
        raise ValueError("A video needs at least one frame")
    height, width, _ = first.shape
    source = f"-loglevel error -f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {fps} -i -"
    command = [find_ffmpeg(), *source.split(), *_ENCODING.split(), str(path)]
    with contextlib.suppress(BrokenPipeError), subprocess.Popen(command, stdin=subprocess.PIPE) as encoder:
        assert encoder.stdin is not None
        for frame in itertools.chain([first], frames):
            if frame.shape != first.shape or frame.dtype != np.uint8:
                raise ValueError(f"A video's frames must be uint8 and of one shape, such as {first.shape}")
            encoder.stdin.write(frame.tobytes())
    if encoder.wait():
        raise OSError(f"ffmpeg could not write the video, and ended with the status {encoder.returncode}")
