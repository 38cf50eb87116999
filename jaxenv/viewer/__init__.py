"""Turning episodes into something to look at."""

from jaxenv.viewer.commentary import Commentary
from jaxenv.viewer.drift import Drift, DriftWarning
from jaxenv.viewer.gif import save_gif
from jaxenv.viewer.page import save_html
from jaxenv.viewer.pictures import frames
from jaxenv.viewer.recorder import record
from jaxenv.viewer.replay import Replay
from jaxenv.viewer.replay_file import load_replay
from jaxenv.viewer.slots import record_slot
from jaxenv.viewer.video import save_mp4

__all__ = [
    "Commentary",
    "Drift",
    "DriftWarning",
    "Replay",
    "frames",
    "load_replay",
    "record",
    "record_slot",
    "save_gif",
    "save_html",
    "save_mp4",
]
