"""The players who see. Only they are worked on, a few at a time, whichever world of a batch they are in."""

from collections.abc import Callable
from typing import NamedTuple, Self, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.games.nmmo.config.constants import NOBODY
from jaxenv.games.nmmo.config.numbers import NMMOParams
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.observation.packing import PackedItems
from jaxenv.games.nmmo.rules import inventory
from jaxenv.games.nmmo.rules.fog import fog_depth
from jaxenv.games.nmmo.state import NMMOState
from jaxenv.games.nmmo.state.geometry import take_in_worlds
from jaxenv.kit import materialize, materialize_on_cpu, take, trees, update_cheaply, update_slots

Tables: TypeAlias = dict[str, jax.Array]


_CPU_CHUNK = 64
_MOST_ROWS_IN_BLOCK = 25


class Previous(NamedTuple):
    """An earlier observation to write over, so that what stays blank need not be written."""

    worlds: NMMOState
    """The states that it shows, `[world, ...]`."""

    tables: Tables
    """Their observation, `[player, world, ...]`."""


class Observers(NamedTuple):
    """Some players of a batch of worlds."""

    game: Options
    """The game's options."""

    worlds: NMMOState
    """The states of the whole batch, `[world, ...]`."""

    world: jax.Array
    """`int32[observer]`. The world that each is in."""

    player: jax.Array
    """`int32[observer]`. Its index among that world's players."""

    def own(self, values: jax.Array) -> jax.Array:
        """Each observer's own part of `values[world, player, ...]`, as `[observer, ...]`."""
        return take_in_worlds(values, self.world, self.player)

    def windows(self) -> jax.Array:
        """`int8[observer, row, col]`: the square of tiles that each sees."""
        radius = self.game.vision
        players = self.worlds.players

        def window(world: jax.Array, row: jax.Array, col: jax.Array) -> jax.Array:
            corner = world, row - radius, col - radius
            return lax.dynamic_slice(self.worlds.tiles, corner, (1, 2 * radius + 1, 2 * radius + 1))[0]

        # A window is quicker to copy alone than inside the table that it becomes a column of.
        return materialize_on_cpu(jax.vmap(window)(self.world, self.own(players.row), self.own(players.col)))

    def fog(self, params: NMMOParams) -> jax.Array:
        """`float32[observer, tile]`: the fog's rounded depth on each tile of the window."""
        rows, cols = (self.own(each)[:, None] for each in (self.worlds.players.row, self.worlds.players.col))
        down, right = window_offsets(self.game)
        tick = self.worlds.steps[self.world][:, None]
        return jnp.round(fog_depth(self.game, params, tick, rows + down, cols + right))

    def carried(self, packed: PackedItems) -> jax.Array:
        """`int32[observer, row]`: the Inventory's rows, as indices into a world's flattened items."""
        filled = self.own(packed.filled)[:, None]
        entry = inventory.entry_of_row(filled, np.arange(self.game.inventory_size, dtype=np.int32))
        return materialize(
            jnp.where(entry == NOBODY, NOBODY, entry * self.game.players + self.player[:, None])
        )

    def living_teammates(self) -> jax.Array:
        """`int32[observer, member]`: the observer's team, the living first, and NOBODY for the others."""
        size = self.game.team_size
        members = (self.player // size * size)[:, None] + np.arange(size, dtype=np.int32)
        if size == 1:
            return members
        is_itself = members == self.player[:, None]
        is_alive = self.worlds.players.health[self.world[:, None], members] > 0
        members = jnp.sort(jnp.where(is_itself | is_alive, members, self.game.players), axis=1)
        return jnp.where(members < self.game.players, members, NOBODY)

    def task(self, params: NMMOParams) -> Tables:
        """Each observer's task and its progress, in a game that has tasks."""
        if self.worlds.tasks is None or params.tasks is None:
            return {}
        described = params.tasks.embeddings if self.game.observe_task == "embedding" else params.tasks.codes
        seen = {
            "Task": take(described, self.own(self.worlds.tasks.id)),
            "TaskProgress": self.own(self.worlds.tasks.progress)[:, None],
        }
        return trees.zeros_like(seen) if self.game.observe_task == "hidden" else seen

    @classmethod
    def all_of(cls, game: Options, worlds: NMMOState, chosen: jax.Array) -> Self:
        """The observers at the indices `chosen` of the flattened `[player, world]`."""
        player, world = jnp.divmod(chosen, len(worlds.steps))
        return cls(game, worlds, world, player)


def window_offsets(game: Options) -> np.ndarray:
    """`int32[2, tile]`: how far down, and how far right, each tile of a window lies from its player."""
    return np.indices((2 * game.vision + 1,) * 2, np.int32).reshape(2, -1) - game.vision


class Audience(NamedTuple):
    """Whose observations are wanted: everyone's as `[player, world, ...]`, or some as `[row, ...]`."""

    game: Options
    """The game's options."""

    worlds: NMMOState
    """The states of the whole batch, `[world, ...]`."""

    previous: Previous | None = None
    """With it, only what is not blank now, or was not then, is written."""

    listed: Observers | None = None
    """The players of the rows, if only some are wanted."""

    def own(self, values: jax.Array) -> jax.Array:
        """`values[world, player]` in the layout of the observation."""
        return values.T if self.listed is None else self.listed.own(values)

    def shared(self, values: jax.Array) -> jax.Array:
        """The same for `values[world, ...]`."""
        return values if self.listed is None else values[self.listed.world]

    def tables(self, look: Callable[[Observers], Tables]) -> Tables:
        """The tables that `look` gives for the players who see, and zeros for the others."""
        if self.listed is not None:
            seen = look(self.listed)
            return trees.select(self.listed.own(self.worlds.sees), seen, trees.zeros_like(seen))
        sees = self.worlds.sees.T.ravel()

        def fill(_old: Tables | None, chosen: jax.Array) -> Tables:
            seen = look(Observers.all_of(self.game, self.worlds, chosen))
            return trees.select(sees[chosen], seen, trees.zeros_like(seen)) if self.previous else seen

        tables = trees.zeros_like(jax.eval_shape(fill, None, jnp.zeros(len(sees), jnp.int32)))
        changes = sees
        if self.previous:
            tables = {name: lax.collapse(self.previous.tables[name], 0, 2) for name in tables}
            changes |= self.previous.worlds.sees.T.ravel()
        tables = update_cheaply(changes, fill, tables, _CPU_CHUNK)
        return jax.tree.map(lambda leaf: leaf.reshape(self.game.players, -1, *leaf.shape[1:]), tables)

    def entity_table(self, rows_of: Callable[[jax.Array, jax.Array], jax.Array]) -> jax.Array:
        """The table of `rows_of(world, view)`. Most of it stays blank, so it is rewritten in blocks."""
        rows, players = self.game.entity_rows, self.game.players
        if self.previous is None:
            return self.tables(lambda some: {"Entity": rows_of(some.world, some.own(self.worlds.view))})[
                "Entity"
            ]
        block = max(size for size in range(1, _MOST_ROWS_IN_BLOCK + 1) if rows % size == 0)
        blocks = rows // block
        views = self.worlds.view.reshape(-1, block)

        def is_filled(worlds: NMMOState) -> jax.Array:
            return (worlds.view[..., ::block] != NOBODY).swapaxes(0, 1).ravel()

        def fill(_old: jax.Array, chosen: jax.Array) -> jax.Array:
            some = Observers.all_of(self.game, self.worlds, chosen // blocks)
            return rows_of(
                some.world, take(views, (some.world * players + some.player) * blocks + chosen % blocks)
            )

        table = self.previous.tables["Entity"]
        changes = is_filled(self.worlds) | is_filled(self.previous.worlds)
        in_blocks = table.reshape(-1, block, table.shape[-1])
        return update_slots(changes, fill, in_blocks, 2 * _CPU_CHUNK).reshape(table.shape)
