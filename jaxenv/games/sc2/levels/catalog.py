"""Telling scenarios apart, and choosing some of them."""

import dataclasses
from collections.abc import Sequence
from typing import Self

from jaxenv import Environment
from jaxenv.games.sc2.levels.capacity import Capacity
from jaxenv.games.sc2.levels.padding import without_padding
from jaxenv.games.sc2.levels.scenario_sets import ScenarioSet
from jaxenv.games.sc2.state.level import Level
from jaxenv.kit import trees
from jaxenv.levels import LevelCatalog, digest_of


class ScenarioCatalog(LevelCatalog):
    """The scenarios of a game."""

    options = ("map",)

    def digest(self, level: Level) -> bytes:
        """It leaves out the padding, which depends on the other scenarios of the pool."""
        return digest_of(without_padding(level))

    def inventory(self) -> list[tuple[str, bytes]]:
        """Each scenario goes by its file, so that a message can say which one has changed."""
        stacked = self.game.make_params().levels.stacked
        origins = [each.origin for each in self.game.map.listed]
        return [(origin, self.digest(trees.index(stacked, index))) for index, origin in enumerate(origins)]

    def padded_like(self, other: Self) -> Environment:
        """With the rows of the pool that was trained on, which shape the tables and the raw actions."""
        if not isinstance(other, ScenarioCatalog) or other.game.num_players != self.game.num_players:
            return self.game
        capacity = Capacity.holding([self.game._capacity, other.game._capacity])
        return dataclasses.replace(self.game, map=ScenarioSet(self.game.map.listed, capacity))

    def only(self, ids: Sequence[int]) -> Environment:
        """The same game on just the scenarios with these ids. It keeps its capacity, and so its specs."""
        listed = tuple(self.game.map.listed[index] for index in ids)
        return dataclasses.replace(self.game, map=ScenarioSet(listed, self.game._capacity))
