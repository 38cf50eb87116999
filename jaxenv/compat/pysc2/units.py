"""The ids of StarCraft II's unit types, as in `units.Terran.Marine`.

The names and ids in the table are those of PySC2 4.0.0 (DeepMind, Apache-2.0).
"""

import csv
from enum import IntEnum
from importlib import resources
from typing import Any

_ROWS = list(
    csv.DictReader(resources.files(__package__).joinpath("units.csv").read_text("utf-8").splitlines())
)


def _types_of(race: str) -> Any:
    ids = {row["name"]: int(row["id"]) for row in _ROWS if row["race"] == race}
    return IntEnum(race, ids, module=__name__)  # type: ignore[call-overload]


Neutral, Protoss, Terran, Zerg = map(_types_of, ("Neutral", "Protoss", "Terran", "Zerg"))

_BY_ID = {kind.value: kind for race in (Neutral, Protoss, Terran, Zerg) for kind in race}


def get_unit_type(unit_id: int) -> IntEnum | None:
    """The type with that id, or None if there is none."""
    return _BY_ID.get(int(unit_id))
