"""The scripted players as policies."""

import dataclasses
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import Policy, StateView
from jaxenv.games.nmmo.bots.decisions import Mind, decide
from jaxenv.games.nmmo.bots.senses import Role, senses_of
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.rules.actions import action_spec
from jaxenv.kit import Dice, across_slots, chunk_for, require_choice, trees, update_slots

_PROFESSIONS = (*tuple(Role)[Role.FISHER : Role.FORAGE], Role.MELEE, Role.RANGE, Role.MAGE)

# Player p takes entry p modulo the length, so a team of eight has one of each.
ROSTERS: dict[str, tuple[Role, ...]] = {
    "random_walk": (Role.RANDOM,),
    "forage": (Role.FORAGE,),
    **{role.name.lower(): (role,) for role in _PROFESSIONS},
    "random_team": (Role.RANDOM,),
    "combat_team": (*[Role.MELEE] * 3, *[Role.RANGE] * 3, *[Role.MAGE] * 2),
    "mixture_team": _PROFESSIONS,
}

_CPU_CHUNK = 32


@dataclass(frozen=True)
class Scripted(Policy):
    """One of `ROSTERS`. Unless `mended`, it has the defects of the original's baselines."""

    game: Options
    name: str
    mended: bool = True

    views_state: ClassVar[bool] = True  # to spare it the observations of the other players

    def __post_init__(self) -> None:
        require_choice("bot", self.name, ROSTERS)

    @property
    def params(self) -> np.ndarray:
        """Each player's Role."""
        return np.resize(np.array(ROSTERS[self.name], np.int32), self.game.players)

    @property
    def family(self) -> Hashable:
        return Scripted, self.game, self.mended

    def act(self, params: Any, memory: Any, key: jax.Array, view: StateView) -> tuple[Any, Any]:
        own = jnp.asarray(params)[view.player], senses_of(self.game, view.state, view.player), Dice.of(key)
        numbers = dataclasses.replace(view.params, levels=None, opponents=None, chance=None)
        return across_slots(self._for_the_living, own, numbers), memory

    def _for_the_living(self, own: Any, numbers: Any) -> Any:
        def choose(_idle: Any, chosen: jax.Array) -> Any:
            return decide(Mind(self.game, numbers, self.mended), *trees.index(own, chosen))

        alive = own[1].me.health > 0
        idle = jax.tree.map(lambda spec: jnp.full(len(alive), spec.noop), action_spec(self.game))
        return update_slots(alive, choose, idle, chunk_for(len(alive), _CPU_CHUNK))
