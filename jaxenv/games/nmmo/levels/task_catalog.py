"""The levels of a game with a curriculum, which are its tasks."""

import dataclasses
import hashlib
from collections.abc import Sequence

import jax

from jaxenv import Environment
from jaxenv.levels import LevelCatalog, digest_of


class TaskCatalog(LevelCatalog):
    """Two tasks are the same if they ask and pay the same, whatever their names and weights."""

    options = ("tasks",)

    @property
    def has_levels(self) -> bool:
        return True

    @property
    def is_generator(self) -> bool:
        return False

    @property
    def count(self) -> int:
        return len(self.game.tasks)

    def digests(self) -> list[bytes]:
        return [hashlib.sha256(task.description.encode()).digest() for task in self.game.tasks]

    def inventory(self) -> list[tuple[str, bytes]]:
        """The tasks, with their weights and embeddings, and then the maps."""
        tasks = [
            (f"task {index}", digest_of((list(digest), task.sampling_weight, task.embedding)))
            for index, (task, digest) in enumerate(zip(self.game.tasks, self.digests(), strict=True))
        ]
        maps = jax.device_get(self.game.make_params().maps.stacked.tiles)
        return tasks + [(f"map {index}", digest_of(tiles)) for index, tiles in enumerate(maps)]

    def only(self, ids: Sequence[int]) -> Environment:
        """The same game with just these tasks, from which all teams then draw."""
        return dataclasses.replace(self.game, tasks=self.game.tasks.only(ids))
