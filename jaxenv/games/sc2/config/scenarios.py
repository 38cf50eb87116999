"""The seven maps: their areas, time limits, scoring and capacities."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from jaxenv.games.sc2.config.enums import Kind
from jaxenv.games.sc2.config.layout import Area, Layout

MapName: TypeAlias = Literal[
    "MoveToBeacon",
    "CollectMineralShards",
    "FindAndDefeatZerglings",
    "DefeatRoaches",
    "DefeatZerglingsAndBanelings",
    "CollectMineralsAndGas",
    "BuildMarines",
]
BattleName: TypeAlias = Literal["MirrorMatch", "MarinesVsRoaches", "MarinesVsSwarm"]


class Resource(NamedTuple):
    """A mineral field or a geyser that a map starts with."""

    kind: Kind
    """Which of the two it is."""

    x: float
    """The x of its centre."""

    y: float
    """The y of its centre."""


ARENA = Area(22, 44, 20, 36)  # the playable area of the small maps


@dataclass(frozen=True, kw_only=True)
class MiniGame(Layout):
    """One of the seven maps. Its script is static too, so it is traced with only the rules that it needs."""

    name: MapName
    """The map's name in PySC2."""

    seconds: int
    """Its timer, in game seconds."""

    area: Area = ARENA
    """The playable area."""

    camera: tuple[float, float] = (33, 25)
    """The x and y of the screen's centre at the start."""

    wave: tuple[Kind, ...] = ()
    """The enemies or the pickups of one wave, a row for each."""

    deposits: tuple[Resource, ...] = ()
    """The mineral fields and geysers, a row for each."""

    starting_units: int = 1
    """The marines or SCVs at the start."""

    reinforcements: int = 0
    """The marines that are added for each wave that is cleared."""

    kill_points: int = 0
    """The score for each enemy that dies."""

    @property
    def own_kinds(self) -> frozenset[Kind]:
        """Marines, and workers on a map with an economy."""
        workers = {Kind.SCV} if self.marines_only else {Kind.SCV, Kind.MULE}
        return frozenset({Kind.MARINE, *workers} if self.has_economy else {Kind.MARINE})

    @property
    def enemy_kinds(self) -> frozenset[Kind]:
        """Those of a wave of enemies."""
        return frozenset(self.wave if self.enemies else ())

    @property
    def fixed_kinds(self) -> frozenset[Kind]:
        """Those of a wave of pickups, or the resources and what can be built."""
        if not self.has_economy:
            return frozenset(self.wave if self.pickups else ())
        if self.marines_only:
            return frozenset({Kind.MINERAL_FIELD, Kind.COMMAND_CENTER, Kind.SUPPLY_DEPOT, Kind.BARRACKS})
        return super().fixed_kinds


_WEST = ((23, 26.5), (23, 28.5), (24, 23.5), (24, 25.5), (24, 29.5), (24, 31.5), (25, 22.5), (25, 32.5))
_WEST_FIELDS = tuple(Resource(Kind.MINERAL_FIELD, x, y) for x, y in _WEST)
_EAST_FIELDS = tuple(Resource(Kind.MINERAL_FIELD, 66 - x, y) for x, y in _WEST)
_GEYSERS = tuple(Resource(Kind.VESPENE_GEYSER, x, y) for x in (26.5, 39.5) for y in (20.5, 34.5))
_BASE = Area(20, 46, 18, 36)
_BASE_CAMERA = (32.934, 24.996)

# The capacities hold the best published scores, even for a player who loses no marine.
SCENARIOS: dict[str, MiniGame] = {
    scenario.name: scenario
    for scenario in (
        MiniGame(name="MoveToBeacon", seconds=120, own=1, pickups=1, wave=(Kind.BEACON,)),
        MiniGame(
            name="CollectMineralShards",
            seconds=120,
            own=2,
            pickups=20,
            wave=(Kind.SHARD,) * 20,
            starting_units=2,
        ),
        MiniGame(
            name="FindAndDefeatZerglings",
            seconds=180,
            own=3,
            enemies=25,
            wave=(Kind.ZERGLING,) * 25,
            area=Area(10, 54, 12, 44),
            camera=(32, 25),
            free_camera=True,
            fog=True,
            starting_units=3,
            kill_points=1,
        ),
        MiniGame(
            name="DefeatRoaches",
            seconds=120,
            own=60,
            enemies=4,
            wave=(Kind.ROACH,) * 4,
            starting_units=9,
            reinforcements=5,
            kill_points=10,
        ),
        MiniGame(
            name="DefeatZerglingsAndBanelings",
            seconds=120,
            own=86,
            enemies=10,
            wave=(Kind.ZERGLING,) * 6 + (Kind.BANELING,) * 4,
            starting_units=9,
            reinforcements=4,
            kill_points=5,
        ),
        MiniGame(
            name="CollectMineralsAndGas",
            seconds=420,
            own=80,
            buildings=20,
            resources=20,
            deposits=_WEST_FIELDS + _EAST_FIELDS + _GEYSERS,
            area=_BASE,
            camera=_BASE_CAMERA,
            starting_units=12,
        ),
        MiniGame(
            name="BuildMarines",
            seconds=900,
            own=200,
            buildings=40,
            resources=8,
            deposits=_WEST_FIELDS,
            area=_BASE,
            camera=_BASE_CAMERA,
            starting_units=12,
            marines_only=True,
        ),
    )
}
