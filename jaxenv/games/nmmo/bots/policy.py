"""The scripted players as policies."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import Policy, StateView
from jaxenv.games.nmmo.bots.decisions import Settings, decide
from jaxenv.games.nmmo.bots.senses import Role, Senses, senses_of
from jaxenv.games.nmmo.config.numbers import NMMOParams
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.rules.actions import Action, action_spec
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


class _Seat(NamedTuple):
    """What differs from one scripted player to the next."""

    role: jax.Array
    senses: Senses
    dice: Dice


@dataclass(frozen=True)
class Scripted(Policy):
    """One of the original's baselines, as a policy."""

    game: Options
    """The environment that it plays."""

    name: str
    """One of `ROSTERS`, which gives each player its Role."""

    mended: bool = True
    """Whether the defects of the original's baselines are mended."""

    views_state: ClassVar[bool] = True  # to spare it the observations of the other players

    def __post_init__(self) -> None:
        require_choice("bot", self.name, ROSTERS)

    @property
    def params(self) -> np.ndarray:
        """Each player's Role."""
        return np.resize(np.array(ROSTERS[self.name], np.int32), self.game.players)

    @property
    def family(self) -> Hashable:
        """All rosters compile as one, since they differ only in `params`."""
        return Scripted, self.game, self.mended

    def act(self, params: jax.Array, memory: None, key: jax.Array, view: StateView) -> tuple[Action, None]:
        """The action of the player `view.player`, in the Role that `params` gives it. It keeps no memory."""
        role = jnp.asarray(params)[view.player]
        seat = _Seat(role, senses_of(self.game, view.state, view.player), Dice.of(key))
        return across_slots(self._for_the_living, seat, view.params.numbers), memory

    def _for_the_living(self, seats: _Seat, numbers: NMMOParams) -> Action:
        """The actions for all seats of a batch. The dead do nothing, at no cost."""

        def choose(_idle: Action, chosen: jax.Array) -> Action:
            return decide(Settings(self.game, numbers, self.mended), *trees.index(seats, chosen))

        alive = seats.senses.me.health > 0
        idle = jax.tree.map(lambda spec: jnp.full(len(alive), spec.noop), action_spec(self.game))
        return update_slots(alive, choose, idle, chunk_for(len(alive), _CPU_CHUNK))
