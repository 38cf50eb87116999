"""What a state holds for tasks and for the mini-games. A game that has no use for a part has None there."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp

from jaxenv.games.nmmo.config.task_arrays import TaskArrays


class Assignment(NamedTuple):
    """Each player's task, and how far it has got. The members of a team task hold the same values."""

    id: jax.Array
    """`int32[player]`. The task's place in the curriculum."""

    task: TaskArrays
    """The task itself, with leaves `[..., player]`."""

    tally: jax.Array
    """`int32[term, player]`. The player's own share of what each predicate counts."""

    progress: jax.Array
    """`float32[player]`. From 0 to 1."""

    best: jax.Array
    """`float32[player]`. The highest progress so far."""

    completed_at: jax.Array
    """`int32[player]`. The tick on which the progress first reached 1, or 0."""

    held_for: jax.Array
    """`int32[player]`. For how many ticks in a row the goal has held."""

    spawn: jax.Array
    """`int32[2, player]`. The row and the column at which the player got its task."""

    @property
    def completed(self) -> jax.Array:
        """`bool[player]`."""
        return self.completed_at > 0


class Deed(NamedTuple):
    """The details of an event that a player has at most once in a tick. Each field is `int32[player]`."""

    happened: Any
    """`bool[player]`. Where it is false, the other fields are 0."""

    type: Any = 0
    """The Item, or for a hit the Style."""

    level: Any = 0
    """The item's level, or a victim's highest level in a style."""

    number: Any = 0
    """The item's quantity, or a hit's damage. For a shot, it is the ammunition that is left."""

    gold: Any = 0
    """The price, or the gold that was gained."""

    other: Any = 0
    """The id of the one who was hit, killed or bought from."""

    @classmethod
    def blank(cls, *shape: int) -> Self:
        """Nothing has happened."""
        return cls(jnp.zeros(shape, bool), *[jnp.zeros(shape, jnp.int32)] * (len(cls._fields) - 1))


HARVESTS = ("catch_fish", "harvest_on_foot", "find_weapon")
DEEDS = (*HARVESTS, "consume", "equip", "buy", "earn_gold", "hit", "fire", "kill", "loot_gold", "list")
"""The keys of `state.deeds`, in the order of a step. It also has "loot", with a Deed for each entry."""


class Status(NamedTuple):
    """What holds back a player who has respawned, and a scout."""

    frozen_for: jax.Array
    """`int32[player]`. It cannot act until this has counted down to 0."""

    immune_until: jax.Array
    """`int32[player]`. The tick at which it can be hurt again. Until then its `kind` is IMMUNE."""

    is_scout: jax.Array
    """`bool[player]`. It stays frozen and immune, and can only send tokens."""


class Seizures(NamedTuple):
    """Who holds each of the `seize_targets`."""

    holder: jax.Array
    """`int32[target]`. The index of the player who seized it, or NOBODY."""

    since: jax.Array
    """`int32[target]`. The tick on which that happened."""


class Waves(NamedTuple):
    """What NPCs that come in waves need."""

    rally: jax.Array
    """`int32[2, npc]`. The row and the column to which each marches, or zeros."""

    sent: jax.Array
    """`int32[]`. The waves so far."""

    last_tick: jax.Array
    """`int32[]`. The tick of the latest."""
