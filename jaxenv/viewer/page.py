"""A replay as frames, and as one self-contained web page."""

import base64
import html
import json
import math
import os
from collections.abc import Iterator
from importlib import resources
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from jaxenv.kit import require_int
from jaxenv.kit.outputs import FileKind, replacing
from jaxenv.kit.pictures import as_png
from jaxenv.viewer.simulation import Moment

if TYPE_CHECKING:
    from jaxenv.viewer.replay import Replay

MAX_FRAMES = 400
"""The most pictures in a page, unless the caller says otherwise."""


_NOTEBOOK_FRAMES = 150

# The page of every release has these near its start.
_MARKS = (b"<title>Replay</title>", b'<script type="application/json" id="data">{"players": ')
_MARKS_WITHIN = 2**14  # bytes


def _is_page(file: BinaryIO) -> bool:
    start = file.read(_MARKS_WITHIN)
    return all(mark in start for mark in _MARKS)


PAGE = FileKind("a page that jaxenv wrote", _is_page)


def frames(replay: "Replay", max_frames: int = MAX_FRAMES) -> Iterator[tuple[Moment, np.ndarray]]:
    """Evenly spaced moments, the first and the last among them, each with its `uint8[height, width, 3]`.

    Args:
        replay: The episode to draw.
        max_frames: The most that are given, and at least 2.
    """
    shown = set(_shown_steps(replay, max_frames))
    for step, moment in enumerate(replay.moments()):
        if step in shown:
            yield moment, replay.env.render(moment.state, params=replay.params)


def _shown_steps(replay: "Replay", max_frames: int) -> list[int]:
    most_gaps = require_int("max_frames", max_frames, 2) - 1
    stride = math.ceil(replay.steps / most_gaps)
    return [*range(0, replay.steps, stride), replay.steps]


def as_html(replay: "Replay", max_frames: int = MAX_FRAMES) -> str:
    """A page with play, pause, scrubbing and the score, which loads nothing from elsewhere."""
    steps = _shown_steps(replay, max_frames)
    shown = [
        {
            "step": step,
            "returns": [f"{value:.6g}" for value in moment.returns.tolist()],
            "outcome": moment.outcome.tolist(),
            "png": base64.b64encode(as_png(frame)).decode(),
        }
        for step, (moment, frame) in zip(steps, frames(replay, max_frames), strict=True)
    ]
    drift = None if replay.drift is None else replay.drift.message
    # Without a "<", no name can close the script element or open a comment.
    data = json.dumps({"players": replay.players, "drift": drift, "frames": shown}).replace("<", "\\u003c")
    template = resources.files("jaxenv.viewer").joinpath("page.html").read_text("utf-8")
    return template.replace("REPLAY_DATA", data)


def save_html(replay: "Replay", path: str | os.PathLike[str], max_frames: int = MAX_FRAMES) -> None:
    """Write a web page that plays a replay, and loads nothing from elsewhere.

    Args:
        replay: The episode to show.
        path: A new file, or another such page to replace.
        max_frames: The most pictures in the page. A longer episode shows evenly spaced steps.
    """
    with replacing(path, PAGE) as file:
        file.write(as_html(replay, max_frames).encode())


def as_iframe(replay: "Replay") -> str:
    """The page for a notebook cell, kept apart from the notebook's own scripts and styles."""
    page = html.escape(as_html(replay, max_frames=_NOTEBOOK_FRAMES))
    style = "border: 0; width: 100%; height: 760px"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'
