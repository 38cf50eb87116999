"""How much room scenarios need."""

import re
from collections.abc import Iterable
from typing import NamedTuple, Self

from jaxenv.games.sc2.config import LOOPS_PER_SECOND, MAP_SIZE, Kind
from jaxenv.games.sc2.config.layout import Area, Layout
from jaxenv.games.sc2.levels.checks import MAX_GROUPS, SHORTEST_SIDE
from jaxenv.games.sc2.levels.description import Scenario, Wave
from jaxenv.games.sc2.levels.entries import Entry, blocks_to_clear, entries_of
from jaxenv.games.sc2.state.level import Block
from jaxenv.kit import require_int

# The most rows of each block. Together they are fewer than `TAG_STEP`.
MOST_ROWS = {
    Block.OWN: 256,
    Block.ENEMIES: 256,
    Block.BUILDINGS: 256,
    Block.RESOURCES: 64,
    Block.PICKUPS: 128,
}
_CONTENTS = {
    Block.OWN: "units of player 1",
    Block.ENEMIES: "units of player 2",
    Block.BUILDINGS: "buildings",
    Block.RESOURCES: "resources",
    Block.PICKUPS: "pickups",
}
_OPTIONS = {Block.OWN: "max_units", Block.ENEMIES: "max_units", Block.BUILDINGS: "max_buildings"}
# The further rows for what a player may add without limit, by training, building or clearing waves.
_SPARE_UNITS = 64
_SPARE_BUILDINGS = 20
_TRAINS_OR_BUILDS = (Kind.SCV, Kind.COMMAND_CENTER, Kind.ORBITAL_COMMAND, Kind.BARRACKS)


class Capacity(NamedTuple):
    """All that fixes the shapes of a level and of its states. The first five are the rows of each `Block`."""

    own: int
    enemies: int
    buildings: int
    resources: int
    pickups: int
    players: int
    groups: int
    waves: int
    width: int
    height: int
    fog: int  # 0 or 1

    @classmethod
    def holding(cls, capacities: Iterable[Self]) -> Self:
        """The least that holds them all."""
        return cls._make(map(max, zip(*capacities, strict=True)))

    @classmethod
    def from_text(cls, text: str) -> Self:
        """The inverse of `as_text`."""
        found = re.fullmatch(",".join(rf"{name}=(\d{{1,9}})" for name in cls._fields), text)
        if not found:
            raise ValueError(f"A blank scenario needs {'=N,'.join(cls._fields)}=N, not {text!r:.200}")
        capacity = cls._make(map(int, found.groups()))
        least = cls(1, 0, 0, 0, 0, 1, 1, 0, SHORTEST_SIDE, SHORTEST_SIDE, 0)
        most = cls._make([*MOST_ROWS.values(), 2, MAX_GROUPS, MAX_GROUPS, MAP_SIZE, MAP_SIZE, 1])
        for name, value, low, high in zip(cls._fields, capacity, least, most, strict=True):
            require_int(f"A blank scenario's {name}", value, low, high)
        is_uneven = capacity.players == 2 and (capacity.own != capacity.enemies or capacity.buildings)
        if is_uneven or bool(capacity.buildings) != bool(capacity.resources):
            raise ValueError(f"No scenario has the capacity {text}")
        return capacity

    def as_text(self) -> str:
        """Such as "own=7,enemies=7,..."."""
        return ",".join(f"{name}={value}" for name, value in self._asdict().items())

    def layout(self, disable_fog: bool) -> Layout:
        """The layout of the states."""
        return Layout(
            own=self.own,
            enemies=self.enemies,
            buildings=self.buildings,
            resources=self.resources,
            pickups=self.pickups,
            players=self.players,
            area=Area(0, self.width, 0, self.height),
            free_camera=True,
            fog=bool(self.fog) and not disable_fog,
        )


