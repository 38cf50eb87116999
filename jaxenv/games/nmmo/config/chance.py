"""The random outcomes of a step: drawn from its key, or given by the caller."""

from typing import Any, NamedTuple


class Births(NamedTuple):
    """New NPCs, oldest first. Every field is `int32[attempt]`. The place fixes the kind and the level."""

    born: Any  # bool
    row: Any
    col: Any
    style: Any
    item_level: Any
    offense: Any
    defense: Any
    armor: Any  # the Item that it drops
    tool: Any


class Chance(NamedTuple):
    """Outcomes to play in place of draws, as `params.chance`. What is None is still drawn."""

    regrows: Any = None  # bool[row, col]; counts on harvested tiles only
    weapon_drops: Any = None  # bool[player]; counts on a harvest of ammunition only
    buy_turns: Any = None  # int32[player]; all different, and the lowest buys first
    loot_order: Any = None  # int32[2, turn, player]; the type and level of what a victim yields on each turn
    wander: Any = None  # int32[npc]; the Direction of an NPC that has no target
    births: Births | None = None
