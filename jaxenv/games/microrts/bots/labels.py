"""A bot's choices as grid actions, for behaviour cloning."""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import Policy, StateView
from jaxenv.games.microrts.bots.scene import Bot, table_of
from jaxenv.games.microrts.config.units import ACTION_SIZES, READ_BY, lookup
from jaxenv.games.microrts.observation.masks import FIRST_COLUMNS, HIGH_BITS, REACHABLE, action_masks
from jaxenv.games.microrts.state import words
from jaxenv.kit import nth_set_bit, trees
from jaxenv.specs import PyTree


@dataclass(frozen=True)
class GridLabels(Policy):
    """Plays a bot through `action_spec`, so that its actions can serve as labels.

    Every component is allowed by the mask, or 0 where the mask is empty. What the grid cannot say is lost: a
    wait lasts one tick, and orders are issued in cell order and pass admission.
    """

    bot: Bot
    """The bot whose orders it translates, such as `env.bot("worker_rush")`."""

    views_state: ClassVar[bool] = True

    @property
    def params(self) -> PyTree:
        return self.bot.params

    def init(self, key: jax.Array) -> PyTree:
        return self.bot.init(key)

    def act(
        self, params: PyTree, memory: PyTree, key: jax.Array, view: StateView
    ) -> tuple[jax.Array, PyTree]:
        orders, memory = self.bot.act(params, memory, key, view)
        masks = action_masks(table_of(view), trees.index(view.state, None), compact=True)
        mask = jnp.where(view.player == 1, masks[1, 0], masks[0, 0])
        return _as_grid(orders, mask[..., 0], mask[..., 1]), memory


@jax.named_scope("grid_labels")
def _as_grid(orders: jax.Array, low: jax.Array, targets: jax.Array) -> jax.Array:
    """Order words as `int32[H, W, 7]`. `low` and `targets` are the two words of each cell's packed mask."""
    action, direction, product, target = (
        field.get(orders) for field in (words.ACTION, words.DIRECTION, words.PRODUCT, words.TARGET)
    )
    options = [
        (low >> first) & (2**size - 1)
        for first, size in zip(FIRST_COLUMNS[:-1], ACTION_SIZES[:-1], strict=True)
    ]
    values = [action, direction, direction, direction, direction, product]
    allowed = [
        words.has_bit(each, value.astype(np.uint32)) for each, value in zip(options, values, strict=True)
    ]
    target_bit = lookup(HIGH_BITS[FIRST_COLUMNS[-1] :], target).astype(np.uint32)
    allowed.append((targets & target_bit) != 0)
    used = [True, *(action == each for each in READ_BY)]
    legal = jnp.stack(
        [is_allowed | ~jnp.asarray(is_used) for is_allowed, is_used in zip(allowed, used, strict=True)]
    ).all(axis=0)

    # Unused components, and all those of an order that the mask forbids, take their first allowed value.
    firsts = [nth_set_bit(each, jnp.int32(0)) * (each != 0) for each in options]
    firsts.append(lookup(REACHABLE, nth_set_bit(targets, jnp.int32(0))) * (targets != 0))
    return jnp.stack(
        [
            jnp.where(legal & is_used, value, first)
            for is_used, value, first in zip(used, [*values, target], firsts, strict=True)
        ],
        axis=-1,
    )
