"""The two forms of an action, and when an order is legal."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax.typing import ArrayLike

from jaxenv.games.microrts.config.units import ACTION_SIZES, PRODUCER, ActionType, UnitTable, UnitType, lookup
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.geometry import offset_of
from jaxenv.kit import take
from jaxenv.specs import narrowed

MAX_WAIT = words.TICKS_LEFT.most


class InnerAction(struct.PyTreeNode):
    """The action form of scripted players, which `step` takes in place of a grid action.

    Unlike a grid action, a list of orders has wait lengths and an issue order, and skips admission.
    """

    orders: jax.Array
    """`uint32[2, H, W]`. Each unit's order, from `make_order`, and zero for a unit that gets none."""

    seats: jax.Array
    """`bool[2]`. The players who play `orders`."""

    action: jax.Array | None = None
    """`int[2, H, W, 7]`. The grid action of the other players. If it is None, they give no orders."""

    def check_shapes(self, board: tuple[int, int], env_axes: tuple[int, ...]) -> None:
        """Raises a ValueError unless `orders` and `seats` suit a `board` of `(H, W)` and a batch's axes."""
        for name, shape, dtype in (
            ("orders", (2, *env_axes, *board), "uint32"),
            ("seats", (2, *env_axes), "bool"),
        ):
            value = getattr(self, name)
            if getattr(value, "shape", None) != shape or value.dtype != dtype:
                raise ValueError(f"InnerAction.{name} must be a {dtype} array of shape {shape}")


def make_order(
    action_type: ArrayLike, parameter: ArrayLike = 0, product: ArrayLike = 0, position: ArrayLike = 0
) -> jax.Array:
    """Order words for an InnerAction, as uint32. An order with a value out of range comes out as no order.

    Args:
        action_type: An ActionType. All four arguments broadcast together.
        parameter: A direction, an attack's target from 0 to 48, or a wait's length from 1 to 255 ticks.
        product: The UnitType to produce. Other actions ignore it.
        position: From 0 to 16,383. A player's orders are issued by ascending position.
    """
    action_type, parameter, product, position = (
        jnp.asarray(value, jnp.int32) for value in (action_type, parameter, product, position)
    )
    is_wait = action_type == ActionType.WAIT
    order, valid = _pack(action_type, parameter, product)
    valid &= (position >= 0) & (position <= words.POSITION.most)
    valid &= ~is_wait | ((parameter >= 1) & (parameter <= MAX_WAIT))
    order |= words.TICKS_LEFT.put(jnp.where(is_wait, parameter, 1)) | words.POSITION.put(position)
    return jnp.where(valid, order, np.uint32(0))


def _pack(action_type: jax.Array, parameter: jax.Array, product: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Order words that lack their time and position, and whether their values are in range."""

    def below(value: jax.Array, limit: jax.Array | int) -> jax.Array:
        return (value >= 0) & (value < limit)

    is_wait = action_type == ActionType.WAIT
    is_produce = action_type == ActionType.PRODUCE
    choices = jnp.where(action_type == ActionType.ATTACK, ACTION_SIZES[-1], 4)
    valid = below(action_type, len(ActionType)) & (is_wait | below(parameter, choices))
    valid &= ~is_produce | below(product, len(UnitType))
    order = words.ACTION.put(action_type) | words.TARGET.put(jnp.where(is_wait, 0, parameter))
    return order | words.PRODUCT.put(jnp.where(is_produce, product, 0)), valid


def read_grid_orders(action: jax.Array, player: jax.Array, cell: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The order words that a grid action gives to listed cells, and which of them are out of range.

    As in the original, only an action's type and that type's own components are read.
    """
    chex.assert_shape(action, (2, ..., len(ACTION_SIZES)))
    components = narrowed(
        take(action.reshape(-1, len(ACTION_SIZES)), player * action[0, ..., 0].size + cell), np.int32
    )
    action_type, *directions, product, parameter = components.T
    for own_type, direction in enumerate(directions, ActionType.MOVE):
        parameter = jnp.where(action_type == own_type, direction, parameter)
    order, valid = _pack(action_type, parameter, product)
    order = jnp.where(valid, order, np.uint32(0))
    return order | words.TICKS_LEFT.put(1) | words.POSITION.put(cell), ~valid


def cost_of(table: UnitTable, order: jax.Array) -> jax.Array:
    """The resources that each order word commits: its product's cost, or else 0."""
    is_produce = words.ACTION.get(order) == ActionType.PRODUCE
    return jnp.where(is_produce, lookup(table.cost, words.PRODUCT.get(order)), 0)


def is_legal(
    table: UnitTable, unit: jax.Array, order: jax.Array, aimed_at: jax.Array, stock: jax.Array
) -> jax.Array:
    """Whether `unit` may carry out `order` on the unit word `aimed_at`. Claims play no part."""
    action = words.ACTION.get(order)
    builds = lookup(PRODUCER, words.PRODUCT.get(order)) == words.TYPE.get(unit)
    dx, dy = offset_of(order)
    in_range = dx * dx + dy * dy <= lookup(table.attack_range, words.TYPE.get(unit)) ** 2
    affordable = cost_of(table, order) <= stock
    waits = action == ActionType.WAIT
    moves = (action == ActionType.MOVE) & can_move(unit, aimed_at)
    harvests = (action == ActionType.HARVEST) & can_harvest(unit, aimed_at)
    returns = (action == ActionType.RETURN) & can_return(unit, aimed_at)
    produces = (action == ActionType.PRODUCE) & builds & affordable & (aimed_at == 0)
    attacks = (action == ActionType.ATTACK) & in_range & is_enemy(unit, aimed_at)
    return waits | moves | harvests | returns | produces | attacks


def can_move(unit: jax.Array, neighbour: jax.Array) -> jax.Array:
    """Whether a unit may step to a neighbouring cell. Both are given as unit words, here and below."""
    return (words.TYPE.get(unit) >= UnitType.WORKER) & (neighbour == 0)


def can_harvest(unit: jax.Array, neighbour: jax.Array) -> jax.Array:
    """Whether it is a worker without a load, and the neighbour is a pile."""
    empty_worker = (words.TYPE.get(unit) == UnitType.WORKER) & (words.CARRIED.get(unit) == 0)
    return empty_worker & (words.TYPE.get(neighbour) == UnitType.RESOURCE)


def can_return(unit: jax.Array, neighbour: jax.Array) -> jax.Array:
    """Whether it is a worker with a load, and the neighbour is a base of its owner."""
    loaded_worker = (words.TYPE.get(unit) == UnitType.WORKER) & (words.CARRIED.get(unit) > 0)
    is_base = words.TYPE.get(neighbour) == UnitType.BASE
    own_base = is_base & (words.OWNER.get(neighbour) == words.OWNER.get(unit))
    return loaded_worker & own_base


def is_enemy(unit: jax.Array, other: jax.Array) -> jax.Array:
    """Whether `other` belongs to the opponent of the unit's owner."""
    return words.OWNER.get(other) == 1 - words.OWNER.get(unit)
