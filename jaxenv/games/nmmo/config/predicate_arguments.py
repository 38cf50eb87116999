"""What the arguments of predicates may be. An argument means the same in every predicate that has it."""

from collections.abc import Sequence
from enum import Enum
from typing import Any, TypeAlias

from jaxenv.games.nmmo.config.constants import MAX_LEVEL, MAX_PLAYERS, MAX_VALUE
from jaxenv.games.nmmo.config.vocabulary import LOGGED_EVENTS, QUADRANTS, Item, Material, Skill, Style
from jaxenv.kit import require_choice, require_int, require_number

Choice: TypeAlias = str | Enum
"""A name in any letter case, or a member of the enum that has that name, such as `Item.HAT`."""

Target: TypeAlias = str | int | Sequence[int]
"""One of TARGETS, or a player's id, or consecutive ids."""

TARGETS = (
    *("left_team", "left_team_leader", "right_team", "right_team_leader"),
    *("my_team_leader", "all_foes", "all_foe_leaders"),
)
"""The left team is the next one, and the right team the one before. A leader is its team's first player."""


def _numbered(members: Any) -> dict[str, int]:
    return {member.name.lower(): member.value for member in members}


def _in_order(names: Sequence[str]) -> dict[str, int]:
    return {name: number for number, name in enumerate(names)}


CHOICES: dict[str, dict[str, int]] = {
    "event": _in_order(list(LOGGED_EVENTS)),
    "item": _numbered(list(Item)[1:]),
    "skill": _numbered(Skill),
    "combat_style": _numbered(Style),
    "tile_type": _numbered(Material),
    "agent_type": _in_order(["player", "npc"]),
    "status": _in_order(["alive", "dead"]),
    "quadrant": _in_order(QUADRANTS),
}
"""For each argument that is a choice, the number of each of its names. No predicate has two of them."""

AMOUNTS = ("N", "num_tick", "num_ticks", "dist", "amount", "quantity", "space", "experience", "num_agent")
"""The arguments that say how much is asked for."""

_ORIGINAL_SPELLINGS = {"foilage": "foliage"}


def checked_argument(name: str, value: Any) -> Any:
    """The argument in the form in which a predicate keeps it, or a ValueError."""
    if name in CHOICES:
        word = value.name if isinstance(value, Enum) else value
        word = word.strip().lower() if isinstance(word, str) else word
        word = _ORIGINAL_SPELLINGS.get(word, word) if isinstance(word, str) else word
        require_choice(name, word, CHOICES[name])
        return word
    if name.startswith("target"):
        return _checked_target(name, value)
    if name.endswith("_bonus"):
        return require_number(name, value, 0, 1)
    least = 1 if name in AMOUNTS and name != "space" else 0
    return require_int(name, value, least, MAX_LEVEL if name == "level" else MAX_VALUE)


def _checked_target(name: str, value: Any) -> str | tuple[int, ...]:
    if isinstance(value, str):
        require_choice(name, value.strip().lower(), TARGETS)
        return value.strip().lower()
    listed = value if isinstance(value, Sequence) else [value]
    ids = sorted(require_int(f"An id in {name}", each, 1, MAX_PLAYERS) for each in listed)
    if not ids or ids != list(range(ids[0], ids[-1] + 1)):
        raise ValueError(
            f"{name} must be consecutive ids of players, or a name such as 'all_foes', not {value}"
        )
    return tuple(ids)
