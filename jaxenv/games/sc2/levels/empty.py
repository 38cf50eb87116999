"""A map with nothing on it, from which every episode is set up."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2.config import MAP_SIZE, Kind
from jaxenv.games.sc2.config.layout import Layout
from jaxenv.games.sc2.config.scenarios import MiniGame
from jaxenv.games.sc2.state import Ledger, Order, SC2State, Sites, Units, Workers, orders
from jaxenv.kit import trees


def at_rest(state: SC2State, who: jax.Array | np.ndarray) -> SC2State:
    """Make the movers `who`, a `bool[mover]`, forget their orders and targets, as they are new."""
    who = jnp.asarray(who)
    movers = trees.select(who, orders.blank_movers(len(who)), state.movers)
    return orders.begin(state.replace(movers=movers), who, Order())


def empty_state(scenario: Layout, camera: jax.Array, max_orders: int) -> SC2State:
    """A state with nothing on the map, in which each mover can queue `max_orders` orders."""

    def ints(*shape: int) -> jax.Array:
        return jnp.zeros(shape, jnp.int32)

    def floats(*shape: int) -> jax.Array:
        return jnp.zeros(shape, jnp.float32)

    size = scenario.size
    units = Units(
        kind=ints(size),
        x=floats(size),
        y=floats(size),
        health=floats(size),
        tag=jnp.arange(size, dtype=jnp.int32),
        selected=ints(size) > 0,
        groups=ints(size),
    )
    workers = sites = None
    if scenario.has_economy:
        size = scenario.movers
        workers = Workers(
            speed=floats(size), work=ints(size), minerals=ints(size), vespene=ints(size), age=ints(size)
        )
        size = scenario.buildings + scenario.resources
        sites = Sites(
            planned=ints(size),
            progress=ints(size),
            contents=ints(size),
            queued=ints(size),
            training=ints(size),
            morphing=ints(size),
            energy=floats(size),
            rally=orders.blank_orders(size),
        )
    ledger = Ledger(
        score=ints(),
        minerals=ints(),
        collected_minerals=ints(),
        vespene=ints(),
        income=floats(2),
        idle_worker_loops=ints(),
        idle_production_loops=ints(),
        lost=ints(len(Kind)),
        dealt=floats(),
        taken=floats(),
        overflow=ints(),
    )
    # A scenario's board begins at the origin, so only its own cells are kept.
    cells = (
        (MAP_SIZE, MAP_SIZE) if isinstance(scenario, MiniGame) else (scenario.area.top, scenario.area.right)
    )
    return SC2State(
        scenario=scenario,
        loop=ints(),
        units=units,
        movers=orders.blank_movers(scenario.movers),
        backlog=orders.blank_orders(max_orders, scenario.movers),
        workers=workers,
        sites=sites,
        fading=ints(scenario.pickups),
        camera=camera,
        explored=jnp.zeros(cells, bool) if scenario.fog else None,
        ledger=ledger,
    )
