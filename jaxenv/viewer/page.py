"""A replay as one self-contained web page."""

import base64
import html
import json
import os
from importlib import resources
from typing import TYPE_CHECKING, Any, BinaryIO

import jax
import numpy as np

from jaxenv.core.specs import Categorical
from jaxenv.kit.outputs import FileKind, replacing
from jaxenv.kit.pictures import as_png
from jaxenv.viewer.action_text import orders_of
from jaxenv.viewer.pictures import MAX_FRAMES, with_frames

if TYPE_CHECKING:
    from jaxenv.viewer.replay import Replay

_NOTEBOOK_FRAMES = 150

# The page of every release has these near its start.
_MARKS = (b"<title>Replay</title>", b'<script type="application/json" id="data">{"players": ')
_MARKS_WITHIN = 2**14  # bytes


def _is_page(file: BinaryIO) -> bool:
    start = file.read(_MARKS_WITHIN)
    return all(mark in start for mark in _MARKS)


PAGE = FileKind("a page that jaxenv wrote", _is_page)


def as_html(replay: "Replay", max_frames: int = MAX_FRAMES, **view: Any) -> str:
    """The page that `save_html` writes."""
    shown, orders = [], []
    actions, before = replay.dense_actions(), None
    for step, (moment, frame) in enumerate(with_frames(replay, max_frames, **view)):
        state = jax.device_get(moment.state)
        if before is not None:
            orders.append(orders_of(replay.env, before, next(actions), state))
        before = state
        if frame is not None:
            returns = [f"{value:.6g}" for value in moment.returns.tolist()]
            png = base64.b64encode(as_png(frame)).decode()
            shown.append({"step": step, "returns": returns, "outcome": moment.outcome.tolist(), "png": png})
    padding = replay.env.empty_seats(before)
    content = {
        "players": replay.players,
        "seats": list(range(len(replay.players))) if padding is None else np.flatnonzero(~padding).tolist(),
        "seat": view.get("follow", view.get("player")),
        "drift": None if replay.drift is None else replay.drift.message,
        "legend": [[text, *look] for text, look in getattr(replay.env, "legend", {}).items()],
        "isDiscrete": all(isinstance(spec, Categorical) for spec in jax.tree.leaves(replay.env.action_spec)),
        **_commentary_of(replay),
        "orders": [{seat: own for seat, own in enumerate(each) if own} for each in orders],
        "frames": shown,
    }
    # Without a "<", no name can close the script element or open a comment.
    data = json.dumps(content).replace("<", "\\u003c")
    files = resources.files("jaxenv.viewer")
    template = files.joinpath("page.html").read_text("utf-8")
    return template.replace("PAGE_SCRIPT", files.joinpath("page.js").read_text("utf-8")).replace(
        "REPLAY_DATA", data
    )


def _commentary_of(replay: "Replay") -> dict[str, Any]:
    """Each array as a dict from step to value for each seat, without the steps on which nothing happened."""

    def by_seat(array: np.ndarray, is_kept: np.ndarray) -> list[dict[int, float]]:
        return [
            {step: float(f"{values[step]:.5g}") for step in np.flatnonzero(kept).tolist()}
            for values, kept in zip(array.T.astype(float), is_kept.T, strict=True)
        ]

    return {
        group: {
            name: by_seat(array, np.isfinite(array) & ((array != 0) | (group == "policies")))
            for name, array in arrays.items()
        }
        for group, arrays in replay.commentary._asdict().items()
    }


def save_html(
    replay: "Replay", path: str | os.PathLike[str], max_frames: int = MAX_FRAMES, **view: Any
) -> None:
    """Write a web page that plays a replay and explains it, and that loads nothing from elsewhere.

    Args:
        replay: The episode to show.
        path: A new file, or another such page to replace.
        max_frames: The most pictures in the page. A longer episode shows evenly spaced steps.
        view: As in `frames`.
    """
    with replacing(path, PAGE) as file:
        file.write(as_html(replay, max_frames, **view).encode())


def as_iframe(replay: "Replay") -> str:
    """The page for a notebook cell, kept apart from the notebook's own scripts and styles."""
    page = html.escape(as_html(replay, max_frames=_NOTEBOOK_FRAMES))
    style = "border: 0; width: 100%; height: 760px"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'