def capacity_for(scenario: Scenario, max_units: int | None, max_buildings: int | None) -> Capacity:
    """The room that a scenario gets. A ValueError names the entry for which there is none.

    A block has the rows that its option gives. Without one, it holds all that could be on the board at once.
    """
    entries = entries_of(scenario)
    chosen = {Block.OWN: max_units, Block.ENEMIES: max_units, Block.BUILDINGS: max_buildings}
    rows = {block: _rows_for(scenario, block, entries, chosen.get(block)) for block in Block}
    kinds = {entry.kind for entry in entries if entry.block != Block.ENEMIES}
    workers = kinds & {Kind.SCV, Kind.MULE}
    if scenario.players == 2:
        rows[Block.OWN] = rows[Block.ENEMIES] = max(rows[Block.OWN], rows[Block.ENEMIES])
    elif workers or rows[Block.BUILDINGS] or rows[Block.RESOURCES]:
        # Without minerals, or a field to mine them from, nothing is ever added.
        grows = bool(
            kinds.intersection(_TRAINS_OR_BUILDS) and (scenario.minerals or Kind.MINERAL_FIELD in kinds)
        )
        rows[Block.OWN] = max_units or rows[Block.OWN] + grows * _SPARE_UNITS
        rows[Block.BUILDINGS] = max_buildings or rows[Block.BUILDINGS] + grows * _SPARE_BUILDINGS
        for block in (Block.OWN, Block.BUILDINGS, Block.RESOURCES):  # the rules of an economy need all three
            rows[block] = min(max(rows[block], 1), MOST_ROWS[block])
    sizes = [scenario.players, len(entries), len(scenario.waves), *scenario.board, int(scenario.fog)]
    return Capacity._make([*rows.values(), *sizes])


def delay_of(wave: Wave) -> int | None:
    """The game loops that a wave comes after the one before, or None if it waits for a cleared board."""
    return None if wave.after is None else round(wave.after * LOOPS_PER_SECOND)


def require_room(scenario: Scenario, capacity: Capacity) -> None:
    """Raise a ValueError unless the scenario can be played by a game that has this capacity."""
    needed = capacity_for(scenario, MOST_ROWS[Block.OWN], MOST_ROWS[Block.BUILDINGS])
    if needed.players != capacity.players:
        raise ValueError(f"players: it is for {needed.players}, and the game for {capacity.players}")
    for block in Block:
        _rows_for(scenario, block, entries_of(scenario), capacity[block], "the game has room for")
    if needed.buildings and not capacity.buildings:
        raise ValueError("units: it has workers, and the game has no economy")
    if needed.fog and not capacity.fog:
        raise ValueError("fog: the game has none")
    for name in ("groups", "waves", "width", "height"):
        need, room = getattr(needed, name), getattr(capacity, name)
        if need > room:
            raise ValueError(f"{name}: it needs {need}, and the game has room for {room}")


def _rows_for(
    scenario: Scenario, block: Block, entries: list[Entry], chosen: int | None, source: str = ""
) -> int:
    """The rows of one block. If they are `chosen`, only the start and each wave alone must fit in them."""
    entries = [entry for entry in entries if entry.block == block]
    limit = MOST_ROWS[block] if chosen is None else chosen
    source = source or ("there can be at most" if chosen is None else f"{_OPTIONS[block]} is")
    advice = f"; with {_OPTIONS[block]}, later arrivals may overflow instead" if block in _OPTIONS else ""
    most = present = spare = 0
    for number, wave in enumerate([Wave(scenario.units), *scenario.waves]):
        delay = delay_of(wave)
        is_cleared = delay is None and block in blocks_to_clear(scenario)
        if is_cleared or chosen is not None:
            present = 0
        times = 1
        if wave.repeat and delay and chosen is None:
            times = max(scenario.seconds * LOOPS_PER_SECOND // delay, 1)
        for entry in (entry for entry in entries if entry.wave == number):
            present += times * entry.group.count
            if present > limit:
                cause = f"{present} {_CONTENTS[block]}, and {source} {limit}"
                if number > 0 and chosen is None:
                    raise ValueError(f"{entry.title}: this may make {cause}{advice}")
                raise ValueError(f"{entry.title}: this makes {cause}")
            if wave.repeat and delay is None and not is_cleared:
                spare = _SPARE_UNITS
        most = max(most, present)
    return limit if entries and chosen is not None else min(most + spare, limit)
