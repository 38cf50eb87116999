"""One episode. The axes are the blocks of slots that its Scenario lays out."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxenv import State
from jaxenv.games.sc2.config import LOOPS_PER_SECOND, STATS, Kind, Verb
from jaxenv.games.sc2.config.scenarios import Scenario
from jaxenv.kit import materialize, take

# A tag is a slot plus this for each unit that the slot has held, so an order never passes to a newcomer.
TAG_STEP = 1024
NO_TAG = 0


class Units(NamedTuple):
    kind: jax.Array  # int32[unit]; Kind.NONE in an empty slot
    x: jax.Array  # float32[unit]
    y: jax.Array  # float32[unit]
    health: jax.Array  # float32[unit]
    tag: jax.Array  # int32[unit]
    selected: jax.Array  # bool[unit]
    groups: jax.Array  # int32[unit]; a bit for each control group

    def created(self, where: Any, kind: Any, x: Any, y: Any) -> "Units":
        """With new units in the slots `where`."""
        new = (kind, x, y, take(STATS.health, kind), self.tag + TAG_STEP, False, 0)
        return Units._make(replaced(where, *pair) for pair in zip(new, self, strict=True))

    def removed(self, where: jax.Array) -> Self:
        kind, groups = jnp.where(where, 0, self.kind), jnp.where(where, 0, self.groups)
        return self._replace(kind=kind, selected=self.selected & ~where, groups=groups)


class Order(NamedTuple):
    """Each field has the axes of whatever holds the order."""

    verb: Any = Verb.IDLE  # int32
    x: Any = 0.0  # float32
    y: Any = 0.0  # float32
    target: Any = NO_TAG  # int32; a tag
    slack: Any = 0.0  # float32; how near the point will do, as a group cannot all stand on it

    def where(self, condition: jax.Array, other: "Order") -> "Order":
        """`other` where `condition` holds."""
        return Order._make(replaced(condition, *pair) for pair in zip(other, self, strict=True))


class Movers(NamedTuple):
    order: Order  # [mover]
    first: jax.Array  # int32[mover]; where in the backlog its next order is
    waiting: jax.Array  # int32[mover]; orders in the backlog
    home_x: jax.Array  # float32[mover]; where its order began
    home_y: jax.Array  # float32[mover]
    facing_x: jax.Array  # float32[mover]
    facing_y: jax.Array  # float32[mover]
    foe: jax.Array  # int32[mover]; the tag of the target that it found by itself
    hurt: jax.Array  # bool[mover]; hit on the last loop
    alarmed: jax.Array  # bool[mover]; it or an ally near it was hit
    cooldown: jax.Array  # float32[mover]; loops
    blow_in: jax.Array  # int32[mover]; loops until its attack lands
    blow_on: jax.Array  # int32[mover]; a tag


class Workers(NamedTuple):
    speed: jax.Array  # float32[own]; per loop
    work: jax.Array  # int32[own]; loops left at its resource
    minerals: jax.Array  # int32[own]; carried
    vespene: jax.Array  # int32[own]; carried
    age: jax.Array  # int32[own]; loops


class Sites(NamedTuple):
    planned: jax.Array  # int32[site]; the Kind that is paid for here and not yet begun
    progress: jax.Array  # int32[site]; loops of construction
    contents: jax.Array  # int32[site]; minerals or vespene
    queued: jax.Array  # int32[site]; units, the one in training included
    training: jax.Array  # int32[site]; loops so far
    morphing: jax.Array  # int32[site]; loops until it is an orbital command
    energy: jax.Array  # float32[site]
    rally: Order  # [site]; what its new units do


class Ledger(NamedTuple):
    score: jax.Array  # int32[]
    minerals: jax.Array  # int32[]
    collected_minerals: jax.Array  # int32[]
    vespene: jax.Array  # int32[]; nothing spends it
    income: jax.Array  # float32[2]; minerals and vespene for each minute, of late
    idle_worker_loops: jax.Array  # int32[]
    idle_production_loops: jax.Array  # int32[]
    lost: jax.Array  # int32[Kind]
    dealt: jax.Array  # float32[]; damage
    taken: jax.Array  # float32[]
    overflow: jax.Array  # int32[]; units, buildings and orders for which there was no room


class SC2State(State):
    scenario: Scenario = struct.field(pytree_node=False)
    loop: jax.Array  # int32[]
    units: Units
    movers: Movers
    backlog: Order  # [place, mover]; a ring of queued orders
    workers: Workers | None
    sites: Sites | None
    fading: jax.Array  # int32[pickup]; loops since a marine reached it
    camera: jax.Array  # float32[2]
    explored: jax.Array | None  # bool[y, x]; with fog
    ledger: Ledger

    def find(self, tag: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The slot of each tag, and whether that unit, or a plan for it, still exists."""
        exists = self.units.kind != Kind.NONE
        if self.sites is not None:
            exists |= self.on_units(self.sites.planned != Kind.NONE)
        slot = tag & (TAG_STEP - 1)
        return slot, materialize(take(jnp.where(exists, self.units.tag, -1), slot)) == tag

    def stat(self, table: np.ndarray, kind: jax.Array) -> jax.Array:
        """`table[kind]`. A few comparisons run in vector registers, which a gather does not."""
        kinds = np.array(sorted(self.scenario.kinds))
        values = jnp.full(jnp.shape(kind), table[Kind.NONE], table.dtype)
        for value in np.setdiff1d(table[kinds], table[Kind.NONE]):
            values = jnp.where(is_any(kind, *kinds[table[kinds] == value].tolist()), value, values)
        return values

    def on_units(self, of_sites: jax.Array) -> jax.Array:
        """An array over the sites as one over all units, with zeros for the others."""
        return widened(of_sites, self.scenario.size, self.scenario.sites.start)

    @property
    def finished(self) -> jax.Array:
        """`bool[site]`: what stands there is not under construction."""
        assert self.sites is not None
        kind = self.units.kind[self.scenario.sites]
        return (kind != Kind.NONE) & (
            self.sites.progress >= self.stat(STATS.build_time, kind) * LOOPS_PER_SECOND
        )

    def booked(self, **amounts: Any) -> Self:
        """With amounts added to the ledger."""
        old = self.ledger._asdict()
        new = {name: (old[name] + amount).astype(old[name].dtype) for name, amount in amounts.items()}
        return self.replace(ledger=self.ledger._replace(**new))


def replaced(where: Any, new: Any, old: jax.Array) -> jax.Array:
    """`jnp.where`, keeping the type of `old`."""
    return jnp.where(where, jnp.asarray(new, old.dtype), old)


def widened(block: jax.Array, size: int, start: int = 0) -> jax.Array:
    """A block of slots among `size`, with zeros for the others."""
    before, after = jnp.zeros(start, block.dtype), jnp.zeros(size - start - len(block), block.dtype)
    return jnp.concatenate([before, block, after])


def with_block(array: jax.Array, block: jax.Array, start: int = 0) -> jax.Array:
    return jnp.concatenate([array[:start], block, array[start + len(block) :]])


def is_any(values: Any, *options: int) -> Any:
    """`isin` for a few small numbers."""
    return (sum(1 << option for option in options) >> values) & 1 == 1


def count(flags: jax.Array) -> jax.Array:
    return flags.sum(dtype=jnp.int32)
