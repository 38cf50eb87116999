"""From a TOML file, a dict or a `Scenario` as it was typed, to a checked `Scenario`."""

import dataclasses
import os
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pydantic

from jaxenv.games.sc2.config import Kind
from jaxenv.games.sc2.levels.checks import require_playable
from jaxenv.games.sc2.levels.description import Scenario, Score, UnitGroup, Wave
from jaxenv.games.sc2.levels.entries import errors_in
from jaxenv.kit import unknown, user_path

MAX_BYTES = 2**20
_DEEPEST = 8  # nothing in a scenario is nested further, and a file may nest without end

_TABLES: dict[object, Any] = {"units": UnitGroup, "waves": Wave, "score": Score}
# For these keys, pydantic would speak of tuples and of their missing items.
_FORMS = {
    "board": "[width, height], in whole numbers",
    "at": "[x, y]",
    "attack": "[x, y]",
    "within": "two corners, [[x, y], [x, y]]",
}


def load_scenario(path: str | os.PathLike[str]) -> Scenario:
    """The scenario in a TOML file of at most 1 MiB. A ValueError names the file, the entry and the cause."""
    file = user_path(path)
    with errors_in(str(file)):
        scenario = checked(_tables_in(file))
    return dataclasses.replace(scenario, name=scenario.name or file.stem)


def checked(given: Scenario | Mapping[str, Any]) -> Scenario:
    """A playable copy whose values have their declared types. Anything else raises a ValueError."""
    tables = _plain(given)
    try:
        scenario = _validator().validate_python(tables)
    except pydantic.ValidationError as error:
        raise ValueError(_explained(error, tables)) from None
    require_playable(scenario)
    return scenario


@cache
def _validator() -> pydantic.TypeAdapter[Scenario]:
    return pydantic.TypeAdapter(Scenario)


def _tables_in(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"too large: a scenario may take at most {MAX_BYTES >> 20} MiB")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise ValueError(f"cannot read the scenario: {error.strerror or error}") from None
    except UnicodeDecodeError:
        raise ValueError("not UTF-8 text; save it with that encoding") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"not valid TOML: {error}") from None


def _plain(value: Any, depth: int = 0) -> Any:
    """`value` as dicts, lists and Python's scalars, with keys in lower case and with underscores."""
    if depth > _DEEPEST:
        return value
    if isinstance(value, Scenario | Wave | UnitGroup | Score):
        value = vars(value)
    if isinstance(value, Mapping):
        table = {}
        for key, each in value.items():
            name = "_".join(str(_plain(key)).lower().replace("-", " ").split())
            if name in table:
                raise ValueError(f"{name} is given twice, in different spellings")
            table[name] = _plain(each, depth + 1)
        return table
    if isinstance(value, list | tuple):
        return [_plain(each, depth + 1) for each in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value.name if isinstance(value, Kind) else value


def _explained(error: pydantic.ValidationError, tables: dict[str, Any]) -> str:
    """The message for the problem that is most likely the cause of the others."""

    def is_unknown_key(problem: Any) -> bool:
        return bool(problem["type"] == "unexpected_keyword_argument")

    # A misspelt key is the cause of a missing one. Of a union's problems, the deepest is in the form meant.
    problem = max(error.errors(), key=lambda each: (is_unknown_key(each), len(_steps(each["loc"], tables))))
    steps = _steps(problem["loc"], tables)
    keys = [step for step in steps if isinstance(step, str)]
    if is_unknown_key(problem):
        table = _TABLES[keys[-2]] if len(keys) > 1 else Scenario
        steps, cause = (
            steps[:-1],
            unknown("key", keys[-1][:80], [each.name for each in dataclasses.fields(table)]),
        )
    elif keys and keys[-1] in _FORMS:
        steps, cause = steps[: steps.index(keys[-1])], f"{keys[-1]} must be {_FORMS[keys[-1]]}"
    elif problem["type"] == "missing":
        cause = f"the key {problem['loc'][-1]} is missing"
    elif problem["type"] in ("list_type", "is_instance_of", "sequence_str"):
        cause = "it must be a list of tables, which in TOML each have a header in double brackets"
    elif problem["type"] == "dataclass_type":
        cause = f"it must be a table, not {problem['input']!r:.80}"
    else:
        cause = f"it {problem['msg'].removeprefix('Input ')}, not {problem['input']!r:.80}"
    place = "".join(f" #{step + 1}" if isinstance(step, int) else f", {step}" for step in steps)
    return f"{place.removeprefix(', ')}: {cause}" if steps else cause


def _steps(location: tuple[int | str, ...], tables: Any) -> list[int | str]:
    """The keys and indices of a problem's location, without pydantic's names for a union's members."""
    steps = []
    for step in location:
        is_key = isinstance(tables, dict) and step in tables
        is_index = isinstance(tables, list) and isinstance(step, int) and step < len(tables)
        if is_key or is_index:
            steps.append(step)
            tables = tables[step]
    return steps
