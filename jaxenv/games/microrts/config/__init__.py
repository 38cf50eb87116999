"""Limits on maps, and the choices of each option."""

from typing import Literal, TypeAlias

MAX_SIDE = 128
MAX_STOCK = 10**9

Observation: TypeAlias = Literal["planes", "compact", "rich"]
Fog: TypeAlias = Literal["off", "stale", "sound"]
Impl: TypeAlias = Literal["jax", "warp"]
Contested: TypeAlias = Literal["first_player", "cancel_both"]
