"""Reading `{team: {member: action}}`, however its keys and values are spelt."""

import numbers
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any

import jax
import numpy as np

from jaxenv.adapters.host_actions import checked_leaf
from jaxenv.core.specs import Discrete, PyTree, Spec
from jaxenv.kit import unknown

Seating = Mapping[int, Mapping[int, int]]  # each team's members, and their rows


def as_rows(specs: PyTree, seating: Seating, counts: np.ndarray, actions: Any) -> PyTree:
    """An action for each row, with the no-op for what is left out and for rows that `counts` rules out."""
    rows = jax.tree.map(lambda spec: np.full((len(counts), *spec.shape), spec.noop, spec.dtype), specs)
    for team, of_team in _numbered("actions", "team", actions, seating):
        for member, action in _numbered(f"team {team}", "member", of_team, seating[team]):
            if counts[row := seating[team][member]]:
                _fill(rows, row, specs, action, f"team {team}, member {member}", ())
    return rows


def _numbered(whose: str, what: str, given: Any, known: Mapping[int, Any]) -> Iterator[tuple[int, Any]]:
    if not isinstance(given, Mapping):
        raise ValueError(f"{whose}: expected a dict by {what}, not {given!r:.80}")
    for key, value in given.items():
        if isinstance(key, bool) or not isinstance(key, numbers.Integral) or int(key) not in known:
            raise ValueError(f"{whose}: there is no {what} {key!r} to play; the {what}s are {list(known)}")
        if value is not None:
            yield int(key), value


def _fill(rows: PyTree, row: int, specs: PyTree, given: Any, who: str, path: tuple[Any, ...]) -> None:
    where = " ".join(map(str, path)) or "the action"
    if given is None:
        return
    if isinstance(specs, Spec):
        is_choice = isinstance(specs, Discrete) and not specs.shape
        rows[row] = (
            _choice(specs, given, f"{who}: {where}") if is_choice else checked_leaf(specs, given, who, where)
        )
        return
    names = list(specs) if isinstance(specs, dict) else list(range(len(specs)))
    given = (
        dict(enumerate(given)) if isinstance(given, list | tuple) and not isinstance(specs, dict) else given
    )
    if not isinstance(given, Mapping):
        raise ValueError(f"{who}: {where} must be a dict with keys among {names}, not {given!r:.80}")
    by_spelling, parts = {_spelling(name): name for name in names}, {}
    for key, value in given.items():
        if (name := by_spelling.get(_spelling(key))) is None:
            raise ValueError(f"{who}: {unknown(f'part of {where}', _name_of(key), names)}")
        if name in parts:
            raise ValueError(f"{who}: {where} has {name} twice")
        parts[name] = value
    # Half of an action would be played with a default that nobody chose, such as the lowest price.
    missing = [name for name in names if parts.get(name) is None]
    if path and 0 < len(missing) < len(names):
        raise ValueError(f"{who}: {where} lacks {missing}; give all of {names}, or leave {where} out")
    for name, value in parts.items():
        _fill(rows[name], row, specs[name], value, who, (*path, name))


def _name_of(symbol: Any) -> Any:
    """An enum member or a class stands for its name."""
    return (
        symbol.name if isinstance(symbol, Enum) else symbol.__name__ if isinstance(symbol, type) else symbol
    )


def _spelling(symbol: Any) -> str:
    return str(_name_of(symbol)).strip().replace("_", "").lower()


def _choice(spec: Any, given: Any, where: str) -> int:
    names = {_spelling(member): member for member in spec.names or ()}
    value = given.value if isinstance(given, Enum) and not names else given
    if isinstance(value, Enum | type | str):
        value = names.get(_spelling(value))
    elif getattr(value, "shape", None) == ():
        value = value.item()
    if (
        isinstance(value, int | float)
        and not isinstance(value, bool)
        and 0 <= value < spec.n
        and value % 1 == 0
    ):
        return int(value)
    by_name = f", or one of {', '.join(member.name for member in names.values())}" if names else ""
    raise ValueError(f"{where} is {given!r:.80}, but must be a whole number from 0 to {spec.n - 1}{by_name}")
