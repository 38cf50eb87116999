"""A scenario as its author writes it. A TOML file has the same keys as these classes."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, TypeAlias

from pydantic import ConfigDict

Point: TypeAlias = tuple[float, float]
ByType: TypeAlias = int | Mapping[str, int]


class _Table:
    __pydantic_config__: ClassVar[ConfigDict] = ConfigDict(extra="forbid", allow_inf_nan=False)


@dataclass(frozen=True)
class UnitGroup(_Table):
    """Some units of one type that appear together. It needs either `at` or `within`."""

    type: str
    """Such as "marine", "roach", "command_center", "mineral_field" or "shard", in any letter case."""

    count: int = 1
    """How many there are."""

    _: KW_ONLY

    player: int | None = None
    """Their owner's id: 1, which is the default, or 2. Resources and pickups have none."""

    at: Point | None = None
    """The x and y of their centre. Several stand round it in columns, one world unit apart."""

    within: tuple[Point, Point] | None = None
    """Two opposite corners of a rectangle, in which each takes a new random place in every episode."""

    attack: Point | None = None
    """A point towards which they attack as soon as they appear. Without it they wait."""

    amount: int | None = None
    """The minerals of a field or the vespene of a geyser or refinery. By default 1,500 and 2,000."""


@dataclass(frozen=True)
class Wave(_Table):
    """Units and pickups that appear during an episode."""

    units: Sequence[UnitGroup]
    """What it brings."""

    _: KW_ONLY

    after: float | None = None
    """The game seconds since the last wave or the start. Without it, it waits for a cleared board."""

    repeat: bool = False
    """Whether it comes again and again. Only the last wave can."""


@dataclass(frozen=True, kw_only=True)
class Score(_Table):
    """The whole points that each event adds to a player's score, whose change is its reward.

    The first four are one number for every type of unit, or a table such as `{"roach": 10}`.
    """

    kill: ByType = 0
    """For each enemy that dies, whatever the cause."""

    loss: ByType = 0
    """For each of the player's units and buildings that dies."""

    collect: ByType = 0
    """For each beacon or shard that it takes."""

    make: ByType = 0
    """For each unit that it trains and each building that it finishes."""

    damage_dealt: int = 0
    """For each hit point that its enemies lose."""

    damage_taken: int = 0
    """For each hit point that it loses."""

    minerals: int = 0
    """For each mineral that its workers deliver."""

    vespene: int = 0
    """For each unit of vespene that they deliver."""

    clear: int = 0
    """For each time that the board is cleared."""

    win: int = 1
    """For winning."""

    defeat: int = -1
    """For losing."""


@dataclass(frozen=True, kw_only=True)
class Scenario(_Table):
    """A map of your own, for the option `map`. It is checked when a game is made of it."""

    units: Sequence[UnitGroup]
    """What stands on the board at the start."""

    name: str = ""
    """What messages call it. That of a file is by default the file's."""

    players: int = 1
    """With 1, the units of player 2 are enemies that only react. With 2, a second player commands them."""

    board: tuple[int, int] = (22, 16)
    """The width and the height, from 4 to 64 world units. The origin is the bottom left corner."""

    seconds: int = 120
    """The timer, in game seconds."""

    waves: Sequence[Wave] = ()
    """What appears later, in order."""

    score: Score | Sequence[Score] = Score()
    """How every player scores, or a `Score` for each."""

    fog: bool = False
    """Whether each player is shown only what its units see."""

    free_camera: bool = True
    """Whether a player can move its camera."""

    selected: bool = False
    """Whether each player starts with its units selected."""

    minerals: int = 0
    """The stock at the start."""

    ends_when_cleared: bool = True
    """With one player, whether it wins once every enemy and pickup is gone and no wave is left."""

    score_decides: bool = False
    """With two players, whether the higher score wins when the timer ends. Otherwise that is a draw."""
