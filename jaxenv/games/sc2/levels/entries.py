"""The entries of a scenario, with the names that messages give them and the rows that they take."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from jaxenv.games.sc2.config import Kind
from jaxenv.games.sc2.config.enums import BUILDINGS, PICKUPS, RESOURCES
from jaxenv.games.sc2.levels.description import Scenario, Score, UnitGroup
from jaxenv.games.sc2.state.level import Block
from jaxenv.kit import unknown

_TYPES = {kind.name.lower(): kind for kind in Kind if kind != Kind.NONE}
_BY_LETTERS = {name.replace("_", ""): kind for name, kind in _TYPES.items()}


class Entry(NamedTuple):
    """One group of units in its place in a scenario."""

    title: str
    """Such as "waves #2, units #1"."""

    wave: int
    """0 for the start, and then the waves from 1."""

    group: UnitGroup
    """What the author wrote."""

    @property
    def kind(self) -> Kind:
        """The kind of its units."""
        return kind_named(self.group.type)

    @property
    def block(self) -> Block:
        """The rows that they take. A refinery takes a geyser's."""
        if self.kind in PICKUPS:
            return Block.PICKUPS
        if self.kind in RESOURCES or self.kind == Kind.REFINERY:
            return Block.RESOURCES
        if self.kind in BUILDINGS:
            return Block.BUILDINGS
        return Block.ENEMIES if self.group.player == 2 else Block.OWN


def entries_of(scenario: Scenario) -> list[Entry]:
    """Those of the start, and then of each wave."""
    entries = [Entry(f"units #{number}", 0, group) for number, group in enumerate(scenario.units, 1)]
    for wave_number, wave in enumerate(scenario.waves, 1):
        for number, group in enumerate(wave.units, 1):
            entries.append(Entry(f"waves #{wave_number}, units #{number}", wave_number, group))
    return entries


def scores_of(scenario: Scenario) -> list[Score]:
    """Each player's."""
    return [scenario.score] * scenario.players if isinstance(scenario.score, Score) else list(scenario.score)


def blocks_to_clear(scenario: Scenario) -> set[Block]:
    """Those that must be empty for the board to count as cleared."""
    return {Block.PICKUPS, Block.ENEMIES} if scenario.players == 1 else {Block.PICKUPS}


def kind_named(name: str) -> Kind:
    """The kind that is called "command_center", "CommandCenter" or "Command Center"."""
    letters = "".join(name.lower().replace("_", " ").replace("-", " ").split())
    if letters not in _BY_LETTERS:
        raise ValueError(unknown("unit type", name[:80], _TYPES))
    return _BY_LETTERS[letters]


@contextmanager
def errors_in(place: str) -> Iterator[None]:
    """Put the name of a file or an entry before the message of a ValueError."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None
