"""The two forms of an action, and when an order is legal."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxenv.games.microrts.config.units import ACTION_SIZES, PRODUCER, ActionType, UnitTable, UnitType, lookup
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.geometry import offset_of
from jaxenv.kit import materialize, take
from jaxenv.specs import narrowed

MAX_WAIT = words.TICKS_LEFT.most


class InnerAction(struct.PyTreeNode):
    """The action form of scripted players, which `step` takes in place of a grid action.

    Unlike a grid action, a list of orders has wait lengths and an issue order, and skips admission.
    """

    orders: jax.Array  # uint32[2, H, W]; from `make_order`, and zero for a unit that gets none
    seats: jax.Array  # bool[2]; who plays `orders`
    action: jax.Array | None = None  # int[2, H, W, 7]; what the other seats play

    def check_shapes(self, board: tuple[int, int], env_axes: tuple[int, ...]) -> None:
        for name, shape, dtype in (
            ("orders", (2, *env_axes, *board), "uint32"),
            ("seats", (2, *env_axes), "bool"),
        ):
            value = getattr(self, name)
            if getattr(value, "shape", None) != shape or value.dtype != dtype:
                raise ValueError(f"InnerAction.{name} must be a {dtype} array of shape {shape}")


def make_order(action_type: Any, parameter: Any = 0, product: Any = 0, position: Any = 0) -> jax.Array:
    """Order words for an InnerAction. An order with a value out of range comes out as no order.

    `parameter` is a direction, an attack's target from 0 to 48, or a wait's length from 1 to 255. A player's
    orders are issued by ascending `position`, from 0 to 16,383.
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
    def below(value: jax.Array, limit: Any) -> jax.Array:
        return (value >= 0) & (value < limit)

    is_wait, is_produce = action_type == ActionType.WAIT, action_type == ActionType.PRODUCE
    choices = jnp.where(action_type == ActionType.ATTACK, ACTION_SIZES[-1], 4)
    valid = below(action_type, len(ActionType)) & (is_wait | below(parameter, choices))
    valid &= ~is_produce | below(product, len(UnitType))
    order = words.ACTION.put(action_type) | words.TARGET.put(jnp.where(is_wait, 0, parameter))
    return order | words.PRODUCT.put(jnp.where(is_produce, product, 0)), valid


def read_grid_orders(action: jax.Array, player: jax.Array, cell: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The order words that a grid action gives to listed cells, and which of them are out of range.

    As in the original, only an action's type and that type's own components are read.
    """
    components = narrowed(
        take(action.reshape(-1, len(ACTION_SIZES)), player * action[0, ..., 0].size + cell), np.int32
    )
    action_type, *directions, product, parameter = materialize(components).T
    for own_type, direction in enumerate(directions, ActionType.MOVE):
        parameter = jnp.where(action_type == own_type, direction, parameter)
    order, valid = _pack(action_type, parameter, product)
    order = jnp.where(valid, order, np.uint32(0))
    return order | words.TICKS_LEFT.put(1) | words.POSITION.put(cell), ~valid


def cost_of(table: UnitTable, order: jax.Array) -> jax.Array:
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
    return (
        (action == ActionType.WAIT)
        | (action == ActionType.MOVE) & can_move(unit, aimed_at)
        | (action == ActionType.HARVEST) & can_harvest(unit, aimed_at)
        | (action == ActionType.RETURN) & can_return(unit, aimed_at)
        | (action == ActionType.PRODUCE) & builds & (cost_of(table, order) <= stock) & (aimed_at == 0)
        | (action == ActionType.ATTACK) & in_range & is_enemy(unit, aimed_at)
    )


def can_move(unit: jax.Array, neighbour: jax.Array) -> jax.Array:
    return (words.TYPE.get(unit) >= UnitType.WORKER) & (neighbour == 0)


def can_harvest(unit: jax.Array, neighbour: jax.Array) -> jax.Array:
    empty_worker = (words.TYPE.get(unit) == UnitType.WORKER) & (words.CARRIED.get(unit) == 0)
    return empty_worker & (words.TYPE.get(neighbour) == UnitType.RESOURCE)


def can_return(unit: jax.Array, neighbour: jax.Array) -> jax.Array:
    loaded_worker = (words.TYPE.get(unit) == UnitType.WORKER) & (words.CARRIED.get(unit) > 0)
    own_base = (words.TYPE.get(neighbour) == UnitType.BASE) & (
        words.OWNER.get(neighbour) == words.OWNER.get(unit)
    )
    return loaded_worker & own_base


def is_enemy(unit: jax.Array, other: jax.Array) -> jax.Array:
    return words.OWNER.get(other) == 1 - words.OWNER.get(unit)
