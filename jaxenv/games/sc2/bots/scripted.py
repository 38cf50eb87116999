"""The bot `scripted`, which follows the script for its map."""

from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from jaxenv import Policy, StateView
from jaxenv.games.sc2.bots import mini_games, scenarios
from jaxenv.games.sc2.bots.rules import first_possible
from jaxenv.games.sc2.rules.interface import Interface
from jaxenv.games.sc2.state import sides


@dataclass(frozen=True)
class Scripted(Policy):
    """The bot `scripted`. On the four maps that have a published script, it makes that script's choices."""

    interface: Interface
    """The functions and the views through which it plays."""

    views_state: ClassVar[bool] = True

    def init(self, key: jax.Array) -> jax.Array:
        """Its memory, `int32[]`: the corner that it is bound for on its round through the fog."""
        return jnp.int32(0)

    @jax.named_scope("scripted_bot")
    def act(self, params: Any, memory: jax.Array, key: jax.Array, view: StateView) -> tuple[Any, jax.Array]:
        """The action for the first rule of the map's script that can be followed, and the new memory."""
        state = sides.seen_by(view.state, view.player)
        if state.script is None:
            rules, memory = mini_games.rules_of(state, self.interface, memory)
        else:
            rules, memory = scenarios.rules_of(state, self.interface, memory)
            state = scenarios.with_whole_army_or_none_selected(state)
        known = {function.command for function in self.interface.functions}
        missing = [rule.call.command for rule in rules if rule.call.command not in known]
        if missing:
            raise ValueError(f"The scripted bot needs a function for {missing[0].name} in `functions`")
        return self.interface.express(state, first_possible(state, rules)), memory
