"""Reading `{team: {member: action}}`, however its keys and values are spelt."""

import numbers
from collections.abc import Collection, Iterator, Mapping
from enum import Enum
from typing import Any, TypeAlias

import jax
import numpy as np

from jaxenv.adapters.host_actions import checked_leaf
from jaxenv.core.specs import Discrete, PyTree, Spec
from jaxenv.kit import unknown

Seating: TypeAlias = dict[int, dict[int, int]]
"""`{team: {member: row}}`."""


def as_rows(specs: PyTree, seating: Seating, active: np.ndarray, actions: object) -> PyTree:
    """The members' actions as arrays `[row, ...]`, with the no-op for whatever is left out.

    Args:
        specs: One player's action spec.
        seating: The row of each member.
        active: `bool[row]`. What is given for the other rows is ignored.
        actions: What the caller gave, which should be `{team: {member: action}}`.
    """
    rows = jax.tree.map(lambda spec: np.full((len(active), *spec.shape), spec.noop, spec.dtype), specs)
    for team, team_actions in _numbered("actions", "team", actions, seating):
        for member, action in _numbered(f"team {team}", "member", team_actions, seating[team]):
            row = seating[team][member]
            if active[row]:
                _fill(rows, row, specs, action, f"team {team}, member {member}", ())
    return rows


def _numbered(whose: str, what: str, given: object, known: Collection[int]) -> Iterator[tuple[int, object]]:
    """The entries of a dict by team or by member, but for those that are None."""
    if not isinstance(given, Mapping):
        raise ValueError(f"{whose}: expected a dict by {what}, not {given!r:.80}")
    for key, value in given.items():
        is_number = isinstance(key, numbers.Integral) and not isinstance(key, bool)
        if not is_number or int(key) not in known:
            raise ValueError(f"{whose}: there is no {what} {key!r} to play; the {what}s are {list(known)}")
        if value is not None:
            yield int(key), value


def _fill(
    rows: PyTree, row: int, specs: PyTree, given: object, who: str, path: tuple[str | int, ...]
) -> None:
    """Write `given`, which is the part of `who`'s action at `path`, into one `row` of `rows`."""
    if given is None:
        return
    where = " ".join(map(str, path)) or "the action"
    if isinstance(specs, Discrete) and not specs.shape:
        rows[row] = _choice(specs, given, f"{who}: {where}")
        return
    if isinstance(specs, Spec):
        rows[row] = checked_leaf(specs, given, who, where)
        return

    names = list(specs) if isinstance(specs, dict) else list(range(len(specs)))
    if isinstance(given, list | tuple) and not isinstance(specs, dict):
        given = dict(enumerate(given))
    parts = _parts_by_name(given, names, who, where)
    # Half of an action would be played with a default that nobody chose, such as the lowest price.
    missing = [name for name in names if parts.get(name) is None]
    is_partly_given = 0 < len(missing) < len(names)
    if path and is_partly_given:
        raise ValueError(f"{who}: {where} lacks {missing}; give all of {names}, or leave {where} out")
    for name, value in parts.items():
        _fill(rows[name], row, specs[name], value, who, (*path, name))


def _parts_by_name(given: object, names: list[str | int], who: str, where: str) -> dict[str | int, object]:
    """The dict `given`, with its keys spelt as in `names`."""
    if not isinstance(given, Mapping):
        raise ValueError(f"{who}: {where} must be a dict with keys among {names}, not {given!r:.80}")
    by_spelling = {_spelling(name): name for name in names}
    parts = {}
    for key, value in given.items():
        name = by_spelling.get(_spelling(key))
        if name is None:
            raise ValueError(f"{who}: {unknown(f'part of {where}', _name_of(key), names)}")
        if name in parts:
            raise ValueError(f"{who}: {where} has {name} twice")
        parts[name] = value
    return parts


def _name_of(symbol: object) -> object:
    """An enum member or a class stands for its name."""
    if isinstance(symbol, Enum):
        return symbol.name
    if isinstance(symbol, type):
        return symbol.__name__
    return symbol


def _spelling(symbol: object) -> str:
    """A name without what may differ between spellings: letter case, underscores and outer spaces."""
    return str(_name_of(symbol)).strip().replace("_", "").lower()


def _choice(spec: Discrete, given: Any, where: str) -> int:
    """A value of `spec`, from a number of any type, or from one of the spec's names."""
    named = {_spelling(member): member for member in spec.names or ()}
    value = given.value if isinstance(given, Enum) and not named else given
    if isinstance(value, Enum | type | str):
        value = named.get(_spelling(value))
    elif getattr(value, "shape", None) == ():
        value = value.item()

    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    is_whole = is_number and value % 1 == 0
    if is_whole and 0 <= value < spec.n:
        return int(value)
    by_name = f", or one of {', '.join(member.name for member in named.values())}" if named else ""
    raise ValueError(f"{where} is {given!r:.80}, but must be a whole number from 0 to {spec.n - 1}{by_name}")
