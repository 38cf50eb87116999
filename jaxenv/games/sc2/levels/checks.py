"""What makes a scenario playable. Each error names the entry and the cause."""

import dataclasses
import itertools
from collections.abc import Mapping

from jaxenv.games.sc2.config import LOOPS_PER_SECOND, MAP_SIZE, STATS, Kind
from jaxenv.games.sc2.config.constants import MAX_SECONDS
from jaxenv.games.sc2.config.enums import BUILDINGS, FIGHTERS, PICKUPS, RESOURCES
from jaxenv.games.sc2.levels.description import Point, Scenario, Score
from jaxenv.games.sc2.levels.entries import (
    Entry,
    blocks_to_clear,
    entries_of,
    errors_in,
    kind_named,
    scores_of,
)
from jaxenv.games.sc2.state.level import Block
from jaxenv.kit import require_int, require_number

SHORTEST_SIDE = 4
MAX_GROUPS = 256
_MAX_POINTS = 10_000  # for one event, so that a score stays far within an int32
_MAX_AMOUNT = 1_000_000

# The kinds that each table of a score can name.
SCORED_KINDS = {
    "kill": FIGHTERS,
    "loss": FIGHTERS | BUILDINGS | {Kind.MULE},
    "collect": PICKUPS,
    "make": BUILDINGS | {Kind.MARINE, Kind.SCV},
}
_LONE_PLAYERS_POINTS = ("make", "minerals", "vespene", "clear")


def require_playable(scenario: Scenario) -> None:
    """Raise a ValueError for the first thing that is wrong. The types of the values are right already."""
    require_int("players", scenario.players, 1, 2)
    for name, side in zip(("width", "height"), scenario.board, strict=True):
        require_int(f"board: the {name}", side, SHORTEST_SIDE, MAP_SIZE)
    require_int("seconds", scenario.seconds, 1, MAX_SECONDS)
    require_int("minerals", scenario.minerals, 0, _MAX_AMOUNT)
    if scenario.score_decides and scenario.players == 1:
        raise ValueError("score_decides needs players = 2")
    entries = entries_of(scenario)
    if len(entries) > MAX_GROUPS:
        raise ValueError(
            f"{entries[MAX_GROUPS].title}: a scenario can have at most {MAX_GROUPS} groups of units"
        )
    for entry in entries:
        with errors_in(entry.title):
            _check_owner(scenario, entry)
            _check_place(scenario, entry)
    _check_start(scenario, [entry for entry in entries if entry.wave == 0])
    for number in range(1, len(scenario.waves) + 1):
        with errors_in(f"waves #{number}"):
            _check_wave(scenario, number, entries)
    scores = scores_of(scenario)
    if len(scores) != scenario.players:
        raise ValueError(
            f"score: give one table, or a list with one for each player, not a list of {len(scores)}"
        )
    for number, score in enumerate(scores, 1):
        with errors_in("score" if isinstance(scenario.score, Score) else f"score #{number}"):
            _check_score(scenario, score)


def _check_owner(scenario: Scenario, entry: Entry) -> None:
    group, kind = entry.group, entry.kind
    name = kind.name.lower()
    require_int("count", group.count, 1)
    if group.player is not None:
        require_int("player", group.player, 1, 2)
        if kind in RESOURCES | PICKUPS:
            raise ValueError(f"a {name} is neutral, so it takes no player")
    if kind not in FIGHTERS | PICKUPS and (scenario.players == 2 or group.player == 2):
        raise ValueError(
            f"only player 1 of a scenario for one player has an economy, which a {name} is part of"
        )
    if group.attack is not None and kind not in FIGHTERS:
        raise ValueError(f"a {name} cannot attack")
    if group.amount is not None:
        if entry.block != Block.RESOURCES:
            raise ValueError(f"a {name} holds no minerals or vespene, so it takes no amount")
        require_int("amount", group.amount, 1, _MAX_AMOUNT)


