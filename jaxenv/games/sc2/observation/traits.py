"""What the layers and the tables show of each unit."""

from functools import cached_property

import jax
import jax.numpy as jnp

from jaxenv.games.sc2.config import LOOPS_PER_SECOND, STATS, Alliance, Kind, Verb, constants
from jaxenv.games.sc2.rules import production, sight
from jaxenv.games.sc2.state import NO_TAG, SC2State, is_any, sides, widened
from jaxenv.kit import take

_NEUTRAL_ID = 16
_ROUNDING_MARGIN = 1e-3  # keeps a whole number whole, should a division become a multiplication


class Traits:
    """The units of one state as PySC2 describes them.

    Every property is an array of `[unit]`, and is traced only if it is read.
    """

    def __init__(self, state: SC2State) -> None:
        self.state = state
        self.kind = state.units.kind
        self.size = state.scenario.size

    def of_sites(self, name: str) -> jax.Array:
        """A field of `Sites` as `[unit]`, with zeros for the other units and on maps without sites."""
        sites = self.state.sites
        return jnp.zeros_like(self.kind) if sites is None else self.state.on_units(getattr(sites, name))

    @cached_property
    def visible(self) -> jax.Array:
        """Whether the player is shown it. A worker inside a refinery is hidden."""
        state = self.state
        shown = sight.visible(state)
        if state.workers is None or Kind.REFINERY not in state.scenario.kinds:
            return shown
        target, _ = state.find(state.movers.order.target)
        in_refinery = (state.workers.work > 0) & (take(self.kind, target) == Kind.REFINERY)
        return shown & ~widened(in_refinery, self.size)

    @property
    def unit_type(self) -> jax.Array:
        """The game's id of its kind."""
        return take(STATS.unit_type, self.kind)

    @property
    def alliance(self) -> jax.Array:
        """Its `Alliance`."""
        return sides.alliance(self.state)

    @property
    def owner(self) -> jax.Array:
        """Its player's id: 1 for the first, 2 for the second or the enemy, and 16 for neutral."""
        seat = sides.seat(self.state)
        ids = {Alliance.SELF: 1 + seat, Alliance.ENEMY: 2 - seat, Alliance.NEUTRAL: _NEUTRAL_ID}
        return jnp.asarray(sum(jnp.where(self.alliance == side, number, 0) for side, number in ids.items()))

    @property
    def selected(self) -> jax.Array:
        """Whether it is selected."""
        return self.state.units.selected

    @property
    def health(self) -> jax.Array:
        """Its hit points. A living unit never shows 0."""
        return jnp.maximum(self.state.units.health, 1)

    @property
    def health_ratio(self) -> jax.Array:
        """Its share of full health, from 0 to 255."""
        return (
            255 * self.state.units.health / jnp.maximum(take(STATS.health, self.kind), 1) + _ROUNDING_MARGIN
        )

    @property
    def energy(self) -> jax.Array:
        """Its energy, which only an orbital command has."""
        return self.of_sites("energy")

    @property
    def energy_ratio(self) -> jax.Array:
        """Its share of full energy, from 0 to 255."""
        return 255 * self.energy / constants.MAX_ENERGY + _ROUNDING_MARGIN

    @property
    def build_progress(self) -> jax.Array:
        """How far it is built, in per cent. It is 100 for all but unfinished buildings."""
        is_building = take(STATS.width, self.kind) > 0
        loops = jnp.where(is_building, take(STATS.build_time, self.kind) * LOOPS_PER_SECOND, 0)
        return jnp.where(loops > 0, 100 * self.of_sites("progress") // jnp.maximum(loops, 1), 100)

    @property
    def production(self) -> jax.Array:
        """How far a building is with its unit or its upgrade, from 0 to 1."""
        morphing = self.of_sites("morphing")
        training = self.of_sites("training") / (jnp.abs(take(production.TRAINING_LOOPS, self.kind)) + 1)
        return jnp.where(morphing > 0, 1 - morphing / constants.ORBITAL_LOOPS, training)

    @property
    def production_ratio(self) -> jax.Array:
        """`production`, from 0 to 255."""
        return 255 * self.production

    @property
    def order_length(self) -> jax.Array:
        """How many orders or queued units it has. An enemy's orders are hidden."""
        movers = self.state.movers
        busy = (movers.order.verb != Verb.IDLE) | (movers.foe != NO_TAG)
        of_movers = widened((busy + movers.waiting)[: self.state.scenario.own], self.size)
        return of_movers + self.of_sites("queued") + (self.of_sites("morphing") > 0)

    @property
    def active(self) -> jax.Array:
        """Whether it has an order."""
        return self.order_length > 0

    @property
    def is_hall(self) -> jax.Array:
        """Whether it is a finished command centre or an orbital command."""
        return is_any(self.kind, Kind.COMMAND_CENTER, Kind.ORBITAL_COMMAND) & (self.build_progress == 100)
