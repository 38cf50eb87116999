"""The state of one episode. Its axes are the blocks of rows that its `Layout` gives."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax.typing import ArrayLike

from jaxenv import State
from jaxenv.games.sc2.config import LOOPS_PER_SECOND, STATS, Kind
from jaxenv.games.sc2.config.layout import Area, Layout
from jaxenv.games.sc2.state.arrays import is_any, widened
from jaxenv.games.sc2.state.level import Script
from jaxenv.games.sc2.state.units import TAG_STEP, Movers, Order, Units
from jaxenv.kit import take


class Workers(NamedTuple):
    """What SCVs and MULEs have. There is a row for every mover."""

    speed: jax.Array
    """`float32[mover]`. Its present speed, in world units a loop."""

    work: jax.Array
    """`int32[mover]`. The loops that it has left at its resource, or 0 if it is not mining."""

    minerals: jax.Array
    """`int32[mover]`. The minerals that it carries."""

    vespene: jax.Array
    """`int32[mover]`. The vespene that it carries."""

    age: jax.Array
    """`int32[mover]`. The loops since it appeared, by which a MULE expires."""


class Sites(NamedTuple):
    """What buildings and resources have."""

    planned: jax.Array
    """`int32[site]`. The `Kind` of building that is paid for here and not yet begun."""

    progress: jax.Array
    """`int32[site]`. The loops of construction so far."""

    contents: jax.Array
    """`int32[site]`. The minerals or vespene that a resource has left."""

    queued: jax.Array
    """`int32[site]`. The units in its queue, the one in training included."""

    training: jax.Array
    """`int32[site]`. The loops that it has spent on the unit in training, or 0."""

    morphing: jax.Array
    """`int32[site]`. The loops until it is an orbital command, or 0."""

    energy: jax.Array
    """`float32[site]`. An orbital command's energy."""

    rally: Order
    """`[site]`. The order that its new units get."""


class Ledger(NamedTuple):
    """The player's score and stocks, and the totals behind the score tables."""

    score: jax.Array
    """`int32[]`. The map's score, whose change is the reward."""

    minerals: jax.Array
    """`int32[]`. The minerals in stock."""

    collected_minerals: jax.Array
    """`int32[]`. All the minerals that workers have delivered."""

    vespene: jax.Array
    """`int32[]`. The vespene in stock. Nothing spends it."""

    income: jax.Array
    """`float32[2]`. A moving average of the minerals and the vespene delivered in a minute."""

    idle_worker_loops: jax.Array
    """`int32[]`. The loops spent idle, summed over the SCVs."""

    idle_production_loops: jax.Array
    """`int32[]`. The loops spent idle, summed over the buildings that train units."""

    lost: jax.Array
    """`int32[Kind]`. The units of each kind that have died, on both sides."""

    dealt: jax.Array
    """`float32[]`. All the damage to units that are not the player's."""

    taken: jax.Array
    """`float32[]`. All the damage to the player's units."""

    overflow: jax.Array
    """`int32[]`. The units, buildings and orders for which there was no room."""

    killed: jax.Array | None = None
    """`int32[Kind]`. The enemies among `lost`. It is None in a mini-game, where a kind has one side."""


class Rival(NamedTuple):
    """What the second player has of its own. Its units are in the rows for enemies."""

    selected: jax.Array
    """`bool[unit]`. Whether it has selected that unit."""

    groups: jax.Array
    """`int32[unit]`. Bit `n` is set if the unit is in its control group `n`."""

    camera: jax.Array
    """`float32[2]`. The x and y of its screen's centre."""

    explored: jax.Array | None
    """`bool[y, x]`. The cells that it has seen. It is None without fog."""

    score: jax.Array
    """`int32[]`. Its score, whose change is its reward."""


