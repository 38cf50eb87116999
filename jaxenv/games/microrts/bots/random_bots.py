"""The original's three random bots. It seeds none of them, so they match it in distribution."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv import StateView
from jaxenv.games.microrts.bots.scene import (
    LONG_WAIT,
    Bot,
    Scene,
    direction_in,
    first_cell,
    is_cell,
    table_of,
    waiting,
)
from jaxenv.games.microrts.config.units import DX, DY, ActionType, UnitTable, UnitType, lookup
from jaxenv.games.microrts.observation.masks import FIRST_COLUMNS, REACHABLE, unit_options
from jaxenv.games.microrts.rules.orders import make_order
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.geometry import cell_at
from jaxenv.kit import materialize, nth_set_bit, repeat_while, take

_BIAS = 5  # the weight of a favoured option
_FAVOURED = np.isin(list(ActionType), [ActionType.HARVEST, ActionType.RETURN, ActionType.ATTACK])
_ALL_DIRECTIONS = 0b1111
_UNIT_DRAW = 2**30  # the draw that picks the single unit, past those of any list's positions


@dataclass(frozen=True)
class RandomBot(Bot):
    """Idle units, oldest first, each draw one of their options.

    Unless `biased`, the draw is uniform over the options that still fit. If `biased`, attacks, harvests and
    returns weigh five times as much, and a unit whose draw does not fit waits.
    """

    biased: bool = False
    """Whether it favours attacks, harvests and returns."""

    single_unit: bool = False
    """Whether only one idle unit, chosen at random, draws, while the others wait."""

    def act(self, params: None, memory: None, key: jax.Array, view: StateView) -> tuple[jax.Array, None]:
        return _act(self, table_of(view), key, Scene.of(view), view.state.stock), memory


class _Turn(NamedTuple):
    """The state of the loop over idle units."""

    cell: jax.Array  # int32[]; of the unit that is next, or -1
    orders: jax.Array  # uint32[H, W]
    unserved: jax.Array  # bool[H, W]
    free: jax.Array  # bool[H, W]
    budget: jax.Array  # int32[]
    length: jax.Array  # int32[]; of the list


class _Choice(NamedTuple):
    """The arguments of `make_order`. Every field is `int32[]`."""

    action: jax.Array
    parameter: jax.Array
    product: jax.Array


@partial(jax.jit, static_argnums=(0, 1))
@jax.named_scope("random_bot")
def _act(bot: RandomBot, table: UnitTable, key: jax.Array, scene: Scene, stocks: jax.Array) -> jax.Array:
    def draw(index: jax.Array) -> jax.Array:
        """31 random bits, which are not negative as an int32."""
        return jax.random.bits(jax.random.fold_in(key, index), (), jnp.uint32) >> 1

    unserved = scene.idle
    if bot.single_unit:
        place = jnp.cumsum(unserved, dtype=jnp.int32)
        chosen = draw(jnp.int32(_UNIT_DRAW)).astype(jnp.int32) % jnp.maximum(place[-1], 1)
        unserved &= place.reshape(unserved.shape) == chosen + 1

    def serve(turn: _Turn) -> _Turn:
        x, y = scene.position(turn.cell)
        neighbours = cell_at(scene.units.shape, x + DX, y + DY)
        fitting_cells = _bits((neighbours >= 0) & take(turn.free.ravel(), neighbours))
        fitting_products = _bits(np.array(table.cost, np.int32) <= turn.budget)
        low, targets = unit_options(table, scene.units, stocks, turn.cell[None])[0]
        moves, harvests, returns, sites = ((low >> column) & _ALL_DIRECTIONS for column in FIRST_COLUMNS[1:5])
        products = low >> FIRST_COLUMNS[5]
        if not bot.biased:
            moves &= fitting_cells
            sites &= fitting_cells
            products &= fitting_products
        options = jnp.stack([jnp.uint32(1), moves, harvests, returns, sites, targets])
        action, parameter, product = materialize(_choose(bot, draw(turn.length), options, products))

        claims = (action == ActionType.MOVE) | (action == ActionType.PRODUCE)
        cost = (action == ActionType.PRODUCE) * lookup(table.cost, product)
        cell_is_free = words.has_bit(fitting_cells, direction_in(parameter))
        affordable = cost <= turn.budget
        fits = (turn.cell >= 0) & (~claims | (cell_is_free & affordable))
        order = make_order(action, parameter, product, turn.length)
        claimed = jnp.where(fits & claims, take(neighbours, parameter), -1)
        unserved = turn.unserved & ~is_cell(turn.free, turn.cell)
        return _Turn(
            cell=first_cell(unserved, scene.age),
            orders=jnp.where(fits & is_cell(turn.free, turn.cell), order, turn.orders),
            unserved=unserved,
            free=turn.free & ~is_cell(turn.free, claimed),
            budget=turn.budget - fits * cost,
            length=turn.length + 1,
        )

    budget = scene.stock - scene.committed(table)
    start = _Turn(first_cell(unserved, scene.age), waiting(scene), unserved, scene.free, budget, jnp.int32(0))
    return repeat_while(lambda turn: turn.cell >= 0, serve, start, key, scene).orders


def _choose(bot: RandomBot, draw: jax.Array, options: jax.Array, products: jax.Array) -> _Choice:
    """An action type, parameter and product. `options` holds, as bits, each action type's parameters."""
    num_products = lax.population_count(products).astype(jnp.int32)
    weight = jnp.where(np.arange(len(ActionType)) == ActionType.PRODUCE, num_products, 1)
    weight *= np.where(_FAVOURED & bot.biased, _BIAS, 1).astype(np.int32)
    shares = lax.population_count(options).astype(jnp.int32) * weight
    # Each option owns `weight` tickets. The one drawn tells the action type, then the parameter and product.
    ends = jnp.cumsum(shares, dtype=jnp.int32)
    ticket = draw.astype(jnp.int32) % ends[-1]
    action = jnp.sum(ends <= ticket, dtype=jnp.int32)
    rank, product_rank = jnp.divmod(ticket - take(ends - shares, action), take(weight, action))
    parameter = nth_set_bit(take(options, action), rank)
    parameter = jnp.where(action == ActionType.ATTACK, lookup(REACHABLE, parameter), parameter)
    product = jnp.where(action == ActionType.PRODUCE, nth_set_bit(products, product_rank), UnitType.RESOURCE)
    return _Choice(action, jnp.where(action == ActionType.WAIT, LONG_WAIT, parameter), product)


def _bits(flags: jax.Array | np.ndarray) -> jax.Array:
    """A uint32 in which bit `i` is `flags[i]`."""
    return jnp.sum(flags << np.arange(len(flags), dtype=np.uint32), dtype=jnp.uint32)
