"""Telling scenes apart, choosing some of them, and generating more."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.lib.recfunctions import repack_fields

from jaxenv import Environment
from jaxenv.games.drive.levels.records import FLAT_FIELDS
from jaxenv.games.drive.levels.scene_sets import SceneSet
from jaxenv.levels import LevelCatalog, NewLevels, digest_of


class SceneCatalog(LevelCatalog):
    """The scenes of a Drive game. They compare as they are stored, whoever is controlled in them."""

    options = ("scenes",)

    def digests(self) -> list[bytes]:
        """A generated scene is known by its seed, because making it is slow."""
        return [self._digest_at(index) for index in range(self.count)]

    def inventory(self) -> list[tuple[str, bytes]]:
        """A prepared or generated scene is known without reading it."""
        scenes, physics = self._scenes, self.game.chosen_physics
        return [(scenes.name(index), scenes.digest_of(index, physics)) for index in range(self.count)]

    def shared_with(self, other: Self) -> np.ndarray:
        if self._scenes.has_scene_objects or other._scenes.has_scene_objects:
            # Such a scene may have come from the generator, so seeds do not settle it.
            theirs = {other._contents_at(index) for index in range(other.count)}
            return np.array([self._contents_at(index) in theirs for index in range(self.count)])
        ours_by_index = self._digests_of_candidates(other)
        theirs = set(other._digests_of_candidates(self).values())
        return np.array([ours_by_index.get(index) in theirs for index in range(self.count)])

    def only(self, ids: Sequence[int]) -> Environment:
        return dataclasses.replace(self.game, scenes=self._scenes.only(ids))

    def generate(self, count: int, skip: int) -> NewLevels | None:
        seeds = [seed for seed in map(self._scenes.seed, range(self.count)) if seed is not None]
        if not seeds:
            return None
        first = max(seeds) + 1 + skip
        new_seeds = range(first, first + count)
        game = dataclasses.replace(self.game, scenes=SceneSet.generated(new_seeds))
        return NewLevels(game, np.array(new_seeds, np.int64))

    @property
    def _scenes(self) -> SceneSet:
        return self.game.scene_set

    def _digest_at(self, index: int) -> bytes:
        seed = self._scenes.seed(index)
        return self._contents_at(index) if seed is None else digest_of(np.int64(seed))

    def _contents_at(self, index: int) -> bytes:
        scene = self._scenes.scene(index).centred()
        return digest_of((repack_fields(scene.objects[FLAT_FIELDS]), scene.roads, scene.points))

    def _size_at(self, index: int) -> tuple[int, int]:
        """Without the cells, whose number depends on whether the scene is centred yet."""
        size = self._scenes.size(index)
        return size.segments, size.lane_points

    def _digests_of_candidates(self, other: Self) -> dict[int, bytes]:
        """Of the scenes whose sizes `other` has too, so that most of a prepared folder is never read."""
        sizes = set(map(other._size_at, range(other.count)))
        candidates = (index for index in range(self.count) if self._size_at(index) in sizes)
        return {index: self._digest_at(index) for index in candidates}
