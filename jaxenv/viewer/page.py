"""A replay as frames, and as one self-contained web page."""

import base64
import html
import json
import os
from collections.abc import Iterator
from importlib import resources

import numpy as np

from jaxenv.core.errors import require_int
from jaxenv.core.files import atomic_write
from jaxenv.core.pictures import as_png
from jaxenv.viewer.replay import Moment, Replay

MAX_FRAMES = 400


def frames(replay: Replay, max_frames: int = MAX_FRAMES) -> Iterator[tuple[Moment, np.ndarray]]:
    """Evenly spaced moments with their pictures, the first and the last among them."""
    stride = -(-replay.steps // (require_int("max_frames", max_frames, 2) - 1))
    for step, moment in enumerate(replay.moments()):
        if step % stride == 0 or step == replay.steps:
            yield moment, replay.env.render(moment.state, params=replay.params)


def as_html(replay: Replay, max_frames: int = MAX_FRAMES) -> str:
    """A page with play, pause, scrubbing and the score, which loads nothing from elsewhere."""
    shown = [
        {
            "step": int(moment.state.steps),
            "returns": [f"{value:.6g}" for value in moment.returns.tolist()],
            "outcome": moment.outcome.tolist(),
            "png": base64.b64encode(as_png(frame)).decode(),
        }
        for moment, frame in frames(replay, max_frames)
    ]
    # Without a "<", no name can close the script element or open a comment.
    data = json.dumps({"players": replay.players, "frames": shown}).replace("<", "\\u003c")
    return (
        resources.files("jaxenv.viewer").joinpath("page.html").read_text("utf-8").replace("REPLAY_DATA", data)
    )


def save_html(replay: Replay, path: str | os.PathLike[str], max_frames: int = MAX_FRAMES) -> None:
    page = as_html(replay, max_frames).encode()
    with atomic_write(path) as file:
        file.write(page)


def as_iframe(replay: Replay) -> str:
    """The page for a notebook cell, kept apart from the notebook's own scripts and styles."""
    page = html.escape(as_html(replay, max_frames=150))
    style = "border: 0; width: 100%; height: 760px"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'
