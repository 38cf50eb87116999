"""A replay's moments as pictures."""

import collections
import inspect
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from jaxenv.core.environment import Environment
from jaxenv.kit import checked_pixels, require_int
from jaxenv.viewer.simulation import Moment

if TYPE_CHECKING:
    from jaxenv.viewer.replay import Replay

MAX_FRAMES = 400
"""The most pictures of a replay, unless the caller says otherwise."""

_LONGEST_TRAIL = 1000  # steps


def frames(
    replay: "Replay", max_frames: int = MAX_FRAMES, **view: Any
) -> Iterator[tuple[Moment, np.ndarray]]:
    """Evenly spaced moments, the first and the last among them, each with its `uint8[height, width, 3]`.

    Args:
        replay: The episode to draw.
        max_frames: The most that are given, and at least 2.
        view: `size`, the pictures' width in pixels; `trails`, the number of earlier steps that show behind
            each player; and any keyword of the game's `render`, such as `follow` or `ghosts`.
    """
    for moment, frame in with_frames(replay, max_frames, **view):
        if frame is not None:
            yield moment, frame


def with_frames(replay: "Replay", max_frames: int, **view: Any) -> Iterator[tuple[Moment, np.ndarray | None]]:
    """Every moment, with its picture if it is among those of `frames`."""
    require_view(replay.env, view)
    stride = math.ceil(replay.steps / (require_int("max_frames", max_frames, 2) - 1))
    earlier: collections.deque[Any] = collections.deque(maxlen=view.pop("trails", 0))
    if earlier.maxlen:
        view["trail"] = earlier
    width = None if "size" in _keywords(replay.env) else view.pop("size", None)
    for step, moment in enumerate(replay.moments()):
        is_shown = step % stride == 0 or step == replay.steps
        frame = replay.env.render(moment.state, params=replay.params, **view) if is_shown else None
        yield moment, frame if frame is None or width is None else _resized(frame, width)
        earlier.append(moment.state)


def require_view(game: Environment, view: dict[str, Any]) -> None:
    """Raise unless the game's pictures have these options. Call it before a long episode is played."""
    known = {"size", *("trails" if name == "trail" else name for name in _keywords(game))}
    for name in view.keys() - known:
        raise ValueError(
            f"{type(game).__name__}'s pictures have no {name}; they have {', '.join(sorted(known))}"
        )
    if "size" in view:
        checked_pixels(view["size"])
    require_int("trails", view.get("trails", 0), 0, _LONGEST_TRAIL)
    require_int("follow", view.get("follow", 0), 0, game.num_players - 1)


def _keywords(game: Environment) -> list[str]:
    return [name for name in list(inspect.signature(game.render).parameters)[1:] if name != "params"]


def _resized(frame: np.ndarray, width: int) -> np.ndarray:
    height = max(round(frame.shape[0] * width / frame.shape[1]), 1)
    return np.array(Image.fromarray(frame).resize((width, height), Image.Resampling.LANCZOS))
