"""A script is a list of rules, the most urgent first."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2.config.functions import Command
from jaxenv.games.sc2.rules import calls
from jaxenv.games.sc2.rules.calls import Call
from jaxenv.games.sc2.state import SC2State
from jaxenv.kit import trees


class Rule(NamedTuple):
    """A call, and when to make it."""

    condition: jax.Array | bool
    """`bool[]`."""

    call: Call
    """Its `command` is static."""


def first_possible(state: SC2State, rules: list[Rule]) -> Call:
    """The call of the first rule that holds, that some unit can obey and that the player can pay for."""
    able = calls.abilities(state)
    chosen = _as_arrays(Call(Command.NO_OP, np.zeros(state.scenario.size)))
    for condition, call in reversed(rules):
        units = call.units & able[call.command]
        possible = condition & units.any() & (state.ledger.minerals >= calls.PRICES[call.command])
        chosen = trees.select(possible, _as_arrays(call._replace(units=units)), chosen)
    return chosen


def at_unit(state: SC2State, command: Command, units: jax.Array, target: jax.Array) -> Call:
    """A call that is aimed at the one unit that `target`, a `bool[unit]`, marks."""
    row = target.argmax()
    return Call(command, units, state.units.x[row], state.units.y[row], row)


def _as_arrays(call: Call) -> Call:
    dtypes = Call(command=jnp.int32, units=bool, x=jnp.float32, y=jnp.float32, target=jnp.int32, queued=bool)
    return Call._make(map(jnp.asarray, call, dtypes))
