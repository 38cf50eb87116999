"""What a scripted player knows. It is no more than its observation holds, with the same rows."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config.constants import NOBODY
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import Style
from jaxenv.games.nmmo.rules import inventory
from jaxenv.games.nmmo.state import NMMOState
from jaxenv.kit import take


class Role(IntEnum):
    """What a scripted player does. The eight professions have the numbers of their skills."""

    MELEE = 0
    RANGE = 1
    MAGE = 2
    FISHER = 3
    HERBALIST = 4
    PROSPECTOR = 5
    CARVER = 6
    ALCHEMIST = 7
    FORAGE = 8
    RANDOM = 9


class Body(NamedTuple):
    """The player itself. Each field is its own value of the field of that name in `Entities`."""

    row: jax.Array
    col: jax.Array
    time_alive: jax.Array
    attacker_id: jax.Array
    health: jax.Array
    food: jax.Array
    water: jax.Array
    gold: jax.Array
    level: jax.Array  # int32[skill]


class Others(NamedTuple):
    """The rows of the Entity table, of which the first is the player's own. Fields are `int32[row]`."""

    id: jax.Array  # 0 in padding
    row: jax.Array
    col: jax.Array
    kind: jax.Array
    combat_level: jax.Array  # the best of the three styles
    is_teammate: jax.Array  # bool


class Carried(NamedTuple):
    """The rows of the Inventory table. Fields are those of `Items`, as `int32[row]`."""

    type: jax.Array  # 0 in padding
    level: jax.Array
    quantity: jax.Array
    equipped: jax.Array  # bool
    price: jax.Array


class Listings(NamedTuple):
    """The rows of the Market table. Fields are `int8[row]`."""

    type: jax.Array  # 0 in padding
    level: jax.Array
    price: jax.Array
    is_own: jax.Array  # bool


class Senses(NamedTuple):
    """All that one scripted player decides by."""

    me: Body
    """The player itself."""

    tiles: jax.Array
    """`int8[row, col]`. The materials of its window."""

    others: Others
    """The entities that it sees."""

    carried: Carried | None
    """Its items, or None without that system."""

    offers: Listings | None
    """The market, or None without the exchange."""


@jax.named_scope("bot_senses")
def senses_of(game: Options, state: NMMOState, player: jax.Array) -> Senses:
    """What the player with that index knows, read straight from the state."""
    me = Body(*(getattr(state.players, name)[..., player] for name in Body._fields))
    corner = me.row - game.vision, me.col - game.vision
    side = 2 * game.vision + 1
    view = state.view[player].astype(jnp.int32)
    entities = state.entities
    columns = entities.id, entities.row, entities.col, entities.kind, entities.level[: len(Style)].max(axis=0)
    is_teammate = (view < game.players) & (view // game.team_size == player // game.team_size)
    ids, row, col, kind, combat_level = _rows(columns, view)
    others = Others(ids, row, col, kind, combat_level, is_teammate)

    carried = offers = None
    if (items := state.items) is not None:
        rows = np.arange(game.inventory_size, dtype=np.int32)
        entries = inventory.entry_of_row(inventory.filled_bits(items)[player], rows)
        carried = Carried(*_rows([getattr(items, name)[:, player] for name in Carried._fields], entries))
        if state.market is not None:
            listed = _rows([each.ravel() for each in (items.type, items.level, items.price)], state.market)
            item, level, price = (each.astype(jnp.int8) for each in listed)
            offers = Listings(item, level, price, is_own=state.market % game.players == player)
    return Senses(me, jax.lax.dynamic_slice(state.tiles, corner, (side, side)), others, carried, offers)


def _rows(columns: Sequence[jax.Array], index: jax.Array) -> list[jax.Array]:
    """Each column at `index`, with zero for NOBODY."""
    return [jnp.where(index == NOBODY, np.zeros((), column.dtype), take(column, index)) for column in columns]
