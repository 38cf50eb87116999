"""What the layers and the tables show of each unit."""

from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2 import config
from jaxenv.games.sc2.config import LOOPS_PER_SECOND, STATS, Kind, Verb
from jaxenv.games.sc2.rules import production, sight
from jaxenv.games.sc2.state import SC2State, is_any, widened
from jaxenv.kit import take

_OWNERS = np.array([0, 1, 0, 16, 2], np.int32)  # by Alliance


class Traits:
    """Every property is an array over the units, and is traced only if it is read."""

    def __init__(self, state: SC2State) -> None:
        self.state, self.kind, self.size = state, state.units.kind, state.scenario.size

    def of_sites(self, name: str) -> jax.Array:
        sites = self.state.sites
        return jnp.zeros_like(self.kind) if sites is None else self.state.on_units(getattr(sites, name))

    @cached_property
    def visible(self) -> jax.Array:
        """A worker inside a refinery is not."""
        state, shown = self.state, sight.visible(self.state)
        if state.workers is None or Kind.REFINERY not in state.scenario.kinds:
            return shown
        target = take(self.kind, state.find(state.movers.order.target)[0])
        return shown & ~widened((state.workers.work > 0) & (target == Kind.REFINERY), self.size)

    @property
    def unit_type(self) -> jax.Array:
        return take(STATS.unit_type, self.kind)

    @property
    def alliance(self) -> jax.Array:
        return take(STATS.alliance, self.kind)

    @property
    def owner(self) -> jax.Array:
        return take(_OWNERS[STATS.alliance], self.kind)

    @property
    def selected(self) -> jax.Array:
        return self.state.units.selected

    @property
    def health(self) -> jax.Array:
        """A living unit never shows 0."""
        return jnp.maximum(self.state.units.health, 1)

    @property
    def health_ratio(self) -> jax.Array:
        # The margin keeps a whole number whole, should the division become a multiplication.
        return 255 * self.state.units.health / jnp.maximum(take(STATS.health, self.kind), 1) + 1e-3

    @property
    def energy(self) -> jax.Array:
        return self.of_sites("energy")

    @property
    def energy_ratio(self) -> jax.Array:
        return 255 * self.energy / config.MAX_ENERGY + 1e-3

    @property
    def build_progress(self) -> jax.Array:
        """In per cent."""
        loops = jnp.where(
            take(STATS.width, self.kind) > 0, take(STATS.build_time, self.kind) * LOOPS_PER_SECOND, 0
        )
        return jnp.where(loops > 0, 100 * self.of_sites("progress") // jnp.maximum(loops, 1), 100)

    @property
    def production(self) -> jax.Array:
        """From 0 to 1: how far a building is with its unit, or with its upgrade."""
        morphing = self.of_sites("morphing")
        training = self.of_sites("training") / (jnp.abs(take(production.TRAINING_LOOPS, self.kind)) + 1)
        return jnp.where(morphing > 0, 1 - morphing / config.ORBITAL_LOOPS, training)

    @property
    def production_ratio(self) -> jax.Array:
        return 255 * self.production

    @property
    def order_length(self) -> jax.Array:
        """An enemy's orders are hidden."""
        movers, own = self.state.movers, self.state.scenario.own
        busy = (movers.order.verb != Verb.IDLE) | (movers.foe != 0)
        of_movers = widened((busy + movers.waiting)[:own], self.size)
        return of_movers + self.of_sites("queued") + (self.of_sites("morphing") > 0)

    @property
    def active(self) -> jax.Array:
        return self.order_length > 0

    @property
    def is_hall(self) -> jax.Array:
        return is_any(self.kind, Kind.COMMAND_CENTER, Kind.ORBITAL_COMMAND) & (self.build_progress == 100)
