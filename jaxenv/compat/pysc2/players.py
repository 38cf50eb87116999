"""Who plays."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from jaxenv.kit import one_or_more


class Race(IntEnum):
    """A player's race. A map has its own units, whichever is asked for."""

    terran = 1
    zerg = 2
    protoss = 3
    random = 4


class BotBuild(IntEnum):
    """The strategy of one of StarCraft II's own bots."""

    random = 1
    rush = 2
    timing = 3
    power = 4
    macro = 5
    air = 6


class Difficulty(IntEnum):
    """The strength of one of StarCraft II's own bots."""

    very_easy = 1
    easy = 2
    medium = 3
    medium_hard = 4
    hard = 5
    harder = 6
    very_hard = 7
    cheat_vision = 8
    cheat_money = 9
    cheat_insane = 10


@dataclass
class Agent:
    """A player whose actions the caller gives."""

    race: Race | Sequence[Race]
    """One race, or several, of which the first is reported. It is kept as a list."""

    name: str | None = None
    """The player's name. By default it is `<unknown>`."""

    def __post_init__(self) -> None:
        self.race = one_or_more("race", self.race, "race")
        self.name = self.name or "<unknown>"


@dataclass
class Bot:
    """A player that the game plays. In `SC2Env` it is `scripted`, whatever its difficulty or build."""

    race: Race | Sequence[Race]
    """One race, or several, of which the first is reported. It is kept as a list."""

    difficulty: Difficulty
    """Its strength."""

    build: BotBuild | Sequence[BotBuild] | None = None
    """Its strategy, or several. It is kept as a list, and is `BotBuild.random` by default."""

    def __post_init__(self) -> None:
        self.race = one_or_more("race", self.race, "race")
        self.build = one_or_more("build", self.build or BotBuild.random, "build")


def agents_among(players: Sequence[Agent | Bot]) -> list[Agent | Bot]:
    """The `players` that are not bots. They are told by their attributes, so PySC2's own classes will do."""
    for player in players:
        if not hasattr(player, "race"):
            raise ValueError(f"Expected players to be of type Agent or Bot. Got: {player!r}.")
    return [player for player in players if not is_bot(player)]


def is_bot(player: Agent | Bot) -> bool:
    """Whether the game plays it."""
    return hasattr(player, "difficulty")


def race_of(player: Agent | Bot) -> int:
    """The number of the first race that `player` asks for."""
    return int(one_or_more("race", player.race, "race")[0])
