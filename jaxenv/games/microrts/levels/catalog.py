"""Telling maps apart, and choosing some of them."""

import dataclasses
from collections.abc import Sequence

from jaxenv.core.environment import Environment
from jaxenv.core.level_catalog import LevelCatalog, digest_of
from jaxenv.games.microrts.levels import Level


class MapCatalog(LevelCatalog):
    """The maps of a microRTS game."""

    options = ("map",)

    def digest(self, level: Level) -> bytes:
        """It leaves out what differs between copies of one map: padding, the units' order and hit points."""
        width, height = level.size
        planes = level.unit_type, level.owner, level.carried, level.walls
        return digest_of(([plane[:height, :width] for plane in planes], level.stock))

    def only(self, ids: Sequence[int]) -> Environment:
        # The maps keep their padding, so a network that was made for the whole set fits any part of it.
        return dataclasses.replace(self.game, map=list(self.read(ids)))