class SC2State(State):
    """One episode of a mini-game or a scenario, as the first player has it."""

    scenario: Layout = struct.field(pytree_node=False)
    """The map's static settings, which lay out the rows of the arrays."""

    loop: jax.Array
    """`int32[]`. The game loops so far, of which a game second has 16. It stops with the map's timer."""

    units: Units
    """`[unit]`. Everything on the map."""

    movers: Movers
    """`[mover]`. More about own units and enemies, which are the first rows of `units`."""

    backlog: Order
    """`[place, mover]`. Each mover's queued orders, in a ring that starts at `movers.first`."""

    workers: Workers | None
    """`[mover]`. More about workers. It is None on a map without an economy."""

    sites: Sites | None
    """`[site]`. More about buildings and resources. It is None on a map without an economy."""

    fading: jax.Array
    """`int32[pickup]`. The loops since a unit reached it, or 0."""

    camera: jax.Array
    """`float32[2]`. The x and y of the screen's centre."""

    explored: jax.Array | None
    """`bool[y, x]`. The cells of the map that have been seen. It is None without fog."""

    ledger: Ledger
    """The score, the stocks and the running totals."""

    script: Script | None = None
    """A scenario's level, and how far it has come. It is None in a mini-game."""

    rival: Rival | None = None
    """The second player's selection, camera, fog and score. It is None with one player."""

    is_swapped: jax.Array | None = None
    """`bool[]`. Whether the two players have changed places. It is None outside `sides.seen_by`."""

    @property
    def area(self) -> Area:
        """The playable area."""
        if self.script is None:
            return self.scenario.area
        return Area(0, self.script.level.width, 0, self.script.level.height)

    def row_of(self, tag: jax.Array) -> jax.Array:
        """The row that each tag names."""
        layout, whole = self.scenario, self.scenario.whole
        row = tag & (TAG_STEP - 1)  # the remainder, as `TAG_STEP` is a power of two
        if layout.cut_from is not None:  # no tag names a row that was cut off
            own_cut = jnp.where(row >= whole.own, whole.own - layout.own, 0)
            buildings_cut = jnp.where(row >= whole.first_resource, whole.buildings - layout.buildings, 0)
            row -= own_cut + buildings_cut
        if self.is_swapped is not None:
            across = jnp.where(row < layout.own, row + layout.own, row - layout.own)
            row = jnp.where(self.is_swapped & (row < layout.movers), across, row)
        return row

    def find(self, tag: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The row of each tag, and whether that unit, or a plan for it, still exists."""
        exists = self.units.kind != Kind.NONE
        if self.sites is not None:
            exists |= self.on_units(self.sites.planned != Kind.NONE)
        row = self.row_of(tag)
        return row, take(jnp.where(exists, self.units.tag, -1), row) == tag

    def stat(self, table: np.ndarray, kind: jax.Array | Kind) -> jax.Array:
        """`table[kind]`, for a table over `Kind` and kinds that can appear on this map.

        It compares instead of indexing, as a few comparisons run in vector registers and a gather does not.
        """
        kinds = np.array(sorted(self.scenario.kinds))
        values = jnp.full(jnp.shape(kind), table[Kind.NONE], table.dtype)
        for value in np.setdiff1d(table[kinds], table[Kind.NONE]):
            with_value = kinds[table[kinds] == value].tolist()
            values = jnp.where(is_any(kind, *with_value), value, values)
        return values

    def on_units(self, of_sites: jax.Array) -> jax.Array:
        """An array over the sites as one over all units, with zeros for the others."""
        return widened(of_sites, self.scenario.size, self.scenario.sites.start)

    @property
    def finished(self) -> jax.Array:
        """`bool[site]`. Whether something stands there that is not under construction."""
        assert self.sites is not None
        kind = self.units.kind[self.scenario.sites]
        build_loops = self.stat(STATS.build_time, kind) * LOOPS_PER_SECOND
        return (kind != Kind.NONE) & (self.sites.progress >= build_loops)

    def booked(self, **amounts: ArrayLike) -> Self:
        """A copy with each amount added to the field of the ledger that it names."""
        old = self.ledger._asdict()
        new = {name: (old[name] + amount).astype(old[name].dtype) for name, amount in amounts.items()}
        return self.replace(ledger=self.ledger._replace(**new))
