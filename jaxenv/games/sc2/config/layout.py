"""What fixes the shapes of a state: its blocks of rows, and the kinds of unit that they can hold."""

import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from jaxenv.games.sc2.config.enums import BUILDINGS, FIGHTERS, PICKUPS, RESOURCES, Kind


class Area(NamedTuple):
    """A rectangle of the map, in world units. In a scenario's episode its edges are traced."""

    left: Any
    """The least x."""

    right: Any
    """The greatest x."""

    bottom: Any
    """The least y."""

    top: Any
    """The greatest y."""


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The static part of a mini-game, or of a pool of scenarios.

    The rows of a state's units lie in blocks: own units, enemies, buildings, resources and pickups. The first
    two blocks are the *movers*, and the next two the *sites*. The rules leave out the mechanics of an empty
    block.
    """

    own: int
    """The rows for the first player's units, without buildings."""

    enemies: int = 0
    """The rows for its enemies. A second player commands these, and then they are as many as `own`."""

    buildings: int = 0
    """The rows for the first player's buildings. A refinery needs none, as it takes its geyser's."""

    resources: int = 0
    """The rows for mineral fields and geysers."""

    pickups: int = 0
    """The rows for beacons and shards."""

    players: int = 1
    """One, or two."""

    area: Area
    """The playable area. In a pool of scenarios, it holds every board."""

    free_camera: bool = False
    """Whether a player may be able to move its camera."""

    fog: bool = False
    """Whether a player may be shown only what its units see."""

    marines_only: bool = False
    """Whether only new marines score and most commands are removed, as on BuildMarines."""

    cut_from: "Layout | None" = None
    """The layout of the whole state, while the game loops run on a part of its rows."""

    @property
    def whole(self) -> "Layout":
        """The layout by which tags and random draws number the rows."""
        return self.cut_from or self

    def cut(self, own: int, buildings: int) -> Self:
        """The layout that keeps only so many of the first rows for `own` units and for `buildings`."""
        return dataclasses.replace(self, own=own, buildings=buildings, cut_from=self)

    @property
    def movers(self) -> int:
        """The number of rows for own units and enemies, which come first."""
        return self.own + self.enemies

    @property
    def first_resource(self) -> int:
        """The row after the last building's."""
        return self.movers + self.buildings

    @property
    def sites(self) -> slice:
        """The rows of the buildings and the resources."""
        return slice(self.movers, self.first_resource + self.resources)

    @property
    def size(self) -> int:
        """The number of rows in all."""
        return self.sites.stop + self.pickups

    @property
    def has_economy(self) -> bool:
        """Whether the map has workers, buildings and resources."""
        return self.buildings > 0

    @property
    def own_kinds(self) -> frozenset[Kind]:
        """The kinds that the rows for own units can hold."""
        return FIGHTERS | {Kind.MULE} if self.has_economy else FIGHTERS

    @property
    def enemy_kinds(self) -> frozenset[Kind]:
        """The kinds that the rows for enemies can hold."""
        return FIGHTERS if self.enemies else frozenset()

    @property
    def fixed_kinds(self) -> frozenset[Kind]:
        """The kinds that the other rows can hold."""
        sites = BUILDINGS | RESOURCES if self.has_economy else frozenset()
        return sites | PICKUPS if self.pickups else sites

    @property
    def kinds(self) -> frozenset[Kind]:
        """All the kinds that can appear on the map."""
        return self.own_kinds | self.enemy_kinds | self.fixed_kinds
