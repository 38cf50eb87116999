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
    """The message for a name that is not among `known`, suggesting the nearest one.

    Args:
        what: The kind of thing that is named, such as "bot".
        name: What the user gave.
        known: The valid names.
    """
    names = {str(option).lower(): option for option in known}
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1, cutoff=0.4)
    hint = f" Did you mean {names[nearest[0]]!r}?" if nearest else ""
    choices = ", ".join(map(str, names.values())) or "none"
    return f"Unknown {what} {name!r}.{hint} Choose from: {choices}."


def require_choice(what: str, value: object, known: Iterable[object]) -> None:
    """Raise a ValueError, which calls the option `what`, unless `value` is one of `known`."""
    options = list(known)
    if isinstance(value, bool) or value not in options:  # True would pass for 1
        raise ValueError(unknown(what, value, options))


def require_int(what: str, value: Any, low: int, high: int = 2**31 - 1) -> int:
    """`value` as a Python int, if it is an integer from `low` to `high`, both included.

    Anything else raises a ValueError, which calls the option `what`.
    """
    try:
        number = operator.index(value)
    except TypeError:
        number = None
    if number is None or isinstance(value, bool) or not low <= number <= high:
        raise ValueError(f"{what} must be an integer from {low} to {high}, not {value!r}")
    return number


def require_number(what: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """`value` as a Python float, if it is a finite number from `low` to `high`, both included.

    Anything else raises a ValueError, which calls the option `what`.
    """
    if _is_finite_number(value) and low <= value <= high:
        return float(value)
    lower_limit = f" from {low:g}" if low > -math.inf else ""
    upper_limit = f" up to {high:g}" if high < math.inf else ""
    raise ValueError(f"{what} must be a finite number{lower_limit}{upper_limit}, not {value!r}")


def _is_finite_number(value: Any) -> bool:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        return False
    if isinstance(value, int):
        return abs(value) <= sys.float_info.max  # `isfinite` would raise for a larger one
    return math.isfinite(value)


def require_bool(what: str, value: object) -> bool:
    """`value` as a Python bool. Anything but true or false raises a ValueError that calls it `what`."""
    if value not in (True, False):
        raise ValueError(f"{what} must be true or false, not {value!r}")
    return bool(value)


def one_or_more(what: str, value: Any, item: str) -> list[Any]:
    """An option that is one item or a sequence of them, as a list that is not empty.

    Args:
        what: The option's name, for the error.
        value: What the user gave. A string is one item.
        item: What one item is called, such as "map".
    """
    items = list(value) if isinstance(value, Sequence) and not isinstance(value, str) else [value]
    if not items:
        raise ValueError(f"{what} needs at least one {item}")
    return items


def first_problem(error: "pydantic.ValidationError", whole: str) -> str:
    """The field and the cause. `whole` names the document, for a problem that lies in no field."""
    problem = error.errors(include_input=False)[0]
    field = ".".join(map(str, problem["loc"]))
    return f"{field or whole}: {problem['msg']}"
