"""Pistonball, as PettingZoo's `pistonball_v6` plays it."""

from jaxenv.games.pistonball.env import Pistonball
from jaxenv.games.pistonball.levels import Level
from jaxenv.games.pistonball.state import Ball, PistonballParams, PistonballState

__all__ = ["Ball", "Level", "Pistonball", "PistonballParams", "PistonballState"]
