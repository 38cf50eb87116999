"""Judging policies."""

from jaxenv.training.matches import Results, play_matches
from jaxenv.training.statistics import ratings, wilson_interval

__all__ = ["Results", "play_matches", "ratings", "wilson_interval"]
