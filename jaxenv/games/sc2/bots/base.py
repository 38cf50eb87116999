"""The rules from which the scripts that run a base are made."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2.bots.rules import Rule, at_unit
from jaxenv.games.sc2.config import STATS, Kind, Verb
from jaxenv.games.sc2.config.functions import Command
from jaxenv.games.sc2.rules import calls, production, selection
from jaxenv.games.sc2.rules.calls import Call
from jaxenv.games.sc2.rules.interface import Interface
from jaxenv.games.sc2.state import SC2State, count, is_any, widened
from jaxenv.games.sc2.state.geometry import only_least


class Base:
    """The player's workers and buildings in one state."""

    def __init__(self, state: SC2State, interface: Interface) -> None:
        assert state.sites is not None
        self.state = state
        self.interface = interface
        self.kind = state.units.kind
        self.planned = state.on_units(state.sites.planned)
        self.queued = state.on_units(state.sites.queued)
        order = state.movers.order
        size = state.scenario.size
        target, exists = state.find(order.target)
        is_scv = self.kind[: len(target)] == Kind.SCV
        harvests = exists & is_any(order.verb, Verb.GATHER, Verb.RETURN) & is_scv
        # For each unit, the SCVs that harvest it, and whether it is an SCV that mines minerals.
        self.harvesters = (harvests[:, None] & (target[:, None] == np.arange(size))).sum(axis=0)
        self.miners = widened(harvests & (self.kind[target] == Kind.MINERAL_FIELD), size)

    def number(self, kind: Kind) -> jax.Array:
        """How many of a kind there are, planned ones included."""
        return count((self.kind == kind) | (self.planned == kind))

    def one_of(self, units: jax.Array) -> jax.Array:
        """Whom to name so that one of `units` is told. With a mouse that is all, as only one is clicked."""
        return units if "screen" in self.interface.sizes else only_least(units)

    def employ_the_idle(self) -> Rule:
        """Send the idle workers to the mineral field with the fewest harvesters."""
        field = only_least(self.kind == Kind.MINERAL_FIELD, self.harvesters)
        idle = selection.idle_workers(self.state)
        return Rule(field.any(), at_unit(self.state, Command.HARVEST_GATHER, idle, field))

    def build(self, wanted: jax.Array, command: Command, plots: Sequence[tuple[float, float]]) -> Rule:
        """If it is `wanted`, have a miner build on the first of the `plots` that is free."""
        kind = calls.BUILDS[command]
        x, y = jnp.array(plots, jnp.float32).T
        centres = production.snapped(kind, *self.interface.aimed(self.state, x, y))
        free = jax.vmap(lambda x, y: production.can_stand(self.state, kind, x, y))(*centres)
        return Rule(wanted & free.any(), Call(command, self.miners, x[free.argmax()], y[free.argmax()]))

    def supply(self, spare: jax.Array, plots: Sequence[tuple[float, float]]) -> Rule:
        """Build a depot when no more than `spare` supply is free, counting what is planned."""
        providers = (Kind.COMMAND_CENTER, Kind.SUPPLY_DEPOT)
        coming = sum(self.number(kind) * STATS.provides[kind] for kind in providers)
        is_short = coming - production.supply_used(self.state) <= spare
        return self.build(is_short, Command.BUILD_SUPPLY_DEPOT, plots)

    def train(self, wanted: jax.Array | bool, command: Command, ahead: jax.Array | int) -> Rule:
        """If it is `wanted`, train in a building that has fewer than `ahead` units queued."""
        able = calls.abilities(self.state)[command]
        return Rule(wanted, Call(command, able & (self.queued < ahead)))
