"""What the option `map` names: one mini-game, or scenarios that share a pool."""

import dataclasses
import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, get_args

from jaxenv.games.sc2.config.scenarios import SCENARIOS, BattleName, MapName
from jaxenv.games.sc2.levels.capacity import Capacity, capacity_for
from jaxenv.games.sc2.levels.description import Scenario, UnitGroup
from jaxenv.games.sc2.levels.entries import errors_in
from jaxenv.games.sc2.levels.reading import checked, load_scenario
from jaxenv.kit import folder_contents, one_or_more, unknown, user_path

MapSource: TypeAlias = MapName | BattleName | str | os.PathLike[str] | Scenario | Mapping[str, Any]

# It is followed by a capacity. A replay names its game's map so, since it holds the level itself.
BLANK = "blank:"

_BATTLES = Path(__file__).with_name("battles")
_BUILT_IN = {name.lower(): name for name in (*SCENARIOS, *get_args(BattleName))}


class Listed(NamedTuple):
    """One scenario of a set."""

    origin: str
    """What messages call it: its file, or else its name."""

    scenario: Scenario
    """It has been checked."""


@dataclass(frozen=True, eq=False, repr=False)
class ScenarioSet:
    """Scenarios for the same number of players, in the order of their level ids."""

    listed: tuple[Listed, ...]
    """The scenarios."""

    least: Capacity | None = None
    """A capacity that is kept even if they need less, so that a network for a larger set still fits."""

    def __repr__(self) -> str:
        names = [each.scenario.name or each.origin for each in self.listed]
        return repr(names[0]) if len(names) == 1 else f"<{len(names)} scenarios>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ScenarioSet) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    @cached_property
    def _digest(self) -> bytes:
        return hashlib.sha256(repr(([each.scenario for each in self.listed], self.least)).encode()).digest()

    def with_timer(self, seconds: int | None) -> "ScenarioSet":
        """The set in which every scenario has that timer, if one is given."""
        if seconds is None:
            return self
        listed = (
            each._replace(scenario=dataclasses.replace(each.scenario, seconds=seconds))
            for each in self.listed
        )
        return ScenarioSet(tuple(listed), self.least)

    def capacity(self, max_units: int | None, max_buildings: int | None) -> Capacity:
        """The room for all of them. A ValueError names the scenario and the entry for which there is none."""
        needs = [] if self.least is None else [self.least]
        players = self.listed[0].scenario.players
        for origin, scenario in self.listed:
            with errors_in(origin):
                if scenario.players != players:
                    raise ValueError(
                        f"players: it is for {scenario.players}, and {self.listed[0].origin} for {players}; "
                        "the scenarios of a pool need the same number"
                    )
                needs.append(capacity_for(scenario, max_units, max_buildings))
        return Capacity.holding(needs)


def resolved(given: Any) -> str | ScenarioSet:
    """The option `map` as a mini-game's name, or as checked scenarios."""
    if isinstance(given, ScenarioSet):
        return given
    sources = one_or_more("map", given, "map")
    if len(sources) == 1 and _built_in_name(sources[0]) in SCENARIOS:
        return str(_built_in_name(sources[0]))
    if isinstance(given, str) and given.startswith(BLANK):
        return _blank(Capacity.from_text(given.removeprefix(BLANK)))
    unnamed = (
        ["The scenario"] if len(sources) == 1 else [f"Map #{number + 1}" for number in range(len(sources))]
    )
    return ScenarioSet(tuple(each for pair in zip(sources, unnamed, strict=True) for each in _listed(*pair)))


def _built_in_name(source: object) -> str | None:
    return _BUILT_IN.get(source.strip().lower()) if isinstance(source, str) else None


def _listed(source: object, unnamed: str) -> Iterator[Listed]:
    """The scenarios of one entry of `map`. Messages call one that has no name `unnamed`."""
    name = _built_in_name(source)
    if name in SCENARIOS:
        raise ValueError(f"{name} has rules of its own, so it cannot share a pool; only scenarios can")
    if name is not None:
        yield Listed(name, load_scenario(_BATTLES / f"{name}.toml"))
    elif isinstance(source, Scenario | Mapping):
        own_name = source.name if isinstance(source, Scenario) else source.get("name")
        origin = f"Scenario {own_name!r:.80}" if own_name else unnamed
        with errors_in(origin):
            scenario = checked(source)
        yield Listed(origin, scenario)
    elif isinstance(source, str | os.PathLike):
        yield from (Listed(str(file), load_scenario(file)) for file in _files_at(source))
    else:
        raise ValueError(f"map must be a name, a path, a Scenario or a list of them, not {source!r:.80}")


def _files_at(source: str | os.PathLike[str]) -> Sequence[Path]:
    """A file, or the TOML files of a folder."""
    path = user_path(source)
    is_bare_word = isinstance(source, str) and not path.suffix and len(path.parts) <= 1
    # `Path.exists` would raise for a long name, and take an empty one for the working directory.
    if is_bare_word and not os.path.exists(os.path.expanduser(source)):  # noqa: PTH110, PTH111
        raise ValueError(f"{unknown('map', source, _BUILT_IN.values())} Or give a scenario's TOML file.")
    if not os.path.isdir(path):  # noqa: PTH112
        return [path]
    files = [file for file in folder_contents(path) if file.suffix.lower() == ".toml"]
    if not files:
        raise ValueError(f"{path}: the folder has no TOML file")
    return files


def _blank(capacity: Capacity) -> ScenarioSet:
    """A set that has this capacity, and the least scenario as its one level."""
    units = [UnitGroup("marine", player=player + 1, at=(0, 0)) for player in range(capacity.players)]
    scenario = Scenario(
        name="blank", units=units, players=capacity.players, board=(capacity.width, capacity.height)
    )
    return ScenarioSet((Listed("The blank scenario", scenario),), capacity)
