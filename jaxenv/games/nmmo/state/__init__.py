"""One world. The long axis, of players or NPCs, is always the last."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp

from jaxenv import State
from jaxenv.games.nmmo.config import NOBODY


class Entities(NamedTuple):
    """Players or NPCs. Fields are `int32[entity]` unless marked. The dead keep their last values."""

    id: jax.Array  # players count from 1, and NPCs down from -1 in order of birth
    kind: jax.Array  # Kind
    row: jax.Array
    col: jax.Array
    damage: jax.Array  # the last hit of the last step
    time_alive: jax.Array
    item_level: jax.Array
    attacker_id: jax.Array
    latest_combat_tick: jax.Array
    message: jax.Array
    gold: jax.Array
    health: jax.Array
    food: jax.Array
    water: jax.Array
    level: jax.Array  # int32[skill, entity]
    experience: jax.Array  # int32[skill, entity]

    @classmethod
    def blank(cls, count: int) -> Self:
        zeros, skills = jnp.zeros(count, jnp.int32), jnp.zeros((8, count), jnp.int32)
        return cls(*[zeros] * (len(cls._fields) - 2), skills, skills)  # type: ignore[call-arg]

    @property
    def alive(self) -> jax.Array:
        return self.health > 0

    @property
    def overall_level(self) -> jax.Array:
        return self.level.max(axis=-2)


class Traits(NamedTuple):
    """What only NPCs have. Fields are `int32[npc]`."""

    style: jax.Array
    item_level: jax.Array  # shown from its first step on
    offense: jax.Array
    defense: jax.Array
    armor: jax.Array  # the Item that it drops
    tool: jax.Array
    ring: jax.Array  # its birthplace's distance from the edge; once it is dead, its successor's, or 0
    target: jax.Array  # a player's index, or NOBODY


class Items(NamedTuple):
    """Inventories. Fields are `int32[slot, player]`, and all zero in an empty slot."""

    type: jax.Array  # Item
    level: jax.Array
    quantity: jax.Array
    equipped: jax.Array  # bool
    price: jax.Array  # 0 unless it is listed
    since: jax.Array  # the first tick at which it was in this slot, or listed


class NMMOState(State):
    tiles: jax.Array  # int8[row, col]; Material
    players: Entities
    npcs: Entities | None  # slots are reused
    traits: Traits | None
    npcs_born: jax.Array  # int32[]
    items: Items | None
    resilient: jax.Array  # bool[player]
    progress: jax.Array  # int32[player]; its nearest approach to the centre, in rings from the edge
    cause: jax.Array  # int32[player]; Cause
    events: dict[str, jax.Array]  # int32[player]; totals so far

    # What the rows of the observation stand for, and so the rows in an action.
    view: jax.Array  # int16[player, row]; an index into `entities`, or NOBODY
    within_reach: jax.Array  # int32[player]; so many rows follow the player's own
    market: jax.Array | None  # int32[row]; an index into the flattened `items`, or NOBODY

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
        count = len(self.players.id)
        npcs = self.npcs and jax.tree.map(lambda leaf: leaf[..., count:], entities)
        return self.replace(players=jax.tree.map(lambda leaf: leaf[..., :count], entities), npcs=npcs)

    def with_players(self, **changes: Any) -> Self:
        return self.replace(players=self.players._replace(**changes))

    def counting(self, **happened: Any) -> Self:
        totals = {name: self.events[name] + count for name, count in happened.items()}
        return self.replace(events={**self.events, **totals})
