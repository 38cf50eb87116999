"""Telling maps apart, and choosing some of them."""

import dataclasses
from collections.abc import Sequence
from typing import Self

from jaxenv import Environment
from jaxenv.games.microrts.levels.level import Level
from jaxenv.levels import LevelCatalog, digest_of


class MapCatalog(LevelCatalog):
    """The maps of a microRTS game."""

    options = ("map",)

    def digest(self, level: Level) -> bytes:
        """It leaves out what differs between copies of one map: padding, the units' order and hit points."""
        width, height = level.size
        planes = level.unit_type, level.owner, level.carried, level.walls
        return digest_of(([plane[:height, :width] for plane in planes], level.stock))

    def padded_like(self, other: Self) -> Environment:
        """A pool of several sizes has one board, on which it then plays any map that fits."""
        own, trained = self.game.map_set, other.game.map_set
        has_padding = any(tuple(level.size[::-1]) != trained.shape for level in trained.levels)
        fits = own.shape[0] <= trained.shape[0] and own.shape[1] <= trained.shape[1]
        if not (has_padding and fits and own.levels):
            return self.game
        return dataclasses.replace(
            self.game, map=[level.padded(*trained.shape[::-1]) for level in own.levels]
        )

    def only(self, ids: Sequence[int]) -> Environment:
        """The same game on just the maps with these ids."""
        # The maps keep their padding, so a network that was made for the whole set fits any part of it.
        return dataclasses.replace(self.game, map=list(self.read(ids)))
