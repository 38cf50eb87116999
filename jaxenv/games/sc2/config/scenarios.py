"""The seven maps: their areas, time limits, scoring and capacities."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from jaxenv.games.sc2.config import Kind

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
    left: float
    right: float
    bottom: float
    top: float


ARENA = Area(22, 44, 20, 36)


@dataclass(frozen=True)
class Scenario:
    """A state's slots lie in blocks: own units, enemies, buildings, resources and pickups.

    The rules leave out the mechanics of an empty block.
    """

    name: MapName
    seconds: int
    own: int
    enemies: tuple[Kind, ...] = ()
    buildings: int = 0
    resources: tuple[tuple[Kind, float, float], ...] = ()
    pickups: tuple[Kind, ...] = ()
    area: Area = ARENA
    camera: tuple[float, float] = (33, 25)
    free_camera: bool = False
    fog: bool = False
    starting_units: int = 1
    reinforcements: int = 0  # marines for each wave that is cleared
    kill_points: int = 0
    marines_only: bool = False  # BuildMarines: they alone score, and most commands are removed

    @property
    def movers(self) -> int:
        return self.own + len(self.enemies)

    @property
    def sites(self) -> slice:
        """The buildings and the resources."""
        return slice(self.movers, self.movers + self.buildings + len(self.resources))

    @property
    def size(self) -> int:
        return self.sites.stop + len(self.pickups)

    @property
    def has_economy(self) -> bool:
        return self.buildings > 0

    @property
    def kinds(self) -> frozenset[Kind]:
        """All that can appear."""
        kinds = {Kind.MARINE, *self.enemies, *self.pickups, *(kind for kind, _, _ in self.resources)}
        if self.has_economy:
            kinds |= {Kind.SCV, Kind.COMMAND_CENTER, Kind.SUPPLY_DEPOT, Kind.BARRACKS}
        if self.has_economy and not self.marines_only:
            kinds |= {Kind.MULE, Kind.ORBITAL_COMMAND, Kind.REFINERY, Kind.ENGINEERING_BAY}
        return frozenset(kinds)


_WEST = ((23, 26.5), (23, 28.5), (24, 23.5), (24, 25.5), (24, 29.5), (24, 31.5), (25, 22.5), (25, 32.5))
_WEST_FIELDS = tuple((Kind.MINERAL_FIELD, x, y) for x, y in _WEST)
_EAST_FIELDS = tuple((Kind.MINERAL_FIELD, 66 - x, y) for x, y in _WEST)
_GEYSERS = tuple((Kind.VESPENE_GEYSER, x, y) for x in (26.5, 39.5) for y in (20.5, 34.5))
_BASE, _BASE_CAMERA = Area(20, 46, 18, 36), (32.934, 24.996)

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
