"""Limits on maps, and the choices of each option."""

from typing import Literal, TypeAlias

MAX_SIDE = 128
"""The greatest width and height of a map, in cells. A cell's index then fits 14 bits."""

MAX_STOCK = 10**9
"""The most resources with which a player may start."""


Observation: TypeAlias = Literal["planes", "compact", "rich", "compact_rich"]
Fog: TypeAlias = Literal["off", "stale", "sound"]
Impl: TypeAlias = Literal["jax", "warp"]
Contested: TypeAlias = Literal["first_player", "cancel_both"]
