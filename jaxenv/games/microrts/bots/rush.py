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
from jaxenv.games.microrts.config import Impl
from jaxenv.games.microrts.config.units import UnitTable, UnitType
from jaxenv.kit import rarely, take


class RushParams(NamedTuple):
    army: Any  # int32[]; a UnitType
    scouts: Any  # bool[]; under fog, a fighter who sees no enemy heads for the nearest unseen cell


class RushMemory(NamedTuple):
    plans: jax.Array  # int32[cell, 5]
    planned_at: jax.Array  # int32[]; the tick
    sites: jax.Array  # int32[2]; cells
    census: jax.Array  # int32[3]; own units, enemies and occupied sites when the plans were made


@dataclass(frozen=True)
class Rush(Bot):
    """One gatherer and an endless stream of one type of fighter, each of which attacks the nearest enemy."""

    shape: tuple[int, int]
    army: UnitType
    scouts: bool = False
    impl: Impl = "jax"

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
        return _act(self.impl, table_of(view), params, memory, Scene.of(view))


@partial(jax.jit, static_argnums=(0, 1))
def _act(
    impl: Impl, table: UnitTable, params: RushParams, memory: RushMemory, scene: Scene
) -> tuple[jax.Array, RushMemory]:
    if impl == "warp":
        from jaxenv.games.microrts.bots.warp_rush import make_orders  # Warp is an extra
    else:
        from jaxenv.games.microrts.bots.rush_orders import make_orders

    def think(turn: Any, scene: Scene, params: RushParams) -> tuple[jax.Array, RushMemory]:
        plans, sites = make_plans(table, scene, *params, turn[1].plans, turn[1].planned_at)
        census = jnp.stack([*count(scene.own, scene.enemy), _occupied(scene, sites)])
        return make_orders(table, scene, params.army, plans), RushMemory(plans, scene.time, sites, census)

    unchanged = jnp.zeros_like(scene.orders), memory
    if scene.unseen is not None:
        return think(unchanged, scene, params)
    # The original plans on every tick, but in full view its plans change only on these events.
    own, enemies, idle = count(scene.own, scene.enemy, scene.idle)
    deaths, lost_site = (own != memory.census[0]) | (enemies != memory.census[1]), memory.census[2] > 0
    news = (idle > 0) | deaths | lost_site | (_occupied(scene, memory.sites) > 0)
    # Plain JAX pays for a chunk's longest search, so few large chunks suit it. Warp pays for every place.
    one_in = 24 if impl == "warp" else 4
    return rarely(news, think, unchanged, scene, params, one_in=one_in, accelerator_one_in=2)


def _occupied(scene: Scene, sites: jax.Array) -> jax.Array:
    return jnp.sum((sites >= 0) & (take(scene.units.ravel(), sites) != 0), dtype=jnp.int32)
