"""Turning episodes into something to look at."""

from jaxenv.viewer.gif import save_gif

__all__ = ["save_gif"]
