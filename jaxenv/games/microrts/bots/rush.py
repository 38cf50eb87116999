"""The original's four rushes, move for move."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import StateView
from jaxenv.games.microrts.bots.rush_plans import make_plans, no_plans
from jaxenv.games.microrts.bots.scene import Bot, Scene, count, table_of
from jaxenv.games.microrts.config.options import Impl
from jaxenv.games.microrts.config.units import UnitTable, UnitType
from jaxenv.kit import rarely, take


class RushParams(NamedTuple):
    """What tells one rush from another. It is data, so that all of them compile as one."""

    army: Any
    """`int32[]`. The UnitType of its fighters."""

    scouts: Any
    """`bool[]`. Whether under fog a fighter who sees no enemy heads for the nearest unseen cell."""


class RushMemory(NamedTuple):
    """What a rush keeps from the last tick on which it planned. It starts as -1 throughout."""

    plans: jax.Array
    """`int32[cell, 5]`. Each unit's Plan, in the row of the cell where it then stood."""

    planned_at: jax.Array
    """`int32[]`. That tick."""

    sites: jax.Array
    """`int32[2]`. The cells that were chosen for a Base and for a Barracks, or -1."""

    census: jax.Array
    """`int32[3]`. How many own units, enemies and occupied sites there were."""


class _Decision(NamedTuple):
    orders: jax.Array  # uint32[H, W]
    memory: RushMemory


@dataclass(frozen=True)
class Rush(Bot):
    """One gatherer and an endless stream of one type of fighter, each of which attacks the nearest enemy."""

    shape: tuple[int, int]
    """`(H, W)` of the padded board, which sizes the memory."""

    army: UnitType
    """The type of its fighters."""

    scouts: bool = False
    """Whether it explores under fog."""

    impl: Impl = "jax"
    """Whether plain JAX or a Warp kernel turns its plans into orders."""

    @property
    def params(self) -> RushParams:
        return RushParams(np.int32(self.army), np.bool_(self.scouts))

    @property
    def family(self) -> tuple[type, tuple[int, int], Impl]:
        return type(self), self.shape, self.impl

    def init(self, key: jax.Array) -> RushMemory:
        nothing = partial(jnp.full, fill_value=-1, dtype=jnp.int32)
        return RushMemory(no_plans(self.shape[0] * self.shape[1]), nothing(()), nothing(2), nothing(3))

    def act(
        self, params: RushParams, memory: RushMemory, key: jax.Array, view: StateView
    ) -> tuple[jax.Array, RushMemory]:
        decision = _act(self.impl, table_of(view), params, memory, Scene.of(view))
        return decision.orders, decision.memory


@partial(jax.jit, static_argnums=(0, 1))
@jax.named_scope("rush")
def _act(impl: Impl, table: UnitTable, params: RushParams, memory: RushMemory, scene: Scene) -> _Decision:
    if impl == "warp":
        from jaxenv.games.microrts.bots.warp_kernels.launch import make_orders  # Warp is an extra
    else:
        from jaxenv.games.microrts.bots.rush_orders import make_orders

    def think(last: _Decision, scene: Scene, params: RushParams) -> _Decision:
        plans, sites = make_plans(
            table, scene, params.army, params.scouts, last.memory.plans, last.memory.planned_at
        )
        census = jnp.stack([*count(scene.own, scene.enemy), _occupied(scene, sites)])
        orders = make_orders(table, scene, params.army, plans)
        return _Decision(orders, RushMemory(plans, scene.time, sites, census))

    unchanged = _Decision(jnp.zeros_like(scene.orders), memory)
    if scene.unseen is not None:
        return think(unchanged, scene, params)
    # The original plans on every tick, but in full view its plans change only on these events.
    own, enemies, idle = count(scene.own, scene.enemy, scene.idle)
    own_before, enemies_before, occupied_before = (memory.census[index] for index in range(3))
    deaths = (own != own_before) | (enemies != enemies_before)
    lost_site = occupied_before > 0
    news = (idle > 0) | deaths | lost_site | (_occupied(scene, memory.sites) > 0)
    # Plain JAX pays for a chunk's longest search, so few large chunks suit it. Warp pays for every place.
    one_in = 24 if impl == "warp" else 4
    return rarely(news, think, unchanged, scene, params, one_in=one_in, accelerator_one_in=2)


def _occupied(scene: Scene, sites: jax.Array) -> jax.Array:
    """How many of the building `sites` hold a unit."""
    return jnp.sum((sites >= 0) & (take(scene.units.ravel(), sites) != 0), dtype=jnp.int32)
