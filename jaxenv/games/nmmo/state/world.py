"""One world. The long axis, of players or NPCs, is always the last."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp

from jaxenv import State
from jaxenv.games.nmmo.config.constants import NOBODY
from jaxenv.games.nmmo.config.vocabulary import Skill
from jaxenv.games.nmmo.state.tasks import Assignment, Deed, Seizures, Status, Waves


class Entities(NamedTuple):
    """The players or the NPCs. The dead keep their last values."""

    id: jax.Array
    """`int32[entity]`. Players count up from 1, and NPCs down from -1 in order of birth."""

    kind: jax.Array
    """`int32[entity]`. Its Kind."""

    row: jax.Array
    """`int32[entity]`. Its row of the map, counted from the north with the border."""

    col: jax.Array
    """`int32[entity]`. Its column, counted from the west."""

    damage: jax.Array
    """`int32[entity]`. The last hit that it took in the last step, or 0."""

    time_alive: jax.Array
    """`int32[entity]`. Its age in ticks."""

    item_level: jax.Array
    """`int32[entity]`. The sum of the levels of its equipment, as it was before the last step."""

    attacker_id: jax.Array
    """`int32[entity]`. The id of its last attacker. It returns to 0 after a step without damage."""

    latest_combat_tick: jax.Array
    """`int32[entity]`. The last tick on which it attacked or was attacked, or 0."""

    message: jax.Array
    """`int32[entity]`. The last token that it sent, counted from 1, or 0."""

    gold: jax.Array
    """`int32[entity]`. The gold that it holds."""

    health: jax.Array
    """`int32[entity]`. It is dead at 0."""

    food: jax.Array
    """`int32[entity]`. A player starves at 0."""

    water: jax.Array
    """`int32[entity]`. A player dehydrates at 0."""

    level: jax.Array
    """`int32[skill, entity]`. Its level in each Skill."""

    experience: jax.Array
    """`int32[skill, entity]`. Its experience in each Skill."""

    @classmethod
    def blank(cls, count: int) -> Self:
        """So many entities that are all zero, and so dead."""
        zeros = jnp.zeros(count, jnp.int32)
        for_each_skill = jnp.zeros((len(Skill), count), jnp.int32)
        return cls(
            **dict.fromkeys(cls._fields, zeros) | {"level": for_each_skill, "experience": for_each_skill}
        )

    @property
    def alive(self) -> jax.Array:
        """`bool[entity]`. It has health left."""
        return self.health > 0

    @property
    def overall_level(self) -> jax.Array:
        """`int32[entity]`. The level of its best skill."""
        return self.level.max(axis=-2)


class Traits(NamedTuple):
    """What only NPCs have."""

    style: jax.Array
    """`int32[npc]`. The Style in which it attacks."""

    item_level: jax.Array
    """`int32[npc]`. The level of its equipment, which is shown from its first step on."""

    offense: jax.Array
    """`int32[npc]`. Its attack, before the target's weakness and defence."""

    defense: jax.Array
    """`int32[npc]`. Its defence against every style."""

    armor: jax.Array
    """`int32[npc]`. The piece of armour that it drops, as an Item."""

    tool: jax.Array
    """`int32[npc]`. The tool that it drops, as an Item."""

    ring: jax.Array
    """`int32[npc]`. Its birthplace's distance from the edge. Once it is dead, that of its successor, or 0."""

    target: jax.Array
    """`int32[npc]`. The index of the player that it pursues, or NOBODY."""


class Items(NamedTuple):
    """The players' inventories. An item stays in its entry, and an empty entry is all zero.

    The Inventory table leaves the empty entries out, so its rows are not the entries.
    """

    type: jax.Array
    """`int32[entry, player]`. The Item."""

    level: jax.Array
    """`int32[entry, player]`. Its level, which a player must have reached to use it."""

    quantity: jax.Array
    """`int32[entry, player]`. It is 1, except in a stack of ammunition."""

    equipped: jax.Array
    """`bool[entry, player]`. The item is worn or held."""

    price: jax.Array
    """`int32[entry, player]`. Its price in gold while it is listed, and otherwise 0."""

    since: jax.Array
    """`int32[entry, player]`. The first tick at which it was in this entry, or at which it was last
    listed."""


