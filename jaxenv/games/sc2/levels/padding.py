"""From a checked scenario to a level, whose arrays have the shapes of its pool."""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np

from jaxenv.games.sc2.config import LOOPS_PER_SECOND, Kind, constants
from jaxenv.games.sc2.config.enums import BUILDINGS
from jaxenv.games.sc2.levels.capacity import Capacity, delay_of
from jaxenv.games.sc2.levels.checks import SCORED_KINDS
from jaxenv.games.sc2.levels.description import ByType, Point, Scenario, Score
from jaxenv.games.sc2.levels.entries import Entry, blocks_to_clear, entries_of, kind_named, scores_of
from jaxenv.games.sc2.state.level import WHEN_CLEARED, Block, Groups, Level, Points

_SCREEN_SIDE = 24  # in world units, at the usual `camera_width`


def as_level(scenario: Scenario, capacity: Capacity) -> Level:
    """The level, with NumPy leaves."""
    entries = entries_of(scenario)
    delays = np.zeros(capacity.waves, np.int32)
    delays[: len(scenario.waves)] = [delay_of(wave) or WHEN_CLEARED for wave in scenario.waves]
    has_something_to_clear = any(entry.block in blocks_to_clear(scenario) for entry in entries)
    return Level(
        width=np.float32(scenario.board[0]),
        height=np.float32(scenario.board[1]),
        loops=np.int32(scenario.seconds * LOOPS_PER_SECOND),
        fog=np.bool_(scenario.fog),
        free_camera=np.bool_(scenario.free_camera),
        cameras=np.array(
            [_camera(scenario, entries, player) for player in range(scenario.players)], np.float32
        ),
        selected=np.bool_(scenario.selected),
        minerals=np.int32(scenario.minerals),
        groups=_groups(entries, capacity.groups),
        delays=delays,
        num_waves=np.int32(len(scenario.waves)),
        repeats=np.bool_(any(wave.repeat for wave in scenario.waves)),
        won_by_clearing=np.bool_(
            scenario.players == 1 and scenario.ends_when_cleared and has_something_to_clear
        ),
        score_decides=np.bool_(scenario.score_decides),
        points=_points(scores_of(scenario)),
    )


def without_padding(level: Level) -> Level:
    """A level with NumPy leaves as it would be in a pool of its own."""
    is_real = level.groups.number > 0
    groups = Groups._make(field[is_real] for field in level.groups)
    return level._replace(groups=groups, delays=level.delays[: level.num_waves])


def _corners(entry: Entry) -> tuple[Point, Point]:
    if entry.group.at is not None:
        return entry.group.at, entry.group.at
    assert entry.group.within is not None
    return entry.group.within


def _groups(entries: list[Entry], size: int) -> Groups:
    def column(values: list[object], dtype: type, *shape: int) -> np.ndarray:
        padded: np.ndarray = np.zeros((size, *shape), dtype)
        padded[: len(values)] = np.reshape(np.array(values, dtype), (len(values), *shape))
        return padded

    def per_column(entry: Entry) -> int:
        """A formation is about square, and rather tall than wide."""
        number = entry.group.count
        return 0 if entry.group.at is None else math.ceil(number / math.isqrt(number))

    def contents(entry: Entry) -> int:
        usual = constants.FIELD_MINERALS if entry.kind == Kind.MINERAL_FIELD else constants.GEYSER_VESPENE
        return (entry.group.amount or usual) if entry.block == Block.RESOURCES else 0

    return Groups(
        wave=column([entry.wave for entry in entries], np.int32),
        block=column([entry.block for entry in entries], np.int32),
        kind=column([entry.kind for entry in entries], np.int32),
        number=column([entry.group.count for entry in entries], np.int32),
        per_column=column([per_column(entry) for entry in entries], np.int32),
        corners=column([_corners(entry) for entry in entries], np.float32, 2, 2),
        attacks=column([entry.group.attack is not None for entry in entries], bool),
        destination=column([entry.group.attack or (0, 0) for entry in entries], np.float32, 2),
        contents=column([contents(entry) for entry in entries], np.int32),
    )


def _camera(scenario: Scenario, entries: list[Entry], player: int) -> np.ndarray:
    """The middle of a board that fits on the screen, and otherwise of what the player starts with."""
    if max(scenario.board) <= _SCREEN_SIDE:
        return np.divide(scenario.board, 2)

    def is_players(entry: Entry) -> bool:
        return entry.block == Block.ENEMIES if player else entry.block == Block.OWN or entry.kind in BUILDINGS

    own = [entry for entry in entries if entry.wave == 0 and is_players(entry)]
    centres = np.mean([_corners(entry) for entry in own], axis=1)
    return np.average(centres, axis=0, weights=[entry.group.count for entry in own])


def _points(scores: list[Score]) -> Points:
    def of_event(event: str, points: ByType) -> np.ndarray | ByType:
        if event not in SCORED_KINDS:
            return points
        by_kind = np.zeros(len(Kind), np.int32)
        if isinstance(points, Mapping):
            by_kind[list(map(kind_named, points))] = list(points.values())
        else:
            by_kind[list(SCORED_KINDS[event])] = points
        return by_kind

    events = [field.name for field in dataclasses.fields(Score)]
    return Points(
        **{
            event: np.array([of_event(event, getattr(each, event)) for each in scores], np.int32)
            for event in events
        }
    )
