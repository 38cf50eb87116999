"""A step's functions in words, for a replay's page. All arrays are on the host."""

from typing import Any

import jax

from jaxenv.games.sc2.config.enums import Result
from jaxenv.games.sc2.rules.interface import CHOICES, Interface


def describe_call(interface: Interface, action: Any) -> list[tuple[str, bool]]:
    """One player's action as PySC2 would spell it, or nothing for `no_op`."""
    is_raw = isinstance(action, dict)
    call = (action["call"] if is_raw else action).tolist()
    if call[0] not in range(len(interface.functions)):
        return [(f"function {call[0]}", True)]
    function = interface.functions[call[0]]
    if function.name == "no_op":
        return []
    given = [name for name in function.arguments if name in interface.columns]
    arguments = [f"{name}={_value_text(name, call[interface.columns[name]])}" for name in given]
    if is_raw and "unit_tags" in function.arguments:
        arguments.insert(0, f"{action['units'].sum()} units")
    return [(f"{function.name}({', '.join(arguments)})", False)]


def _value_text(name: str, values: list[int]) -> str:
    choices = CHOICES.get(name)
    if isinstance(choices, tuple) and values[0] in range(len(choices)):
        return choices[values[0]]
    return str(values[0] if len(values) == 1 else tuple(values))


def refusals_in(info: dict[str, Any]) -> dict[str, jax.Array]:
    """By each reason, whose function was not carried out."""
    is_invalid = info["invalid_action"]
    failures = (result for result in Result if result != Result.SUCCESS)
    by_result = {
        each.name.lower().replace("_", " "): (info["action_result"] == each) & ~is_invalid
        for each in failures
    }
    return {"unavailable or out of range": is_invalid, **by_result}