class NMMOState(State):
    """One world. After changing it by hand, call `NMMO.refresh`, so that the tables' rows follow."""

    tiles: jax.Array
    """`int8[row, col]`. The Material of each tile, with the border."""

    players: Entities
    """The players, in the order of the player axis."""

    npcs: Entities | None
    """The NPCs, or None without that system. A newborn takes the index of a dead one."""

    traits: Traits | None
    """The rest of what is known of the NPCs, or None without them."""

    npcs_born: jax.Array
    """`int32[]`. The NPCs born so far, from which the next id follows."""

    items: Items | None
    """The inventories, or None without the item system."""

    resilient: jax.Array
    """`bool[player]`. The player suffers less from hunger and thirst."""

    progress: jax.Array
    """`int32[player]`. Its nearest approach to the centre, in rings from the edge."""

    cause: jax.Array
    """`int32[player]`. The Cause of its death, which is NONE while it lives."""

    events: dict[str, jax.Array]
    """`int32[player]` for each of EVENTS. They are the totals of the episode so far."""

    # What the rows of the observation stand for, and so the rows in an action.
    view: jax.Array
    """`int16[player, row]`. The index into `entities` that each row of the Entity table shows, or NOBODY."""

    within_reach: jax.Array
    """`int32[player]`. So many of the rows that follow the player's own are near enough to attack."""

    market: jax.Array | None
    """`int32[row]`. The index into the flattened `items` that each row of the Market table shows, or NOBODY.
    It is None without the exchange."""

    tasks: Assignment | None = None
    """The players' tasks, in a game that has them."""

    deeds: dict[str, Deed] | None = None
    """The details of the last step's events, for each of DEEDS, in a game with `keep_deeds`."""

    status: Status | None = None
    """Who is frozen, in a game with `respawn` or `scouts`."""

    seizures: Seizures | None = None
    """Who holds the `seize_targets`, in a game that has any."""

    waves: Waves | None = None
    """The NPCs' orders, in a game with `npc_waves`."""

    winners: jax.Array | None = None
    """`bool[player]`. Who has won, in a game with `win_by`."""

    @property
    def sees(self) -> jax.Array:
        """`bool[player]`: whose observation is not blank."""
        return self.view[..., 0] != NOBODY

    @property
    def inventory(self) -> Items:
        """`items`, in a game that has them."""
        assert self.items is not None
        return self.items

    @property
    def entities(self) -> Entities:
        """The players, and then the NPCs."""
        if self.npcs is None:
            return self.players
        return jax.tree.map(lambda *both: jnp.concatenate(both, axis=-1), self.players, self.npcs)

    def with_entities(self, entities: Entities) -> Self:
        """A copy with other `entities`, which are split into the players and the NPCs again."""
        count = len(self.players.id)
        npcs = self.npcs and jax.tree.map(lambda leaf: leaf[..., count:], entities)
        return self.replace(players=jax.tree.map(lambda leaf: leaf[..., :count], entities), npcs=npcs)

    def with_players(self, **changes: jax.Array) -> Self:
        """A copy with these fields of `players` replaced."""
        return self.replace(players=self.players._replace(**changes))

    def counting(self, **happened: jax.Array) -> Self:
        """A copy with these counts or flags, each `[player]`, added to `events`."""
        totals = {name: self.events[name] + count for name, count in happened.items()}
        return self.replace(events={**self.events, **totals})

    def noting(self, **happened: Deed) -> Self:
        """A copy with these `deeds`, if it keeps any. Their fields may be anything where nothing happened."""
        if self.deeds is None:
            return self

        def tidied(deed: Deed) -> Deed:
            return Deed(deed.happened, *(jnp.where(deed.happened, jnp.int32(each), 0) for each in deed[1:]))

        return self.replace(deeds=self.deeds | {name: tidied(deed) for name, deed in happened.items()})