def _check_place(scenario: Scenario, entry: Entry) -> None:
    group, kind = entry.group, entry.kind
    name = kind.name.lower()
    if (group.at is None) == (group.within is None):
        raise ValueError(f"the {name} needs either at = [x, y] or within = [[x, y], [x, y]]")
    if STATS.width[kind] and (group.at is None or group.count > 1):
        raise ValueError(f"each {name} needs an entry of its own, with at = [x, y]")
    if STATS.width[kind] and entry.wave > 0:
        raise ValueError(f"a wave cannot bring a {name}; buildings and resources stand from the start")
    if group.at is not None:
        _require_on_board(scenario, f"the {name} at", group.at, STATS.width[kind] / 2, STATS.height[kind] / 2)
    for corner in group.within or ():
        _require_on_board(scenario, f"for the {name}, the corner", corner)
    if group.attack is not None:
        _require_on_board(scenario, f"for the {name}, the point to attack", group.attack)


def _require_on_board(
    scenario: Scenario, what: str, point: Point, half_width: float = 0, half_height: float = 0
) -> None:
    (x, y), (width, height) = point, scenario.board
    if not (half_width <= x <= width - half_width and half_height <= y <= height - half_height):
        footprint = (
            f", with its footprint of {2 * half_width:g} by {2 * half_height:g}," if half_width else ""
        )
        board = f"the board, which runs from (0, 0) to ({width}, {height})"
        raise ValueError(f"{what} ({x:g}, {y:g}){footprint} is off {board}")


def _check_start(scenario: Scenario, entries: list[Entry]) -> None:
    if not any(entry.block == Block.OWN or entry.kind in BUILDINGS for entry in entries):
        raise ValueError("units: player 1 has nothing at the start")
    if scenario.players == 2 and not any(entry.block == Block.ENEMIES for entry in entries):
        raise ValueError("units: player 2 has nothing at the start; give its units player = 2")
    sites = [(entry, entry.group.at) for entry in entries if STATS.width[entry.kind] and entry.group.at]
    for (first, (x, y)), (second, (other_x, other_y)) in itertools.combinations(sites, 2):
        kinds = [first.kind, second.kind]
        if abs(x - other_x) < STATS.width[kinds].mean() and abs(y - other_y) < STATS.height[kinds].mean():
            names = [kind.name.lower() for kind in kinds]
            raise ValueError(f"{second.title}: the {names[1]} overlaps the {names[0]} of {first.title}")


def _check_wave(scenario: Scenario, number: int, entries: list[Entry]) -> None:
    wave = scenario.waves[number - 1]
    if not wave.units:
        raise ValueError("it has no units")
    if wave.repeat and number < len(scenario.waves):
        raise ValueError("only the last wave can repeat, as no other would come after it")
    if wave.after is not None:
        require_number("after", wave.after, 1 / LOOPS_PER_SECOND, MAX_SECONDS)
        return
    with_something_to_clear = {entry.wave for entry in entries if entry.block in blocks_to_clear(scenario)}
    what = "enemy or pickup" if scenario.players == 1 else "pickup"
    if not any(earlier < number for earlier in with_something_to_clear):
        raise ValueError(
            f"it waits for the board to be cleared, but no {what} comes before it; give it `after`"
        )
    if wave.repeat and number not in with_something_to_clear:
        raise ValueError(f"it repeats whenever the board is cleared, but brings no {what}; give it `after`")


def _check_score(scenario: Scenario, score: Score) -> None:
    for field in dataclasses.fields(score):
        event, points = field.name, getattr(score, field.name)
        if points and event in _LONE_PLAYERS_POINTS and scenario.players == 2:
            raise ValueError(f"{event} scores only in a scenario for one player")
        if not isinstance(points, Mapping):
            require_int(event, points, -_MAX_POINTS, _MAX_POINTS)
            continue
        with errors_in(event):
            for name, each in points.items():
                if kind_named(name) not in SCORED_KINDS[event]:
                    choices = ", ".join(kind.name.lower() for kind in sorted(SCORED_KINDS[event]))
                    raise ValueError(f"that cannot happen to a {name}. Choose from: {choices}.")
                require_int(name, each, -_MAX_POINTS, _MAX_POINTS)
            if len(set(map(kind_named, points))) < len(points):
                raise ValueError("a unit type is given twice, in different spellings")
