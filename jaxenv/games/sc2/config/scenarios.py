"""The seven maps: their areas, time limits, scoring and capacities."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from jaxenv.games.sc2.config.enums import Kind

MapName: TypeAlias = Literal[
    "MoveToBeacon",
    "CollectMineralShards",
    "FindAndDefeatZerglings",
    "DefeatRoaches",
    "DefeatZerglingsAndBanelings",
    "CollectMineralsAndGas",
    "BuildMarines",
]


class Area(NamedTuple):
    """A rectangle of the map, in world units."""

    left: float
    """The least x."""

    right: float
    """The greatest x."""

    bottom: float
    """The least y."""

    top: float
    """The greatest y."""


class Resource(NamedTuple):
    """A mineral field or a geyser that a map starts with."""

    kind: Kind
    """Which of the two it is."""

    x: float
    """The x of its centre."""

    y: float
    """The y of its centre."""


ARENA = Area(22, 44, 20, 36)  # the playable area of the small maps


@dataclass(frozen=True)
class Scenario:
    """One map's settings, which fix the shapes of its state.

    The rows of a state's units lie in blocks: own units, enemies, buildings, resources and pickups. The first
    two blocks are the *movers*, and the next two the *sites*. The rules leave out the mechanics of an empty
    block.
    """

    name: MapName
    """The map's name in PySC2."""

    seconds: int
    """Its timer, in game seconds."""

    own: int
    """The rows for the player's units, without buildings."""

    enemies: tuple[Kind, ...] = ()
    """The enemies of one wave, a row for each."""

    buildings: int = 0
    """The rows for the player's buildings. A refinery needs none, as it takes its geyser's."""

    resources: tuple[Resource, ...] = ()
    """The mineral fields and geysers, a row for each."""

    pickups: tuple[Kind, ...] = ()
    """The beacon or the shards of one wave, a row for each."""

    area: Area = ARENA
    """The playable area."""

    camera: tuple[float, float] = (33, 25)
    """The x and y of the screen's centre at the start."""

    free_camera: bool = False
    """Whether the player can move the camera."""

    fog: bool = False
    """Whether the player is shown only what its units see."""

    starting_units: int = 1
    """The marines or SCVs at the start."""

    reinforcements: int = 0
    """The marines that are added for each wave that is cleared."""

    kill_points: int = 0
    """The score for each enemy that dies."""

    marines_only: bool = False
    """Whether only new marines score and most commands are removed, as on BuildMarines."""

    @property
    def movers(self) -> int:
        """The number of rows for own units and enemies, which come first."""
        return self.own + len(self.enemies)

    @property
    def sites(self) -> slice:
        """The rows of the buildings and the resources."""
        return slice(self.movers, self.movers + self.buildings + len(self.resources))

    @property
    def size(self) -> int:
        """The number of rows in all."""
        return self.sites.stop + len(self.pickups)

    @property
    def has_economy(self) -> bool:
        """Whether the map has workers, buildings and resources."""
        return self.buildings > 0

    @property
    def kinds(self) -> frozenset[Kind]:
        """All the kinds that can appear on the map."""
        kinds = {Kind.MARINE, *self.enemies, *self.pickups, *(each.kind for each in self.resources)}
        if self.has_economy:
            kinds |= {Kind.SCV, Kind.COMMAND_CENTER, Kind.SUPPLY_DEPOT, Kind.BARRACKS}
        if self.has_economy and not self.marines_only:
            kinds |= {Kind.MULE, Kind.ORBITAL_COMMAND, Kind.REFINERY, Kind.ENGINEERING_BAY}
        return frozenset(kinds)


_WEST = ((23, 26.5), (23, 28.5), (24, 23.5), (24, 25.5), (24, 29.5), (24, 31.5), (25, 22.5), (25, 32.5))
_WEST_FIELDS = tuple(Resource(Kind.MINERAL_FIELD, x, y) for x, y in _WEST)
_EAST_FIELDS = tuple(Resource(Kind.MINERAL_FIELD, 66 - x, y) for x, y in _WEST)
_GEYSERS = tuple(Resource(Kind.VESPENE_GEYSER, x, y) for x in (26.5, 39.5) for y in (20.5, 34.5))
_BASE = Area(20, 46, 18, 36)
_BASE_CAMERA = (32.934, 24.996)

# The capacities hold the best published scores, even for a player who loses no marine.
SCENARIOS = {
    scenario.name: scenario
    for scenario in (
        Scenario("MoveToBeacon", 120, own=1, pickups=(Kind.BEACON,)),
        Scenario("CollectMineralShards", 120, own=2, pickups=(Kind.SHARD,) * 20, starting_units=2),
        Scenario(
            "FindAndDefeatZerglings",
            180,
            own=3,
            enemies=(Kind.ZERGLING,) * 25,
            area=Area(10, 54, 12, 44),
            camera=(32, 25),
            free_camera=True,
            fog=True,
            starting_units=3,
            kill_points=1,
        ),
        Scenario(
            "DefeatRoaches",
            120,
            own=60,
            enemies=(Kind.ROACH,) * 4,
            starting_units=9,
            reinforcements=5,
            kill_points=10,
        ),
        Scenario(
            "DefeatZerglingsAndBanelings",
            120,
            own=86,
            enemies=(Kind.ZERGLING,) * 6 + (Kind.BANELING,) * 4,
            starting_units=9,
            reinforcements=4,
            kill_points=5,
        ),
        Scenario(
            "CollectMineralsAndGas",
            420,
            own=80,
            buildings=20,
            resources=_WEST_FIELDS + _EAST_FIELDS + _GEYSERS,
            area=_BASE,
            camera=_BASE_CAMERA,
            starting_units=12,
        ),
        Scenario(
            "BuildMarines",
            900,
            own=200,
            buildings=40,
            resources=_WEST_FIELDS,
            area=_BASE,
            camera=_BASE_CAMERA,
            starting_units=12,
            marines_only=True,
        ),
    )
}
