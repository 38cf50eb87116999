"""Telling maps apart, choosing some of them, and generating more."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np

from jaxenv import Environment
from jaxenv.games.nmmo.levels.maps import MAX_POOL_TILES
from jaxenv.games.nmmo.levels.terrain import GeneratedMaps
from jaxenv.levels import LevelCatalog, NewLevels, digest_of


class MapCatalog(LevelCatalog):
    """The maps of a Neural MMO game."""

    options = ("map", "flip_seed")

    @property
    def has_levels(self) -> bool:
        return True

    @property
    def is_generator(self) -> bool:
        return False

    @property
    def count(self) -> int:
        return len(self._generated.ids if self._generated else self.game.map)

    def digests(self) -> list[bytes]:
        """A generated map is known by its noise, because maps that only blend it differently look alike."""
        if not self._is_made_of_noise:
            return super().digests()
        assert self._generated is not None
        origins = (self._generated.origin(self.game, map_id) for map_id in self._generated.ids)
        return [digest_of((self.game.map_size, origin)) for origin in origins]

    def shared_with(self, other: Self) -> np.ndarray:
        """Compare by the noise if both games generate their maps, and otherwise by the tiles."""
        if self._is_made_of_noise and other._is_made_of_noise:
            return super().shared_with(other)
        # A file may hold the tiles of a generated map.
        return LevelCatalog(self.game).shared_with(LevelCatalog(other.game))

    def only(self, ids: Sequence[int]) -> Environment:
        """The same game with just the maps at these places of its pool."""
        if self._generated is None:
            return dataclasses.replace(self.game, map=[self.game.map[index] for index in ids])
        chosen = tuple(self._generated.ids[index] for index in ids)
        return dataclasses.replace(self.game, map=GeneratedMaps(self._generated.count, chosen))

    def generate(self, count: int, skip: int) -> NewLevels | None:
        """Up to `count` maps that the game lacks, after `skip` others. It is None if the maps are files."""
        if self._generated is None:
            return None
        first = max(self._generated.count, max(self._generated.ids) + 1) + skip
        ids = range(first, first + min(count, MAX_POOL_TILES // self.game.map_size**2))
        maps = GeneratedMaps(self._generated.count, tuple(ids))
        return NewLevels(dataclasses.replace(self.game, map=maps), np.array(ids, np.int64))

    @property
    def _generated(self) -> GeneratedMaps | None:
        """None if the maps are files."""
        return None if isinstance(self.game.map, tuple) else GeneratedMaps.of(self.game.map)

    @property
    def _is_made_of_noise(self) -> bool:
        return self._generated is not None and self.game.has("terrain")
