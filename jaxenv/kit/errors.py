"""Checks of what users type, with messages that say how to mend it."""

import difflib
import math
import numbers
import operator
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pydantic


def unknown(what: str, name: object, known: Iterable[object]) -> str:
    """The message for a name that is not among `known`, suggesting the nearest one."""
    names = {str(option).lower(): option for option in known}
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1, cutoff=0.4)
    hint = f" Did you mean {names[nearest[0]]!r}?" if nearest else ""
    return f"Unknown {what} {name!r}.{hint} Choose from: {', '.join(map(str, names.values())) or 'none'}."


def require_choice(what: str, value: object, known: Iterable[object]) -> None:
    """Raise unless `value` is one of `known`."""
    options = list(known)
    if isinstance(value, bool) or value not in options:
        raise ValueError(unknown(what, value, options))


def require_int(what: str, value: Any, low: int, high: int = 2**31 - 1) -> int:
    """`value` as a Python int, if it is an integer from `low` to `high`."""
    try:
        number = operator.index(value)
    except TypeError:
        number = None
    if number is None or isinstance(value, bool) or not low <= number <= high:
        raise ValueError(f"{what} must be an integer from {low} to {high}, not {value!r}")
    return number


def require_number(what: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """`value` as a Python float, if it is a finite number from `low` to `high`."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    too_large = isinstance(value, int) and abs(value) > sys.float_info.max  # for `isfinite` to take
    if not (is_number and not too_large and math.isfinite(value) and low <= value <= high):
        limits = f" from {low:g}" * (low > -math.inf) + f" up to {high:g}" * (high < math.inf)
        raise ValueError(f"{what} must be a finite number{limits}, not {value!r}")
    return float(value)


def require_bool(what: str, value: Any) -> bool:
    if value not in (True, False):
        raise ValueError(f"{what} must be true or false, not {value!r}")
    return bool(value)


def one_or_more(what: str, value: Any, item: str) -> list[Any]:
    """An option that is one item or a sequence of them, as a list that is not empty."""
    items = list(value) if isinstance(value, Sequence) and not isinstance(value, str) else [value]
    if not items:
        raise ValueError(f"{what} needs at least one {item}")
    return items


def first_problem(error: "pydantic.ValidationError", whole: str) -> str:
    """The field and the cause. `whole` names the document, for a problem that lies in no field."""
    problem = error.errors(include_input=False)[0]
    return f"{'.'.join(map(str, problem['loc'])) or whole}: {problem['msg']}"
