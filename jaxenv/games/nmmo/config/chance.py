"""The random outcomes of a step: drawn from its key, or given by the caller."""

from typing import NamedTuple

import jax


class Births(NamedTuple):
    """The attempts to place new NPCs in one step, oldest first. The place fixes the kind and the level."""

    born: jax.Array
    """`bool[attempt]`. The attempt succeeds."""

    row: jax.Array
    """`int32[attempt]`. The row of the map on which the NPC appears."""

    col: jax.Array
    """`int32[attempt]`. Its column."""

    style: jax.Array
    """`int32[attempt]`. The Style in which it attacks."""

    item_level: jax.Array
    """`int32[attempt]`. What the Entity table shows as the level of its equipment."""

    offense: jax.Array
    """`int32[attempt]`. Its attack, before the target's weakness and defence."""

    defense: jax.Array
    """`int32[attempt]`. Its defence against every style."""

    armor: jax.Array
    """`int32[attempt]`. The piece of armour that it drops, as an Item."""

    tool: jax.Array
    """`int32[attempt]`. The tool that it drops, as an Item."""


class Recruits(NamedTuple):
    """The NPCs of a wave, in a game with `npc_waves`."""

    born: jax.Array
    """`bool[attempt]`. The NPC appears."""

    place: jax.Array
    """`int32[2, attempt]`. Its row and its column."""

    style: jax.Array
    """`int32[attempt]`. The Style in which it attacks."""

    kind: jax.Array
    """`int32[attempt]`. Its Kind."""

    rally: jax.Array
    """`int32[2, attempt]`. The place to which it marches, or zeros."""


class Chance(NamedTuple):
    """Outcomes to play in place of draws, as `params.chance`. What is None is still drawn."""

    regrows: jax.Array | None = None
    """`bool[row, col]`. The tile grows back, if it has been harvested."""

    weapon_drops: jax.Array | None = None
    """`bool[player]`. The player also finds a weapon, if it harvests ammunition."""

    buy_turns: jax.Array | None = None
    """`int32[player]`. They must all differ, and the lowest buys first."""

    loot_order: jax.Array | None = None
    """`int32[2, turn, player]`. The type and the level of the item that a victim yields on each turn."""

    wander: jax.Array | None = None
    """`int32[npc]`. The Direction of an NPC that does not search for a path."""

    births: Births | None = None
    """The NPCs that appear."""

    recruits: Recruits | None = None
    """The NPCs that appear in a game with `npc_waves`."""

    respawns: jax.Array | None = None
    """`int32[2, player]`. The row and the column at which a player comes back, if it dies."""
