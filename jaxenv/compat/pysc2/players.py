"""Who plays."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from jaxenv.kit import one_or_more

Race = IntEnum("Race", ["terran", "zerg", "protoss", "random"])
BotBuild = IntEnum("BotBuild", ["random", "rush", "timing", "power", "macro", "air"])
Difficulty = IntEnum(
    "Difficulty",
    "very_easy easy medium medium_hard hard harder very_hard cheat_vision cheat_money cheat_insane",
)


@dataclass
class Agent:
    race: Any  # one, or a list to draw from
    name: str | None = None

    def __post_init__(self) -> None:
        self.race, self.name = one_or_more("race", self.race, "race"), self.name or "<unknown>"


@dataclass
class Bot:
    race: Any
    difficulty: Any
    build: Any = None

    def __post_init__(self) -> None:
        self.race = one_or_more("race", self.race, "race")
        self.build = one_or_more("build", self.build or BotBuild.random, "build")


def agents_among(players: Sequence[Any]) -> list[Any]:
    """By their attributes, so that PySC2's own classes will do."""
    for player in players:
        if not hasattr(player, "race"):
            raise ValueError(f"Expected players to be of type Agent or Bot. Got: {player!r}.")
    return [player for player in players if not hasattr(player, "difficulty")]


def race_of(player: Any) -> int:
    return int(one_or_more("race", player.race, "race")[0])
