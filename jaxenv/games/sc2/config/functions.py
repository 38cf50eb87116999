"""PySC2's functions, and the commands of this engine that they stand for.

The ids, names and arguments in the two tables are those of PySC2 4.0.0 (DeepMind, Apache-2.0).
"""

import csv
from enum import IntEnum, auto
from functools import cache
from importlib import resources
from typing import NamedTuple


class Command(IntEnum):
    """What a function does, whether it is aimed at the screen, the minimap or a unit.

    Those from `ATTACK` on are given to units, and the earlier ones only work the interface.
    """

    NO_OP = 0
    MOVE_CAMERA = auto()
    SELECT_POINT = auto()
    SELECT_RECT = auto()
    SELECT_CONTROL_GROUP = auto()
    SELECT_UNIT = auto()
    SELECT_IDLE_WORKER = auto()
    SELECT_ARMY = auto()
    BUILD_QUEUE = auto()
    ATTACK = auto()
    MOVE = auto()
    PATROL = auto()
    HOLD_POSITION = auto()
    STOP = auto()
    SMART = auto()
    HARVEST_GATHER = auto()
    HARVEST_RETURN = auto()
    BUILD_SUPPLY_DEPOT = auto()
    BUILD_BARRACKS = auto()
    BUILD_COMMAND_CENTER = auto()
    BUILD_REFINERY = auto()
    BUILD_ENGINEERING_BAY = auto()
    TRAIN_SCV = auto()
    TRAIN_MARINE = auto()
    RALLY_WORKERS = auto()
    RALLY_UNITS = auto()
    CANCEL = auto()
    CANCEL_LAST = auto()
    HALT = auto()
    MORPH_ORBITAL_COMMAND = auto()
    EFFECT_CALLDOWN_MULE = auto()
    UNSUPPORTED = auto()


# Each command by the name of its functions, in lower case and without underscores.
_GENERAL = {command.name.replace("_", "").lower(): command for command in Command}
_GENERAL["rawmovecamera"] = Command.MOVE_CAMERA
# What `hide_specific_actions=False` lists beside the general forms.
_SPECIFIC = {
    "Attack_Attack",
    "Move_Move",
    "Patrol_Patrol",
    "HoldPosition_Hold",
    "Stop_Stop",
    "Harvest_Gather_SCV",
    "Harvest_Return_SCV",
    "Rally_Building",
    "Rally_CommandCenter",
    "Cancel_BuildInProgress",
    "Cancel_Queue5",
    "Halt_TerranBuild",
}


class Function(NamedTuple):
    """One of PySC2's functions."""

    id: int
    """Its id in PySC2, which is also its index in `function_table`."""

    name: str
    """Its name in PySC2, such as `Move_screen`."""

    ability_id: int
    """The game's id of the ability that it uses, or 0 if it only works the interface."""

    general_id: int
    """The id of the ability that this one is a specific form of, or 0."""

    arguments: tuple[str, ...]
    """The names of its arguments, in order."""

    command: Command
    """What it does in this engine."""


@cache
def function_table(raw: bool = False) -> tuple[Function, ...]:
    """All functions of the feature interface, or of the `raw` one, in the order of their ids."""
    text = resources.files(__package__).joinpath("raw_functions.csv" if raw else "functions.csv").read_text()
    rows = list(csv.DictReader(text.splitlines()))
    # An ability's function ends in how it is aimed, such as `_screen` or `_quick`.
    stems = [row["name"].rsplit("_", 1)[0] if row["ability_id"] != "0" else row["name"] for row in rows]
    commands = [_GENERAL.get(stem.replace("_", "").lower(), Command.UNSUPPORTED) for stem in stems]
    of_ability = {row["ability_id"]: command for row, command in zip(rows, commands, strict=True)}
    return tuple(
        Function(
            int(row["id"]),
            row["name"],
            int(row["ability_id"]),
            int(row["general_id"]),
            tuple(row["arguments"].split()),
            of_ability[row["general_id"]] if stem in _SPECIFIC else command,
        )
        for row, stem, command in zip(rows, stems, commands, strict=True)
    )


def playable(raw: bool = False, specific: bool = False) -> tuple[Function, ...]:
    """The functions that do something on some map. `specific` adds the abilities' specific forms."""
    works = (each for each in function_table(raw) if each.command != Command.UNSUPPORTED)
    return tuple(each for each in works if specific or not each.general_id)
