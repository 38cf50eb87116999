"""What a scripted player knows. It is no more than its observation holds, with the same rows."""

from enum import IntEnum
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config import NOBODY, Style
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.rules import inventory
from jaxenv.games.nmmo.state import NMMOState
from jaxenv.kit import take


class Role(IntEnum):
    """The professions have the numbers of their skills."""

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
    """`int32[]` unless marked."""

    row: Any
    col: Any
    time_alive: Any
    attacker_id: Any
    health: Any
    food: Any
    water: Any
    gold: Any
    level: Any  # int32[skill]


class Others(NamedTuple):
    """`int32[row]` of the Entity table."""

    id: Any  # 0 in padding
    row: Any
    col: Any
    kind: Any
    combat_level: Any
    is_teammate: Any  # bool


class Carried(NamedTuple):
    """`int32[row]` of the Inventory table."""

    type: Any  # 0 in padding
    level: Any
    quantity: Any
    equipped: Any  # bool
    price: Any


class Offers(NamedTuple):
    """`int8[row]` of the Market table."""

    type: Any  # 0 in padding
    level: Any
    price: Any
    is_own: Any  # bool


class Senses(NamedTuple):
    me: Body
    tiles: Any  # int8[row, col]
    others: Others
    carried: Carried | None
    offers: Offers | None


def senses_of(game: Options, state: NMMOState, player: jax.Array) -> Senses:
    me = Body(*(getattr(state.players, name)[..., player] for name in Body._fields))
    corner, side = (me.row - game.vision, me.col - game.vision), 2 * game.vision + 1
    view, entities = state.view[player].astype(jnp.int32), state.entities
    columns = entities.id, entities.row, entities.col, entities.kind, entities.level[: len(Style)].max(axis=0)
    is_teammate = (view < game.players) & (view // game.team_size == player // game.team_size)
    others = Others(*_rows(columns, view), is_teammate)  # type: ignore[call-arg]

    carried = offers = None
    if (items := state.items) is not None:
        rows = np.arange(game.inventory_size, dtype=np.int32)
        slots = inventory.slot_of_row(inventory.filled_bits(items)[player], rows)
        carried = Carried(*_rows([column[:, player] for column in items[:5]], slots))
        if state.market is not None:
            listed = _rows([each.ravel() for each in (items.type, items.level, items.price)], state.market)
            offers = Offers(
                *(each.astype(jnp.int8) for each in listed), state.market % game.players == player
            )  # type: ignore[call-arg]
    return Senses(me, jax.lax.dynamic_slice(state.tiles, corner, (side, side)), others, carried, offers)


def _rows(columns: Any, index: jax.Array) -> list[jax.Array]:
    return [jnp.where(index == NOBODY, np.zeros((), column.dtype), take(column, index)) for column in columns]
