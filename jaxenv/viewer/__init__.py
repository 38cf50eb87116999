"""Turning episodes into something to look at."""

from jaxenv.viewer.drift import Drift, DriftWarning
from jaxenv.viewer.gif import save_gif
from jaxenv.viewer.page import frames, save_html
from jaxenv.viewer.recorder import record
from jaxenv.viewer.replay import Replay
from jaxenv.viewer.replay_file import load_replay

__all__ = ["Drift", "DriftWarning", "Replay", "frames", "load_replay", "record", "save_gif", "save_html"]
